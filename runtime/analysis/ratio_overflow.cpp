#include "runtime/analysis/ratio_overflow.hpp"

#include <algorithm>
#include <vector>

#include "runtime/expr/traverse.hpp"

namespace conjux {

Expr make_max_ratio_term(const Model& model) {
  std::vector<Expr> roots;
  for (const Relation& relation : model.relations) {
    transform_expressions(relation, [&](const Expr& e) {
      if (!e.is_constant()) roots.push_back(e);
      return e;
    });
  }
  Expr max_term = 0;
  ExprCache<char> exponential_nodes;  // those that contain an exponential
  const auto has_exponential = [&](const Expr& e) { return exponential_nodes.find(e) != nullptr; };
  for (const Expr& e : collect_nodes(roots)) {
    if (e.is(Op::Exp) || e.is(Op::Expm1) || (e.is(Op::Pow) && !e[1].is_constant()) ||
        std::ranges::any_of(e->args, has_exponential))
      exponential_nodes.insert(e, 1);
    if (!e.is(Op::Div) || !std::ranges::all_of(e->args, has_exponential)) continue;
    const Expr reciprocal = if_else(equal(e[1], 0), 0, 1 / max(abs(e[0]), abs(e[1])));
    const Expr term = max(min(abs(e[0]), abs(e[1])), reciprocal);
    max_term = max(max_term, reduce(Op::Max, term, IndexList::make_repeated(0, term->row_count), 1));
  }
  return max_term;
}

}  // namespace conjux
