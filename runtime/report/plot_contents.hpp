// Plot contents shared by the terminal output and the HTML report.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "runtime/types/posterior.hpp"

namespace conjux {

// The intervals to which the observations restrict one parameter.
struct SupportBounds {
  std::string title;
  std::vector<SupportInterval> shown_intervals;  // the first few, and the two that determine the intersection
  SupportInterval intersection;
  std::vector<Estimator> estimators;  // of that parameter, with finite values
};

std::vector<SupportBounds> collect_support_bounds(const Posterior& posterior, std::size_t leading_count);

double compute_normal_density(const Approximation& normal, double x);

}  // namespace conjux
