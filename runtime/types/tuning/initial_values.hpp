// Tuning constants of the search for initial values with a positive density.
#pragma once

#include <array>
#include <cstddef>

namespace conjux {

struct InitialValueTuning {
  // Of a candidate in unconstrained coordinates: dispersed at first, then ever closer to moderate values.
  std::array<double, 4> radii{2.0, 0.5, 0.05, 0.001};
  // In log prior density. Under a prior such as Gamma(1, 0.0001) moderate values are far in the tail, and only the
  // likelihood favours them, so both tolerances are tried.
  double loose_tolerance = 25;
  double tight_tolerance = 3;
  double min_log_density = -1e14;      // below it, rounding error hides the differences that a kernel needs
  double max_prior_count = 1e9;        // of a discrete variable; a larger draw of a vague prior is useless as a start
  std::size_t max_indicator_size = 8;  // elements, and values of each, of a variable that some chains start at a bound
  std::size_t max_search_count = 8;    // feasibility searches: two for each radius
  std::size_t short_round_count = 60;  // of the first search at each radius, as another start may be easier
  std::size_t long_round_count = 300;  // of the second, before the model is rejected
  double restart_budget_ns = 2e7;      // for prior draws, where a density of zero gives the search no direction
  std::size_t partition_sample_size = 200;  // rows whose quantiles and scales give initial labels, which may be rough
};

inline constexpr InitialValueTuning kDefaultInitialValueTuning;

struct FeasibilitySearchTuning {
  double budget_ns = 1e9;            // of one search, so that an infeasible model is rejected in bounded time
  int max_proposal_count = 12;       // for one variable in a round, since its violation may depend on others
  double uphill_probability = 0.05;  // a discrete element may have to move its violation to a neighbour
  double max_uniform_width = 10;     // over a wider support, a uniform proposal is seldom near the current value ...
  double wide_random_walk_probability = 0.8;  // ... so a random walk is preferred
  double relative_step_probability = 0.3;     // of a step in proportion to the value, whose scale is unknown
};

inline constexpr FeasibilitySearchTuning kDefaultFeasibilitySearchTuning;

// The search for a state in which an index out of range affects the density.
struct IndexCheckTuning {
  std::size_t max_state_count = 2000;  // ends the search of a small model before its budget
  double budget_ns = 2e7;              // small, since the search delays the start of a run
};

inline constexpr IndexCheckTuning kDefaultIndexCheckTuning;

}  // namespace conjux
