// The text of formulas, and their numerical agreement with their expressions.
#include "runtime/expr/printing.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <functional>
#include <map>

#include "runtime/expr/matrix.hpp"
#include "runtime/expr/traverse.hpp"
#include "tests/catch.hpp"
#include "tests/expr/random_graph.hpp"

namespace conjux {
namespace {

using FormulaKind = Formula::Kind;

// Formats `formula` fully parenthesised.
std::string format_parenthesised(const Formula& formula) {
  std::vector<std::string> parts;
  for (const Formula& part : formula.parts) parts.push_back(format_parenthesised(part));
  switch (formula.kind) {
    case FormulaKind::Number:
      return fmt::format("{:g}", formula.number);
    case FormulaKind::Infix:
      return fmt::format("({})", fmt::join(parts, " " + formula.text + " "));
    case FormulaKind::Negation:
      return "-" + parts[0];
    case FormulaKind::Call:
    case FormulaKind::Reduction:
      return fmt::format("{}({})", formula.text, fmt::join(parts, ", "));
    default:
      return parts.empty() ? formula.text : fmt::format("{}[{}]", formula.text, fmt::join(parts, ","));
  }
}

std::string format_parenthesised(const Expr& e, const PrintOptions& options = {}) {
  return format_parenthesised(make_formula(e, options));
}

double evaluate_formula(const Formula& formula, const reference::Values& state) {
  static const std::map<std::string, Op> kOperations{{"+", Op::Add},
                                                     {"-", Op::Sub},
                                                     {"*", Op::Mul},
                                                     {"/", Op::Div},
                                                     {"^", Op::Pow},
                                                     {"<", Op::Less},
                                                     {"<=", Op::LessEqual},
                                                     {"==", Op::Equal},
                                                     {"abs", Op::Abs},
                                                     {"sqrt", Op::Sqrt},
                                                     {"exp", Op::Exp},
                                                     {"log", Op::Log},
                                                     {"Phi", Op::Phi},
                                                     {"inv_logit", Op::InvLogit},
                                                     {"probit", Op::Probit},
                                                     {"lgamma", Op::LogGamma},
                                                     {"digamma", Op::Digamma},
                                                     {"trigamma", Op::Trigamma},
                                                     {"floor", Op::Floor},
                                                     {"sin", Op::Sin},
                                                     {"cos", Op::Cos},
                                                     {"asin", Op::Asin},
                                                     {"atan", Op::Atan},
                                                     {"tanh", Op::Tanh},
                                                     {"asinh", Op::Asinh},
                                                     {"min", Op::Min},
                                                     {"max", Op::Max},
                                                     {"log_bessel_i0", Op::LogBesselI0},
                                                     {"log_gamma_p", Op::LogGammaP},
                                                     {"log_gamma_q", Op::LogGammaQ},
                                                     {"log_beta_i", Op::LogBetaI}};
  std::vector<double> parts;
  for (const Formula& part : formula.parts) parts.push_back(evaluate_formula(part, state));
  if (formula.kind == FormulaKind::Number) return formula.number;
  if (formula.kind == FormulaKind::Name) return state.at(static_cast<std::size_t>(parts.at(0)));
  if (formula.kind == FormulaKind::Negation) return -parts[0];
  if (formula.kind == FormulaKind::Indicator) return parts[0];
  if (formula.text == "ifelse") return parts[0] != 0 ? parts[1] : parts[2];
  if (formula.text == ">") return parts[0] > parts[1] ? 1 : 0;
  if (formula.text == ">=") return parts[0] >= parts[1] ? 1 : 0;
  if (formula.text == "!=") return parts[0] != parts[1] ? 1 : 0;
  const Op op = kOperations.at(formula.text);
  if (formula.kind == FormulaKind::Call) {
    parts.resize(3);
    return apply(op, parts[0], parts[1], parts[2]);
  }
  for (std::size_t i = 1; i < parts.size(); ++i) parts[0] = apply(op, parts[0], parts[i]);
  return parts[0];
}

Expr load_named(std::size_t address, const char* label) { return make_load(IndexList::make_single(address), label); }

TEST_CASE("the formula of a scalar has its value") {
  const auto is_scalar = [](const Expr& e) {
    return e.is_uniform() && e->kind != Kind::Block && e->kind != Kind::Reduce;
  };
  int checked_count = 0;
  for (unsigned seed = 0; seed < 600; ++seed) {
    RandomGraph graph(seed, false);
    const RandomGraph::Sample sample = graph.generate_column(1, 4);
    if (!std::ranges::all_of(collect_nodes(sample.e), is_scalar)) continue;
    const Formula formula = make_formula(sample.e, {.inline_constants = true, .max_nodes = 10'000});
    CAPTURE(seed, format_parenthesised(formula));
    REQUIRE(reference::is_close(evaluate_formula(formula, graph.states[0]), sample.values[0][0], 1e-8));
    ++checked_count;
  }
  CHECK(checked_count > 200);
}

TEST_CASE("formulas are simplified") {
  const Expr a = make_constant({3}, "a");
  const Expr b = make_constant({5}, "b");
  CHECK(format_parenthesised(-2 * (-0.5 * a)) == "a");
  CHECK(format_parenthesised(-2 * (-0.5 * a - 0.5 * b)) == "(a + b)");
  CHECK(format_parenthesised(-2 * (-0.5 * (a + b)) - b) == "a");
  CHECK(format_parenthesised(a - (-b)) == "(a + b)");
  CHECK(format_parenthesised(a * (1 / b)) == "(a / b)");
  CHECK(format_parenthesised((a - 1) + 1) == "a");
  CHECK(format_parenthesised(-a + 1) == "(1 - a)");
  CHECK(format_parenthesised(0.5 * (a + b) * a * a) == "(((a + b) * (a ^ 2)) / 2)");
  CHECK(format_parenthesised(log(1 - load_named(0, "p"))) == "log((1 - p))");
}

TEST_CASE("sums over data print as sums, or as their values") {
  const Expr y = make_constant({1, 0, 1, 1}, "y[i]");
  const Expr alpha = make_constant({2}, "alpha");
  CHECK(format_parenthesised(alpha + sum_rows(y, 4)) == "(alpha + sum(y[i]))");
  CHECK(format_parenthesised(sum_rows(1, 4) - sum_rows(y, 4)) == "(n - sum(y[i]))");
  CHECK(format_parenthesised(sum_rows(2 * y, 4)) == "(2 * sum(y[i]))");
  CHECK(format_parenthesised(sum_rows(1, 4) + sum_rows(alpha, 7)) == "(n + (7 * alpha))");
  CHECK(format_parenthesised(sum_rows(make_constant({9}, "n"), 4)) == "(4 * n)");
  CHECK(format_parenthesised(sum_by_group(1 + load_named(0, "p") * y, IndexList({0, 1, 1, 0}), 2)) ==
        "(n[k] + (p * sum(y[i], (i ∈ k))))");
  CHECK(format_parenthesised((alpha + sum_rows(y, 4)) * load_named(0, "p"), {.inline_constants = true}) == "(5 * p)");
}

TEST_CASE("a centred square prints about its mean") {
  std::vector<double> data(20);
  data[0] = 1;
  CHECK(format_parenthesised(sum_rows(square(make_constant(data, "y[i]") - load_named(0, "mu")), 20)) ==
        "(sum(((y[i] - (sum(y[i]) / n)) ^ 2)) + (n * (((sum(y[i]) / n) - mu) ^ 2)))");
}

TEST_CASE("different columns of one name do not cancel") {
  const Expr y = make_constant({1, 4, 9}, "y[i]");
  CHECK(format_parenthesised(take(y, IndexList::make_strided(1, 2)) - take(y, IndexList::make_strided(0, 2))) ==
        "(y[i] - y[i])");
}

TEST_CASE("selections print as indicators or as indices") {
  const Expr z = make_load(IndexList::make_strided(10, 3), "z[i]");
  const Expr y = make_constant({1, 4, 9}, "y[i]");
  const Expr mu = make_load(IndexList::make_identity(2), "mu[k]");
  const Expr a = load_named(3, "a");
  const Expr selected = select_element({mu, {2}}, z - 1);
  CHECK(format_parenthesised(y - selected) == "(y[i] - mu[z[i]])");
  CHECK(format_parenthesised(a * exp(selected)) == "(a * exp(mu[z[i]]))");
  CHECK(format_parenthesised(select(z, 1, {load_named(4, "x[1, 3]"), load_named(5, "x[2, 3]")})) == "x[z[i],3]");
  CHECK(format_parenthesised(select(z, 1, {load_named(5, "x[2, 3]"), a})) ==
        "(([(z[i] == 1)] * x[2,3]) + ([(z[i] == 2)] * a))");
  CHECK(format_parenthesised(if_else(z, y, 0)) == "([(z[i] == 1)] * y[i])");
  CHECK(format_parenthesised(if_else(less(a, y), 0, y)) == "([(a >= y[i])] * y[i])");
  CHECK(format_parenthesised(replace_nan_with_log_zero(log(a))) == "log(a)");
  CHECK(format_parenthesised(make_lookup(z - 1, {y, 3})) == "y[z[i]]");
}

TEST_CASE("segments, block functions and unlabelled elements print") {
  const Expr a = load_named(3, "a");
  const std::vector<IndexedValues> pieces{
      {exp(a), IndexList({0, 2})}, {0, IndexList::make_single(1)}, {a, IndexList::make_single(3)}};
  CHECK(format_parenthesised(merge_rows(pieces, 4)) == "(exp(a) + a)");
  CHECK(format_parenthesised(log_det({make_load(IndexList::make_identity(4), "S"), {2, 2}})) == "logdet(S)");
  const auto format_name = [](const IndexList& elements) { return fmt::format("b[{}]", elements[0] - 6); };
  CHECK(format_parenthesised(make_load(IndexList::make_single(7)), {.format_elements = format_name}) == "b[1]");
  CHECK(format_parenthesised(parse_label("x[g[i], f(j, 2), ]")) == "x[g[i],f(j, 2),·]");
  CHECK(parse_label("x[1] + y[2]").parts.empty());
}

TEST_CASE("huge and deeply shared graphs are truncated") {
  const Expr z = load_named(1, "z");
  Expr shared = load_named(0, "x");
  Expr selected = shared;
  std::vector<Expr> branches;
  for (int step = 0; step < 5000; ++step) {
    shared = sin(shared) + cos(shared);
    branches.push_back(exp(make_load(IndexList::make_single(step))));
    selected = select(z, 0, {sin(selected), cos(selected)});
  }
  for (const Expr& e : {shared, selected, select(z, 0, branches)}) {
    const std::string printed = format_parenthesised(e);
    CHECK(printed.size() < 20'000);
    CHECK(printed.find("…") != std::string::npos);
  }
}

}  // namespace
}  // namespace conjux
