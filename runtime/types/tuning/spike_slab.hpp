// Tuning constants of the spike-and-slab update.
#pragma once

#include <cstddef>

namespace conjux {

struct SpikeSlabTuning {
  // Normal elements without an indicator, such as an intercept, that join the block. Each costs a pivot in every sweep;
  // the others are conditioned on.
  std::size_t max_extra_element_count = 20;
  // Swap moves per sweep for each included indicator. A move costs two pivots, so this adds about a fifth to a sweep.
  double swap_rate = 0.125;
  // Always proposing the flip mixes better than a Gibbs draw (Peskun's ordering), but near even odds it is periodic.
  double even_log_odds = 1;
  double even_odds_flip_probability = 0.7;
  double min_log_odds = -30;  // below this, a flip is rejected without computing its probability, which is under 1e-13

  // Counted costs, in nanoseconds.
  double coefficient_cost_ns = 60;   // a flip's odds and a normal draw
  double pivot_row_cost_ns = 5;      // the overhead of one row of a pivot
  double pivot_entry_cost_ns = 0.1;  // one vectorised multiply-add
  double included_fraction = 0.1;    // prior estimate of the fraction of point-mass spikes that are pivoted
  double entry_setup_ns = 500;       // sorting and compiling one entry of the precision matrix
  double entry_memory_bytes = 200;   // the same entry during setup, and in two matrices for each chain
};

}  // namespace conjux
