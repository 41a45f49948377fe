#include "runtime/analysis/statistic_expansion.hpp"
#include "runtime/expr/scan.hpp"
#include "runtime/platform/stack.hpp"

#include <cmath>
#include <set>

#include "runtime/types/tuning/expansion.hpp"

namespace conjux {
namespace {

using StatisticKind = Statistic::Kind;

StatisticExpansion remove_zero_terms(StatisticExpansion expansion) {
  std::erase_if(expansion, [](const auto& entry) { return entry.second.equals(0); });
  return expansion;
}

StatisticExpansion operator+(StatisticExpansion a, const StatisticExpansion& b) {
  for (const auto& [statistic, coefficient] : b) a[statistic] += coefficient;
  return remove_zero_terms(std::move(a));
}

StatisticExpansion operator*(const Expr& factor, StatisticExpansion expansion) {
  for (auto& entry : expansion) entry.second = factor * entry.second;
  return remove_zero_terms(std::move(expansion));
}

StatisticExpansion multiply_expansions(const Expr& source, const StatisticExpansion& a, const StatisticExpansion& b) {
  StatisticExpansion result;
  for (const auto& [left, x] : a) {
    for (const auto& [right, y] : b) {
      // The two cross terms of a square are equal, so one is doubled.
      if (&a == &b && right < left) continue;
      const Expr coefficient = (&a == &b && left < right ? 2 : 1) * x * y;
      if (coefficient.equals(0)) continue;
      if (left == kOne || right == kOne) {
        result[left == kOne ? right : left] += coefficient;
      } else if (left.kind == StatisticKind::Power && right.kind == StatisticKind::Power) {
        result[{StatisticKind::Power, left.power + right.power}] += coefficient;
      } else if (left == kLog && right == kLog) {
        result[{StatisticKind::LogSquared}] += coefficient;
      } else {
        throw ExpansionError{source};
      }
    }
  }
  if (result.size() > kDefaultExpansionTuning.max_statistic_count) throw ExpansionError{source};
  return remove_zero_terms(std::move(result));
}

bool is_monomial(const StatisticExpansion& expansion) {
  return expansion.size() == 1 && expansion.begin()->first.kind == StatisticKind::Power;
}

}  // namespace

Expr get_coefficient(const StatisticExpansion& expansion, const Statistic& statistic) {
  const auto entry = expansion.find(statistic);
  return entry == expansion.end() ? Expr(0) : entry->second;
}

StatisticExpansion StatisticExpander::operator()(const Expr& e) {
  if (!target_.is_read_by(e)) return remove_zero_terms({{kOne, e}});
  if (const auto cached = cache_.find(e); cached != cache_.end()) return cached->second;
  return cache_.emplace(e, compute_expansion(e)).first->second;
}

// Some rows of a load may read elements outside the target.
StatisticExpansion StatisticExpander::expand_load(const Expr& load, const Statistic& statistic,
                                                  const Expr& outside_value) {
  const Expr in_target = make_constant(IndexList::generate(
      load->row_count, [&](std::size_t i) { return target_.find_index(load->index[i]) != kInvalidIndex; }));
  return in_target.equals(1) ? StatisticExpansion{{statistic, 1}}
                             : StatisticExpansion{{statistic, in_target}, {kOne, (1 - in_target) * outside_value}};
}

// For a node that only rearranges or sums the values of its arguments.
StatisticExpansion StatisticExpander::expand_linear_node(const Expr& e,
                                                         const std::function<StatisticExpansion(const Expr&)>& expand) {
  const bool has_selector = e->kind == Kind::Select || e->kind == Kind::DynamicGather || e->kind == Kind::ScatterAdd;
  const std::size_t first = has_selector ? 1 : 0;
  if (first == 1 && target_.is_read_by(e[0])) throw ExpansionError{e};
  std::vector<StatisticExpansion> parts;
  std::set<Statistic> statistics;
  for (std::size_t k = first; k < e->args.size(); ++k) {
    parts.push_back(expand(e[k]));
    for (const auto& entry : parts.back()) statistics.insert(entry.first);
  }
  StatisticExpansion result;
  for (const Statistic& statistic : statistics) {
    std::vector<Expr> args = e->args;
    for (std::size_t k = first; k < args.size(); ++k) args[k] = get_coefficient(parts[k - first], statistic);
    result[statistic] = rebuild_node(e, std::move(args));
  }
  return remove_zero_terms(std::move(result));
}

StatisticExpansion StatisticExpander::expand_scan(const Expr& e) {
  std::vector<StatisticExpansion> inputs;
  std::vector<Expr> intercepts;
  std::set<Statistic> statistics{kIdentity};
  for (const Expr& input : e->args) {
    inputs.push_back((*this)(input));
    intercepts.push_back(get_coefficient(inputs.back(), kOne));
    for (const auto& entry : inputs.back()) statistics.insert(entry.first);
  }
  statistics.erase(kOne);
  StatisticExpansion result;
  for (const Statistic& statistic : statistics) {
    std::vector<std::optional<Expr>> directions(inputs.size());
    for (std::size_t k = 0; k < inputs.size(); ++k) {
      if (target_.is_read_by(e[k])) directions[k] = get_coefficient(inputs[k], statistic);
    }
    const std::optional<Expr> coefficient = make_linear_scan(e, directions);
    if (!coefficient) throw ExpansionError{e};
    result[statistic] = *coefficient;
  }
  result[kOne] = make_scan(instantiate_body(e, std::move(intercepts)), e->row_count);
  return remove_zero_terms(std::move(result));
}

StatisticExpansion StatisticExpander::compute_expansion(const Expr& e) {
  if (platform::is_stack_low()) return platform::call_on_new_stack([&] { return compute_expansion(e); });
  if (e->kind == Kind::Load) return expand_load(e, kIdentity, e);
  if (e->kind == Kind::Apply) return expand_operation(e);
  if (e->kind == Kind::Scan) return expand_scan(e);
  if (e->kind == Kind::Lookup || e->kind == Kind::Block || e->op != Op::Add) throw ExpansionError{e};
  return expand_linear_node(e, std::ref(*this));
}

StatisticExpansion StatisticExpander::expand_power(const Expr& source, const Expr& base, double exponent) {
  const StatisticExpansion expansion = (*this)(base);
  if (!is_monomial(expansion) || std::isnan(exponent) || (!is_positive_ && exponent != std::floor(exponent)))
    throw ExpansionError{source};
  return {
      {{StatisticKind::Power, expansion.begin()->first.power * exponent}, pow(expansion.begin()->second, exponent)}};
}

StatisticExpansion StatisticExpander::expand_log(const Expr& source, const Expr& a) {
  if (platform::is_stack_low()) return platform::call_on_new_stack([&] { return expand_log(source, a); });
  if (!target_.is_read_by(a)) return remove_zero_terms({{kOne, log(abs(a))}});
  if (!is_positive_) {
    const StatisticExpansion expansion = (*this)(a);  // the target may cancel, as in the width of Uniform(x - 1, x + 1)
    if (expansion.size() > expansion.count(kOne)) throw ExpansionError{source};
    return remove_zero_terms({{kOne, log(abs(get_coefficient(expansion, kOne)))}});
  }
  if (const auto cached = log_cache_.find(a); cached != log_cache_.end()) return cached->second;
  const auto expand_operand_log = [&](const Expr& part) { return expand_log(source, part); };
  const auto compute_log_expansion = [&]() -> StatisticExpansion {
    if (a->kind == Kind::Load) return expand_load(a, kLog, log(abs(a)));
    // The rows of a scan may be monomials where the scan as a whole is not.
    if (a->kind == Kind::Select || a->kind == Kind::DynamicGather || a->kind == Kind::Concat ||
        (a->kind == Kind::Gather && a[0]->kind != Kind::Scan))
      return expand_linear_node(a, expand_operand_log);
    if (a.is(Op::Exp)) return (*this)(a[0]);
    if (a.is(Op::Mul) || a.is(Op::Div))
      return expand_operand_log(a[0]) + (a.is(Op::Mul) ? 1 : -1) * expand_operand_log(a[1]);
    if (a.is(Op::Square) || a.is(Op::Sqrt)) return (a.is(Op::Square) ? 2 : 0.5) * expand_operand_log(a[0]);
    if (a.is(Op::Pow) && !target_.is_read_by(a[1])) return a[1] * expand_operand_log(a[0]);
    const StatisticExpansion expansion = (*this)(a);
    if (is_monomial(expansion))
      return remove_zero_terms({{kLog, expansion.begin()->first.power}, {kOne, log(abs(expansion.begin()->second))}});
    const Expr intercept = get_coefficient(expansion, kOne);
    if (expansion.size() != 2 || intercept.equals(0) ||
        !(intercept + get_coefficient(expansion, kIdentity)).equals(0)) {
      throw ExpansionError{source};
    }
    return remove_zero_terms({{{StatisticKind::Log1m}, 1}, {kOne, log(abs(intercept))}});
  };
  return log_cache_.emplace(a, compute_log_expansion()).first->second;
}

StatisticExpansion StatisticExpander::expand_operation(const Expr& e) {
  StatisticExpander& expand = *this;
  switch (e->op) {
    case Op::Neg:
      return -1 * expand(e[0]);
    case Op::Add:
      return expand(e[0]) + expand(e[1]);
    case Op::Sub:
      return expand(e[0]) + -1 * expand(e[1]);
    case Op::Mul:
      return multiply_expansions(e, expand(e[0]), expand(e[1]));
    case Op::Div:
      return multiply_expansions(e, expand(e[0]), expand_power(e, e[1], -1));
    case Op::Square: {
      const StatisticExpansion base = expand(e[0]);
      return multiply_expansions(e, base, base);
    }
    case Op::Sqrt:
      return expand_power(e, e[0], 0.5);
    case Op::Pow:
      return expand_power(e, e[0], e[1].get_number().value_or(kNaN));
    case Op::Abs: {
      const StatisticExpansion operand = expand(e[0]);
      if (!is_positive_ || !is_monomial(operand)) break;
      return {{operand.begin()->first, abs(operand.begin()->second)}};
    }
    case Op::Log:
      return expand_log(e, e[0]);
    case Op::Log1p:
      return expand_log(e, 1 + e[0]);
    case Op::LogPoisson:
      if (target_.is_read_by(e[0])) break;
      return e[0] * expand_log(e, e[1]) + -1 * expand(e[1] + lgamma(e[0] + 1));
    case Op::Exp: {
      StatisticExpansion exponent = expand(e[0]);
      const std::optional<double> power = get_coefficient(exponent, kLog).get_number();
      exponent.erase(kLog);
      if (!power || exponent.size() > exponent.count(kOne)) break;
      return {{{StatisticKind::Power, *power}, exp(get_coefficient(exponent, kOne))}};
    }
    default:
      break;
  }
  throw ExpansionError{e};
}

}  // namespace conjux
