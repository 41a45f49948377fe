// Draws jointly normal latent variables as one block.
#pragma once

#include "runtime/analysis/gaussian.hpp"
#include "runtime/mcmc/update.hpp"

namespace conjux {

Update make_gaussian_update(const GaussianBlock& block, StateAllocator& allocator);

}  // namespace conjux
