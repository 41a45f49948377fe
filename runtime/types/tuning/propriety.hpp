// Tuning constants of the checks for an improper posterior, and for a prior that is confined to valid arguments.
#pragma once

#include <array>
#include <cstddef>

namespace conjux {

struct TailProbeTuning {
  double budget_ns = 3e8;                 // for all the probes of a model ...
  double budget_evaluation_count = 300;   // ... plus this many evaluations, so that a large model is probed too
  std::size_t max_ridge_dimension = 200;  // each Newton step along a ridge has a cost cubic in the dimension
  // Of the move to a generic point, in unconstrained coordinates; tried until the density is finite.
  std::array<double, 3> perturbation_sds{0.1, 1e-3, 1e-6};
  double max_resolved_log_density = 1e12;  // beyond this magnitude, rounding error can hide the decay
  double decay_tolerance = 0.02;  // the largest decrease of a log mass between two probes that counts as no decay

  // Along an axis on the log scale; the square of exp(256) is still finite.
  std::array<double, 3> axis_log_distances{32.0, 128.0, 256.0};
  // Along an axis on the value's own scale, far beyond the width of any plausible prior.
  std::array<double, 6> axis_distances{32.0, 256.0, 1e4, 1e8, 1e30, 1e60};
  int overflow_bisection_count = 16;  // of the log distance at which the density ceases to be finite
  double max_edge_drop = 1;           // in log density at that distance; subnormal numbers are imprecise

  int max_scale_steps = 40;           // with the next, reaches axis scales from 1e-24 to 1e24
  double scale_step_factor = 4;       // a scale is needed only to its order of magnitude
  int max_backtracking_steps = 24;    // each divides a Newton step by 4, down to 4e-15 of its length
  double max_step_length = 16;        // in Newton steps, which are too short where the density is not quadratic
  double difference_step = 3e-3;      // in axis scales, over which the curvature is nearly constant
  double min_eigenvalue = 1e-9;       // of the scaled Hessian, so that a flat direction has a finite variance
  double max_stationary_gain = 1e-3;  // the squared Newton decrement, in log density; well below `decay_tolerance`
  int max_mode_iterations = 40;       // Newton steps from an arbitrary point

  std::size_t max_ridge_axes = 8;  // those with the largest variance inflation; each costs a series of maximisations
  // From the mode, on the log scale. The steps are short, since each maximum is extrapolated from the last two.
  std::array<double, 9> ridge_log_distances{1.0, 2.0, 4.0, 6.0, 9.0, 12.0, 16.0, 20.0, 24.0};
  // The same on the value's own scale; the two arrays must have equal length.
  std::array<double, 9> ridge_distances_in_sds{4.0, 32.0, 256.0, 4e3, 1e5, 3e6, 1e8, 1e9, 1e10};
  std::size_t tested_distance_count = 4;  // the last ones; nearer to the mode, even an improper density may decay
  int max_ridge_iterations = 25;          // Newton steps at each distance, from an extrapolated point
  double min_conclusive_drop = 1000;      // in log density; a linear decrease this far down does not level off
  double max_log_density_rise = 100;      // more means that the search had not found the mode
};

inline constexpr TailProbeTuning kDefaultTailProbeTuning;

// The simulation of the prior probability that every argument is valid.
struct PriorMassTuning {
  double min_draw_count = 200;          // made even if they exceed the budget
  double max_all_valid_draws = 10'000;  // if none is invalid, the invalid mass is below 0.0003 with 95% confidence
  double target_error = 0.003;          // the standard error of the log mass, which enters the log marginal likelihood
  double estimate_budget_ns = 2e9;      // for reaching that error
  double detection_budget_ns = 2e7;     // smaller, as one invalid draw decides
  double exception_cost_ns = 10'000;    // of an invalid draw, so that stack unwinding counts against the budget
};

inline constexpr PriorMassTuning kDefaultPriorMassTuning;

}  // namespace conjux
