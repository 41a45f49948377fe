// The only limits on size: a candidate is rejected if its estimated cost exceeds one of these.
#pragma once

namespace conjux {

struct BudgetTuning {
  double max_memory_bytes = 2e9;  // for one candidate; a quarter of a small laptop's memory
  double max_setup_ns = 3e10;     // to build one candidate, before any draw is seen
  double max_sweep_ns = 1e9;      // at this cost, a default run of 8,000 sweeps takes over two hours
  double target_ess = 4000;       // effective draws over which the setup cost is amortised: those of a default run
};

inline constexpr BudgetTuning kDefaultBudgetTuning;

}  // namespace conjux
