#include "runtime/expr/logarithm.hpp"

#include <algorithm>
#include <optional>
#include <vector>

#include "runtime/expr/traverse.hpp"

namespace conjux {
namespace {

// Shared subexpressions would otherwise be visited exponentially often.
constexpr int kMaxLogDepth = 8;

bool is_positive_constant(const Expr& e) {
  return e.is_constant() && std::ranges::all_of(e->values, [](double x) { return x > 0; });
}

bool is_positive_to_depth(const Expr& e, int depth) {
  if (e.is(Op::Exp) || e.is(Op::InvLogit) || e.is(Op::Phi) || is_positive_constant(e)) return true;
  if (depth == kMaxLogDepth) return false;
  if (e.is(Op::Sqrt) || e.is(Op::Square) || e.is(Op::Pow)) return is_positive_to_depth(e[0], depth + 1);
  return (e.is(Op::Mul) || e.is(Op::Div)) && is_positive_to_depth(e[0], depth + 1) &&
         is_positive_to_depth(e[1], depth + 1);
}

// coefficient * exp(exponent)
struct ScaledExponential {
  Expr coefficient;
  Expr exponent;
};

// Factors out the larger exponential. A coefficient may be negative.
ScaledExponential add_exponentials(const ScaledExponential& a, const ScaledExponential& b) {
  if (is_positive_constant(a.coefficient) && is_positive_constant(b.coefficient))
    return {1, log_add_exp(log(a.coefficient) + a.exponent, log(b.coefficient) + b.exponent)};
  const Expr is_ascending = less(a.exponent, b.exponent);
  const Expr ratio = exp(min(if_else(is_ascending, a.exponent - b.exponent, b.exponent - a.exponent), 0));
  return {if_else(is_ascending, a.coefficient * ratio + b.coefficient, a.coefficient + b.coefficient * ratio),
          if_else(is_ascending, b.exponent, a.exponent)};
}

std::optional<ScaledExponential> match_exponentials(const Expr& e, int depth) {
  if (e.is(Op::Exp) || e.is(Op::InvLogit) || e.is(Op::Phi)) return ScaledExponential{1, log(e)};
  if (depth == kMaxLogDepth || !(e.is(Op::Add) || e.is(Op::Sub) || e.is(Op::Mul) || e.is(Op::Div))) return std::nullopt;
  const std::optional<ScaledExponential> left = match_exponentials(e[0], depth + 1);
  const std::optional<ScaledExponential> right = match_exponentials(e[1], depth + 1);
  if (e.is(Op::Add) || e.is(Op::Sub)) {
    if (!left || !right) return std::nullopt;
    return add_exponentials(*left, {e.is(Op::Add) ? right->coefficient : -right->coefficient, right->exponent});
  }
  if (!left && !right) return std::nullopt;
  const ScaledExponential a = left.value_or(ScaledExponential{e[0], 0});
  const ScaledExponential b = right.value_or(ScaledExponential{e[1], 0});
  return ScaledExponential{apply(e->op, {a.coefficient, b.coefficient}),
                           e.is(Op::Mul) ? a.exponent + b.exponent : a.exponent - b.exponent};
}

// log(F(upper) - F(lower)) for a symmetric distribution function F, reflected into the lower tail.
Expr make_log_interval_probability(Op cdf, const Expr& lower, const Expr& upper) {
  const Expr log_larger = log(apply(cdf, {min(upper, -lower)}));
  return log_larger + log1m_exp(log(apply(cdf, {min(lower, -upper)})) - log_larger);
}

template <class Function>
Expr map_branches(const Expr& selection, Function function) {
  std::vector<Expr> branches;
  for (const Expr& branch : std::span(selection->args).subspan(1)) branches.push_back(function(branch));
  return select(selection[0], selection->first, std::move(branches));
}

Expr make_log_to_depth(const Expr& e, int depth) {
  const auto make_log = [=](const Expr& part) { return make_log_to_depth(part, depth + 1); };
  if (depth == kMaxLogDepth || e.is_constant()) return log(e);
  if (e->kind == Kind::Select) {
    const auto is_unchanged = [&](const Expr& branch) { return make_log(branch).is(Op::Log); };
    return std::ranges::all_of(std::span(e->args).subspan(1), is_unchanged) ? log(e) : map_branches(e, make_log);
  }
  // Only an integer power of a negative base is defined.
  if (e.is(Op::Pow) && (!e[1].is_constant() || is_positive_product(e[0]))) return e[1] * make_log(e[0]);
  if (is_positive_product(e)) {
    if (e.is(Op::Sqrt) || e.is(Op::Square)) return (e.is(Op::Sqrt) ? 0.5 : 2) * make_log(e[0]);
    if (e.is(Op::Mul) || e.is(Op::Div))
      return apply(e.is(Op::Mul) ? Op::Add : Op::Sub, {make_log(e[0]), make_log(e[1])});
  }
  if (e.is(Op::Sub)) {
    if (e[0].equals(1) && e[1].is(Op::Pow) && !make_log(e[1]).is(Op::Log)) return log1m_exp(make_log(e[1]));
    if (e[0].is(Op::Exp) && e[1].is(Op::Exp)) return e[0][0] + log1m_exp(e[1][0] - e[0][0]);
    if ((e[0].is(Op::Phi) || e[0].is(Op::InvLogit)) && e[1].is(e[0]->op))
      return make_log_interval_probability(e[0]->op, e[1][0], e[0][0]);
  }
  const std::optional<ScaledExponential> sum = match_exponentials(e, 0);
  return sum ? log(sum->coefficient) + sum->exponent : log(e);
}

}  // namespace

bool is_positive_product(const Expr& e) { return is_positive_to_depth(e, 0); }

Expr make_stable_log(const Expr& e) { return make_log_to_depth(e, 0); }

Expr make_complement(const Expr& probability) {
  if (probability.is(Op::Neg) && probability[0].is(Op::Expm1)) return exp(probability[0][0]);
  return probability->kind == Kind::Select ? map_branches(probability, make_complement) : 1 - probability;
}

Expr stabilise_logs(const Expr& e, std::span<const Expr> operands) {
  return Rewriter([&](const Expr& node, Rewriter& rewrite) -> std::optional<Expr> {
    if (std::ranges::find(operands, node) != operands.end()) return node;
    if (!node.is(Op::Log) || std::ranges::find(operands, node[0]) != operands.end()) return std::nullopt;
    return make_stable_log(rewrite(node[0]));
  })(e);
}

}  // namespace conjux
