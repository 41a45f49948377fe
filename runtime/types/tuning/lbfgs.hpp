// The L-BFGS optimiser. A scale is the distance along a coordinate over which the log density falls by about 1/2.
#pragma once

#include <cstddef>

namespace conjux {

struct LbfgsTuning {
  std::size_t history_size = 20;  // correction pairs; Nocedal and Wright (2006) suggest 3 to 20
  int rescaling_period = 60;  // steps between estimates of the scales, each of which costs a pass over the coordinates
  int max_stalled_steps = 3;  // a step that fails clears the history, so the next may still succeed

  double sufficient_increase = 1e-4;  // the usual constant of the Armijo condition
  double backtracking_factor = 0.3;
  int max_backtracking_steps = 40;  // down to a step of 1e-21, below the rounding error of a coordinate

  double initial_scale = 0.1;
  int max_scale_attempts = 12;     // with the next two, reaches scales from 1e-17 to 1e10
  double min_scale_factor = 0.05;  // per attempt, as the density may be far from quadratic
  double max_scale_factor = 8;
  double undefined_scale_factor = 0.1;  // if the second difference is NaN
  double min_second_difference = 0.1;   // a scale is accepted within a factor of about 3
  double max_second_difference = 10;

  double difference_step = 1e-3;         // in scales; the relative error of a central difference is then about 1e-6
  double nested_difference_step = 0.05;  // larger for differences of differences, which amplify rounding error
};

inline constexpr LbfgsTuning kDefaultLbfgsTuning;

}  // namespace conjux
