// A Metropolis-Hastings step that flips the signs of a factor's scores and of its free loadings.
#pragma once

#include <vector>

#include "runtime/mcmc/update.hpp"

namespace conjux {

// The unbounded elements of each product of scores and loadings. Flipping them gives a mirrored mode: one of equal mass
// if no loading is constrained, and otherwise a lighter one, in which a chain can still stay indefinitely.
std::vector<IndexList> find_sign_flip_groups(const JointDensity& joint);

// An update for each group, which proposes the flip with `probability`.
std::vector<Update> make_sign_flip_updates(const JointDensity& joint, double probability);

}  // namespace conjux
