// Logarithms of probabilities and densities, in forms that do not underflow or cancel in the tails.
#pragma once

#include <span>

#include "runtime/expr/expr.hpp"

namespace conjux {

// Whether the form of `e` proves it positive: exponentials and inverse links, combined by products and powers.
bool is_positive_product(const Expr& e);

// log(e). It costs more than the simplifier's, as it rewrites sums of exponentials and differences of probabilities.
Expr make_stable_log(const Expr& e);
// 1 - probability, simplified in each branch.
Expr make_complement(const Expr& probability);
// Applies `make_stable_log` to each logarithm in `e`, except inside `operands`.
Expr stabilise_logs(const Expr& e, std::span<const Expr> operands = {});

}  // namespace conjux
