// The loops that apply each operation to a batch, and the reductions.

// Highway includes this file once for each instruction set.
#if defined(CONJUX_LOOPS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef CONJUX_LOOPS_INL
#undef CONJUX_LOOPS_INL
#else
#define CONJUX_LOOPS_INL
#endif

#include <algorithm>
#include <cmath>
#include <type_traits>
#include <utility>

#include "runtime/math/special-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace conjux::HWY_NAMESPACE {

HWY_INLINE Vector multiply(Vector a, Vector b) {
  return hn::IfThenZeroElse(hn::Or(a == splat(0), b == splat(0)), a * b);
}

// The vector form of an operation, or void for one too rare to be vectorised.
template <Op Operation>
HWY_INLINE auto evaluate([[maybe_unused]] Vector a, [[maybe_unused]] Vector b, [[maybe_unused]] Vector c) {
  // clang-format off
  if constexpr (Operation == Op::Neg) return hn::Neg(a);
  if constexpr (Operation == Op::Abs) return hn::Abs(a);
  if constexpr (Operation == Op::Square) return a * a;
  if constexpr (Operation == Op::Sqrt) return hn::Sqrt(a);
  if constexpr (Operation == Op::Exp) return exp(a);
  if constexpr (Operation == Op::Expm1) return expm1(a);
  if constexpr (Operation == Op::Log) return log(a);
  if constexpr (Operation == Op::Log1p) return log1p(a);
  if constexpr (Operation == Op::Log1mExp) return log1m_exp(a);
  if constexpr (Operation == Op::Softplus) return softplus(a);
  if constexpr (Operation == Op::InvLogit) return inv_logit(a);
  if constexpr (Operation == Op::Phi) return phi(a);
  if constexpr (Operation == Op::LogPhi) return log_phi(a);
  if constexpr (Operation == Op::LogGamma) return log_gamma(hn::IfThenZeroElse(a < splat(0), a));  // every pole gives +inf
  if constexpr (Operation == Op::Digamma) return digamma(a);
  if constexpr (Operation == Op::Floor) return hn::Floor(a);
  if constexpr (Operation == Op::Tanh) return tanh(a);
  if constexpr (Operation == Op::Asinh) return asinh(a);
  if constexpr (Operation == Op::Add) return a + b;
  if constexpr (Operation == Op::Sub) return a - b;
  if constexpr (Operation == Op::Mul) return multiply(a, b);
  if constexpr (Operation == Op::Div) return a / b;
  if constexpr (Operation == Op::Pow && HWY_NATIVE_FMA != 0) return pow(a, b);
  if constexpr (Operation == Op::Min) return hn::IfThenElse(hn::Or(a < b, hn::IsNaN(a)), a, b);
  if constexpr (Operation == Op::Max) return hn::IfThenElse(hn::Or(a > b, hn::IsNaN(a)), a, b);
  if constexpr (Operation == Op::Less) return hn::IfThenElseZero(a < b, splat(1));
  if constexpr (Operation == Op::LessEqual) return hn::IfThenElseZero(a <= b, splat(1));
  if constexpr (Operation == Op::Equal) return hn::IfThenElseZero(a == b, splat(1));
  if constexpr (Operation == Op::LogAddExp) return log_add_exp(a, b);
  if constexpr (Operation == Op::IfElse) return hn::IfThenElse(a == splat(0), c, b);
  if constexpr (Operation == Op::MulAdd) return multiply(a, b) + c;  // not fused: it must round as `apply` does
  // clang-format on
}

constexpr bool has_scalar_fallback(Op op) { return op == Op::LogGamma || op == Op::Digamma || op == Op::Pow; }

// The lanes that the vector form does not cover.
template <Op Operation>
HWY_INLINE Mask find_fallback_lanes(Vector a, [[maybe_unused]] Vector b) {
  if constexpr (Operation == Op::Pow) {
    return hn::Not(hn::And(hn::AndNot(a == splat(0), hn::IsFinite(a)), hn::Abs(b) < splat(0x1p51)));
  } else if constexpr (Operation == Op::LogGamma) {
    return hn::AndNot(a == hn::Floor(a), a < splat(0));
  } else {
    return a < splat(0);
  }
}

// Operand number `Index` of a kernel. A scalar is read once, before `out` can overwrite it.
template <Op Operation, unsigned Scalars, int Index>
class Operand {
 public:
  HWY_INLINE explicit Operand(const double* values) : values_(values), scalar_(kIsUsed && !kIsColumn ? *values : 0) {}
  [[nodiscard]] HWY_INLINE Vector get_vector(std::size_t i) const {
    return kIsColumn ? load(values_ + i) : splat(scalar_);
  }
  [[nodiscard]] HWY_INLINE double get_value(std::size_t i) const { return kIsColumn ? values_[i] : scalar_; }

 private:
  static constexpr bool kIsUsed = Index < get_arity(Operation);
  static constexpr bool kIsColumn = kIsUsed && ((Scalars >> Index) & 1U) == 0;
  const double* values_;
  double scalar_;
};

