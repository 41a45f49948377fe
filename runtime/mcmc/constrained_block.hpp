// For elements coupled only by constraints, such as that no component of a mixture is empty.
#pragma once

#include <vector>

#include "runtime/mcmc/update.hpp"

namespace conjux {

// `unconstrained` draws the elements independently of their current values, ignoring `constraints`. If the draw
// violates one, it is reverted and `fallbacks` run instead. The probability of that does not depend on the elements, so
// this is a mixture of two valid kernels.
Update make_constrained_block_update(Update unconstrained, std::span<const Factor> constraints,
                                     std::vector<Update> fallbacks);

}  // namespace conjux
