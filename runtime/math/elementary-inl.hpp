// Exponentials and logarithms of a SIMD vector, branch-free and correct for every double. Highway's own versions do not
// handle infinities, NaN and subnormals, on which log densities depend.

// Highway includes this file once for each instruction set.
#if defined(CONJUX_ELEMENTARY_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef CONJUX_ELEMENTARY_INL
#undef CONJUX_ELEMENTARY_INL
#else
#define CONJUX_ELEMENTARY_INL
#endif

#include <hwy/highway.h>

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <numbers>

#include "runtime/math/coefficients.hpp"
#include "runtime/math/kernels.hpp"

HWY_BEFORE_NAMESPACE();
namespace conjux::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Doubles = hn::CappedTag<double, kLanes>;
using Words = hn::RebindToUnsigned<Doubles>;
using Vector = hn::Vec<Doubles>;
using Bits = hn::Vec<Words>;
using Mask = hn::Mask<Doubles>;

inline constexpr std::size_t kWidth = hn::MaxLanes(Doubles());
inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// log 2 in two parts, the first so short that its product with any exponent is exact.
inline constexpr double kLog2High = 0x1.62e42feep-1;
inline constexpr double kLog2Low = 0x1.a39ef35793c76p-33;

// Adding this rounds a small value to an integer, and leaves that integer in the low bits.
inline constexpr double kRoundingBias = 0x1.8p52;

HWY_INLINE Vector splat(double value) { return hn::Set(Doubles(), value); }
HWY_INLINE Bits splat_bits(std::uint64_t value) { return hn::Set(Words(), value); }
HWY_INLINE Bits to_bits(Vector x) { return hn::BitCast(Words(), x); }
HWY_INLINE Vector from_bits(Bits x) { return hn::BitCast(Doubles(), x); }
HWY_INLINE Vector load(const double* values) { return hn::LoadU(Doubles(), values); }
HWY_INLINE void store(Vector x, double* out) { hn::StoreU(x, Doubles(), out); }
HWY_INLINE Vector round_to_integer(Vector x) { return (x + splat(kRoundingBias)) - splat(kRoundingBias); }

// Unlike Highway's Min and Max, these propagate NaN on every instruction set.
HWY_INLINE Vector clamp_below(Vector x, double bound) { return hn::IfThenElse(x < splat(bound), splat(bound), x); }
HWY_INLINE Vector clamp_above(Vector x, double bound) { return hn::IfThenElse(x > splat(bound), splat(bound), x); }

template <std::size_t Power>
HWY_INLINE Vector power_by_squaring(Vector x) {
  if constexpr (Power == 1) {
    return x;
  } else {
    return power_by_squaring<Power / 2>(x * x);
  }
}

// Estrin's scheme: short batches are latency-bound, and Horner's rule would triple the latency.
template <std::size_t First = 0, std::size_t Limit = 32, std::size_t Size>
HWY_INLINE Vector evaluate_polynomial(Vector x, const std::array<double, Size>& terms) {
  constexpr std::size_t kCount = HWY_MIN(Limit, Size - First);
  if constexpr (kCount == 1) {
    return splat(terms[First]);
  } else {
    constexpr std::size_t kLow = std::bit_floor(kCount - 1);
    return hn::MulAdd(evaluate_polynomial<First + kLow, kCount - kLow>(x, terms), power_by_squaring<kLow>(x),
                      evaluate_polynomial<First, kLow>(x, terms));
  }
}

// x * 2^exponent for an integer `exponent` with |exponent| <= 2000.
HWY_INLINE Vector scale_by_power_of_two(Vector x, Vector exponent) {
#if HWY_TARGET == HWY_AVX3
  return Vector{_mm512_scalef_pd(x.raw, exponent.raw)};
#else
  const Vector half = round_to_integer(exponent * splat(0.5));
  const Vector bias = splat(kRoundingBias + 1023);
  return x * from_bits(hn::ShiftLeft<52>(to_bits(half + bias))) *
         from_bits(hn::ShiftLeft<52>(to_bits(exponent - half + bias)));
#endif
}

