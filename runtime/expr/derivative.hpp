// Derivatives, as expressions.
#pragma once

#include "runtime/expr/expr.hpp"

namespace conjux {

// The gradient of `scalar` with respect to `elements` of the state, one row per element, in reverse mode.
Expr make_gradient(const Expr& scalar, const IndexList& elements);

}  // namespace conjux
