// The constructors of elementwise expressions, and the identities that they apply.
#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

#include "runtime/expr/dynamic_gather.hpp"
#include "runtime/expr/expr.hpp"
#include "runtime/expr/rows.hpp"
#include "runtime/math/kernels.hpp"
#include "runtime/platform/stack.hpp"

namespace conjux {
namespace {

using Rewritten = std::optional<Expr>;

std::size_t get_max_row_count(const std::vector<Expr>& args) {
  std::size_t row_count = 1;
  for (const Expr& arg : args) row_count = std::max(row_count, arg->row_count);
  return row_count;
}

Expr fold_constants(const Expr& node) {
  std::array<const double*, 3> operands{};
  unsigned scalar_mask = 0;
  for (std::size_t k = 0; k < operands.size(); ++k) {
    const bool is_present = k < node->args.size();
    operands[k] = node[is_present ? k : 0]->values.data();
    if (is_present && node[k].is_uniform()) scalar_mask |= 1U << k;
  }
  if (node.is_uniform()) return make_folded_constant({apply(node->op, *operands[0], *operands[1], *operands[2])}, node);
  std::vector<double> values(pad_to_lanes(node->row_count));
  get_kernel(node->op, scalar_mask)(values.data(), operands[0], operands[1], operands[2], node->row_count);
  values.resize(node->row_count);
  return make_folded_constant(std::move(values), node);
}

bool is_reciprocal(const Expr& e) { return e.is(Op::Div) && e[0].equals(1); }

bool is_exponential(const Expr& e) {
  if (!e.is(Op::Pow) || !e[0].is_constant()) return false;
  return std::all_of(e[0]->values.begin(), e[0]->values.end(), [](double base) { return base > 0; });
}

// From 1 to `kMaxFactors`. A recurrence accumulates more, and splitting those at each step would take quadratic time.
bool has_few_positive_factors(const Expr& e) {
  constexpr int kMaxFactors = 16;
  const auto is_positive = [](const Expr& x) {
    return x.is(Op::Exp) || x.is(Op::InvLogit) || x.is(Op::Phi) || is_exponential(x) || x.get_number() > 0.0;
  };
  const Expr* rest = &e;
  for (int factor_count = 0; factor_count <= kMaxFactors; ++factor_count) {
    const Expr& x = *rest;
    if (!(x.is(Op::Mul) || x.is(Op::Div)) || !(is_positive(x[0]) || is_positive(x[1]))) return factor_count > 0;
    rest = &x[is_positive(x[0]) ? 1 : 0];
  }
  return false;
}

Rewritten simplify_log(const Expr& a) {
  if (is_exponential(a)) return log(a[0]) * a[1];
  if (a.is(Op::Exp)) return a[0];
  if (a.is(Op::InvLogit)) return -softplus(-a[0]);
  if (a.is(Op::Phi)) return apply(Op::LogPhi, {a[0]});
  if (a.is(Op::Sub) && a[0].equals(1)) return log1p(-a[1]);
  if (a.is(Op::Add) && a[0].equals(1)) return log1p(a[1]);
  if (a.is(Op::Neg) && a[0].is(Op::Expm1)) return log1m_exp(a[0][0]);
  if (a.is(Op::Sqrt)) return 0.5 * log(a[0]);
  if (is_reciprocal(a)) return -log(a[1]);
  // Splitting off a provably positive factor avoids underflow in its tail.
  if (has_few_positive_factors(a)) return a.is(Op::Mul) ? log(a[0]) + log(a[1]) : log(a[0]) - log(a[1]);
  return std::nullopt;
}

Rewritten simplify_unary(Op op, const Expr& a) {
  switch (op) {
    case Op::Neg:
      if (a.is(Op::Neg)) return a[0];
      if (a.is(Op::Mul) && a[0].is_constant()) return -a[0] * a[1];
      if (a.is(Op::Sub)) return a[1] - a[0];
      break;
    case Op::Square:
      if (a.is(Op::Sqrt)) return a[0];
      if (a.is(Op::Neg) || a.is(Op::Abs)) return square(a[0]);
      if (a.is(Op::Exp)) return exp(2 * a[0]);
      if (is_reciprocal(a)) return 1 / square(a[1]);
      break;
    case Op::Sqrt:
      if (a.is(Op::Square)) return abs(a[0]);
      if (a.is(Op::Exp)) return exp(0.5 * a[0]);
      if (is_reciprocal(a)) return 1 / sqrt(a[1]);
      break;
    case Op::Log:
      return simplify_log(a);
    case Op::Log1p:
      if (a.is(Op::Exp)) return softplus(a[0]);
      if (a.is(Op::Expm1)) return a[0];
      if (a.is(Op::Neg) && a[0].is(Op::Exp)) return log1m_exp(a[0][0]);
      if (a.is(Op::Neg) && (a[0].is(Op::InvLogit) || a[0].is(Op::Phi))) return log(1 - a[0]);
      break;
    default:
      break;
  }
  return std::nullopt;
}

Rewritten simplify_sum(const Expr& a, const Expr& b) {
  if (a.equals(0)) return b;
  if (b.equals(0)) return a;
  if (b.is(Op::Neg)) return a - b[0];
  if (a.is(Op::Neg)) return b - a[0];
  if (b.is(Op::Sub) && b[1] == a) return b[0];
  if (a.is(Op::Sub) && a[1] == b) return a[0];
  if (b.is_constant()) return b + a;
  if (a.is_constant() && b.is(Op::Add) && b[0].is_constant()) return (a + b[0]) + b[1];
  if (a.is_constant() && b.is(Op::Sub) && b[0].is_constant()) return (a + b[0]) - b[1];
  if (a.is_constant() && b.is(Op::Sub) && b[1].is_constant()) return (a - b[1]) + b[0];
  return std::nullopt;
}

// b - a for two offsets from one point, as at the ends of Uniform(theta - w, theta + w).
Rewritten simplify_interval_width(const Expr& a, const Expr& b) {
  const auto find_offset = [](const Expr& e, const Expr& point) -> Rewritten {
    if (e == point) return Expr(0);
    if (e.is(Op::Add) && (e[0] == point || e[1] == point)) return e[e[0] == point ? 1 : 0];
    return e.is(Op::Sub) && e[0] == point ? Rewritten(-e[1]) : std::nullopt;
  };
  const bool is_additive = a.is(Op::Add) || a.is(Op::Sub);
  for (const Expr* point : {&a, is_additive ? &a[0] : nullptr, is_additive ? &a[1] : nullptr}) {
    const Rewritten to = point != nullptr && !point->is_constant() ? find_offset(b, *point) : std::nullopt;
    if (const Rewritten from = to ? find_offset(a, *point) : std::nullopt) return *to - *from;
  }
  return std::nullopt;
}

Rewritten simplify_difference(const Expr& a, const Expr& b) {
  if (b.equals(0)) return a;
  if (a.equals(0)) return -b;
  if (a == b) return Expr(0);
  if (b.is(Op::Neg)) return a + b[0];
  if (a.is_constant() && b.is(Op::Sub) && b[0].is_constant()) return (a - b[0]) + b[1];
  if (b.is_constant() && a.is(Op::Add) && a[0].is_constant()) return (a[0] - b) + a[1];
  if (a.equals(1) && (b.is(Op::InvLogit) || b.is(Op::Phi))) return apply(b->op, {-b[0]});
  return simplify_interval_width(b, a);
}

Rewritten simplify_product(const Expr& a, const Expr& b) {
  if (a.equals(0) || b.equals(0)) return Expr(0);
  if (b.is_constant()) return b * a;
  if (a.equals(1)) return b;
  if (a.equals(-1)) return -b;
  if (a == b) return square(a);
  // One may underflow where the other overflows.
  const auto is_exp_or_power = [](const Expr& e) { return e.is(Op::Exp) || is_exponential(e); };
  if (is_exp_or_power(a) && is_exp_or_power(b)) return exp(log(a) + log(b));
  if (a.is_constant() && b.is(Op::Mul) && b[0].is_constant()) return (a * b[0]) * b[1];
  if (a.is_constant() && b.is(Op::Neg)) return -a * b[0];
  if (a.is(Op::Neg)) return -(a[0] * b);
  if (b.is(Op::Neg)) return -(a * b[0]);
  if (!a.is_constant() && a.is(Op::Mul) && a[0].get_number()) return a[0] * (a[1] * b);
  if (!a.is_constant() && b.is(Op::Mul) && b[0].get_number()) return b[0] * (a * b[1]);
  return std::nullopt;
}

Rewritten simplify_quotient(const Expr& a, const Expr& b) {
  if (b.equals(1)) return a;
  if (is_reciprocal(b)) return a * b[1];
  if (b.is(Op::Exp)) return a * exp(-b[0]);
  if (b.is(Op::Add) && b[0].equals(1) && b[1].is(Op::Exp)) {
    if (a.equals(1)) return inv_logit(-b[1][0]);
    if (a == b[1]) return inv_logit(a[0]);
  }
  return std::nullopt;
}

Rewritten simplify_power(const Expr& base, const Expr& exponent) {
  if (base.is(Op::Exp)) return exp(base[0] * exponent);
  const double power = exponent.get_number().value_or(kNaN);
  if (power == 0) return Expr(1);
  if (power == 1) return base;
  if (power == 2) return square(base);
  if (power == 0.5) return sqrt(base);
  if (power == -1 || power == -2 || power == -0.5) return 1 / pow(base, -power);
  return std::nullopt;
}

Rewritten simplify_binary(Op op, const Expr& a, const Expr& b) {
  switch (op) {
    case Op::Add:
      return simplify_sum(a, b);
    case Op::Sub:
      return simplify_difference(a, b);
    case Op::Mul:
      return simplify_product(a, b);
    case Op::Div:
      return simplify_quotient(a, b);
    case Op::Pow:
      return simplify_power(a, b);
    case Op::Min:
    case Op::Max:
    case Op::LogAddExp: {
      const double neutral = op == Op::Min ? kInfinity : -kInfinity;
      if (a.equals(neutral) || (a == b && op != Op::LogAddExp)) return b;
      if (b.equals(neutral)) return a;
      break;
    }
    case Op::Less:
      if (a.equals(kInfinity) || b.equals(-kInfinity)) return Expr(0);
      if (a.equals(-kInfinity) || b.equals(kInfinity)) return Expr(1);
      if (const Rewritten width = simplify_interval_width(a, b)) return less(0, *width);
      break;
    case Op::LessEqual:
      if (a.equals(kInfinity) || b.equals(-kInfinity)) return Expr(0);
      if (a.equals(-kInfinity) || b.equals(kInfinity) || a == b) return Expr(1);
      break;
    default:
      break;
  }
  return std::nullopt;
}

bool has_uniform_branches(const Expr& e) {
  return e->kind == Kind::Select && !e.is_uniform() &&
         std::all_of(e->args.begin() + 1, e->args.end(), std::mem_fn(&Expr::is_uniform));
}

// log(sigma[z]) is computed once per component, not once per row.
Rewritten move_into_branches(Op op, const std::vector<Expr>& args) {
  const auto select_arg = std::find_if(args.begin(), args.end(), has_uniform_branches);
  if (select_arg == args.end()) return std::nullopt;
  const Expr& prototype = *select_arg;
  const auto has_same_selector = [&](const Expr& e) {
    return has_uniform_branches(e) && e[0] == prototype[0] && e->first == prototype->first &&
           e->args.size() == prototype->args.size();
  };
  if (!std::all_of(args.begin(), args.end(), [&](const Expr& e) { return e.is_uniform() || has_same_selector(e); })) {
    return std::nullopt;
  }
  std::vector<Expr> branches;
  for (std::size_t k = 1; k < prototype->args.size(); ++k) {
    std::vector<Expr> operands = args;
    for (Expr& operand : operands) operand = operand.is_uniform() ? operand : operand[k];
    branches.push_back(apply(op, std::move(operands)));
  }
  return select(prototype[0], prototype->first, std::move(branches));
}

// Simplifies each segment of a piecewise column separately.
Rewritten move_into_segments(Op op, const std::vector<Expr>& args) {
  constexpr std::size_t kMaxSegments = 8;
  const auto is_column = [](const Expr& e) { return !e.is_uniform(); };
  if (std::count_if(args.begin(), args.end(), is_column) != 1) return std::nullopt;
  const auto column = std::find_if(args.begin(), args.end(), is_column);
  const Expr& concat_node = (*column)->kind == Kind::Gather ? (*column)[0] : *column;
  if (concat_node->kind != Kind::Concat || concat_node->args.size() > kMaxSegments) return std::nullopt;
  std::vector<Column> pieces;
  for (std::size_t k = 0; k < concat_node->args.size(); ++k) {
    std::vector<Expr> operands = args;
    operands[column - args.begin()] = concat_node[k];
    pieces.push_back({apply(op, std::move(operands)), concat_node->get_segment_size(k)});
  }
  return concat_node == *column ? concat(pieces) : gather(concat(pieces), (*column)->index);
}

// With a constant selector, each branch is computed only in the rows that use it.
Expr fold_select(const Expr& selector, Position first, std::vector<Expr> branches) {
  const auto count = static_cast<double>(branches.size());
  const IndexList branch_indices = IndexList::generate(selector->row_count, [&](std::size_t row) {
    const double branch = selector.at(row) - first;
    return branch >= 0 && branch < count && branch == std::floor(branch) ? branch : count;
  });
  branches.emplace_back(kNaN);
  std::vector<IndexedValues> pieces;
  for (const IndexList& rows : partition_rows(branch_indices)) {
    const Expr& branch = branches[branch_indices[rows[0]]];
    if (rows.size() == selector->row_count) return branch;
    pieces.push_back({take(branch, rows), rows});
  }
  return merge_rows(pieces, selector->row_count);
}

}  // namespace

Expr apply(Op op, std::vector<Expr> args) {
  if (platform::is_stack_low()) return platform::call_on_new_stack([&] { return apply(op, std::move(args)); });
  // MulAdd and IfElse are internal to the compiler: a graph has one canonical form for each.
  if (op == Op::MulAdd) return args[0] * args[1] + args[2];
  if (op == Op::IfElse) return if_else(equal(args[0], 0), args[2], args[1]);
  const bool all_constant = std::all_of(args.begin(), args.end(), std::mem_fn(&Expr::is_constant));
  if (all_constant && op == Op::Add && args[0] == Expr(0)) return args[1];
  if (all_constant && op == Op::Mul && args[0] == Expr(1)) return args[1];
  if (all_constant && op == Op::Log && args[0]->origin) {
    // The log of a probability that was rounded to 0 or 1 can be recovered from its origin.
    const Expr& origin = *args[0]->origin;
    const bool is_complement = origin.is(Op::Sub) && origin[0].equals(1) && origin[1]->origin;
    const Expr& link = is_complement ? *origin[1]->origin : origin;
    if ((link.is(Op::InvLogit) || link.is(Op::Phi)) && link->row_count == args[0]->row_count && link[0].is_uniform()) {
      const Expr eta = is_complement ? -link[0] : link[0];
      return link.is(Op::Phi) ? apply(Op::LogPhi, {eta}) : -softplus(-eta);
    }
  }
  if (!all_constant) {
    Rewritten simplified;
    if (args.size() == 1) simplified = simplify_unary(op, args[0]);
    if (args.size() == 2) simplified = simplify_binary(op, args[0], args[1]);
    if (!simplified) simplified = move_into_branches(op, args);
    if (!simplified) simplified = move_into_tables(op, args);
    if (!simplified) simplified = move_into_segments(op, args);
    if (simplified) return *simplified;
  }
  const std::size_t row_count = get_max_row_count(args);
  Expr node = intern({.kind = Kind::Apply, .op = op, .row_count = row_count, .args = std::move(args)});
  return all_constant ? fold_constants(node) : node;
}

std::optional<std::pair<Expr, Position>> match_integer_shift(const Expr& e) {
  const bool is_sum = e.is(Op::Add);
  if (!is_sum && !e.is(Op::Sub)) return std::nullopt;
  const double shift = e[is_sum ? 0 : 1].get_number().value_or(kNaN);
  if (shift != std::floor(shift) || std::abs(shift) >= 1e6) return std::nullopt;
  return std::pair(e[is_sum ? 1 : 0], static_cast<Position>(is_sum ? shift : -shift));
}

Expr select(const Expr& selector, Position first, std::vector<Expr> branches) {
  if (platform::is_stack_low())
    return platform::call_on_new_stack([&] { return select(selector, first, std::move(branches)); });
  if (selector.is_constant()) return fold_select(selector, first, std::move(branches));
  for (Expr& branch : branches) {
    const std::size_t arg_index = &branch - branches.data() + first - branch->first + 1;
    if (branch->kind == Kind::Select && branch[0] == selector && arg_index > 0 && arg_index < branch->args.size()) {
      branch = Expr(branch[arg_index]);
    }
  }
  const auto equals_first_branch = [&](const Expr& e) {
    return e == branches[0] || (e.get_number() && e.get_number() == branches[0].get_number());
  };
  if (std::all_of(branches.begin(), branches.end(), equals_first_branch)) return branches[0];
  // x[z + 1] and x[z] get the same selector, so that the analysis recognises their common index.
  if (const auto shifted = match_integer_shift(selector))
    return select(shifted->first, first - shifted->second, std::move(branches));
  branches.insert(branches.begin(), selector);
  const std::size_t row_count = get_max_row_count(branches);
  return intern({.kind = Kind::Select, .first = first, .row_count = row_count, .args = std::move(branches)});
}

}  // namespace conjux
