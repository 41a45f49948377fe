// Slice sampling (Neal, 2003) of many conditionally independent elements at once.
#pragma once

#include "runtime/mcmc/update.hpp"

namespace conjux {

// `latent` must be elementwise, and no term of the density may read two of its elements.
Update make_slice_update(const LatentVariable& latent, const JointDensity& joint, StateAllocator& allocator);

}  // namespace conjux
