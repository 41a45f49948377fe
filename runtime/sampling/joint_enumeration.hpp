// Discrete variables coupled by a constraint, such as a known sum. Single-site updates could not change any of them.
#pragma once

#include <vector>

#include "runtime/mcmc/update.hpp"

namespace conjux {

// For each small set of scalar variables with finite support that one constraint reads, an update that draws them
// jointly.
std::vector<Update> make_joint_enumeration_updates(const JointDensity& joint);

}  // namespace conjux
