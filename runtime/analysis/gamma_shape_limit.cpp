#include "runtime/analysis/gamma_shape_limit.hpp"

#include "runtime/expr/traverse.hpp"

namespace conjux {
namespace {

// The number of leading arguments of a node that are shape parameters.
std::size_t count_shape_arguments(const Expr& e) {
  return e.is(Op::LogBetaI) ? 2 : e.is(Op::LogGamma) || e.is(Op::LogGammaP) || e.is(Op::LogGammaQ) ? 1 : 0;
}

}  // namespace

Expr limit_gamma_shapes(const Expr& log_density) {
  return Rewriter([](const Expr& e, Rewriter& rewrite) -> std::optional<Expr> {
    if (count_shape_arguments(e) == 0) return std::nullopt;
    std::vector<Expr> args = e->args;
    for (Expr& arg : args) arg = rewrite(arg);
    for (Expr& shape : std::span(args).first(count_shape_arguments(e))) {
      if (!shape.is_constant()) shape = if_else(less(shape, kMaxShape), shape, kNaN);
    }
    return rebuild_node(e, std::move(args));
  })(log_density);
}

Expr make_max_shape(std::span<const Factor> factors) {
  const auto reduce_max = [](const Expr& e) {
    return reduce(Op::Max, e, IndexList::make_repeated(0, e->row_count), 1);
  };
  Expr max_shape = 0;
  for (const Factor& factor : factors) {
    ExprCache<Expr> node_maxima;  // per node and row
    for (const Expr& e : collect_nodes(factor.value)) {
      std::vector<Expr> parts;
      for (std::size_t k = 0; k < e->args.size(); ++k) {
        const Expr& argument_max = *node_maxima.find(e[k]);
        parts.push_back(e->reads_by_row(k) ? argument_max : reduce_max(argument_max));
      }
      Expr node_max = 0;
      if (e->kind == Kind::Select) {
        node_max = select(e[0], e->first, {parts.begin() + 1, parts.end()});
      } else {
        for (const Expr& part : parts)
          node_max = part.equals(0) ? node_max : node_max.equals(0) ? part : max(node_max, part);
      }
      for (std::size_t k = 0; k < count_shape_arguments(e); ++k)
        node_max = e[k].is_constant() ? node_max : max(node_max, e[k]);
      node_maxima.insert(e, node_max);
    }
    max_shape = max(max_shape, reduce_max(*node_maxima.find(factor.value)));
  }
  return max_shape;
}

}  // namespace conjux
