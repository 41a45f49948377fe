// Limits the shape arguments of gamma functions. At huge shapes, differences of log gammas are rounding error, which a
// sampler would mistake for modes.
#pragma once

#include "runtime/analysis/joint_density.hpp"

namespace conjux {

inline constexpr double kMaxShape = 1e12;

// The result is NaN where a shape reaches kMaxShape.
Expr limit_gamma_shapes(const Expr& log_density);
// The largest non-constant shape in the active branches.
Expr make_max_shape(std::span<const Factor> factors);

}  // namespace conjux
