// Proves log-concavity by the composition rules of convex analysis. A log-concave density has one mode.
#pragma once

#include <span>

#include "runtime/analysis/joint_density.hpp"

namespace conjux {

// Whether the sum of `factors` is concave in `target` at every value of the other `latents`. False if it is not proved.
bool is_log_concave(std::span<const Factor> factors, ElementSet& target, std::span<const LatentVariable> latents);

// Whether `joint` is continuous, and log-concave in all its variables together.
bool is_log_concave(const JointDensity& joint);

}  // namespace conjux
