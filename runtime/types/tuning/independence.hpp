// Tuning constants of independence Metropolis-Hastings, and of the search along ridges that seeds its proposal.
#pragma once

#include <cstddef>

namespace conjux {

struct RidgeSearchTuning {
  double budget_ns = 2e6;        // for following ridges ...
  double budget_fraction = 0.1;  // ... plus this fraction of the fit's evaluations
  int max_step_count = 14;       // doublings, from 5 to 40,000 sds
  double first_distance = 5;     // in sds; the heavy-tailed proposal covers everything nearer
  // Drops in log density from the mode. A wide ridge makes up for much of a drop, so these are generous.
  double max_search_drop = 30;
  double max_segment_drop = 18;
  double max_plateau_drop = 12;
  double max_mode_drop = 50;
  // Masses relative to the heaviest mode, below which a component would only cost evaluations.
  double min_mode_mass = 6e-6;
  double min_segment_mass = 2e-4;
};

struct IndependenceTuning {
  RidgeSearchTuning ridges;
  double random_walk_probability = 0.05;      // a local move frees a chain from a point that the proposal neglects
  std::ptrdiff_t max_ridge_dimension = 8;     // above it a ridge needs too many components, and gradients do better
  double max_log_undercoverage = 4;           // of a ridge segment that gets no component of its own
  double unvisited_log_undercoverage = 7;     // a default run would propose such a segment less than once
  double min_relevant_mass = 0.005;           // remote mass that a local sampler must not miss
  double min_ess_per_sweep = 0.04;            // below it the importance weights are too noisy to vouch for the proposal
  double min_required_ess_per_sweep = 0.005;  // if no other plan reaches the remote mass
  double sufficient_ess_per_sweep = 0.65;     // further fitting gains less than it costs
};

inline constexpr IndependenceTuning kDefaultIndependenceTuning;

// Population Monte Carlo. Efficiency is the effective sample size per sweep.
struct ProposalFitTuning {
  double extra_mode_weight = 0.02;            // added to a mode's initial weight, so that the first round samples it
  double extra_segment_weight = 0.01;         // the same for a ridge segment
  std::size_t budget_round_count = 6;         // the rounds over which the budget of evaluations is divided
  std::size_t min_sample_size = 300;          // of one round; with fewer weights the Pareto k is too noisy
  std::ptrdiff_t base_max_sample_size = 500;  // the largest sample of a round ...
  std::ptrdiff_t max_sample_size_per_dimension = 60;  // ... plus this, since the covariance has more entries to fit
  std::ptrdiff_t max_small_dimension = 6;             // up to it rounds are cheap, and a mixture can fit a skewed shape
  std::size_t max_small_round_count = 12;             // in such dimensions
  std::size_t max_round_count = 6;                    // in higher dimensions
  double min_improvement_ratio = 1.1;                 // in efficiency; a round that gains less counts as stalled
  std::size_t max_stalled_rounds = 3;                 // in succession, since one round's estimate is noisy
  std::size_t max_small_stalled_rounds = 7;  // in small dimensions, where a further component may still help ...
  double low_ess_per_sweep = 0.4;            // ... if the efficiency is below this
  std::size_t max_added_components = 7;      // each adds to the cost of every proposal
  // The wide copy's covariance is multiplied by 1 + this / dimension^1.5; a fixed factor would miss the typical set in
  // high dimensions.
  double wide_inflation = 30;
  std::size_t draws_per_truncated_weight = 150;  // the largest weights are truncated, so that no draw dominates a fit
  double light_tail_mean_weight = 0.15;          // over the largest; more even weights need no Pareto k
  double pilot_time_ratio = 2;  // of autocorrelation times; above it the pilot draws reveal mass that the sample missed
  double local_time_fraction = 0.1;      // of the autocorrelation time; a point that causes more gets its own component
  std::size_t mixture_refit_rounds = 6;  // of expectation-maximisation; a single component needs one
  double new_component_weight = 0.06;    // of a component added at a neglected point, until the next refit
  double defensive_weight = 0.05;        // of a wide component, which limits the importance weights in the tails
};

inline constexpr ProposalFitTuning kDefaultProposalFitTuning;

// The maximisations that place the components of the initial proposal. Tolerances are in log density.
struct ProposalModeTuning {
  double mode_tolerance = 1e-5;       // locates a mode to about 0.005 sd
  int max_mode_steps = 300;           // of L-BFGS from each initial point
  double ridge_tolerance = 1e-2;      // looser, since a ridge segment only seeds a wide component
  int max_ridge_steps = 30;           // fewer, since each distance starts near the last maximum
  double symmetric_tolerance = 0.01;  // modes of a symmetric posterior this close in density are permutations of one
};

inline constexpr ProposalModeTuning kDefaultProposalModeTuning;

}  // namespace conjux
