// Tuning constants of plan selection. Costs are counted nanoseconds.
#pragma once

#include <array>
#include <cstddef>

#include "runtime/types/tuning/multimodality.hpp"

namespace conjux {

struct PilotTuning {
  std::size_t chain_count = 4;    // as many as a default run, so that R-hat means the same
  double budget_fraction = 0.05;  // of the run's evaluations of the density ...
  double budget_ns = 3e5;         // ... plus this, which is a tenth of the program's start-up
  double min_sweep_count = 8;     // the fewest that give an effective sample size
  double max_sweep_count = 100;
  std::size_t min_reference_sweeps = 20;       // of a relabelling reference; fewer misorder close components
  std::size_t max_recorded_elements = 2000;    // of one variable whose pilot draws are kept
  std::size_t max_monitored_per_variable = 8;  // the minimum of more noisy estimates is mostly noise
  std::size_t max_monitored_total = 60;
  double decisive_ess = 50;  // estimates a cost to about 30%
  double max_decision_sweeps = 40'000;
};

struct IndependenceRuleTuning {
  double min_evaluations_per_ess = 1.5;
  // The probability that a fit succeeds is taken as exp(-(dimension / this)^2); measured on bench/wide.
  double typical_dimension = 40;
  double negligible_setup_ns = 1e7;
  double fit_fraction = 0.3;   // of the run's evaluations of the density ...
  double fit_budget_ns = 2e6;  // ... plus this
  double max_fit_evaluations = 1e5;
  double element_cost_ns = 20;
  double warmup_ess = 20;  // the proposal is already fitted, so warm-up only forgets the start
  // Its efficiency is a forecast, so another plan takes over after this cost plus that of so many effective draws.
  double min_timeout_ns = 5e8;
  double timeout_ess = 50'000;
  std::size_t max_permuted_components = 3;  // each of their permutations needs a component of the proposal
};

struct NutsRuleTuning {
  double min_evaluations_per_ess = 10;
  double min_evaluations_with_discrete = 60;  // gradients do not help the discrete variables, which then mix slowest
  double typical_evaluations_per_ess = 30;
  double overhead_ns = 1000;
  double whitened_element_cost_ns = 80;
  std::size_t min_whitened_elements = 3;  // fewer are non-centred one by one
  std::size_t whitening_warmup_sweeps = 80;
  std::size_t whitening_sweeps = 40;
  std::array<double, 2> target_acceptances{0.8, 0.95};  // Stan's default, then its usual remedy for divergences
  std::size_t warmup_sweeps = 300;
  std::size_t sweeps = 200;
  double max_divergence_rate = 0.002;
  // The neck of a funnel is rarely entered, so a pilot run neither diverges there nor reveals the bias.
  double max_log_scale_variance = 0.08;
  double funnel_cost_penalty = 10;
};

struct GibbsRuleTuning {
  double cost_penalty = 1.3;          // a pilot run monitors a subset of elements, so it overestimates the minimum ESS
  double evaluations_per_update = 6;  // of a slice sampler, for one effective draw
  double elements_per_update = 4;     // marginalisation couples elements, so few share an evaluation
  std::size_t collapsed_warmup_sweeps = 40;
  std::size_t collapsed_sweeps = 60;
  double max_collapsed_cost_ratio = 20;  // to plain Gibbs, whose short pilot run may flatter it
};

struct TemperingRuleTuning {
  double min_sweeps_per_ess = 60;       // in Gibbs sweeps: a round trip through 6 replicas
  double typical_sweeps_per_ess = 400;  // and through 14
  std::size_t warmup_scans = 340;       // four rounds of ladder adaptation
  std::size_t scans = 100;
  double min_affordable_sweeps = 2e5;  // of Gibbs within the time budget; fewer cannot give 400 effective draws
};

struct CountRangeTuning {
  std::array<double, 3> multipliers{1, 2, 4};  // of a range that is 8 Poisson sds above 1.5 times the pilots' maximum
  double second_attempt_multiplier = 4;        // after a run has exceeded its range
  double pilot_tail_mass = 1e-5;               // the next value must stay below this in a pilot run ...
  double run_tail_mass = 1e-3;                 // ... and below this in the run
  std::size_t pilot_sweeps = 400;
  std::size_t monitor_period = 16;
};

// The fixed costs of a run, against which several sweeps an iteration are weighed.
struct IterationTuning {
  double step_overhead_ns = 150;  // of any kernel
  double draw_overhead_ns = 200;
  double column_cost_ns = 60;  // of summarising or writing one value
  double startup_ns = 4e6;
  double max_iteration_cost_ns = 1e5;
  std::size_t max_sweeps_per_iteration = 200;
  double rate_tolerance = 0.95;  // the most sweeps whose rate is this close to the best; estimates favour too few
  double planning_sweeps = 1000;
  double multimodal_ess = 1000;  // of the statistics that tell the modes apart, in the shortest run
};

struct PlannerTuning {
  PilotTuning pilot;
  ModeSearchTuning mode_search;
  ModeJumpTuning mode_jump;
  TemperingTuning tempering;
  IndependenceRuleTuning independence_rule;
  NutsRuleTuning nuts_rule;
  GibbsRuleTuning gibbs_rule;
  TemperingRuleTuning tempering_rule;
  CountRangeTuning count_range;
  IterationTuning iteration;
};

}  // namespace conjux
