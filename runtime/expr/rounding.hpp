// Decimal rounding.
#pragma once

#include "runtime/expr/expr.hpp"

namespace conjux {

// Rounds `x` to `digits` decimal places. Only the fractional part is scaled, and a tie then goes to the even digit.
Expr round_to_digits(const Expr& x, const Expr& digits);

}  // namespace conjux