// The number (1 + fraction) * 2^exponent.
struct SplitDouble {
  Vector fraction;
  Vector exponent;
};

HWY_INLINE Vector to_vector(SplitDouble x) { return scale_by_power_of_two(x.fraction + splat(1), x.exponent); }

// |x| with `fraction` in [-1/4, 1/2). Zero, infinity and NaN are encoded in the exponent.
HWY_INLINE SplitDouble split_exponent(Vector x) {
#if HWY_TARGET == HWY_AVX3
  const Vector mantissa{_mm512_getmant_pd(x.raw, _MM_MANT_NORM_p75_1p5, _MM_MANT_SIGN_zero)};
  return {mantissa - splat(1), Vector{_mm512_getexp_pd(x.raw)} - Vector{_mm512_getexp_pd(mantissa.raw)}};
#else
  const Vector magnitude = hn::Abs(x);
  const Mask subnormal = magnitude < splat(std::numeric_limits<double>::min());
  const Bits bits = to_bits(magnitude * hn::IfThenElse(subnormal, splat(0x1p54), splat(1)));
  const Bits biased = hn::ShiftRight<52>(bits + splat_bits(1ULL << 51));
  const Vector mantissa = from_bits(bits - hn::ShiftLeft<52>(biased) + to_bits(splat(1)));
  const Vector bias = hn::IfThenElse(subnormal, splat(kRoundingBias + 1023 + 54), splat(kRoundingBias + 1023));
  const Vector exponent =
      hn::IfThenElse(magnitude < splat(kInfinity), from_bits(biased + to_bits(splat(kRoundingBias))) - bias, magnitude);
  return {mantissa - splat(1), hn::IfThenElse(magnitude == splat(0), splat(-kInfinity), exponent)};
#endif
}

HWY_INLINE Vector clamp_for_exp(Vector x) { return clamp_above(clamp_below(x, -750), 750); }

// exp(x + low), for |x| up to 1000 and a correction `low` much smaller than 1.
HWY_INLINE SplitDouble split_exp(Vector x, Vector low = splat(-0.0)) {
  const Vector exponent = hn::MulAdd(x, splat(std::numbers::log2e), splat(kRoundingBias)) - splat(kRoundingBias);
  const Vector remainder = hn::NegMulAdd(exponent, splat(kLog2Low), hn::NegMulAdd(exponent, splat(kLog2High), x)) + low;
  return {remainder * evaluate_polynomial(remainder, coefficients::kExpm1), exponent};
}

HWY_INLINE Vector exp(Vector x) { return to_vector(split_exp(clamp_for_exp(x))); }

HWY_INLINE Vector exp_minus_abs(Vector x) { return to_vector(split_exp(clamp_below(hn::Or(x, splat(-0.0)), -750))); }

HWY_INLINE Vector subtract_one(SplitDouble x) {
  return hn::IfThenElse(x.exponent == splat(0), x.fraction, to_vector(x) - splat(1));
}

HWY_INLINE Vector expm1(Vector x) { return subtract_one(split_exp(clamp_for_exp(x))); }

// log(1 + x) = 2 atanh(z / 2) with z = x / (1 + x / 2).
template <std::size_t Size>
HWY_INLINE Vector log1p_series(Vector x, const std::array<double, Size>& terms) {
  const Vector z = x / hn::MulAdd(x, splat(0.5), splat(1));
  return z * evaluate_polynomial(z * z, terms);
}

HWY_INLINE Vector log_split(SplitDouble x) {
  return hn::MulAdd(x.exponent, splat(std::numbers::ln2), log1p_series(x.fraction, coefficients::kLogNarrow));
}

HWY_INLINE Vector set_nan_where(Mask invalid, Vector x) { return hn::IfThenElse(invalid, splat(kNan), x); }

HWY_INLINE Vector log(Vector x) { return set_nan_where(x < splat(0), log_split(split_exponent(x))); }

