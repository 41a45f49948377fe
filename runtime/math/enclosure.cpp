#include "runtime/math/enclosure.hpp"

#include <array>
#include <cmath>
#include <numbers>
#include <utility>

#include "runtime/math/special.hpp"

namespace conjux {
namespace interval {
namespace {

constexpr double kUnbounded = std::numeric_limits<double>::infinity();
constexpr Bounds kZero{0, 0};
constexpr Bounds kOne{1, 1};
constexpr Bounds kNonNegative{0, kUnbounded};
constexpr Bounds kEmpty{kUnbounded, -kUnbounded};

Bounds make_bounds(double lower, double upper) {
  return {std::isnan(lower) ? -kUnbounded : lower, std::isnan(upper) ? kUnbounded : upper};
}

bool is_zero(const Bounds& a) { return a.lower == 0 && a.upper == 0; }
bool is_constant(const Enclosure& a) { return a.value.is_point() && is_zero(a.slope) && !a.may_be_nan; }

Bounds operator-(const Bounds& a) { return {-a.upper, -a.lower}; }
Bounds operator+(const Bounds& a, const Bounds& b) { return make_bounds(a.lower + b.lower, a.upper + b.upper); }
Bounds operator-(const Bounds& a, const Bounds& b) { return a + -b; }

Bounds operator*(const Bounds& a, const Bounds& b) {
  const auto times = [](double x, double y) { return x == 0 || y == 0 ? 0 : x * y; };
  const auto scale = [&](double x) {
    const double first = times(x, b.lower);
    const double last = times(x, b.upper);
    return x < 0 ? Bounds{last, first} : Bounds{first, last};
  };
  return a.is_point() ? scale(a.lower) : scale(a.lower) | scale(a.upper);
}

Bounds invert(const Bounds& a) {
  if (a.lower >= 0) return {1 / std::abs(a.upper), 1 / std::abs(a.lower)};
  return a.upper <= 0 ? Bounds{-1 / std::abs(a.upper), 1 / a.lower} : Bounds{};
}

template <class Function>
Bounds map_monotone(const Bounds& a, Function function) {
  const double first = function(a.lower);
  const double last = function(a.upper);
  return std::isnan(first) || std::isnan(last) ? Bounds{} : Bounds{std::min(first, last), std::max(first, last)};
}

Bounds map_monotone(const Bounds& a, Op op) {
  return map_monotone(a, [function = get_scalar_function(op)](double x) { return function(x, 0, 0); });
}

// For a function that is monotone in the absolute value.
template <class Function>
Bounds map_even(const Bounds& a, Function function) {
  return map_monotone({a.get_min_magnitude(), a.get_max_magnitude()}, function);
}

Bounds enclose_sine(const Bounds& a, double phase, Op op) {
  constexpr double kPeriod = 2 * std::numbers::pi;
  const auto contains_angle = [&](double angle) {
    return std::ceil((a.lower + phase - angle) / kPeriod) <= (a.upper + phase - angle) / kPeriod;
  };
  const bool has_minimum = contains_angle(-kPeriod / 4);
  const bool has_maximum = contains_angle(kPeriod / 4);
  const Bounds ends = has_minimum && has_maximum ? Bounds{} : map_monotone(a, op);
  return {has_minimum ? -1 : ends.lower, has_maximum ? 1 : ends.upper};
}

Bounds enclose_sin(const Bounds& a) { return enclose_sine(a, 0, Op::Sin); }
Bounds enclose_cos(const Bounds& a) { return enclose_sine(a, std::numbers::pi / 2, Op::Cos); }

// The variation of an operation that is singular at zero.
double compute_ratio(const Bounds& a) { return a.is_point() ? 1 : a.get_max_magnitude() / a.get_min_magnitude(); }

// The variation of an operation that changes fastest within about 1 of zero.
double compute_offset_ratio(const Bounds& a) {
  if (a.is_point()) return 1;
  return a.contains(0) ? (1 - a.lower) * (1 + a.upper) : (1 + a.get_max_magnitude()) / (1 + a.get_min_magnitude());
}

double normal_density(double x) { return std::exp(-0.5 * x * x - special::kLogSqrtTwoPi); }
double logistic_density(double x) { return special::inv_logit(x) * special::inv_logit(-x); }
double inverse_mills_ratio(double x) { return x < -30 ? -x - 1 / x : normal_density(x) / special::phi(x); }

Bounds get_domain(Op op) {
  switch (op) {
    case Op::Sqrt:
    case Op::Log:
      return kNonNegative;
    case Op::Log1p:
      return {-1, kUnbounded};
    case Op::Log1mExp:
      return -kNonNegative;
    case Op::Probit:
      return {0, 1};
    case Op::Asin:
      return {-1, 1};
    default:
      return {};
  }
}

// The slope of the result is the derivative of `op` itself.
Enclosure enclose_unary(Op op, const Bounds& a) {
  const auto enclose_sigmoid = [&](auto even_derivative) {
    return Enclosure{map_monotone(a, op), map_even(a, even_derivative), compute_offset_ratio(a)};
  };
  switch (op) {
    case Op::Neg:
      return {-a, -kOne};
    case Op::Abs:
      return {{a.get_min_magnitude(), a.get_max_magnitude()},
              {a.lower < 0 ? -1.0 : 1.0, a.upper > 0 || a.lower >= 0 ? 1.0 : -1.0},
              a.lower < 0 && a.upper > 0 ? kUnbounded : 1};
    case Op::Square:
      return {map_even(a, [](double x) { return x * x; }), a + a};
    case Op::Sqrt:
      return {map_monotone(a, op), invert(map_monotone(a, op)) * Bounds{0.5, 0.5}, compute_ratio(a)};
    case Op::Exp:
    case Op::Expm1: {
      const Bounds exponential = map_monotone(a, Op::Exp);
      return {op == Op::Exp ? exponential : map_monotone(a, op), exponential, compute_offset_ratio(a)};
    }
    case Op::Log:
      return {map_monotone(a, op), invert(a), compute_ratio(a)};
    case Op::Log1p:
      return {map_monotone(a, op), invert(a + kOne), compute_ratio(a + kOne)};
    case Op::Log1mExp:
      return {map_monotone(a, op), -invert(map_monotone(-a, Op::Expm1)), compute_ratio(a)};
    case Op::Softplus:
      return {map_monotone(a, op), map_monotone(a, Op::InvLogit), compute_offset_ratio(a)};
    case Op::LogPhi:
      return {map_monotone(a, op), map_monotone(a, inverse_mills_ratio), compute_offset_ratio(a)};
    case Op::InvLogit:
      return enclose_sigmoid(logistic_density);
    case Op::Phi:
      return enclose_sigmoid(normal_density);
    case Op::Atan:
      return enclose_sigmoid([](double x) { return 1 / (1 + x * x); });
    case Op::Tanh:
      return enclose_sigmoid([](double x) { return 4 * logistic_density(2 * x); });
    case Op::Asinh:
      return enclose_sigmoid([](double x) { return 1 / std::hypot(1.0, x); });
    case Op::Probit:
      return {map_monotone(a, op), invert(map_even(map_monotone(a, op), normal_density)),
              compute_ratio(a * (kOne - a))};
    case Op::Asin:
      return {map_monotone(a, op), map_even(a, [](double x) { return 1 / std::sqrt(1 - x * x); }),
              compute_ratio((kOne + a) * (kOne - a))};
    case Op::Sin:
    case Op::Cos:
      return {op == Op::Sin ? enclose_sin(a) : enclose_cos(a), op == Op::Sin ? enclose_cos(a) : -enclose_sin(a),
              a.upper - a.lower < 1 ? 1 : kUnbounded};
    case Op::LogBesselI0:  // the derivative is I1 / I0, which Amos (1974) bounds
      return {map_even(a, special::log_bessel_i0),
              map_monotone(a, [](double x) { return x / (1 + std::hypot(1.0, x)); }) |
                  map_monotone(a, [](double x) { return x / (0.5 + std::hypot(0.5, x)); }),
              compute_offset_ratio(a)};
    default:
      break;
  }
  if (a.lower < 0) return {{}, {}, kUnbounded};  // the gamma functions have poles here
  if (op == Op::Trigamma) return {map_monotone(a, op), -kNonNegative, compute_ratio(a)};
  if (op == Op::Digamma) return {map_monotone(a, op), map_monotone(a, Op::Trigamma), compute_ratio(a)};
  constexpr double kLogGammaMinimiser = 1.4616321449683623;
  const double minimum = special::log_gamma(std::clamp(kLogGammaMinimiser, a.lower, a.upper));
  return {{minimum, map_monotone(a, op).upper}, map_monotone(a, Op::Digamma), compute_ratio(a)};
}

// A piecewise-constant function.
Enclosure enclose_step(const Bounds& value) {
  return value.is_point() ? Enclosure{value, kZero} : Enclosure{value, {}, kUnbounded};
}

Enclosure enclose_comparison(Op op, const Enclosure& a, const Enclosure& b) {
  const Bounds& x = a.value;
  const Bounds& y = b.value;
  const bool may_hold = op == Op::Equal ? x.lower <= y.upper && y.lower <= x.upper : apply(op, x.lower, y.upper) != 0;
  const bool is_identity = op == Op::Equal && &a == &b;  // a test for NaN
  const bool must_hold = is_identity || (apply(op, x.upper, y.lower) != 0 && apply(op, x.lower, y.upper) != 0);
  return enclose_step({must_hold && !a.may_be_nan && !b.may_be_nan ? 1.0 : 0.0, may_hold ? 1.0 : 0.0});
}

Enclosure enclose_power(const Enclosure& base, const Enclosure& exponent) {
  const double power = exponent.value.lower;
  if (base.value.lower >= 0 || !is_constant(exponent) || power != std::floor(power)) {
    const Enclosure logarithm = enclose_operation(Op::Log, base, base, base);
    if (logarithm.may_be_nan && !is_constant(exponent)) return {{}, {}, kUnbounded, true};
    const Enclosure product = enclose_operation(Op::Mul, logarithm, exponent, exponent);
    return enclose_operation(Op::Exp, product, product, product);
  }
  const auto raise = [&](double degree) {
    const auto function = [=](double x) { return std::pow(x, std::abs(degree)); };
    const Bounds result =
        std::fmod(degree, 2) == 0 ? map_even(base.value, function) : map_monotone(base.value, function);
    return degree < 0 ? invert(result) : result;
  };
  if (power < 0 && base.value.contains(0)) return {raise(power), {}, kUnbounded};
  return {raise(power), exponent.value * raise(power - 1) * base.slope, power < 0 ? compute_ratio(base.value) : 1};
}

// For the log of a distribution function, which is monotone in each operand: increasing where `signs` is 1.
Enclosure enclose_log_cdf(Op op, const std::array<const Enclosure*, 3>& operands, const std::array<double, 3>& signs) {
  std::array<double, 3> minimiser{};
  std::array<double, 3> maximiser{};
  Enclosure result{.slope = kZero};
  for (std::size_t k = 0; k < operands.size() && signs[k] != 0; ++k) {
    const Bounds& value = operands[k]->value;
    const double upper = k == 2 ? std::min(value.upper, 1.0) : value.upper;
    const double lower = std::max(value.lower, 0.0);
    if (lower > upper) return {kEmpty, {}, 1, true};
    minimiser[k] = signs[k] > 0 ? lower : upper;
    maximiser[k] = signs[k] > 0 ? upper : lower;
    result.slope = result.slope + Bounds{signs[k], signs[k]} * kNonNegative * operands[k]->slope;
    result.variation = std::max(result.variation, compute_ratio(value));
    result.may_be_nan |= lower != value.lower || upper != value.upper;
  }
  result.value = make_bounds(apply(op, minimiser[0], minimiser[1], minimiser[2]),
                             std::fmin(apply(op, maximiser[0], maximiser[1], maximiser[2]), 0));
  if (result.value.is_empty()) std::swap(result.value.lower, result.value.upper);  // by rounding
  return result;
}

// It is concave in the rate, with its maximum at the count.
Enclosure enclose_log_poisson(const Enclosure& count, const Enclosure& rate) {
  const double variation = std::max(compute_ratio(count.value), compute_ratio(rate.value));
  if (!is_constant(count) || rate.value.lower < 0)
    return {{-kUnbounded, count.value.lower < 0 ? kUnbounded : 0}, {}, variation};
  const auto function = [&](double x) { return special::log_poisson(count.value.lower, x); };
  const double maximum = function(std::clamp(count.value.lower, rate.value.lower, rate.value.upper));
  return {make_bounds(map_monotone(rate.value, function).lower, maximum),
          (count.value * invert(rate.value) - kOne) * rate.slope, variation};
}

// For operands that are neither all constant nor NaN throughout.
Enclosure enclose_varying(Op op, const Enclosure& a, const Enclosure& b, const Enclosure& c) {
  const Bounds& x = a.value;
  const Bounds& y = b.value;
  switch (op) {
    case Op::Floor:
      return enclose_step({std::floor(x.lower), std::floor(x.upper)});
    case Op::Add:
      return {x + y, a.slope + b.slope};
    case Op::Sub:
      return {x - y, a.slope - b.slope};
    case Op::Mul:
      return {x * y, x * b.slope + y * a.slope};
    case Op::Div: {
      const Bounds reciprocal = invert(y);
      const Bounds quotient = x * reciprocal;
      const bool has_pole = y.lower < 0 && y.upper > 0;
      return {quotient, has_pole ? Bounds{} : reciprocal * (a.slope - quotient * b.slope), compute_ratio(y)};
    }
    case Op::Pow:
      return enclose_power(a, b);
    case Op::Min:
    case Op::Max: {
      const Bounds value{apply(op, x.lower, y.lower), apply(op, x.upper, y.upper)};
      if (x.upper > y.lower && y.upper > x.lower) return {value, a.slope | b.slope, kUnbounded};
      return {value, (x.upper <= y.lower) == (op == Op::Min) ? a.slope : b.slope};
    }
    case Op::LogAddExp: {
      const Bounds difference = x - y;
      const Bounds weighted =
          map_monotone(difference, Op::InvLogit) * a.slope + map_monotone(-difference, Op::InvLogit) * b.slope;
      const Bounds either = a.slope | b.slope;
      const Bounds slope{std::max(weighted.lower, either.lower), std::min(weighted.upper, either.upper)};
      return {{apply(op, x.lower, y.lower), apply(op, x.upper, y.upper)},
              slope.is_empty() ? either : slope,
              difference.contains(0) && difference.upper - difference.lower > 2 ? kUnbounded : 1};
    }
    case Op::Less:
    case Op::LessEqual:
    case Op::Equal:
      return enclose_comparison(op, a, b);
    case Op::LogGammaP:
      return enclose_log_cdf(op, {&a, &b, &c}, {-1, 1, 0});
    case Op::LogGammaQ:
      return enclose_log_cdf(op, {&a, &b, &c}, {1, -1, 0});
    case Op::LogBetaI:
      return enclose_log_cdf(op, {&a, &b, &c}, {-1, 1, 1});
    case Op::LogPoisson:
      return enclose_log_poisson(a, b);
    default:
      break;
  }
  if (get_arity(op) > 1) return {{}, {}, kUnbounded, true};
  const Bounds domain = get_domain(op);
  const Bounds valid{std::max(x.lower, domain.lower), std::min(x.upper, domain.upper)};
  if (valid.is_empty()) return {kEmpty, {}, 1, true};
  Enclosure result = enclose_unary(op, valid);
  result.slope = result.slope * a.slope;
  result.may_be_nan = x.lower < domain.lower || x.upper > domain.upper;
  return result;
}

}  // namespace
}  // namespace interval

Enclosure enclose_operation(Op op, const Enclosure& a, const Enclosure& b, const Enclosure& c) {
  using interval::is_constant;
  const bool is_comparison = op == Op::Less || op == Op::LessEqual || op == Op::Equal;
  const auto is_zero_factor = [&](const Enclosure& x) { return op == Op::Mul && is_constant(x) && x.value.lower == 0; };
  if (is_zero_factor(a) || is_zero_factor(b)) return is_zero_factor(a) ? a : b;
  Enclosure result;
  if (is_constant(a) && is_constant(b) && is_constant(c)) {
    result = Enclosure::make_constant(apply(op, a.value.lower, b.value.lower, c.value.lower));
  } else if (!a.value.is_empty() && !b.value.is_empty() && !c.value.is_empty()) {
    result = interval::enclose_varying(op, a, b, c);
  } else if (is_comparison) {
    result = Enclosure::make_constant(0);
  } else {
    const bool may_be_zero = op == Op::Mul && (a.value.contains(0) || b.value.contains(0));
    result = {may_be_zero ? interval::kZero : interval::kEmpty, {}, 1, true};
  }
  // An overflowed argument makes a ratio NaN.
  if (std::isnan(result.variation)) result.variation = interval::kUnbounded;
  result.variation = std::max({result.variation, a.variation, b.variation, c.variation});
  result.may_be_nan |= !is_comparison && (a.may_be_nan || b.may_be_nan || c.may_be_nan);
  result.is_estimated = a.is_estimated || b.is_estimated || c.is_estimated;
  if (result.value.is_point() && !result.may_be_nan) {
    result.left = result.right = result.value.lower;
  } else if (!is_comparison && !result.is_estimated && !result.may_be_nan) {
    const ScalarFunction function = get_scalar_function(op);
    result.left = function(a.left, b.left, c.left);
    result.right = function(a.right, b.right, c.right);
  }
  return result;
}

void Enclosure::tighten(double interval_width) {
  if (!std::isfinite(left + right)) return;
  // The margin covers the rounding error of an end that is far from the other values.
  const double rise = (1 + 1e-12) * std::max(slope.upper, 0.0) * interval_width;
  const double fall = (1 + 1e-12) * std::max(-slope.lower, 0.0) * interval_width;
  value.lower = std::min({std::max({value.lower, left - fall, right - rise}), left, right});
  value.upper = std::max({std::min({value.upper, left + rise, right + fall}), left, right});
}

Enclosure enclose_either(const Enclosure& a, const Enclosure& b) {
  return {a.value | b.value, {}, interval::kUnbounded, a.may_be_nan || b.may_be_nan, a.is_estimated || b.is_estimated};
}

}  // namespace conjux
