// Special functions: libm and Boost.Math, with log-space expansions where their values underflow.
#include "runtime/math/special.hpp"

#include <algorithm>
#include <boost/math/special_functions/beta.hpp>
#include <boost/math/special_functions/digamma.hpp>
#include <boost/math/special_functions/erf.hpp>
#include <boost/math/special_functions/gamma.hpp>
#include <boost/math/special_functions/log1p.hpp>
#include <boost/math/special_functions/trigamma.hpp>
#include <boost/math/tools/fraction.hpp>
#include <boost/math/tools/rational.hpp>
#include <cmath>
#include <limits>
#include <numbers>
#include <utility>

#include "runtime/math/coefficients.hpp"

namespace conjux::special {
namespace {

namespace policies = boost::math::policies;
using NoThrowPolicy =
    policies::policy<policies::domain_error<policies::ignore_error>, policies::pole_error<policies::ignore_error>,
                     policies::overflow_error<policies::ignore_error>,
                     policies::evaluation_error<policies::ignore_error>,
                     policies::rounding_error<policies::ignore_error>, policies::promote_double<false>>;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr double kEpsilon = std::numeric_limits<double>::epsilon();

// Above this shape Boost's series take millions of terms and lose digits, while a skewness-corrected normal
// approximation is accurate to 1e-6.
constexpr double kMinNormalApproximationShape = 1e10;

// log P(Z <= z) for a standardised variable with a slight skewness (Cornish and Fisher).
double log_skewed_phi(double z, double skewness) { return log_phi(z - skewness * (z * z - 1) / 6); }

// b0 + a1 / (b1 + a2 / (b2 + ...)), where term(n) is the pair (an, bn).
template <class Term>
double continued_fraction(Term term) {
  struct Terms {
    using result_type = std::pair<double, double>;
    Term term;
    int n = 0;
    result_type operator()() { return term(n++); }
  } terms{term};
  boost::uintmax_t max_terms = 1000;
  return boost::math::tools::continued_fraction_b(terms, kEpsilon, max_terms);
}

// log P(shape, x) - log_poisson(shape, x) for x well below shape (DLMF 8.9.1).
double log_lower_gamma_factor(double shape, double x) {
  return -std::log(continued_fraction([=](int n) {
    const int m = n / 2;
    if (n == 0) return std::pair{0.0, 1.0};
    return std::pair{(n % 2 == 0 ? m : -(shape + m)) / (shape + (n - 1)) * x / (shape + n), 1.0};
  }));
}

// log Q(shape, x) - log_poisson(shape, x) for x well above shape (Legendre's fraction).
double log_upper_gamma_factor(double shape, double x) {
  return std::log(shape) -
         std::log(continued_fraction([=](int n) { return std::pair{n * (shape - n), x - shape + 2 * n + 1}; }));
}

double log_incomplete_gamma(double shape, double x, bool is_lower_tail) {
  if (!(shape > 0 && x >= 0) || (std::isinf(shape) && std::isinf(x))) return kNan;
  if (x == 0 || std::isinf(shape)) return is_lower_tail ? -kInfinity : 0;
  if (std::isinf(x)) return is_lower_tail ? 0 : -kInfinity;
  const bool is_below_mean = x < shape;
  // Past this point the tail is far enough out for a continued fraction.
  if (const double leading = log_poisson(shape, x); leading + 0.5 * std::log1p(shape) < -100) {
    const double tail = leading + (is_below_mean ? log_lower_gamma_factor(shape, x) : log_upper_gamma_factor(shape, x));
    return is_lower_tail == is_below_mean ? tail : log1m_exp(tail);
  }
  if (shape > kMinNormalApproximationShape) {
    const double signed_sd = is_lower_tail ? std::sqrt(shape) : -std::sqrt(shape);
    return log_skewed_phi((x - shape) / signed_sd, 2 / signed_sd);
  }
  const auto compute_tail_probability = [=](bool use_lower_tail) {
    return use_lower_tail ? boost::math::gamma_p(shape, x, NoThrowPolicy())
                          : boost::math::gamma_q(shape, x, NoThrowPolicy());
  };
  const double probability = compute_tail_probability(is_lower_tail);
  return probability < 0.9 ? std::log(probability) : std::log1p(-compute_tail_probability(!is_lower_tail));
}

// log I(a, b; x) for x well below the mean (DLMF 8.17.22).
double log_lower_beta_tail(double a, double b, double x) {
  const double total = a + b;
  const double fraction = continued_fraction([=](int n) {
    const int m = n / 2;
    if (n == 0) return std::pair{0.0, 1.0};
    const double numerator = n % 2 == 0 ? m * (b - m) : -(a + m) * (total + m);
    return std::pair{numerator / (a + (n - 1)) * x / (a + n), 1.0};
  });
  const double log_binomial = log_poisson(a, total * x) + log_poisson(b, total * (1 - x)) - log_poisson(total, total);
  return log_binomial + std::log(b / total / fraction);
}

}  // namespace

double log1m_exp(double x) { return x > -std::numbers::ln2 ? std::log(-std::expm1(x)) : std::log1p(-std::exp(x)); }

double softplus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }

double inv_logit(double x) {
  const double odds = std::exp(-std::abs(x));
  return (x < 0 ? odds : 1) / (1 + odds);
}

