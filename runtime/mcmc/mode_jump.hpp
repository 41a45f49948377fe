// Metropolis-Hastings jumps between the modes of an element's full conditional.
#pragma once

#include <span>
#include <vector>

#include "runtime/mcmc/update.hpp"
#include "runtime/types/tuning/multimodality.hpp"

namespace conjux {

// An update for each set of conditionally independent real elements whose full conditionals are not log-concave. It
// proposes a draw from the prior, a change of sign, or a shift by the difference between two of `modes`, which hold
// `mode_elements`. Where a mixture's allocations are marginalised, one such jump moves a component, and so changes many
// allocations at once.
std::vector<Update> make_mode_jump_updates(const JointDensity& joint, const IndexList& mode_elements,
                                           std::span<const std::vector<double>> modes,
                                           const ModeJumpTuning& tuning = {});

}  // namespace conjux
