// How the chains are scheduled, when they stop, and when their diagnostics warn. Costs are nominal: counted, not timed.
#pragma once

#include <cstddef>

namespace conjux {

struct SchedulingTuning {
  double round_cost_ns = 5e7;                // per chain; a cancellation hides at most one round's draws
  std::size_t max_round_values = 1'000'000;  // 8 MB per chain; also the size at which a streamed batch is delivered
  double value_cost_ns = 20;                 // of storing and writing one value of a draw
  double slow_sweep_cost_ns = 1e6;           // above it, even a round of one draw repays waking the other threads
  double warmup_sweep_count = 1000;          // assumed, to estimate that cost
  double clock_interval_ns = 20'000;         // reading the clock takes about 0.1% of this
  double min_sweep_cost_ns = 100;            // bounds the sweeps between readings, if a kernel counts no cost
  int progress_interval_ms = 100;            // between reports during warm-up; a progress bar's redraw interval
};

// Draw counts are per chain.
struct StoppingTuning {
  double target_ess = 1000;  // the Monte Carlo error of a mean is then 3% of the standard deviation
  std::size_t initial_draw_count = 1000;
  std::size_t max_stored_draws = 8000;  // beyond it the draws are thinned, which bounds the cost of the diagnostics
  std::size_t max_thin = 100'000;       // a chain that needs more does not mix
  double unmixed_rhat = 1.1;            // above it, the first half of the draws is discarded as a transient
  // The next batch, as a fraction of the stored draws.
  double ess_margin = 1.3;  // aims above the target, since the ESS estimate is noisy
  double min_batch_fraction = 0.5;
  double max_batch_fraction = 3;
  double min_affordable_fraction = 0.2;  // a smaller batch would hardly change the diagnostics
  // A mixing timeout applies only far from the target, and while most of the budget remains for the second plan.
  double timeout_ess_fraction = 0.5;
  double timeout_budget_fraction = 0.25;
};

struct WarningTuning {
  double max_event_rate = 0.002;            // per sweep; rarer failures affect less mass than the Monte Carlo error
  double max_range_overflow_rate = 0.0002;  // lower, as each overflow truncates a tail
  double min_ebfmi = 0.3;                   // the threshold of CmdStan's diagnose (Betancourt, 2017)
  double extreme_magnitude = 1e100;         // only a chain on an improper posterior reaches it, or its reciprocal
};

struct ChainTuning {
  SchedulingTuning scheduling;
  StoppingTuning stopping;
  WarningTuning warnings;
  // Independent draws per chain, if none are requested.
  std::size_t output_draw_count = 1000;   // as many as MCMC starts with
  std::size_t summary_draw_count = 5000;  // if they are only summarised, more are affordable
  std::size_t max_summary_columns = 200;  // but not for this many quantities
};

inline constexpr ChainTuning kDefaultChainTuning;

}  // namespace conjux
