// The No-U-Turn sampler on a block of continuous latent variables, with adaptation during warm-up.
#pragma once

#include <span>

#include "runtime/analysis/parameter_transform.hpp"
#include "runtime/mcmc/update.hpp"
#include "runtime/types/tuning/nuts.hpp"

namespace conjux {

// The step size is adapted to `target_acceptance`. Returns nullopt if the density has no gradient.
std::optional<Update> make_nuts_update(std::span<const LatentVariable> latents, const JointDensity& joint,
                                       StateAllocator& allocator, double target_acceptance = 0.8,
                                       const WhiteningTransform* whitening = nullptr,
                                       const NutsTuning& tuning = kDefaultNutsTuning);

}  // namespace conjux
