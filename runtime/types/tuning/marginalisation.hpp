// Tuning constants of the rules that marginalise latent variables.
#pragma once

#include <cstddef>

#include "runtime/types/tuning/budget.hpp"

namespace conjux {

struct MarginalisationTuning {
  // A marginalised plan is built before it is known to win, so it gets less time than the Gibbs schedule.
  BudgetTuning budget{.max_setup_ns = 1e9};
  // The range of a count is a guess, which is checked by up to three pilot runs of 500 sweeps.
  BudgetTuning count_budget{.max_setup_ns = 1e9, .max_sweep_ns = 5e6};
  double node_setup_ns = 25'000;  // a new node is differentiated, and compiled for each plan that is tried
  double node_visit_ns = 2000;    // one node of a scan; the scans of all variables together share `budget`
  double factor_visit_ns = 500;   // testing and copying one factor of the joint density
  // Beyond this many values, most nodes of a factor are selections that fold away, so the graph stops growing.
  std::size_t max_distinct_branch_count = 50;
  // A variable with fewer elements is a parameter, not a set of effects, and removing it saves little.
  std::size_t min_effect_count = 4;
};

inline constexpr MarginalisationTuning kDefaultMarginalisationTuning;

}  // namespace conjux
