#include "runtime/problem/support.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "lang/error.hpp"
#include "runtime/analysis/conjugacy.hpp"
#include "runtime/analysis/statistic_expansion.hpp"
#include "runtime/model/validate.hpp"
#include "runtime/types/tuning/output.hpp"

namespace conjux {
namespace {

struct ObservationInterval {
  const Relation* relation;
  std::size_t row;
  double lower;
  double upper;
};

void add_intervals(const Relation& relation, std::span<const Expr> comparisons, ElementSet& target,
                   std::vector<ObservationInterval>& intervals) {
  Interval bounds;
  for (const Expr& condition : comparisons) {
    if (!target.is_read_by(condition)) continue;
    try {
      const auto [lower, upper] = derive_bounds({1, log(condition), relation.row_count, relation.span}, target, false);
      if (lower.is_constant() && upper.is_constant()) bounds = {max(bounds.lower, lower), min(bounds.upper, upper)};
    } catch (const ExpansionError&) {
      continue;
    }
  }
  if (bounds.lower.equals(-kInfinity) && bounds.upper.equals(kInfinity)) return;
  for (std::size_t row = 0; row < relation.row_count; ++row)
    intervals.push_back({&relation, row, bounds.lower.at(row), bounds.upper.at(row)});
}

}  // namespace

std::vector<SupportInterval> compute_support_intervals(const Problem& problem) {
  const Model& model = problem.model;
  std::vector<std::pair<const Relation*, std::vector<Expr>>> constraints;
  for (const Relation& relation : model.relations) {
    if (relation.status != ObservationStatus::Observed || relation.get_width() != 1) continue;
    std::vector<Expr> comparisons;
    for (const auto& [requirement, span, on_value] : relation.collect_bound_constraints()) {
      if (!on_value || is_always_satisfied(requirement, problem.dependency_graph)) continue;
      const Expr condition = less_equal(requirement.low.cells, requirement.high.cells);
      if (is_condition(log(condition))) comparisons.push_back(condition);
    }
    if (!comparisons.empty()) constraints.emplace_back(&relation, std::move(comparisons));
  }
  std::vector<SupportInterval> intervals;
  for (const LatentVariable& latent : problem.joint.latents) {
    if (latent.elements.size() != 1 || latent.is_discrete()) continue;
    ElementSet target(latent.elements);
    std::vector<ObservationInterval> candidates;
    for (const auto& [relation, comparisons] : constraints) add_intervals(*relation, comparisons, target, candidates);
    if (candidates.empty()) continue;
    const auto describe_interval = [&](const ObservationInterval& interval) {
      return describe_row(model, *interval.relation, interval.row, State());
    };
    const std::string name = model.format_address_name(latent.elements[0]);
    const ObservationInterval& max_lower = *std::ranges::max_element(candidates, {}, &ObservationInterval::lower);
    const ObservationInterval& min_upper = *std::ranges::min_element(candidates, {}, &ObservationInterval::upper);
    if (max_lower.lower > min_upper.upper) {
      throw Error(
          max_lower.relation->span,
          fmt::format("no value of {0} could give these data: {1} needs {0} >= {2:.12g}, but {3} needs {0} <= {4:.12g}",
                      name, describe_interval(max_lower), max_lower.lower, describe_interval(min_upper),
                      min_upper.upper),
          "Check these observations, or choose a distribution that allows them both.");
    }
    for (const ObservationInterval& interval : candidates) {
      const bool is_tightest = &interval == &max_lower || &interval == &min_upper;
      if (is_tightest ||
          &interval < candidates.data() + std::min(candidates.size(), kDefaultOutputTuning.max_support_intervals))
        intervals.push_back({name, describe_interval(interval), interval.lower, interval.upper});
    }
  }
  return intervals;
}

}  // namespace conjux
