// SIMD generators. All instruction sets advance the same kLanes streams, so vector width does not change the draws.

// Highway includes this file once for each instruction set.
#if defined(CONJUX_GENERATORS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef CONJUX_GENERATORS_INL
#undef CONJUX_GENERATORS_INL
#else
#define CONJUX_GENERATORS_INL
#endif

#include "runtime/math/elementary-inl.hpp"
#include "runtime/math/instruction_set.hpp"

HWY_BEFORE_NAMESPACE();
namespace conjux::HWY_NAMESPACE {

// xoshiro256++ (Blackman and Vigna). The top 52 bits select a subinterval of (0, 1), and the draw is its midpoint.
inline void generate_uniforms(GeneratorState& state, double* out, std::size_t count) {
  for (std::size_t lane = 0; lane < kLanes; lane += kWidth) {
    std::uint64_t* words = state.data() + lane;
    Bits s0 = hn::LoadU(Words(), words);
    Bits s1 = hn::LoadU(Words(), words + kLanes);
    Bits s2 = hn::LoadU(Words(), words + 2 * kLanes);
    Bits s3 = hn::LoadU(Words(), words + 3 * kLanes);
    for (std::size_t i = lane; i < count; i += kLanes) {
      const Bits bits = hn::RotateRight<64 - 23>(s0 + s3) + s0;
      store(from_bits(hn::Or(hn::ShiftRight<12>(bits), to_bits(splat(1)))) - splat(1 - 0x1p-53), out + i);
      const Bits shifted = hn::ShiftLeft<17>(s1);
      s2 = hn::Xor(s2, s0);
      s3 = hn::Xor(s3, s1);
      s1 = hn::Xor(s1, s2);
      s0 = hn::Xor(s0, s3);
      s2 = hn::Xor(s2, shifted);
      s3 = hn::RotateRight<64 - 45>(s3);
    }
    hn::StoreU(s0, Words(), words);
    hn::StoreU(s1, Words(), words + kLanes);
    hn::StoreU(s2, Words(), words + 2 * kLanes);
    hn::StoreU(s3, Words(), words + 3 * kLanes);
  }
}

// The Box-Muller transform, with the sine and cosine computed by the double-angle formulas.
inline void generate_normals(GeneratorState& state, double* out, std::size_t count) {
  generate_uniforms(state, out, count);
  for (std::size_t block = 0; block < count; block += 2 * kLanes) {
    for (std::size_t i = block; i < block + kLanes; i += kWidth) {
      const Vector radius = hn::Sqrt(splat(-2) * log_split(split_exponent(load(out + i))));
      const Vector angle_fraction = load(out + i + kLanes) - splat(0.5);
      const Vector sine = angle_fraction * evaluate_polynomial(angle_fraction * angle_fraction, coefficients::kSinPi);
      const Vector cosine = evaluate_polynomial(angle_fraction * angle_fraction, coefficients::kCosPi);
      store(radius * hn::NegMulAdd(sine + sine, sine, splat(1)), out + i);
      store(radius * (sine + sine) * cosine, out + i + kLanes);
    }
  }
}

inline void generate_exponentials(GeneratorState& state, double* out, std::size_t count) {
  generate_uniforms(state, out, count);
  for (std::size_t i = 0; i < count; i += kWidth) store(hn::Neg(log_split(split_exponent(load(out + i)))), out + i);
}

}  // namespace conjux::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
