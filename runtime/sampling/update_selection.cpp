#include "runtime/sampling/update_selection.hpp"

#include <algorithm>
#include <utility>

#include "runtime/analysis/evaluation_cost.hpp"
#include "runtime/mcmc/enumeration.hpp"

namespace conjux {
namespace {

// The passes of one variable are reported as one candidate.
void append_report(std::vector<CandidateReport>& reports, CandidateReport report) {
  for (auto previous = reports.rbegin(); previous != reports.rend() && previous->variables == report.variables;
       ++previous) {
    if (previous->name != report.name || previous->is_chosen != report.is_chosen ||
        previous->rejection != report.rejection)
      continue;
    if (previous->cost && report.cost) {
      previous->cost->setup_ns += report.cost->setup_ns;
      previous->cost->sweep_ns += report.cost->sweep_ns;
      previous->cost->memory_bytes += report.cost->memory_bytes;
    }
    return;
  }
  reports.push_back(std::move(report));
}

CostEstimate estimate_single_site_cost(std::span<const LatentVariable> latents, std::span<const Factor> factors,
                                       ElementSet& elements, const Tuning& tuning) {
  const GraphCost passes =
      estimate_single_site_graph_cost(collect_columns(expand_terms(factors, elements)), elements, tuning.evaluation);
  const std::optional<FiniteSupport> support = find_finite_support(latents[0]);
  const double evaluation_count = support                    ? static_cast<double>(support->count)
                                  : latents[0].is_discrete() ? tuning.gibbs.slice_evaluation_count
                                                             : tuning.gibbs.conjugate_evaluation_count;
  return {.setup_ns = tuning.evaluation.node_compile_ns * passes.node_count,
          .sweep_ns = evaluation_count * passes.evaluation_ns,
          .ess_per_sweep = tuning.gibbs.single_site_ess};
}

}  // namespace

bool UpdateSelector::is_enabled(std::string_view rule_name) const {
  return std::ranges::find(tuning.disabled_rules, rule_name) == tuning.disabled_rules.end();
}

std::optional<Updates> UpdateSelector::build_cheapest(std::span<const LatentVariable> latents,
                                                      std::vector<RuleMatch> matches) const {
  for (RuleMatch& match : matches) {
    if (!is_enabled(match.rule_name)) {
      match.result = std::unexpected(Rejection{"the rule is disabled"});
    } else if (match.result && !match.is_fallback) {
      if (auto excess = find_budget_excess(match.result->cost, budget))
        match.result = std::unexpected(Rejection{std::move(*excess), latents[0].span});
    }
  }
  std::ranges::stable_sort(matches, {}, [&](const RuleMatch& match) {
    return match.result ? compute_total_cost_ns(match.result->cost, budget) : kInfinity;
  });
  std::optional<Updates> chosen;
  for (RuleMatch& match : matches) {
    const bool is_next = match.result && !chosen;
    if (is_next) {
      if (BuiltUpdates built = match.result->build()) {
        chosen = std::move(*built);
      } else {
        match.result = std::unexpected(std::move(built.error()));
      }
    }
    if (reports == nullptr) continue;
    append_report(*reports,
                  match.result
                      ? make_candidate_report(match.rule_name, collect_names(latents), match.result->cost, is_next)
                      : make_candidate_report(match.rule_name, collect_names(latents), match.result.error()));
  }
  return chosen;
}

Updates UpdateSelector::build_cheapest_block(std::span<const LatentVariable> latents, const JointDensity& joint,
                                             std::vector<RuleMatch> matches) const {
  double max_cost_ns = 0;
  for (const RuleMatch& match : matches) {
    if (match.result) max_cost_ns = std::max(max_cost_ns, compute_total_cost_ns(match.result->cost, budget));
  }
  // Single-site updates evaluate each element at least once, which usually settles the choice without their estimate.
  ElementSet elements(collect_elements(latents));
  const CostEstimate lower_bound{.sweep_ns = tuning.evaluation.node_cost_ns * static_cast<double>(elements.size()),
                                 .ess_per_sweep = tuning.gibbs.single_site_ess};
  if (max_cost_ns > compute_total_cost_ns(lower_bound, budget)) {
    const CostEstimate cost =
        estimate_single_site_cost(latents, joint.select_factors_reading(elements), elements, tuning);
    matches.push_back({"single-site", UpdateCandidate{cost, [] { return Updates{}; }}, true});
  }
  return build_cheapest(latents, std::move(matches)).value_or(Updates{});
}

RuleResult<BuiltUpdates> match_forward_backward(std::span<const LatentVariable> variable, const JointDensity& joint,
                                                const Tuning& tuning) {
  return find_forest_layout(variable, joint).transform([&](const ForestLayout& layout) {
    return UpdateCandidate{estimate_forest_cost(layout, tuning.evaluation), [layout] {
                             return DiscreteForest::build(layout).transform([&](const DiscreteForest& forest) {
                               return Updates{make_forest_update(layout.latents, forest)};
                             });
                           }};
  });
}

}  // namespace conjux
