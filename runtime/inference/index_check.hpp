// Detects latent indices that are out of bounds or select a missing element in the posterior, though rarely in the
// prior.
#pragma once

#include "runtime/problem/problem.hpp"

namespace conjux {

// Throws Error if, in a short run, a density or a monitored quantity depends on an element that does not exist. Does
// nothing where range analysis proves that every index is in bounds, and no indexed array has a missing element.
void require_posterior_indices_in_bounds(const Problem& problem);

}  // namespace conjux
