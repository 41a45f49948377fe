// An exact or approximate posterior that can be sampled directly.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "runtime/inference/exact_marginal.hpp"
#include "runtime/sampling/plan.hpp"

namespace conjux {

struct Solution {
  Plan plan;  // each sweep is an independent draw
  double log_marginal_likelihood = kUndefined;
  // The marginals of those `requested` elements that have one. The others are summarised from draws.
  std::function<ExactMarginals(const IndexList& requested)> compute_marginals;
};

// The chain state after one draw from `updates`. Null if one of their distributions is invalid.
std::shared_ptr<ChainState> draw_once(const Problem& problem, std::span<const Update> updates);

// For updates that each condition only on earlier ones: the log joint density minus the log density of the draw.
double compute_log_marginal_likelihood(const Problem& problem, std::span<const Update> updates, const State& state);

}  // namespace conjux