double log_add_exp(double a, double b) {
  if (a == b) return a + std::numbers::ln2;  // inf - inf would be NaN
  return std::max(a, b) + std::log1p(std::exp(-std::abs(a - b)));
}

double phi(double x) {
  constexpr double kSqrtHalf = std::numbers::sqrt2 / 2;
  constexpr double kSqrtHalfLow = -4.833646656726457e-17;
  const double z = -x * kSqrtHalf;
  const double value = 0.5 * std::erfc(z);
  if (z < 2 || value == 0) return value;
  // In the tail erfc amplifies the rounding error of its argument, so correct that to first order.
  const double rounding_error = std::fma(-x, kSqrtHalf, -z) - x * kSqrtHalfLow;
  return value * (1 - 2 * z * rounding_error);
}

double log_phi(double x) {
  if (x > 0) return std::log1p(-phi(-x));
  if (x > -37) return std::log(phi(x));
  constexpr std::array kMills{1.0, -1.0, 3.0, -15.0, 105.0, -945.0, 10395.0};
  const double series = boost::math::tools::evaluate_polynomial(kMills.data(), 1 / (x * x), kMills.size());
  return -0.5 * x * x - kLogSqrtTwoPi + std::log(series / -x);
}

double probit(double p) {
  if (p > 0 && p < 1) return -std::numbers::sqrt2 * boost::math::erfc_inv(2 * p, NoThrowPolicy());
  if (p == 0) return -kInfinity;
  return p == 1 ? kInfinity : kNan;
}

double log_gamma(double x) {
  int sign = 0;
  return lgamma_r(x, &sign);  // std::lgamma writes a global
}

double digamma(double x) {
  if (x == 0) return -kInfinity;
  if (!std::isfinite(x)) return x > 0 ? x : kNan;
  return boost::math::digamma(x, NoThrowPolicy());
}

double trigamma(double x) {
  if (!std::isfinite(x)) return x > 0 ? 0 : kNan;
  if (x <= 0 && x == std::floor(x)) return kInfinity;
  // Boost's reflection formula converts x to an int, which can overflow.
  if (x < -1e6)
    return std::pow(std::numbers::pi / std::sin(std::numbers::pi * (x - std::round(x))), 2) - trigamma(1 - x);
  return boost::math::trigamma(x, NoThrowPolicy());
}

double log_bessel_i0(double x) {
  x = std::abs(x);
  if (!std::isfinite(x)) return x;
  // The power series or the asymptotic one (DLMF 10.25.2, 10.40.1), without its leading 1.
  const bool use_power_series = x < 25;
  double term = 1;
  double series_sum = 0;
  for (int k = 1; term > kEpsilon * series_sum; ++k) {
    term *= use_power_series ? x * x / (4 * k * k) : (2 * k - 1) * (2 * k - 1) / (8 * k * x);
    series_sum += term;
  }
  return std::log1p(series_sum) + (use_power_series ? 0 : x - 0.5 * std::log(x) - kLogSqrtTwoPi);
}

double log_poisson(double count, double rate) {
  if (rate == kInfinity || (count == 0 && rate >= 0)) return -rate;
  const double excess = count - rate;
  if (count < 15 || std::abs(excess) > 0.75 * rate) return count * std::log(rate) - rate - log_gamma(count + 1);
  using coefficients::kStirling;
  const double stirling =
      boost::math::tools::evaluate_polynomial(kStirling.data(), 1 / (count * count), kStirling.size()) / count;
  const double ratio = excess / rate;
  // count log(count / rate) - excess, whose first-order terms cancel.
  const double divergence = std::abs(ratio) < 0.01
                                ? count * boost::math::log1pmx(ratio, NoThrowPolicy()) + excess * ratio
                                : count * std::log1p(ratio) - excess;
  return -divergence - 0.5 * std::log(count) - kLogSqrtTwoPi - stirling;
}

double log_gamma_p(double shape, double x) { return log_incomplete_gamma(shape, x, true); }

double log_gamma_q(double shape, double x) { return log_incomplete_gamma(shape, x, false); }

double log_beta_i(double a, double b, double x) {
  if (!(a > 0 && b > 0 && std::isfinite(a + b) && x >= 0 && x <= 1)) return kNan;
  if (x == 0) return -kInfinity;
  if (std::min(a, b) > kMinNormalApproximationShape) {
    constexpr double kTailThreshold = 14;
    const double mean = a / (a + b);
    const double sd = std::sqrt(mean * (1 - mean) / (a + b));
    const double z = (x - mean) / sd;
    if (std::abs(z) < kTailThreshold) return log_skewed_phi(z, 2 * (1 - 2 * mean) / ((a + b) * sd));
    return z < 0 ? log_lower_beta_tail(a, b, x) : log1m_exp(log_lower_beta_tail(b, a, 1 - x));
  }
  const double mass = boost::math::ibeta(a, b, x, NoThrowPolicy());
  if (mass > 0.9) return std::log1p(-boost::math::ibetac(a, b, x, NoThrowPolicy()));
  return mass > 1e-100 ? std::log(mass) : log_lower_beta_tail(a, b, x);
}

}  // namespace conjux::special
