// Tuning constants for finding the modes of a posterior, and for sampling across them.
#pragma once

#include <cstddef>

namespace conjux {

// How much a mode search may do. Costs are counted nanoseconds; fractions are of the expected cost of the run.
struct SearchEffort {
  double budget_ns;             // for as long as every start reaches one mode ...
  double budget_fraction;       // ... plus this
  double extended_budget_ns;    // once there are several; also for each test of mixing between them ...
  double extended_fraction;     // ... plus this
  std::size_t min_start_count;  // made even if they exceed the first budget
  std::size_t hit_count;        // a basin as large as the best one is missed with probability exp(-hit_count)
};

struct ModeSearchTuning {
  // A run that reports convergence vouches for its modes, so it may take some milliseconds longer.
  SearchEffort with_diagnostics{2e7, 0.1, 1e9, 0.5, 24, 8};
  SearchEffort without_diagnostics{5e5, 0.02, 2e7, 0.1, 0, 2};
  double max_time_budget_fraction = 0.2;      // of --budget, for the extended budget
  std::size_t max_unimodal_start_count = 64;  // finds a basin that holds 10% of the starts with probability 0.999
  double part_setup_ns = 3e5;                 // compiling the density of one independent part
  double start_overhead_ns = 2e4;             // the optimiser's own arithmetic, which is not counted otherwise

  // Above these dimensions a Hessian costs more than short Gibbs chains, which are used instead.
  std::size_t max_optimiser_dimension = 100;
  std::size_t max_finite_difference_dimension = 12;
  double optimiser_tolerance = 1e-5;  // in log density, so a mode is located to about 0.005 sd
  int max_optimiser_steps = 300;
  std::size_t min_chain_sweeps = 24;  // of one short chain, half of them warm-up; fewer give no usable sd
  std::size_t max_chain_sweeps = 120;
  std::size_t max_chain_count = 32;
  std::size_t max_prior_stage_count = 500;  // each stage of forward sampling is compiled separately

  double min_barrier = 2;             // in log density; local kernels cross a shallower valley in a few sweeps
  std::size_t max_mode_count = 16;    // kept for each part, and in all for a proposal's components
  double min_mode_mass = 5e-4;        // relative to the largest; below the Monte Carlo error of a default run
  double min_proposal_mass = 6e-6;    // a proposal covers lighter modes too, at no cost
  double uncertain_log_mass = 15;     // margin for a mass that was estimated without a Hessian
  double absurd_log_density = -1e14;  // a prior draw below this is numerically useless as a start
};

struct ModeJumpTuning {
  std::size_t max_colour_count = 16;         // each colour costs two evaluations of the density
  double sign_flip_probability = 0.5;        // in each sweep; always flipping would alternate between equal modes
  double idle_sign_flip_probability = 0.05;  // where the mirrored mode was found to have no appreciable mass
};

struct TemperingTuning {
  double target_rejection_rate = 0.5;  // maximises round trips per unit cost (Syed et al., 2022)
  double min_beta = 1e-7;              // flattens the likelihood under a prior 3,000 times as wide as the posterior
  double min_beta_if_improper = 0.02;  // a flatter likelihood may leave the tempered posterior improper
  std::size_t initial_replica_count = 16;
  std::size_t min_replica_count = 3;
  std::size_t max_replica_count = 64;
  std::size_t first_round_length = 16;  // in scans; the fewest that estimate a rejection rate
};

}  // namespace conjux
