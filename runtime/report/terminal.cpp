// A posterior as text for a terminal.
#include "runtime/report/terminal.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "runtime/report/layout.hpp"
#include "runtime/report/method_names.hpp"
#include "runtime/report/numbers.hpp"
#include "runtime/report/text_plots.hpp"

namespace conjux {
namespace {

constexpr std::size_t kMaxFamilies = 20;
constexpr std::size_t kMaxListedValues = 6;
constexpr std::size_t kMaxIntervals = 10;

std::string format_count(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string format_percent(double fraction) {
  return std::isnan(fraction) ? "-" : format_fixed(100 * fraction, 1) + "%";
}

std::string format_assignments(std::span<const std::pair<std::string, double>> values, int digits) {
  std::vector<std::string> parts;
  for (const auto& [name, value] : values) parts.push_back(fmt::format("{} = {}", name, format_rounded(value, digits)));
  return join_strings(parts);
}

std::string format_families_section(std::span<const Marginal> variables) {
  std::vector<TextColumn> columns{{"", Align::Left}, {"", Align::Left}};
  std::size_t distribution_count = 0;
  for (const Marginal& variable : variables) {
    if (!variable.distribution || ++distribution_count > kMaxFamilies) continue;
    columns[0].entries.push_back(variable.name);
    columns[1].entries.push_back("~  " + format_named_distribution(*variable.distribution));
  }
  const std::string truncation_note =
      distribution_count > kMaxFamilies
          ? fmt::format("  and {} more, which --json lists\n", distribution_count - kMaxFamilies)
          : "";
  return format_text_table(std::move(columns), "  ") + truncation_note;
}

// The scale at which a variable's summaries are rounded. With a heavy tail the sd is too large or undefined.
double compute_display_scale(const Marginal& variable) {
  const double range = variable.q97_5 - variable.q2_5;
  return range > 0 ? std::fmin(variable.sd, range) : variable.sd;
}

std::string format_summary_section(std::span<const Marginal> variables) {
  std::vector<TextColumn> columns = make_summary_columns(variables);
  TextColumn& histogram_column = columns.emplace_back(TextColumn{"", Align::Left});
  for (const Marginal& variable : variables) histogram_column.entries.push_back(format_sparkline(variable));
  return format_text_table(std::move(columns));
}

// Quantiles are uninformative for a variable with few values.
std::string format_probabilities_section(std::span<const Marginal> variables) {
  std::vector<TextColumn> columns(1 + kMaxListedValues, {"", Align::Left});
  for (const Marginal& variable : variables) {
    const auto& probabilities = variable.probabilities;
    const bool is_binary =
        std::ranges::all_of(probabilities, [](auto outcome) { return outcome.first == 0 || outcome.first == 1; });
    if (is_binary || probabilities.size() > kMaxListedValues) continue;
    columns[0].entries.push_back(variable.name);
    for (std::size_t i = 0; i < kMaxListedValues; ++i) {
      columns[i + 1].entries.push_back(
          i < probabilities.size()
              ? fmt::format(" P({}) = {:.4f}", format_rounded(probabilities[i].first, 6), probabilities[i].second)
              : "");
    }
  }
  return format_text_table(std::move(columns), "  ");
}

std::string format_approximations_section(const MarginalApproximations& posterior) {
  std::vector<TextColumn> columns{{"", Align::Left},      {"mean"}, {"sd"}, {"variance"}, {"total variation"},
                                  {"outside the support"}};
  for (const Approximation& normal : posterior.approximations) {
    columns[0].entries.push_back(
        fmt::format("{} {}", get_plot_marker(normal.method), normal.method == Method::Laplace ? "Laplace" : "moments"));
    columns[1].entries.push_back(format_at_scale(normal.mean, normal.sd));
    columns[2].entries.push_back(format_at_scale(normal.sd, normal.sd));
    columns[3].entries.push_back(format_at_scale(normal.sd * normal.sd, normal.sd * normal.sd));
    columns[4].entries.push_back(format_fixed(normal.total_variation, 4));
    columns[5].entries.push_back(format_percent(normal.mass_outside_support));
  }
  return format_paragraph(
             "", fmt::format("Normal approximations to the exact posterior ({}) of {}", kExactMarker, posterior.name)) +
         format_text_table(std::move(columns), "  ") + '\n' + plot_approximations(posterior);
}

std::string format_result(const std::string& method, const Posterior& posterior) {
  std::vector<std::string> sections{method, format_families_section(posterior.variables),
                                    format_summary_section(posterior.variables),
                                    format_probabilities_section(posterior.variables), format_fit_section(posterior)};
  for (const SupportBounds& bounds : collect_support_bounds(posterior, kMaxIntervals))
    sections.push_back(format_paragraph("", bounds.title) + plot_bounds(bounds));
  for (const Estimator& estimator : posterior.estimators) sections.push_back(format_estimator_section(estimator));
  for (const MarginalApproximations& variable : posterior.approximations)
    sections.push_back(format_approximations_section(variable));
  sections.push_back(format_paragraphs("Note: ", posterior.notes));
  std::erase(sections, "");
  return join_strings(sections, "\n");
}

std::string format_nuts_diagnostics(const NutsDiagnostics& nuts) {
  const auto format_values = [](const std::vector<double>& values) {
    const auto [min, max] = std::ranges::minmax(values);
    const std::string first = fmt::format("{:.2g}", min);
    const std::string last = fmt::format("{:.2g}", max);
    return first == last ? first : first + " to " + last;
  };
  return format_paragraph("NUTS: ",
                          fmt::format("step size {}, E-BFMI {}, {} of {} transitions at the maximum tree depth",
                                      format_values(nuts.step_sizes), format_values(nuts.ebfmi), nuts.max_depth_count,
                                      nuts.transition_count));
}

}  // namespace

std::string format_method_section(const Posterior& posterior) {
  std::string line(get_method_name(posterior.method).description);
  if (posterior.method != Method::Mcmc) return format_paragraph("Method: ", line);
  if (const Draws& draws = posterior.draws; draws.get_iteration_count() > 0) {
    line += fmt::format(", {} of {}", format_count(draws.chains.size(), "chain"),
                        format_count(draws.get_iteration_count(), "draw"));
  }
  if (is_loaded_from_files(posterior)) return format_paragraph("Method: ", line);
  if (posterior.warmup > 0) line += fmt::format(" after a warm-up of {}", posterior.warmup);
  if (posterior.thin > 1) line += fmt::format(", thinned by {}", posterior.thin);
  line += fmt::format(", seed {}", posterior.seed);
  if (posterior.divergences > 0) line += ", " + format_count(posterior.divergences, "divergence");

  std::vector<std::string> updates;
  for (const Step& step : posterior.schedule) {
    std::string update = fmt::format("{} ({}{}{})", join_strings(step.variables), step.update,
                                     step.family.empty() ? "" : " ", step.family);
    if (std::ranges::find(updates, update) == updates.end()) updates.push_back(std::move(update));
  }
  return format_paragraph("Method: ", line) + format_paragraph("Updates: ", join_strings(updates, "; ")) +
         (posterior.nuts ? format_nuts_diagnostics(*posterior.nuts) : "");
}

std::vector<TextColumn> make_summary_columns(std::span<const Marginal> variables) {
  std::vector<TextColumn> columns{{"", Align::Left}, {"mean"}, {"sd"},       {"mode"},     {"2.5%"}, {"50%"},
                                  {"97.5%"},         {"mcse"}, {"ess bulk"}, {"ess tail"}, {"R-hat"}};
  for (const Marginal& variable : variables) {
    const double scale = compute_display_scale(variable);
    // A long tail on one side must not reduce the precision on the other.
    const auto format_value = [&](double x) {
      const double tail_width = x > variable.q50 ? variable.q97_5 - variable.q50 : variable.q50 - variable.q2_5;
      const double min_scale =
          std::fmin(tail_width > 0 ? 10 * tail_width : scale, variable.q2_5 > 0 && x > 0 ? 100 * x : scale);
      return variable.probabilities.empty() ? format_at_scale(x, std::fmin(scale, min_scale)) : format_rounded(x, 6);
    };
    auto column = columns.begin();
    const auto add_entry = [&](std::string entry) { (column++)->entries.push_back(std::move(entry)); };
    add_entry(variable.name);
    add_entry(format_at_scale(variable.mean, std::fmax(scale, variable.sampling ? variable.sampling->mcse : 0)));
    add_entry(format_at_scale(variable.sd, variable.sd));
    add_entry(std::isnan(variable.mode) ? "" : format_value(variable.mode));
    for (const double quantile : {variable.q2_5, variable.q50, variable.q97_5}) add_entry(format_value(quantile));
    const std::optional<SamplingError>& error = variable.sampling;
    add_entry(error ? format_at_scale(error->mcse, 10 * error->mcse) : "");
    add_entry(error ? format_fixed(error->ess_bulk, 0) : "");
    add_entry(error ? format_fixed(error->ess_tail, 0) : "");
    add_entry(error ? format_fixed(error->rhat, 3) : "");
  }
  return columns;
}

std::string format_fit_section(const Posterior& posterior) {
  std::string text;
  if (!std::isnan(posterior.log_evidence))
    text += fmt::format("Log marginal likelihood: {:.4f}\n", posterior.log_evidence);
  if (const std::optional<Dic>& dic = posterior.dic) {
    text += fmt::format("DIC: {} (mean deviance {} + penalty {})\n", format_fixed(dic->mean_deviance + dic->penalty, 1),
                        format_fixed(dic->mean_deviance, 1), format_fixed(dic->penalty, 1));
  }
  return text;
}

std::string format_estimator_section(const Estimator& estimator) {
  std::string text = format_paragraph("", fmt::format("Estimate of {} by {}: {}", estimator.target, estimator.statistic,
                                                      format_rounded(estimator.value)));
  const std::string error =
      std::isnan(estimator.mcse) ? "" : fmt::format(" (mcse {})", format_rounded(estimator.mcse, 2));
  text += format_paragraph(
      "  ", fmt::format("In repeated sampling: bias {}{}, variance {}, sd {}.", format_rounded(estimator.bias), error,
                        format_rounded(estimator.variance), format_rounded(std::sqrt(estimator.variance))));
  text += format_paragraph(
      "  ",
      fmt::format("{}{}{}.", estimator.simulated ? "Estimated by simulation" : "Derived from the family's moments",
                  estimator.evaluated_at.empty() ? "" : ", at ", format_assignments(estimator.evaluated_at, 4)));
  if (estimator.has_zero_likelihood) {
    text += format_paragraph("  ", fmt::format("The data rule this estimate out: they are impossible if {} = {}.",
                                               estimator.target, format_rounded(estimator.value)));
  }
  return text;
}

std::string format_named_distribution(const NamedDistribution& distribution) {
  return fmt::format("{}({})", distribution.family, format_assignments(distribution.parameters, 6));
}

std::string run_text(const Posterior& posterior) { return format_result(format_method_section(posterior), posterior); }

std::string format_prior_text(const Posterior& prior) {
  const std::size_t draw_count = prior.draws.get_iteration_count() * prior.draws.chains.size();
  return format_result(fmt::format("Method: {}independent draws from the prior and the prior predictive\n",
                                   draw_count > 0 ? fmt::format("{} ", draw_count) : ""),
                       prior);
}

std::string format_warnings(const Posterior& posterior) {
  return format_paragraphs("warning: ", posterior.warnings) +
         (posterior.trustworthy ? "" : "warning: convergence diagnostics failed, so these results are unreliable\n");
}

}  // namespace conjux