// log(x), where x - 1 is known more exactly than x.
HWY_INLINE Vector log_near_one(Vector x, Vector x_minus_one) {
  const SplitDouble parts = split_exponent(x);
  const Vector fraction = hn::IfThenElse(parts.exponent == splat(0), x_minus_one, parts.fraction);
  return set_nan_where(x < splat(0), log_split({fraction, parts.exponent}));
}

HWY_INLINE Vector log1p(Vector x) { return log_near_one(x + splat(1), x); }

HWY_INLINE Vector log1m_exp(Vector x) {
  const SplitDouble power = split_exp(clamp_for_exp(x));
  return log_near_one(hn::Neg(subtract_one(power)), hn::Neg(to_vector(power)));
}

HWY_INLINE Vector softplus(Vector x) {
  return clamp_below(x, 0) + log1p_series(exp_minus_abs(x), coefficients::kLogWide);
}

HWY_INLINE Vector inv_logit(Vector x) {
  const Vector odds = exp_minus_abs(x);
  return hn::IfThenElse(x < splat(0), odds, splat(1)) / (odds + splat(1));
}

HWY_INLINE Vector log_add_exp(Vector a, Vector b) {
  const Vector difference = hn::IfThenZeroElse(a == b, a - b);  // inf - inf would be NaN
  return hn::Max(a, b) + log1p_series(exp_minus_abs(difference), coefficients::kLogWide);
}

HWY_INLINE Vector tanh(Vector x) {
  const Vector excess = expm1(splat(2) * clamp_above(hn::Abs(x), 20));
  return hn::CopySign(excess / (excess + splat(2)), x);
}

HWY_INLINE Vector asinh(Vector x) {
  const Vector magnitude = hn::Abs(x);
  const Mask is_large = magnitude > splat(1e150);  // the square could overflow
  const Vector excess = hn::IfThenZeroElse(is_large, x * x / (splat(1) + hn::Sqrt(hn::MulAdd(x, x, splat(1)))));
  return hn::CopySign(log1p(magnitude + excess) + hn::IfThenElseZero(is_large, splat(std::numbers::ln2)), x);
}

// For a finite base other than zero and |power| < 2^51. Needs a fused multiply-add.
HWY_INLINE Vector pow(Vector base, Vector power) {
  // exp amplifies the rounding error of power * log|base| up to 700 times, so use double-double arithmetic.
  const auto [fraction, exponent] = split_exponent(base);
  const Vector reciprocal = splat(1) / hn::MulAdd(fraction, splat(0.5), splat(1));
  const Vector z = fraction * reciprocal;
  const Vector z_low = hn::NegMulAdd(z * splat(0.5), fraction, fraction - z) * reciprocal;
  const Vector square = z * z;
  const Vector series = hn::MulAdd(z * square, evaluate_polynomial<1>(square, coefficients::kLogNarrow), z_low);
  const Vector exponent_term = exponent * splat(kLog2High);
  const Vector leading = exponent_term + z;
  const Vector trailing = (exponent_term - leading) + z + hn::MulAdd(exponent, splat(kLog2Low), series);
  const Vector log_high = leading + trailing;
  const Vector log_low = (leading - log_high) + trailing;
  const Vector high = power * log_high;
  const Vector low = hn::MulAdd(power, log_low, hn::MulSub(power, log_high, high));
  const Vector clamped = clamp_for_exp(high);
  const Vector magnitude = to_vector(split_exp(clamped, hn::IfThenElseZero(clamped == high, low)));

  const Mask is_integer_power = power == round_to_integer(power);
  const Mask is_integer_result = hn::And(hn::And(is_integer_power, power > splat(0)), base == hn::Round(base));
  const Vector sign = hn::And(base, from_bits(hn::ShiftLeft<63>(to_bits(power + splat(kRoundingBias)))));
  return set_nan_where(hn::AndNot(is_integer_power, base < splat(0)),
                       hn::Or(hn::IfThenElse(is_integer_result, hn::Round(magnitude), magnitude), sign));
}

}  // namespace conjux::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
