// Non-reversible parallel tempering (Syed et al., 2022): replicas sample the prior times the likelihood to the power
// beta, and neighbours on the ladder of inverse temperatures swap states, even and odd pairs in turn.
#pragma once

#include <vector>

#include "runtime/mcmc/update.hpp"
#include "runtime/types/tuning/multimodality.hpp"

namespace conjux {

// A joint density whose likelihood factors are multiplied by an element of the state.
struct TemperedJoint {
  JointDensity joint;
  Position beta_address = kInvalidIndex;
};

TemperedJoint temper_likelihood(const JointDensity& joint, StateAllocator& allocator);

// `sweep` leaves `tempered` invariant. `prior_draw` is empty, or draws every variable that has a proper prior from it;
// the hottest replica uses it as a Metropolis-Hastings proposal. Independent parts of `joint` swap separately. Warm-up
// adapts the length of the ladder and its spacing.
Update make_parallel_tempering_update(const JointDensity& joint, const TemperedJoint& tempered,
                                      std::vector<Update> sweep, std::vector<Update> prior_draw,
                                      const TemperingTuning& tuning = {});

}  // namespace conjux
