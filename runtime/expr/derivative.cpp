#include "runtime/expr/derivative.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>

#include "runtime/expr/block_function.hpp"
#include "runtime/expr/dynamic_gather.hpp"
#include "runtime/expr/rows.hpp"
#include "runtime/expr/scan.hpp"
#include "runtime/expr/traverse.hpp"

namespace conjux {
namespace {

// For the shape parameters of special functions, whose derivatives have no closed form.
Expr make_central_difference(const Expr& e, std::size_t k) {
  // The step is large enough for second differences. A shape must stay positive; a block function's domain is unknown.
  const double min_scale = e->kind == Kind::Block ? 1e-2 : e.is(Op::LogBesselI0) ? 1 : 0;
  const Expr step = 1e-4 * (abs(e[k]) + min_scale);
  const auto with_argument = [&](const Expr& value) {
    std::vector<Expr> args = e->args;
    args[k] = value;
    return rebuild_node(e, std::move(args));
  };
  return (with_argument(e[k] + step) - with_argument(e[k] - step)) / (2 * step);
}

Expr log_normal_density(const Expr& z) { return -0.5 * square(z) - 0.5 * std::log(2 * std::numbers::pi); }

// log(x) - digamma(x), whose terms cancel for a large x.
Expr make_log_minus_digamma(const Expr& x) {
  return if_else(less(1e4, x), (0.5 + 1 / (12 * x)) / x, log(x) - apply(Op::Digamma, {x}));
}

// The derivative of an elementwise node with respect to its argument k.
Expr make_partial_derivative(const Expr& e, std::size_t k) {
  const Expr& a = e[0];
  switch (e->op) {
    case Op::Neg:
      return -1;
    case Op::Abs:
      return less(0, a) - less(a, 0);
    case Op::Square:
      return 2 * a;
    case Op::Sqrt:
      return 0.5 / e;
    case Op::Exp:
      return e;
    case Op::Expm1:
      return exp(a);
    case Op::Log:
      return 1 / a;
    case Op::Log1p:
      return 1 / (1 + a);
    case Op::Log1mExp:
      return -1 / expm1(-a);
    case Op::Softplus:
      return inv_logit(a);
    case Op::InvLogit:
      return e * inv_logit(-a);
    case Op::Phi:
      return exp(log_normal_density(a));
    case Op::LogPhi:
      return exp(log_normal_density(a) - e);
    case Op::Probit:
      return exp(-log_normal_density(e));
    case Op::LogGamma:
      return apply(Op::Digamma, {a});
    case Op::Digamma:
      return apply(Op::Trigamma, {a});
    case Op::Sin:
      return cos(a);
    case Op::Cos:
      return -sin(a);
    case Op::Asin:
      return 1 / sqrt(1 - square(a));
    case Op::Atan:
      return 1 / (1 + square(a));
    case Op::Tanh:
      return 4 * inv_logit(2 * a) * inv_logit(-2 * a);
    case Op::Asinh:
      return 1 / sqrt(1 + square(a));
    case Op::LogPoisson:
      return k == 0 ? log(e[1] / (a + 1)) + make_log_minus_digamma(a + 1) : a * (1 / e[1]) - 1;
    case Op::Add:
      return 1;
    case Op::Sub:
      return k == 0 ? 1 : -1;
    case Op::Mul:
      return e[1 - k];
    case Op::Div:
      return k == 0 ? 1 / e[1] : -(e / e[1]);
    case Op::Pow:
      return k == 0 ? e[1] * pow(a, e[1] - 1) : e * log(a);
    case Op::Min:
      return k == 0 ? less_equal(a, e[1]) : less(e[1], a);
    case Op::Max:
      return k == 0 ? less_equal(e[1], a) : less(a, e[1]);
    case Op::LogAddExp:
      return inv_logit(k == 0 ? a - e[1] : -(a - e[1]));
    case Op::LogGammaP:
    case Op::LogGammaQ:
      if (k == 0) break;
      return (e->op == Op::LogGammaP ? 1 : -1) * exp((a - 1) * log(e[1]) - e[1] - lgamma(a) - e);
    case Op::LogBetaI:
      if (k < 2) break;
      return exp((a - 1) * log(e[2]) + (e[1] - 1) * log(1 - e[2]) - log_beta(a, e[1]) - e);
    case Op::Floor:
    case Op::Less:
    case Op::LessEqual:
    case Op::Equal:
      return 0;
    default:
      break;
  }
  return make_central_difference(e, k);
}

// The derivative of a reduction with respect to each input row. Rows that tie for the extremum get equal fractions.
Expr make_reduction_derivative(const Expr& e) {
  if (e->op == Op::Add) return 1;
  // The scalar and SIMD implementations of a function may differ by one ulp.
  const Expr tolerance = 1e-14 * abs(e);
  const Expr is_extremum = e->op == Op::Min ? less_equal(e[0], gather(e + tolerance, e->index))
                                            : less_equal(gather(e - tolerance, e->index), e[0]);
  return is_extremum * gather(1 / sum_by_group(is_extremum, e->index, e->row_count), e->index);
}

// The contribution of `adjoint` to argument k of `e`: values, and the argument's rows that they are added to.
IndexedValues propagate_adjoint(const Expr& e, const Expr& adjoint, std::size_t k) {
  const IndexList node_rows = IndexList::make_identity(e->row_count);
  switch (e->kind) {
    case Kind::Apply:
      return {adjoint * make_partial_derivative(e, k), node_rows};
    case Kind::Select:
      if (k == 0) return {};
      return {equal(e[0], e->first + static_cast<double>(k) - 1) * adjoint, node_rows};
    case Kind::Gather:
      return {adjoint, e->index};
    case Kind::DynamicGather:
      if (k == 0) return {};
      return {make_scatter_add(get_dynamic_index(e), {adjoint, e->row_count}, e[1]->row_count),
              IndexList::make_identity(e[1]->row_count)};
    case Kind::ScatterAdd: {
      if (k == 0) return {};
      const Expr is_in_bounds = less_equal(e->first, e[0]) * less(e[0], e->first + e->extent);
      return {is_in_bounds * make_dynamic_gather(get_dynamic_index(e), adjoint),
              IndexList::make_identity(e->index.size())};
    }
    case Kind::Concat:
      return {gather(adjoint, IndexList::make_strided(e->index[k], e->get_segment_size(k))),
              IndexList::make_identity(e->get_segment_size(k))};
    case Kind::Reduce:
      return {make_reduction_derivative(e) * gather(adjoint, e->index), IndexList::make_identity(e->index.size())};
    case Kind::Block: {
      const BlockFunction& block_function = *e->block_function;
      const IndexList rows = IndexList::make_identity(count_blocks(e) * block_function.input_sizes[k]);
      if (block_function.adjoint) return {block_function.adjoint(e, adjoint, k), rows};
      if (block_function.output_size == 1 && block_function.input_sizes[k] == 1)
        return {adjoint * make_central_difference(e, k), rows};
      return {};
    }
    default:
      return {};
  }
}

using LeafVisitor = std::function<void(const Expr& leaf, const Expr& adjoint)>;

std::vector<Expr> make_scan_adjoints(const Expr& scan, const Expr& adjoint, const ExprPredicate& is_active);

// Reverse mode over the nodes that `is_active` accepts, from the adjoint `seed` of `root`.
void backpropagate(const Expr& root, const Expr& seed, const ExprPredicate& is_active, const LeafVisitor& visit_leaf) {
  std::vector<Expr> nodes = collect_nodes(root, is_active);
  std::reverse(nodes.begin(), nodes.end());
  ExprMap<std::vector<IndexedValues>> contributions{{root, {{seed, IndexList::make_identity(root->row_count)}}}};
  for (const Expr& e : nodes) {
    const Expr adjoint = scatter_add(contributions[e], e->row_count);
    contributions.erase(e);
    if (adjoint.equals(0)) continue;
    if (e->args.empty()) visit_leaf(e, adjoint);
    const bool is_scan = e->kind == Kind::Scan;
    const std::vector<Expr> input_adjoints = is_scan ? make_scan_adjoints(e, adjoint, is_active) : std::vector<Expr>();
    for (std::size_t k = 0; k < e->args.size(); ++k) {
      if (!is_active(e[k])) continue;
      IndexedValues contribution =
          is_scan ? IndexedValues{input_adjoints[k], IndexList::make_identity(e->scan->get_input_size(k))}
                  : propagate_adjoint(e, adjoint, k);
      if (e[k].is_uniform()) contribution.indices = IndexList::make_repeated(0, contribution.indices.size());
      contributions[e[k]].push_back(std::move(contribution));
    }
  }
}

// For x = f(x, u), the total adjoint of x solves a = adjoint + (df/dx)' a, a scan in the reverse direction. The adjoint
// of u is then (df/du)' a.
std::vector<Expr> make_scan_adjoints(const Expr& scan, const Expr& adjoint, const ExprPredicate& is_active) {
  const std::size_t row_count = scan->row_count;
  std::vector<Expr> values{scan};  // of the placeholders: the carry, the inputs, and the total adjoint
  values.insert(values.end(), scan->args.begin(), scan->args.end());
  std::vector<Expr> adjoints(values.size());
  backpropagate(
      scan->scan->expression, make_placeholder(static_cast<Position>(values.size()), row_count),
      [&](const Expr& e) { return e->kind == Kind::Placeholder ? is_active(values[e->first]) : !e.is_constant(); },
      [&](const Expr& placeholder, const Expr& leaf_adjoint) { adjoints[placeholder->first] = leaf_adjoint; });
  values.push_back(make_carry(row_count));
  values.back() = make_scan(adjoint + substitute_placeholders(adjoints[0], values), row_count);
  adjoints.erase(adjoints.begin());
  for (Expr& input_adjoint : adjoints) input_adjoint = substitute_placeholders(input_adjoint, values);
  return adjoints;
}

}  // namespace

Expr make_gradient(const Expr& scalar, const IndexList& elements) {
  DependencyTest dependency(elements);
  std::vector<IndexedValues> result;
  backpropagate(scalar, 1, std::ref(dependency), [&](const Expr& load, const Expr& adjoint) {
    const IndexList rows = IndexList::find_all(
        load->row_count, [&](std::size_t i) { return dependency.find_index(load->index[i]) != kInvalidIndex; });
    const IndexList indices =
        IndexList::generate(rows.size(), [&](std::size_t i) { return dependency.find_index(load->index[rows[i]]); });
    result.push_back({gather(adjoint, rows), indices});
  });
  std::stable_sort(result.begin(), result.end(),
                   [](const IndexedValues& a, const IndexedValues& b) { return a.indices[0] < b.indices[0]; });
  return scatter_add(result, elements.size());
}

}  // namespace conjux
