// Draws discrete variables with finite support by enumerating their values.
#pragma once

#include "runtime/analysis/discrete_forest.hpp"
#include "runtime/analysis/enumeration_weights.hpp"
#include "runtime/mcmc/update.hpp"

namespace conjux {

// For conditionally independent elements: no row of `factors` reads two of them.
Update make_enumeration_update(const LatentVariable& latent, const EnumerationWeights& enumeration,
                               const std::vector<Factor>& factors);
// For entire chains or trees of elements.
Update make_forest_update(std::span<const LatentVariable> latents, const DiscreteForest& forest);

}  // namespace conjux
