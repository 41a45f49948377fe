// The normal distribution function and the gamma functions of a SIMD vector, free of branches.

// Highway includes this file once for each instruction set.
#if defined(CONJUX_SPECIAL_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef CONJUX_SPECIAL_INL
#undef CONJUX_SPECIAL_INL
#else
#define CONJUX_SPECIAL_INL
#endif

#include "runtime/math/elementary-inl.hpp"
#include "runtime/math/special.hpp"

HWY_BEFORE_NAMESPACE();
namespace conjux::HWY_NAMESPACE {

// Phi(-|x|) exp(x^2 / 2), which varies slowly.
HWY_INLINE Vector scaled_normal_tail(Vector x) {
  const Vector t = splat(5) / (splat(5) + hn::Abs(x));
  return t * evaluate_polynomial(t - splat(0.5), coefficients::kNormalTail);
}

// exp(-x^2 / 2). Squaring the leading 26 bits separately keeps the exponent exact.
HWY_INLINE Vector gaussian(Vector x) {
  const Vector magnitude = clamp_above(hn::Abs(x), 40);
  const Vector high = hn::And(magnitude, from_bits(splat_bits(~0ULL << 27)));
  return to_vector(split_exp(splat(-0.5) * high * high, splat(0.5) * (high - magnitude) * (high + magnitude)));
}

HWY_INLINE Vector phi(Vector x) {
  const Vector tail = scaled_normal_tail(x) * gaussian(x);
  return hn::IfThenElse(x < splat(0), tail, splat(1) - tail);
}

HWY_INLINE Vector log_phi(Vector x) {
  const Mask is_negative = x < splat(0);
  const Vector scaled = scaled_normal_tail(x);
  const Vector tail = scaled * gaussian(x);
  return log_near_one(hn::IfThenElse(is_negative, scaled, splat(1) - tail), hn::Neg(tail)) +
         hn::IfThenElseZero(is_negative, splat(-0.5) * x * x);
}

// For x >= 0. Small values are reduced to 2 + t by the recurrence; they share one logarithm with Stirling's series.
HWY_INLINE Vector log_gamma(Vector x) {
  const Mask is_large = x > splat(8.5);
  const Vector integer_part = round_to_integer(x);
  const Vector t = x - integer_part;
  const Mask is_below_two = integer_part < splat(2);
  Vector product =
      hn::IfThenElse(is_below_two, hn::IfThenElse(integer_part == splat(0), hn::MulAdd(x, x, x), x), splat(1));
  HWY_UNROLL(6)
  for (int step = 2; step < 8; ++step)
    product = hn::IfThenElse(integer_part > splat(step), product * (t + splat(step)), product);
  const Vector logarithm = log_split(split_exponent(hn::IfThenElse(is_large, x, product)));
  const Vector reduced = hn::MulAdd(t, evaluate_polynomial(t, coefficients::kLogGammaNearTwo),
                                    hn::IfThenElse(is_below_two, hn::Neg(logarithm), logarithm));
  const Vector inverse = splat(1) / x;
  const Vector series = hn::MulAdd(inverse, evaluate_polynomial(inverse * inverse, coefficients::kStirling),
                                   splat(special::kLogSqrtTwoPi - 0.5));
  return hn::IfThenElse(is_large, hn::MulAdd(x - splat(0.5), logarithm - splat(1), series), reduced);
}

// For x >= 0. Small values are reduced to 1 + t by the recurrence, its terms summed over a common denominator.
HWY_INLINE Vector digamma(Vector x) {
  const Mask is_large = x >= splat(9);
  const Vector integer_part = hn::Floor(x);
  const Vector t = x - integer_part;
  Vector numerator = splat(0);
  Vector denominator = splat(1);
  HWY_UNROLL(7)
  for (int step = 1; step < 8; ++step) {
    const Mask is_active = integer_part > splat(step);
    numerator = hn::IfThenElse(is_active, hn::MulAdd(numerator, t + splat(step), denominator), numerator);
    denominator = hn::IfThenElse(is_active, denominator * (t + splat(step)), denominator);
  }
  const Vector inverse = splat(1) / hn::Abs(x);
  const Vector root_offset = t - splat(coefficients::kDigammaRoot - 1) - splat(coefficients::kDigammaRootLow);
  const Vector reduced =
      hn::MulAdd(root_offset, evaluate_polynomial(t - splat(0.5), coefficients::kDigammaNearRoot),
                 hn::IfThenElse(integer_part == splat(0), hn::Neg(inverse), numerator / denominator));
  const Vector series =
      hn::MulAdd(inverse, evaluate_polynomial(inverse * inverse, coefficients::kDigammaSeries), splat(0.5));
  return hn::IfThenElse(is_large, hn::NegMulAdd(inverse, series, log_split(split_exponent(x))), reduced);
}

}  // namespace conjux::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
