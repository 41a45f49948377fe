// Selects and computes the contents of plots.
#include "runtime/report/plot_contents.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>

namespace conjux {

std::vector<SupportBounds> collect_support_bounds(const Posterior& posterior, std::size_t leading_count) {
  std::map<std::string, std::vector<const SupportInterval*>> by_parameter;
  for (const SupportInterval& interval : posterior.support_intervals)
    by_parameter[interval.parameter].push_back(&interval);
  std::vector<SupportBounds> all_bounds;
  for (const auto& [parameter, intervals] : by_parameter) {
    const SupportInterval* max_lower = std::ranges::max(intervals, {}, &SupportInterval::lower);
    const SupportInterval* min_upper = std::ranges::min(intervals, {}, &SupportInterval::upper);
    SupportBounds& bounds = all_bounds.emplace_back();
    bounds.title = fmt::format("Values of {} that each observation allows", parameter);
    for (const SupportInterval* interval : intervals) {
      if (bounds.shown_intervals.size() < leading_count || interval == max_lower || interval == min_upper)
        bounds.shown_intervals.push_back(*interval);
    }
    bounds.intersection = {
        parameter, intervals.size() > bounds.shown_intervals.size() ? fmt::format("all {}", intervals.size()) : "all",
        max_lower->lower, min_upper->upper};
    for (const Estimator& estimator : posterior.estimators) {
      if (estimator.target == parameter && std::isfinite(estimator.value)) bounds.estimators.push_back(estimator);
    }
  }
  return all_bounds;
}

double compute_normal_density(const Approximation& normal, double x) {
  const double z = (x - normal.mean) / normal.sd;
  return std::exp(-z * z / 2) * std::numbers::inv_sqrtpi / std::numbers::sqrt2 / normal.sd;
}

}  // namespace conjux
