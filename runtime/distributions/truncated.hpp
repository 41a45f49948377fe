// Exact draws from standard distributions truncated to an interval, however far in the tail it lies.
#pragma once

#include "runtime/math/random.hpp"

namespace conjux {

// The bounds may lie outside the support. Invalid shapes, or an interval that misses the support, give NaN.
double draw_truncated_exponential(Random& random, double lower, double upper);
double draw_truncated_gamma(Random& random, double shape, double lower, double upper);
double draw_truncated_beta(Random& random, double a, double b, double lower, double upper);

}  // namespace conjux
