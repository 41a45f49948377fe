// The standard Cauchy distribution, which two families share.
#pragma once

#include "runtime/distributions/families/common.hpp"

namespace conjux::families {

// log P(Z <= z)
inline Expr cauchy_log_cdf(const Expr& z) { return log(if_else(less(z, -1), atan(-1 / z) / pi, 0.5 + atan(z) / pi)); }

inline double draw_cauchy(Random& random) {
  const double numerator = random.normal();
  return numerator / random.normal();
}

}  // namespace conjux::families
