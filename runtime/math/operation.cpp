// The scalar implementation of each operation.
#include "runtime/math/operation.hpp"

#include <array>
#include <cmath>
#include <utility>

#include "runtime/math/special.hpp"

namespace conjux {
namespace {

double multiply(double a, double b) { return a == 0 || b == 0 ? 0 : a * b; }

[[gnu::always_inline]] inline double evaluate(Op op, double a, double b, double c) {
  // clang-format off
  switch (op) {
    case Op::Neg: return -a;
    case Op::Abs: return std::abs(a);
    case Op::Square: return a * a;
    case Op::Sqrt: return std::sqrt(a);
    case Op::Exp: return std::exp(a);
    case Op::Expm1: return std::expm1(a);
    case Op::Log: return std::log(a);
    case Op::Log1p: return std::log1p(a);
    case Op::Log1mExp: return special::log1m_exp(a);
    case Op::Softplus: return special::softplus(a);
    case Op::InvLogit: return special::inv_logit(a);
    case Op::Phi: return special::phi(a);
    case Op::LogPhi: return special::log_phi(a);
    case Op::Probit: return special::probit(a);
    case Op::LogGamma: return special::log_gamma(a);
    case Op::Digamma: return special::digamma(a);
    case Op::Trigamma: return special::trigamma(a);
    case Op::Floor: return std::floor(a);
    case Op::Sin: return std::sin(a);
    case Op::Cos: return std::cos(a);
    case Op::Asin: return std::asin(a);
    case Op::Atan: return std::atan(a);
    case Op::Tanh: return std::tanh(a);
    case Op::Asinh: return std::asinh(a);
    case Op::LogBesselI0: return special::log_bessel_i0(a);
    case Op::Add: return a + b;
    case Op::Sub: return a - b;
    case Op::Mul: return multiply(a, b);
    case Op::Div: return a / b;
    case Op::Pow: return std::pow(a, b);
    case Op::Min: return a < b || std::isnan(a) ? a : b;
    case Op::Max: return a > b || std::isnan(a) ? a : b;
    case Op::Less: return a < b ? 1 : 0;
    case Op::LessEqual: return a <= b ? 1 : 0;
    case Op::Equal: return a == b ? 1 : 0;
    case Op::LogAddExp: return special::log_add_exp(a, b);
    case Op::LogGammaP: return special::log_gamma_p(a, b);
    case Op::LogGammaQ: return special::log_gamma_q(a, b);
    case Op::LogPoisson: return special::log_poisson(a, b);
    case Op::IfElse: return a != 0 ? b : c;
    case Op::MulAdd: return multiply(a, b) + c;
    case Op::LogBetaI: return special::log_beta_i(a, b, c);
  }
  // clang-format on
  __builtin_unreachable();
}

template <Op Operation>
double evaluate_fixed(double a, double b, double c) {
  return evaluate(Operation, a, b, c);
}

constexpr auto kScalarFunctions = []<std::size_t... Index>(std::index_sequence<Index...>) {
  return std::array<ScalarFunction, kOpCount>{evaluate_fixed<static_cast<Op>(Index)>...};
}(std::make_index_sequence<kOpCount>());

}  // namespace

ScalarFunction get_scalar_function(Op op) { return kScalarFunctions[static_cast<std::size_t>(op)]; }

double apply(Op op, double a, double b, double c) { return get_scalar_function(op)(a, b, c); }

}  // namespace conjux
