// One scalar parameter by summation or quadrature, with all others marginalised in closed form.
#pragma once

#include "runtime/inference/solution.hpp"

namespace conjux {

// `inner` holds the closed-form updates of the others, which are conditionally independent given `outer`. Returns
// nullopt unless the integral passes its checks; throws Error if it diverges under an improper prior.
std::optional<Solution> solve_by_scalar_quadrature(Problem& problem, const LatentVariable& outer,
                                                   const std::vector<Update>& inner);

}  // namespace conjux
