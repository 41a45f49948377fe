// Differences of log gamma functions, in forms that keep their precision for large arguments.
#pragma once

#include "runtime/expr/expr.hpp"

namespace conjux {

// lgamma(shape + step) - lgamma(shape) - step log(shape), which is small when the shape is large.
Expr log_gamma_ratio_remainder(const Expr& shape, const Expr& step);
// lgamma(shape + step) - lgamma(shape)
Expr log_rising_factorial(const Expr& shape, const Expr& step);

// As `log_beta` and `log_choose`, with a small relative error for arguments of any size.
Expr stable_log_beta(const Expr& a, const Expr& b);
Expr stable_log_choose(const Expr& n, const Expr& k);

// count log(rate) - rate - lgamma(count + 1). The stable form of every family with a shape or a count is built on it.
inline Expr log_poisson(const Expr& count, const Expr& rate) { return apply(Op::LogPoisson, {count, rate}); }
// The log binomial probability of real-valued `successes` and `failures`, where q = 1 - p.
Expr log_binomial(const Expr& successes, const Expr& failures, const Expr& p, const Expr& q);
// a log(x) + b log(1 - x) - log_beta(a, b)
Expr log_beta_kernel(const Expr& a, const Expr& b, const Expr& x, const Expr& one_minus_x);

}  // namespace conjux
