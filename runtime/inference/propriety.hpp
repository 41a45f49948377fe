// The test for an improper posterior.
#pragma once

#include "runtime/problem/problem.hpp"

namespace conjux {

// Throws Error if the posterior has infinite mass along a variable with an improper prior. Unless `is_normalised`, any
// family that the model defines may be improper. It costs nothing where all priors are proper.
void require_proper_posterior(Problem& problem, bool is_normalised);

}  // namespace conjux
