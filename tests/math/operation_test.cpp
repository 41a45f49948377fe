// Scalar operations and every instruction set's kernels, against extended precision and R.
#include "runtime/math/operation.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>
#include <random>
#include <vector>

#include "runtime/math/instruction_set.hpp"
#include "tests/catch.hpp"

namespace conjux {
namespace {

constexpr double kInf = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr double kMinSubnormal = std::numeric_limits<double>::denorm_min();

bool is_close(double actual, double expected, double tolerance = 1e-14) {
  if (std::isnan(expected)) return std::isnan(actual);
  if (std::isinf(expected)) return actual == expected;
  return std::abs(actual - expected) <= tolerance * std::abs(expected) + 2 * kMinSubnormal;
}

std::vector<double> make_edge_cases() {
  std::vector<double> values{kNan};
  for (const double x : {0.0, kMinSubnormal, 1e-310, 1e-300, 1e-17, 0.5,   0.75,  1.0,  1.5,  2.0,   2.5,     3.0, 8.5,
                         9.0, 37.0,          38.4,   709.7,  710.0, 745.0, 746.0, 1e15, 1e17, 1e200, 1.7e308, kInf}) {
    values.insert(values.end(), {x, -x});
  }
  return values;
}

// Edge cases, then values of every magnitude, values near 1 and 2, and uniform samples of three ranges.
std::vector<double> make_test_arguments() {
  std::vector<double> values = make_edge_cases();
  std::mt19937_64 engine(1);
  std::uniform_real_distribution<double> unit(-1, 1);
  for (int i = 0; i < 2000; ++i) {
    const double small = unit(engine) * std::exp(-30 * std::abs(unit(engine)));
    values.insert(values.end(), {unit(engine) * std::exp(700 * unit(engine)), small, 1 + small, 2 + small,
                                 10 * unit(engine), 40 * unit(engine), 750 * unit(engine)});
  }
  return values;
}

using LongDouble = long double;

LongDouble long_double_phi(LongDouble x) { return std::erfc(-x / std::sqrt(2.0L)) / 2; }

// Compares a kernel with `apply`, and returns the first row where they differ, or the count.
std::size_t find_first_difference(const InstructionSet& set, Op op, unsigned scalars,
                                  std::array<std::vector<double>, 3> operands, std::size_t count) {
  for (auto& operand : operands) operand.resize(pad_to_lanes(count), -kInf);
  std::vector<double> out = operands[0];  // in place
  set.find_kernel(op, scalars)(out.data(), out.data(), operands[1].data(), operands[2].data(), count);
  const bool is_exact = op >= Op::Add && op != Op::Pow && op != Op::LogAddExp;
  for (std::size_t i = 0; i < count; ++i) {
    const auto get_operand = [&](unsigned k) { return operands[k][((scalars >> k) & 1U) != 0 ? 0 : i]; };
    const double expected = apply(op, get_operand(0), get_operand(1), get_operand(2));
    // This sum has zeros, at which only its absolute error can be small.
    if (op == Op::LogAddExp && std::max(get_operand(0), get_operand(1)) < -1e-3 && std::abs(out[i] - expected) < 4e-16)
      continue;
    if (!is_close(out[i], expected, is_exact ? 0 : 1e-14)) {
      UNSCOPED_INFO(
          Catch::Detail::stringify(std::vector{get_operand(0), get_operand(1), get_operand(2), out[i], expected}));
      return i;
    }
  }
  return count;
}

}  // namespace

TEST_CASE("scalar functions match extended precision") {
  const std::vector<std::pair<Op, LongDouble (*)(LongDouble)>> references{
      {Op::Log1mExp, [](LongDouble x) { return x > -1 ? std::log(-std::expm1(x)) : std::log1p(-std::exp(x)); }},
      {Op::Softplus, [](LongDouble x) { return std::log1p(std::exp(x)); }},
      {Op::InvLogit, [](LongDouble x) { return 1 / (1 + std::exp(-x)); }},
      {Op::Phi, long_double_phi},
      {Op::Tanh, [](LongDouble x) { return std::expm1(2 * x) / (std::exp(2 * x) + 1); }},
      {Op::LogPhi,
       [](LongDouble x) { return x < 0 ? std::log(long_double_phi(x)) : std::log1p(-long_double_phi(-x)); }},
      {Op::LogGamma, [](LongDouble x) { return std::lgamma(x); }},
      {Op::LogBesselI0,
       [](LongDouble x) {
         return std::abs(x) < 1e-2 ? std::log1p(x * x / 4 * (1 + x * x / 16 * (1 + x * x / 36)))
                                   : std::log(std::cyl_bessel_i(0.0L, std::abs(x)));
       }},
  };
  for (const auto& [op, reference] : references) {
    for (const double x : make_test_arguments()) {
      if (!(std::abs(x) < 100) ||
          is_close(apply(op, x), static_cast<double>(reference(x)), op == Op::LogBesselI0 ? 1e-13 : 1e-14))
        continue;
      FAIL("operation " << static_cast<int>(op) << " at " << x << " gives " << apply(op, x));
    }
  }
  for (const double x : {-37.0, -5.0, -1e-3, 0.3, 2.0}) CHECK(is_close(apply(Op::Probit, apply(Op::Phi, x)), x, 1e-12));
  CHECK(is_close(apply(Op::Digamma, 1), -std::numbers::egamma));
  CHECK(is_close(apply(Op::Trigamma, 1), std::numbers::pi * std::numbers::pi / 6));
}

TEST_CASE("operations give their limits on the boundary of the domain, and NaN outside it") {
  struct Case {
    Op op;
    double expected;
    double a;
    double b = 0;
    double c = 0;
  };
  const std::vector<Case> cases{{Op::Mul, 0, 0, kInf},
                                {Op::Mul, 0, kNan, 0},
                                {Op::MulAdd, 2, -kInf, 0, 2},
                                {Op::Pow, 1, 0, 0},
                                {Op::Pow, -8, -2, 3},
                                {Op::Pow, kNan, -2, 0.5},
                                {Op::Min, kNan, kNan, 1},
                                {Op::Max, kNan, 1, kNan},
                                {Op::LessEqual, 0, kNan, 1},
                                {Op::LogAddExp, -kInf, -kInf, -kInf},
                                {Op::LogAddExp, 3, -kInf, 3},
                                {Op::LogAddExp, kNan, 1, kNan},
                                {Op::Log1mExp, -kInf, 0},
                                {Op::Log1mExp, kNan, 1},
                                {Op::Softplus, kInf, kInf},
                                {Op::LogPhi, -kInf, -kInf},
                                {Op::LogPhi, 0, kInf},
                                {Op::Probit, -kInf, 0},
                                {Op::Probit, kInf, 1},
                                {Op::Probit, kNan, 2},
                                {Op::LogGamma, kInf, 0},
                                {Op::Digamma, -kInf, 0},
                                {Op::Trigamma, kInf, 0},
                                {Op::LogGammaP, -kInf, 2, 0},
                                {Op::LogGammaQ, -kInf, 2, kInf},
                                {Op::LogGammaP, kNan, -1, 1},
                                {Op::LogBetaI, -kInf, 2, 3, 0},
                                {Op::LogBetaI, 0, 2, 3, 1},
                                {Op::LogBetaI, kNan, 2, 3, 1.5}};
  for (const Case& test_case : cases) {
    CAPTURE(test_case.op, test_case.a, test_case.b, test_case.c);
    CHECK(is_close(apply(test_case.op, test_case.a, test_case.b, test_case.c), test_case.expected));
  }
}

TEST_CASE("incomplete gamma and beta functions are accurate in tails where their values underflow") {
  // shape, x, then pgamma(x, shape, log.p = TRUE) of each tail, from R.
  const std::vector<std::array<double, 4>> gammas{{2.5, 1, -1.89143640761823, -0.16352527559465},
                                                  {0.5, 1e-300, -345.266981711472, -1.12837916709552e-150},
                                                  {3, 2000, -0, -1985.49034226164},
                                                  {1000, 10, -3619.53304535075, -0},
                                                  {1000, 600, -114.28593896855, -2.32406005796092e-50},
                                                  {1000, 1500, -2.20469861138898e-43, -98.2205681833646},
                                                  {1e-06, 0.1, -1.82292468687629e-06, -13.2150692873226},
                                                  {1e-06, 900, -0, -920.619007205747},
                                                  {1000000, 950000, -1298.1257288046, 0},
                                                  {1000000, 1050000, -0, -1214.66721175824},
                                                  {1000000000, 1000010000, -0.471462640144657, -0.978402288706962},
                                                  {1000000000, 999000000, -504.707396222496, -6.43224895098787e-220},
                                                  {200, 1e-05, -3165.8170901367, -0},
                                                  {20, 90, -1.14925124094802e-19, -43.6100061313938}};
  for (const auto& [shape, x, lower, upper] : gammas) {
    CAPTURE(shape, x, apply(Op::LogGammaP, shape, x), apply(Op::LogGammaQ, shape, x));
    CHECK(is_close(apply(Op::LogGammaP, shape, x), lower, 1e-11));
    CHECK(is_close(apply(Op::LogGammaQ, shape, x), upper, 1e-11));
  }
  // a, b, x, then pbeta(x, a, b, log.p = TRUE) from R.
  const std::vector<std::array<double, 4>> betas{{2, 3, 0.4, -0.644738041352258},
                                                 {500, 3, 1e-05, -5744.72069340508},
                                                 {3, 500, 0.5, -9.64244839093254e-147},
                                                 {100000, 100000, 0.4, -4087.61211018187},
                                                 {100000, 100000, 0.499, -1.68444843645533},
                                                 {10000, 0.5, 0.5, -6936.30282962684},
                                                 {0.01, 0.01, 1e-200, -5.29815523998567},
                                                 {5, 100000000, 1e-100, -1063.97663442004},
                                                 {100000000, 200000000, 0.33, -7531.0100499226},
                                                 {1000000, 0.5, 0.999, -1004.52707516823}};
  for (const auto& [a, b, x, expected] : betas) {
    CAPTURE(a, b, x, apply(Op::LogBetaI, a, b, x));
    CHECK(is_close(apply(Op::LogBetaI, a, b, x), expected, 1e-11));
  }
}

TEST_CASE("the incomplete gamma and beta functions of huge shapes") {
  // From R's pgamma and pbeta.
  CHECK(is_close(apply(Op::LogGammaP, 1e12, 1e12 - 5e5), -1.17591147632421, 1e-8));
  CHECK(is_close(apply(Op::LogGammaQ, 1e12, 1e12 - 5e5), -0.368946542578776, 1e-8));
  CHECK(is_close(apply(Op::LogGammaQ, 1e15, 1e15 + 3e8), -48.1796525368855, 1e-8));
  CHECK(is_close(apply(Op::LogBetaI, 1e12, 3e12, 0.25 - 1e-5), -1071.43775750637, 1e-8));
  CHECK(is_close(apply(Op::LogBetaI, 1e12, 3e12, 0.25 - 1e-7), -1.13294393604309, 1e-8));
  CHECK(is_close(apply(Op::LogBetaI, 1e30, 1e30, 0.5), std::log(0.5), 1e-8));
}

TEST_CASE("kernels of one operand agree with apply") {
  const std::vector<double> x = make_test_arguments();
  for (const InstructionSet& set : get_supported_instruction_sets()) {
    for (auto op = Op::Neg; get_arity(op) == 1; op = static_cast<Op>(static_cast<int>(op) + 1)) {
      CAPTURE(set.name, op);
      CHECK(find_first_difference(set, op, 0, {x}, x.size()) == x.size());
      // A negative value in another lane would trigger the scalar fallback of the gamma functions.
      std::vector<double> magnitudes = x;
      for (double& value : magnitudes) value = std::abs(value);
      CHECK(find_first_difference(set, op, 0, {magnitudes}, x.size()) == x.size());
    }
  }
}

TEST_CASE("kernels of several operands agree with apply, for each mix of columns and scalars") {
  std::array<std::vector<double>, 3> operands{make_test_arguments(), make_test_arguments(), make_test_arguments()};
  std::mt19937_64 engine(2);
  for (auto& operand : operands) std::shuffle(operand.begin(), operand.end(), engine);
  for (const double a : make_edge_cases()) {
    for (const double b : make_edge_cases()) {
      operands[0].push_back(a);
      operands[1].push_back(b);
      operands[2].push_back(b - a);
    }
  }
  for (const InstructionSet& set : get_supported_instruction_sets()) {
    for (auto index = static_cast<std::size_t>(Op::Add); index < kOpCount; ++index) {
      const auto op = static_cast<Op>(index);
      for (unsigned scalars = 0; scalars + 1 < 1U << get_arity(op); ++scalars) {
        const std::size_t count = scalars == 0 ? operands[0].size() : 19;
        CAPTURE(set.name, op, scalars);
        CHECK(find_first_difference(set, op, scalars, operands, count) == count);
      }
    }
  }
}

TEST_CASE("integer powers of integers are exact") {
  const std::vector<double> bases{-3, 3, 10, 7, -2, 5, 1, -1};
  for (const InstructionSet& set : get_supported_instruction_sets()) {
    std::vector<double> expected(kLanes, 1);
    std::vector<double> actual(kLanes);
    for (int exponent = 0; exponent < 14; ++exponent) {
      const double power = exponent;
      set.find_kernel(Op::Pow, 2)(actual.data(), bases.data(), &power, nullptr, kLanes);
      CHECK(actual == expected);
      for (std::size_t i = 0; i < kLanes; ++i) expected[i] *= bases[i];
    }
  }
}

TEST_CASE("reductions read exactly their values, and zero times infinity is zero") {
  for (const InstructionSet& set : get_supported_instruction_sets()) {
    for (std::size_t count = 0; count < 80; ++count) {
      std::vector<double> a(count + kLanes, kNan);
      std::iota(a.begin(), a.end() - kLanes, 0.0);
      std::vector<double> b = a;
      b[0] = -kInf;
      const auto n = static_cast<double>(count);
      CHECK(set.sum(a.data(), count) == n * (n - 1) / 2);
      CHECK(set.dot(a.data(), a.data(), count) == n * (n - 1) * (2 * n - 1) / 6);
      CHECK(set.dot(a.data(), b.data(), count) == n * (n - 1) * (2 * n - 1) / 6);
      CHECK(std::isnan(set.dot(b.data(), b.data(), count + 2)));
    }
  }
  const std::array<double, 3> values{10, 20, 30};
  const std::array<std::int32_t, 3> indices{2, 0, 1};
  std::array<double, 3> out{};
  gather(out.data(), values.data(), indices.data(), 2);
  CHECK(out == std::array<double, 3>{30, 10, 0});
}

}  // namespace conjux
