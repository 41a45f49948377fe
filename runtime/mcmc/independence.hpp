// Independence Metropolis-Hastings with a heavy-tailed approximation to the full posterior, mixed with a random walk.
#pragma once

#include <span>

#include "runtime/mcmc/cancellation.hpp"
#include "runtime/mcmc/update.hpp"

namespace conjux {

// Each point holds the elements of all the joint density's latent variables.
using Points = std::vector<std::vector<double>>;

struct PilotDraws {
  Points draws;                 // from another kernel; the proposal must cover them
  Points initial_points;        // for the mode search
  bool is_symmetric = false;    // if so, modes of equal density are permutations of one mode
  std::size_t max_evaluations;  // of the density, while fitting
};

struct IndependenceFit {
  std::optional<Update> update;  // empty if no proposal is reliable enough
  double ess_per_sweep = 0;
  std::size_t mode_count = 1;
  bool is_required = false;          // it reaches posterior mass that local kernels may miss
  IndexList truncated_elements;      // their posterior extends beyond where its density can be computed
  std::size_t heavy_mode_count = 1;  // known even if there is no update
};

// All latent variables of `joint` must be continuous, and no other update may change them. Throws Cancelled on
// `cancellation`.
IndependenceFit fit_independence_proposal(const JointDensity& joint, const PilotDraws& pilot_draws,
                                          StateAllocator& allocator, std::uint64_t seed,
                                          const Cancellation& cancellation);

}  // namespace conjux
