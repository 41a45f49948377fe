// Pareto-smoothed importance sampling (Vehtari et al., 2024), as in R's loo package.
#pragma once

#include <span>

namespace conjux {

// Above this Pareto k, an importance-sampling estimate is not reliable.
inline constexpr double kMaxParetoK = 0.7;

struct GeneralisedPareto {
  double shape;
  double scale;
};

// `sorted` holds the excesses over a threshold, in ascending order.
GeneralisedPareto fit_pareto(std::span<const double> sorted);

// Replaces the largest log weights by quantiles of a generalised Pareto fitted to them, and returns its shape k. The
// weights are not normalised. If no fit exists (20 draws or fewer, a tail of equal weights, a weight that is NaN or
// +inf) they are unchanged and k is infinite. `relative_efficiency` is the effective sample size over the draw count.
double apply_pareto_smoothing(std::span<double> log_weights, double relative_efficiency = 1);

}  // namespace conjux
