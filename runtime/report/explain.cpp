// The plan and its derivations, for `explain`.
#include "runtime/report/explain.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <limits>

#include "runtime/report/formula_text.hpp"
#include "runtime/report/layout.hpp"
#include "runtime/report/method_names.hpp"

namespace conjux {
namespace {

std::string format_step_title(const Step& step) {
  return fmt::format("{}: {}{}{}", join_strings(step.variables), step.update, step.family.empty() ? "" : ", ",
                     step.family);
}

std::string format_method_line(const Posterior& plan) {
  const bool is_cycle = plan.method == Method::Mcmc && plan.schedule.size() > 1;
  return fmt::format("Method: {}{}\n", get_method_name(plan.method).description,
                     is_cycle ? ". Each iteration performs these updates." : "");
}

std::string format_numbered_header(std::size_t number, std::string_view title) {
  return '\n' + format_paragraph(fmt::format("{}. ", number), title);
}

// Returns the offset of the best space to break at: minimum bracket depth, before the lowest-precedence operator.
std::size_t find_line_break(std::string_view text, std::size_t max_width) {
  constexpr std::array<std::string_view, 8> kBreakTokens{"where ", "+ ", "- ", "* ", "/ ", "= ", "∝ ", "~ "};
  std::size_t best_offset = std::string_view::npos;
  int min_cost = std::numeric_limits<int>::max();
  int depth = 0;
  for (std::size_t offset = 1; offset + 1 < text.size(); ++offset) {
    depth += std::string_view("([").find(text[offset]) != std::string_view::npos   ? 1
             : std::string_view(")]").find(text[offset]) != std::string_view::npos ? -1
                                                                                   : 0;
    if (text[offset] != ' ') continue;
    const std::size_t width = compute_display_width(text.substr(0, offset));
    if (width > max_width && best_offset != std::string_view::npos) break;
    const auto token = std::ranges::find_if(
        kBreakTokens, [&](std::string_view prefix) { return text.substr(offset + 1).starts_with(prefix); });
    const auto rank = static_cast<int>(token - kBreakTokens.begin());
    const int precedence_cost = text[offset - 1] == ','       ? std::min(rank, 1)
                                : token == kBreakTokens.end() ? 40
                                                              : std::max(rank, 2);
    const int cost = 8 * depth + precedence_cost + (width < max_width / 4 ? 30 : 0);
    if (cost <= min_cost) best_offset = offset;
    min_cost = std::min(min_cost, cost);
  }
  return best_offset;
}

std::string format_formula_line(const Formula& formula) {
  constexpr std::string_view kFirstIndent = "       ";
  constexpr std::string_view kContinuationIndent = "           ";
  const std::string full_text = to_text(formula);
  std::string lines;
  for (std::string_view text = full_text, indent = kFirstIndent; !text.empty(); indent = kContinuationIndent) {
    const std::size_t max_width = kLineWidth - indent.size();
    const std::size_t end = std::min(
        compute_display_width(text) <= max_width ? text.size() : find_line_break(text, max_width), text.size());
    lines += fmt::format("{}{}\n", indent, text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return lines;
}

std::string format_candidate_outcome(const CandidateReport& candidate) {
  std::string text;
  if (const std::optional<CostEstimate>& cost = candidate.cost) {
    text = fmt::format("{} {} per sweep, ESS {:.2g} per sweep", candidate.is_measured ? "measured" : "estimated",
                       format_duration(cost->sweep_ns), cost->ess_per_sweep);
  }
  if (candidate.rejection.empty()) return text;
  return fmt::format("{}{}rejected: {}{}", text, text.empty() ? "" : "; ", candidate.rejection,
                     candidate.location.empty() ? "" : fmt::format(" ({})", candidate.location));
}

// A model of many separate statements has as many candidates, so the text is limited; the JSON has them all.
std::string format_candidates(std::span<const CandidateReport> candidates) {
  constexpr std::size_t kMaxListedCandidates = 40;
  if (candidates.empty()) return {};
  std::string text = "\nCandidates (* won its comparison):\n";
  for (const CandidateReport& candidate : candidates.first(std::min(candidates.size(), kMaxListedCandidates))) {
    const std::string variables = candidate.variables.empty() ? "" : " for " + format_name_list(candidate.variables);
    text += format_paragraph(candidate.is_chosen ? " * " : "   ",
                             fmt::format("{}{}: {}", candidate.name, variables, format_candidate_outcome(candidate)));
  }
  if (candidates.size() > kMaxListedCandidates)
    text += fmt::format("   and {} more, which --json lists\n", candidates.size() - kMaxListedCandidates);
  return text;
}

}  // namespace

bool has_formula(const DerivationLine& line) {
  return line.formula.kind != Formula::Kind::Text || !line.formula.text.empty();
}

std::vector<Derivation> collect_derivations(const Posterior& plan) {
  std::vector<Derivation> derivations;
  for (const Step& step : plan.schedule) {
    Derivation& derivation = derivations.emplace_back(Derivation{format_step_title(step), step.derivation});
    if (!step.derivation.empty()) continue;
    derivation.lines.push_back({step.reason, {}});
    for (const Formula& formula : step.formulas) derivation.lines.push_back({"", formula});
  }
  for (const Estimator& estimator : plan.estimators) {
    if (estimator.derivation.empty()) continue;
    derivations.push_back(
        {fmt::format("Estimate of {} by {}", estimator.target, estimator.statistic), estimator.derivation});
  }
  return derivations;
}

std::string explain_text(const Posterior& plan) {
  std::string text = format_method_line(plan);
  std::size_t number = 0;
  for (const Step& step : plan.schedule) {
    text += format_numbered_header(++number, format_step_title(step));
    for (const Formula& formula : step.formulas) text += format_formula_line(formula);
    if (!step.reason.empty()) text += format_paragraph("   ", step.reason);
    if (!step.independent_of.empty()) {
      text += format_paragraph("   ", fmt::format("Given the other variables, conditionally independent of {}.",
                                                  join_strings(step.independent_of)));
    }
    text += format_paragraphs("   - ", step.rejections);
    if (step.offending_term) text += format_paragraph("   - ", "Non-conjugate term: " + to_text(*step.offending_term));
  }
  text += format_candidates(plan.candidates);
  if (!plan.notes.empty()) text += '\n';
  return text + format_paragraphs("Note: ", plan.notes);
}

std::string steps_text(const Posterior& plan) {
  std::string text = format_method_line(plan);
  std::size_t number = 0;
  for (const auto& [title, lines] : collect_derivations(plan)) {
    text += format_numbered_header(++number, title);
    for (const DerivationLine& line : lines) {
      if (!line.caption.empty()) text += '\n' + format_paragraph("   ", line.caption);
      if (has_formula(line)) text += format_formula_line(line.formula);
    }
  }
  return text;
}

std::string format_steps_latex(const Posterior& plan) {
  std::string text = escape_latex(format_method_line(plan));
  for (const auto& [title, lines] : collect_derivations(plan)) {
    text += fmt::format("\n\\section{{{}}}\n", escape_latex(title));
    for (const DerivationLine& line : lines) {
      if (!line.caption.empty()) text += fmt::format("\n{}\n", escape_latex(line.caption));
      if (has_formula(line)) text += fmt::format("\\step{{{}}}\n", to_latex(line.formula));
    }
  }
  return make_latex_document(text);
}

}  // namespace conjux
