// The marginal likelihood by iterative bridge sampling (Meng and Wong, 1996).
#pragma once

#include <cstddef>
#include <span>

#include "runtime/types/posterior.hpp"

namespace conjux {

struct BridgeEstimate {
  double log_marginal_likelihood = kUndefined;
  double standard_error = kUndefined;  // of the logarithm
};

// Both lists hold log(q / g), where q is the unnormalised posterior and g the proposal's density: `at_posterior` at
// posterior draws, chain after chain, and `at_proposal` at independent draws from g, -inf outside the support.
// The proposal must not have been fitted to these posterior draws.
// The result is undefined if a ratio is NaN, or if the two samples overlap too little to be bridged.
BridgeEstimate compute_bridge_estimate(std::span<const double> at_posterior, std::size_t chain_count,
                                       std::span<const double> at_proposal);

}  // namespace conjux
