// Exact enumeration of a few discrete variables with finite support, as in a small Bayesian network. Where one value
// determines another, a single-site sampler cannot reach every configuration.
#pragma once

#include "runtime/inference/solution.hpp"

namespace conjux {

// Returns nullopt unless every latent variable has finite support and the configurations are few enough.
std::optional<Solution> solve_by_enumeration(const Problem& problem);

// The marginal of every monitored quantity, if all ancestors of the quantities and of the data have finite support,
// with few configurations. Otherwise empty.
std::vector<Marginal> enumerate_marginals(const Problem& problem, double log_marginal_likelihood);

}  // namespace conjux
