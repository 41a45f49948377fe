// Tuning constants of the normal approximations, and of their comparison with the posterior.
#pragma once

#include <cstddef>

namespace conjux {

struct LaplaceTuning {
  std::size_t max_element_count = 5000;  // a dense Hessian of this size takes 200 MB
  double optimiser_tolerance = 1e-11;    // in log density; tight, since the mode is reported
  int max_optimiser_steps = 2000;        // of L-BFGS from each start
  int max_newton_steps = 30;             // convergence is quadratic at a smooth interior mode, so more would not help
  std::size_t max_inverse_size = 500;    // elements whose covariance matrix is reported; its cost is cubic
  int max_draw_attempts = 100'000;       // for one draw inside the support, so that rejection sampling terminates

  std::size_t diagnostic_draw_count = 4000;  // importance weights; as many as the draws of a default run
  double poor_relative_ess = 0.1;  // effective sample size per draw, below which the approximation is poor ...
  double poor_heavy_tailed_relative_ess = 0.5;  // ... or below this, if the weights also have a heavy tail
  double close_relative_ess = 0.9;              // above it the approximation is reported as close
  double max_pareto_relative_ess = 0.99;        // above it the weights are nearly equal, so their Pareto k is omitted
};

inline constexpr LaplaceTuning kDefaultLaplaceTuning;

struct ApproximationTuning {
  std::ptrdiff_t max_moment_columns = 5000;  // of a moment-matched normal, whose correlations then take 200 MB
  std::size_t max_compared_elements = 4;     // each adds density curves to the report
  std::size_t curve_point_count = 200;       // enough for a smooth plot
};

inline constexpr ApproximationTuning kDefaultApproximationTuning;

}  // namespace conjux
