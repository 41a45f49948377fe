// Tuning constants of the estimates behind plan selection: pilot runs, and the starts and maxima of a mode search.
#pragma once

#include <cstddef>

namespace conjux {

struct PilotEssTuning {
  double max_ess_per_sweep = 1.5;  // antithetic chains exceed 1, but mostly by chance
  // A smaller ESS is only a lower bound, so a run that looks too costly continues ...
  double min_informative_ess = 8;
  double max_uninformative_cost = 30;  // ... until it has cost this many effective draws of the rival plan
};

inline constexpr PilotEssTuning kDefaultPilotEssTuning;

struct StartTuning {
  double initialiser_cost_ns = 6000;      // for each variable, since initialisers do not count their own cost
  std::size_t parameter_sweep_count = 3;  // given the labels; several, so that a scale follows its location
};

inline constexpr StartTuning kDefaultStartTuning;

struct MaximumTuning {
  double min_swap_gain = 0.1;  // in log density; a smaller gain from swapping components is not worth maximising again
  double same_height_tolerance = 0.5;   // in log density; the optimiser may stop short of a maximum
  std::size_t initial_point_count = 4;  // drawn around each mode: one for each chain of a default run
  double typical_drop_margin = 5;  // in log density, plus the dimension; a normal's mean drop is half the dimension
  double max_scale = 1e3;          // in unconstrained coordinates, so that a flat direction has a finite mass
  std::size_t min_hit_count = 2;   // a mode that only one start reached suggests that others were missed
  std::size_t separating_element_count = 8;  // monitored for mixing between modes; the most distinct ones suffice
};

inline constexpr MaximumTuning kDefaultMaximumTuning;

}  // namespace conjux
