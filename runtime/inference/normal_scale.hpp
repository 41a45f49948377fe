// Normal variables whose precision is proportional to one scale or matrix, as in a conjugate regression. The scale has
// a closed-form marginal, and each other marginal is a Student t.
#pragma once

#include "runtime/inference/solution.hpp"

namespace conjux {

// `inner` holds the closed-form updates of all other latent variables.
std::optional<Solution> solve_normal_scale(Problem& problem, const LatentVariable& scale,
                                           const std::vector<Update>& inner);

}  // namespace conjux
