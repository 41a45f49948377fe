#include "runtime/expr/gamma_functions.hpp"

namespace conjux {
namespace {

// `log_gamma_ratio_remainder` by Stirling's series, for shape and shape + step above 1e3.
Expr make_stirling_remainder(const Expr& shape, const Expr& step) {
  return (shape + step - 0.5) * log1p(step / shape) - step - step / (12 * shape * (shape + step));
}

// Whether the log gammas in log_beta(a, b) could lose more than 1e-10 to cancellation.
Expr has_cancelling_log_gammas(const Expr& a, const Expr& b) {
  return less(1e4, max(a, b)) * less(0, min(a, b)) * is_finite(a + b);
}

Expr make_stirling_log_beta(const Expr& a, const Expr& b) {
  const Expr is_ascending = less(a, b);
  const Expr smaller = if_else(is_ascending, a, b);
  const Expr larger = if_else(is_ascending, b, a);
  return lgamma(smaller) - make_stirling_remainder(larger, smaller) - smaller * log(larger);
}

}  // namespace

Expr log_gamma_ratio_remainder(const Expr& shape, const Expr& step) {
  return if_else(less(1e3, min(shape, shape + step)), make_stirling_remainder(shape, step),
                 lgamma(shape + step) - lgamma(shape) - step * log(shape));
}

Expr log_rising_factorial(const Expr& shape, const Expr& step) {
  return log_gamma_ratio_remainder(shape, step) + step * log(shape);
}

Expr stable_log_beta(const Expr& a, const Expr& b) {
  if (a.equals(1) || b.equals(1)) return -log(a.equals(1) ? b : a);
  return if_else(has_cancelling_log_gammas(a, b), make_stirling_log_beta(a, b), log_beta(a, b));
}

Expr stable_log_choose(const Expr& n, const Expr& k) {
  return if_else(has_cancelling_log_gammas(k + 1, n - k + 1), -log1p(n) - make_stirling_log_beta(k + 1, n - k + 1),
                 log_choose(n, k));
}

// Independent Poisson counts, conditional on their total. A rounding error in the total cancels between the terms.
Expr log_binomial(const Expr& successes, const Expr& failures, const Expr& p, const Expr& q) {
  const Expr total = successes + failures;
  return log_poisson(successes, total * p) + log_poisson(failures, total * q) - log_poisson(total, total);
}

Expr log_beta_kernel(const Expr& a, const Expr& b, const Expr& x, const Expr& one_minus_x) {
  return log_binomial(a, b, x, one_minus_x) + (log(a) + log(b) - log(a + b));
}

}  // namespace conjux
