// The elementwise operations and their scalar semantics.
#pragma once

#include <cstddef>
#include <cstdint>

namespace conjux {

// Outside its domain an operation gives NaN; on the boundary, the limit (log 0 is -inf). None throws.
enum class Op : std::uint8_t {
  // One operand
  Neg,
  Abs,
  Square,
  Sqrt,
  Exp,
  Expm1,
  Log,
  Log1p,
  Log1mExp,  // log(1 - exp(a))
  Softplus,  // log(1 + exp(a))
  InvLogit,
  Phi,
  LogPhi,
  Probit,    // the inverse of Phi
  LogGamma,  // of the absolute value, for negative a
  Digamma,
  Trigamma,
  Floor,
  Sin,
  Cos,
  Asin,
  Atan,
  Tanh,
  Asinh,
  LogBesselI0,
  // Two operands
  Add,
  Sub,
  Mul,  // zero times anything, even inf or NaN, is zero
  Div,
  Pow,
  Min,  // NaN if either operand is
  Max,
  Less,  // comparisons give 0 or 1, and 0 for NaN
  LessEqual,
  Equal,
  LogAddExp,
  LogGammaP,  // log of the regularised lower incomplete gamma function P(shape = a, x = b)
  LogGammaQ,
  LogPoisson,  // a log(b) - b - lgamma(a + 1), without cancellation when both are large
  // Three operands
  IfElse,    // a != 0 ? b : c
  MulAdd,    // Mul(a, b) + c
  LogBetaI,  // log of the regularised incomplete beta function I(a, b; x = c)
};

inline constexpr std::size_t kOpCount = static_cast<std::size_t>(Op::LogBetaI) + 1;

constexpr int get_arity(Op op) { return op < Op::Add ? 1 : op < Op::IfElse ? 2 : 3; }

double apply(Op op, double a, double b = 0, double c = 0);

// `apply` with the operation chosen beforehand. Operands past its arity are ignored.
using ScalarFunction = double (*)(double, double, double);
ScalarFunction get_scalar_function(Op op);

}  // namespace conjux