template <Op Operation, unsigned Scalars>
void run_kernel(double* out, const double* first, const double* second, const double* third, std::size_t count) {
  const Operand<Operation, Scalars, 0> a(first);
  const Operand<Operation, Scalars, 1> b(second);
  const Operand<Operation, Scalars, 2> c(third);
  const auto run_scalar_loop = [&](std::size_t begin, std::size_t end) {
    const ScalarFunction function = get_scalar_function(Operation);
    for (std::size_t i = begin; i < end; ++i) out[i] = function(a.get_value(i), b.get_value(i), c.get_value(i));
  };
  if constexpr (std::is_void_v<decltype(evaluate<Operation>(Vector(), Vector(), Vector()))>) {
    run_scalar_loop(0, count);
  } else {
    for (std::size_t i = 0; i < count; i += kWidth) {
      if constexpr (has_scalar_fallback(Operation)) {
        const std::intptr_t lane =
            hn::FindFirstTrue(Doubles(), find_fallback_lanes<Operation>(a.get_vector(i), b.get_vector(i)));
        if (HWY_UNLIKELY(lane >= 0 && i + static_cast<std::size_t>(lane) < count)) {
          run_scalar_loop(i, std::min(i + kWidth, count));
          continue;
        }
      }
      store(evaluate<Operation>(a.get_vector(i), b.get_vector(i), c.get_vector(i)), out + i);
    }
  }
}

inline constexpr std::size_t kOperandPatternCount = 8;

template <std::size_t Slot>
constexpr Kernel make_kernel() {
  constexpr auto kOperation = static_cast<Op>(Slot / kOperandPatternCount);
  constexpr unsigned kAllScalars = (1U << get_arity(kOperation)) - 1;
  constexpr unsigned kScalars = Slot % kOperandPatternCount & kAllScalars;
  if constexpr (kScalars == kAllScalars) {
    return nullptr;
  } else {
    return run_kernel<kOperation, kScalars>;
  }
}

template <std::size_t... Slot>
constexpr std::array<Kernel, sizeof...(Slot)> make_kernel_table(std::index_sequence<Slot...> /*slots*/) {
  return {make_kernel<Slot>()...};
}

inline Kernel find_kernel(Op op, unsigned scalar_operands) {
  static constexpr auto kTable = make_kernel_table(std::make_index_sequence<kOpCount * kOperandPatternCount>());
  return kTable[static_cast<std::size_t>(op) * kOperandPatternCount + scalar_operands % kOperandPatternCount];
}

// The sum of a, or of a * b in plain IEEE arithmetic.
template <bool Products>
HWY_INLINE double reduce(const double* a, const double* b, std::size_t count) {
  const auto accumulate = [=](Vector total, std::size_t i) HWY_ATTR {
    return Products ? hn::MulAdd(load(a + i), load(b + i), total) : load(a + i) + total;
  };
  std::size_t i = 0;
  Vector total = splat(0);
  if (count >= 4 * kWidth) {
    Vector second = total;
    Vector third = total;
    Vector fourth = total;
    for (; i + 4 * kWidth <= count; i += 4 * kWidth) {
      total = accumulate(total, i);
      second = accumulate(second, i + kWidth);
      third = accumulate(third, i + 2 * kWidth);
      fourth = accumulate(fourth, i + 3 * kWidth);
    }
    total = (total + second) + (third + fourth);
  }
  for (; i + kWidth <= count; i += kWidth) total = accumulate(total, i);
  double remainder_sum = 0;
  for (; i < count; ++i) remainder_sum += Products ? a[i] * b[i] : a[i];
  return count < kWidth ? remainder_sum : hn::GetLane(hn::SumOfLanes(Doubles(), total)) + remainder_sum;
}

inline void add_combination(double* out, const double* columns, const double* weights, std::size_t row_count,
                            std::size_t count) {
  const std::size_t stride = pad_to_lanes(row_count);
  for (std::size_t i = 0; i < row_count; i += kWidth) {
    const auto accumulate = [&](Vector total, std::size_t k) HWY_ATTR {
      return hn::MulAdd(load(columns + k * stride + i), splat(weights[k]), total);
    };
    Vector total = load(out + i);
    std::size_t k = 0;
    if (count >= 4) {
      Vector second = splat(0);
      Vector third = second;
      Vector fourth = second;
      for (; k + 4 <= count; k += 4) {
        total = accumulate(total, k);
        second = accumulate(second, k + 1);
        third = accumulate(third, k + 2);
        fourth = accumulate(fourth, k + 3);
      }
      total = (total + second) + (third + fourth);
    }
    for (; k < count; ++k) total = accumulate(total, k);
    store(total, out + i);
  }
}

inline double sum_values(const double* values, std::size_t count) { return reduce<false>(values, values, count); }

inline double sum_products(const double* a, const double* b, std::size_t count) {
  const double ieee_sum = reduce<true>(a, b, count);
  if (HWY_LIKELY(!std::isnan(ieee_sum))) return ieee_sum;
  // Op::Mul differs from the IEEE product only where that is NaN.
  std::size_t i = 0;
  Vector total = splat(0);
  for (; i + kWidth <= count; i += kWidth) total = total + multiply(load(a + i), load(b + i));
  double result = hn::GetLane(hn::SumOfLanes(Doubles(), total));
  for (; i < count; ++i) result += apply(Op::Mul, a[i], b[i]);
  return result;
}

}  // namespace conjux::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
