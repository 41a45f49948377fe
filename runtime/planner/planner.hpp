// Selects the sampling plan. Valid plans are compared in pilot runs by operation counts, not timings, so that the seed
// still determines the result.
#pragma once

#include "runtime/sampling/plan.hpp"
#include "runtime/types/tuning.hpp"

namespace conjux {

struct PlannerOptions {
  std::size_t chain_count = 4;
  std::optional<std::size_t> draw_count = {};  // per chain; unset if sampling continues until convergence
  std::size_t thin = 1;
  double budget_seconds = 60;        // of nominal processor time
  bool computes_diagnostics = true;  // whether the draws will be checked for convergence
  bool raw_labels = false;           // disables the correction of label switching
};

// A second attempt, after a plan has failed, takes the safest form of every rule and cannot be replaced in turn.
// `gibbs` is a sweep over all the problem's latent variables. Throws Error if no chain can be initialised, and
// Cancelled if the problem's cancellation is requested.
Plan select_sampling_plan(Problem& problem, const PlannerOptions& options, std::vector<Update> gibbs,
                          bool is_second_attempt = false, const Tuning& tuning = kDefaultTuning);

}  // namespace conjux
