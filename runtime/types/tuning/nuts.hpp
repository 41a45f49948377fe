// The No-U-Turn sampler and its adaptation. A position in warm-up is a fraction of the warm-up iterations.
#pragma once

#include <array>
#include <cstddef>

namespace conjux {

// Hoffman and Gelman (2014), section 3.2.
struct DualAveragingTuning {
  double shrinkage_factor =
      2;                // the search is centred on this multiple of the current step size, as large steps are cheap
  double gamma = 0.1;   // twice the paper's, so that the step size varies less within the short windows
  double t0 = 10;       // iterations; damps the first updates
  double kappa = 0.75;  // the exponent at which early iterates are forgotten
  double min_log_step = -200;  // keeps the step size from underflowing while every transition diverges
  double max_log_step = 3;     // a whitened posterior has unit scale, so only a flat density accepts larger steps
};

struct MetricTuning {
  double max_scale_in_sds = 3;               // bounds a scale where the gradient is nearly constant
  std::ptrdiff_t max_dense_dimension = 200;  // above it, the cubic eigendecomposition is made in the span of the draws
  std::ptrdiff_t max_projected_draws = 80;   // that span then has at most 160 dimensions
  double rank_tolerance = 1e-10;             // relative eigenvalue of a Gram matrix that is only rounding error
  double min_ridge = 1e-7;                   // regularises a covariance from more than two draws per dimension
  double ridge_per_dimension = 1e-3;         // times dimensions per draw, for one that may be singular
  // Each direction adds to the cost of a leapfrog step, so it is kept only if its |log eigenvalue| exceeds a threshold.
  std::ptrdiff_t max_small_dimension = 30;
  double small_dimension_threshold = 0.25;
  double large_dimension_threshold = 0.7;  // higher, as the eigenvalues are noisier
  std::size_t max_direction_count = 24;
  double required_direction_threshold = 2;  // such a direction is kept beyond `max_direction_count`
};

struct NutsTuning {
  int max_tree_depth = 10;          // Stan's default: at most 1,023 leapfrog steps
  int early_max_tree_depth = 6;     // long trajectories are wasted before the metric is adapted
  int warmup_max_tree_depth = 8;    // adaptation needs draws and gradients, but not independent ones
  double max_energy_error = 1000;   // a larger one is a divergence (Hoffman and Gelman, 2014)
  double initial_step_size = 0.25;  // stable for a posterior of roughly unit scale

  // The metric is estimated at the end of each window. Windows grow, since each starts from a better metric.
  std::array<double, 7> window_ends = {0.03, 0.07, 0.13, 0.22, 0.35, 0.55, 0.85};
  double diagonal_phase_end = 0.1;             // earlier draws are too far from the typical set to show correlations
  double early_phase_end = 0.35;               // until here `early_max_tree_depth` applies
  std::size_t min_window_draws = 5;            // fewer give no usable variance
  std::size_t max_window_values = 10'000'000;  // 80 MB; a longer window is thinned
  // A kernel that starts from a pilot run's adaptation has one window, if warm-up is as long as the pilot run's.
  double preadapted_window_start = 0.15;
  double preadapted_window_end = 0.8;
  std::size_t min_preadapted_iterations = 300;

  // Late in warm-up, a divergence at a typical step size indicates high curvature, and raises the target acceptance.
  double divergence_phase_start = 0.6;
  double preadapted_divergence_phase_start = 0.25;
  double typical_step_ratio = 1.1;      // to the averaged step size
  double acceptance_increase = 0.35;    // fraction of the distance to 1
  double max_target_acceptance = 0.97;  // beyond it trajectories lengthen much faster than divergences fall

  // The cost of a leapfrog step, apart from the gradient.
  double step_overhead_ns = 120;
  double coordinate_cost_ns = 4;
  double direction_cost_ns = 0.25;  // per coordinate

  DualAveragingTuning dual_averaging;
  MetricTuning metric;
};

inline constexpr NutsTuning kDefaultNutsTuning;

}  // namespace conjux
