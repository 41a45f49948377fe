// Initial values that are dispersed across chains, moderate in magnitude and consistent with the data.
#pragma once

#include <functional>
#include <span>

#include "runtime/analysis/label_symmetry.hpp"
#include "runtime/mcmc/update.hpp"
#include "runtime/problem/problem.hpp"

namespace conjux {

// Sets the state of a chain, given its 0-based index, or throws an Error that names the conflicting values. Not
// thread-safe; the problem must outlive it.
using ChainInitialiser = std::function<void(ChainState&, std::size_t)>;
ChainInitialiser make_chain_initialiser(Problem& problem, std::span<const LabelSymmetry> symmetries = {});

// For methods that need no initial values: throws Error if, at such values, a random argument that must be an integer
// or sum to 1 does not.
void validate_domain_constraints(Problem& problem);

}  // namespace conjux
