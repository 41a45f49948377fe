#include "runtime/expr/traverse.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/expr/block_function.hpp"
#include "runtime/expr/dynamic_gather.hpp"
#include "runtime/expr/scan.hpp"
#include "runtime/platform/stack.hpp"

namespace conjux {
namespace {

// Whether the next argument after `rewritten` is a branch that can no longer be selected.
bool is_dead_branch(const Expr& e, const std::vector<Expr>& rewritten) {
  if (e->kind != Kind::Select || rewritten.empty() || !rewritten[0].get_number()) return false;
  return !rewritten[0].equals(e->first + static_cast<double>(rewritten.size()) - 1);
}

}  // namespace

std::vector<Expr> collect_nodes(std::span<const Expr> roots, const ExprPredicate& should_visit) {
  std::vector<Expr> order;
  IdMap<const Node*> visited;
  std::vector<std::pair<const Expr*, std::size_t>> stack;
  const auto push_node = [&](const Expr& e) {
    if (visited.insert(&*e).second && (!should_visit || should_visit(e))) stack.emplace_back(&e, 0);
  };
  for (const Expr& root : roots) {
    push_node(root);
    while (!stack.empty()) {
      auto& [e, next] = stack.back();
      if (next < (*e)->args.size()) {
        push_node((*e)[next++]);
      } else {
        order.push_back(*e);
        stack.pop_back();
      }
    }
  }
  return order;
}

std::vector<Expr> collect_row_nodes(std::span<const Expr> roots, const ExprPredicate& should_visit) {
  std::vector<Expr> result;
  IdMap<const Node*> visited;
  const auto push_node = [&](const Expr& e) {
    if (visited.insert(&*e).second && should_visit(e)) result.push_back(e);
  };
  std::for_each(roots.begin(), roots.end(), push_node);
  for (std::size_t next = 0; next < result.size();) {
    const Node& node = *result[next++];
    for (std::size_t k = 0; k < node.args.size(); ++k) {
      if (node.reads_by_row(k)) push_node(node.args[k]);
    }
  }
  return result;
}

std::vector<Expr> collect_row_leaves(std::span<const Expr> roots, const ExprPredicate& should_visit) {
  std::vector<Expr> result = collect_row_nodes(roots, should_visit);
  // A DynamicGather reads its selector by row, but is a leaf for its table.
  std::erase_if(result, [&](const Expr& e) {
    return e->reads_by_row(0) && !(e->kind == Kind::DynamicGather && should_visit(e[1]));
  });
  return result;
}

bool has_non_finite_constant(const Expr& e) {
  return std::ranges::any_of(collect_nodes(e), [](const Expr& node) {
    return !std::ranges::all_of(node->values, [](double x) { return std::isfinite(x); });
  });
}

Expr rebuild_node(const Expr& e, std::vector<Expr> args) {
  if (args == e->args) return e;
  switch (e->kind) {
    case Kind::Apply:
      return apply(e->op, std::move(args));
    case Kind::Select:
      return select(args[0], e->first, {args.begin() + 1, args.end()});
    case Kind::Lookup:
      return make_lookup(args[0], {args[1], static_cast<std::size_t>(e->first)});
    case Kind::Gather:
      return gather(args[0], e->index);
    case Kind::Reduce:
      return reduce(e->op, args[0], e->index, e->row_count);
    case Kind::Block:
      return apply_blockwise(e->block_function, std::move(args), count_blocks(e));
    case Kind::Scan:
      return apply_scan({e->scan, std::move(args)});
    case Kind::DynamicGather:
      return make_dynamic_gather({args[0], e->first, e->extent, e->index}, args[1]);
    case Kind::ScatterAdd:
      return make_scatter_add({args[0], e->first, e->extent, e->index}, {args[1], e->index.size()}, e->row_count);
    default: {
      std::vector<Column> pieces;
      for (std::size_t k = 0; k < args.size(); ++k) pieces.push_back({args[k], e->get_segment_size(k)});
      return concat(pieces);
    }
  }
}

Expr Rewriter::operator()(const Expr& root) {
  if (platform::is_stack_low()) return platform::call_on_new_stack([&] { return (*this)(root); });
  // The stack is explicit because the depth of a recurrence equals its length.
  std::vector<std::pair<const Expr*, std::vector<Expr>>> stack;
  const auto visit_node = [&](const Expr& e) -> std::optional<Expr> {
    if (e.is_constant()) return e;
    if (const Expr* cached = cache_.find(e)) return *cached;
    if (auto replaced = rule_(e, *this)) return cache_.insert(e, std::move(*replaced));
    stack.emplace_back(&e, std::vector<Expr>());
    return std::nullopt;
  };
  std::optional<Expr> result = visit_node(root);
  while (!stack.empty()) {
    const Expr& e = *stack.back().first;
    std::vector<Expr>& args = stack.back().second;
    if (result) args.push_back(*result);
    if (args.size() < e->args.size()) {
      result = is_dead_branch(e, args) ? e[args.size()] : visit_node(e[args.size()]);
    } else {
      result = cache_.insert(e, rebuild_node(e, std::move(args)));
      stack.pop_back();
    }
  }
  return *result;
}

Rewriter make_substitution(std::vector<IndexedValues> replacements) {
  std::vector<IndexList> address_lists;
  std::vector<Position> ends;
  for (const IndexedValues& piece : replacements) {
    address_lists.push_back(piece.indices);
    ends.push_back((ends.empty() ? 0 : ends.back()) + static_cast<Position>(piece.indices.size()));
  }
  return Rewriter([replacements = std::move(replacements), ends = std::move(ends),
                   address_lookup = IndexLookup(concatenate(address_lists))](const Expr& e,
                                                                             Rewriter&) -> std::optional<Expr> {
    if (e->kind != Kind::Load) return std::nullopt;
    const IndexList& addresses = e->index;
    if (!address_lookup.overlaps(addresses)) return e;
    if (addresses == replacements[0].indices) return replacements[0].values;
    const IndexList source = IndexList::generate(addresses.size(), [&](std::size_t i) -> std::ptrdiff_t {
      const Position index = address_lookup(addresses[i]);
      return index == kInvalidIndex ? kInvalidIndex : std::upper_bound(ends.begin(), ends.end(), index) - ends.begin();
    });
    std::vector<IndexedValues> pieces;
    for (const IndexList& rows : partition_rows(source)) {
      const Position k = source[rows[0]];
      if (k == kInvalidIndex) {
        pieces.push_back({take(e, rows), rows});
        continue;
      }
      const Position start = k == 0 ? 0 : ends[k - 1];
      const IndexList value_indices =
          IndexList::generate(rows.size(), [&](std::size_t i) { return address_lookup(addresses[rows[i]]) - start; });
      // Values that are read repeatedly are computed once.
      const Expr& values = replacements[k].values;
      pieces.push_back({value_indices.size() >= values->row_count && !value_indices.is_uniform()
                            ? gather(values, value_indices)
                            : take(values, value_indices),
                        rows});
    }
    return merge_rows(pieces, addresses.size());
  });
}

bool DependencyTest::operator()(const Expr& e) {
  if (e.is_constant()) return false;
  if (const bool* cached = cache_.find(e)) return *cached;
  const auto is_new = [this](const Expr& node) { return !node.is_constant() && cache_.find(node) == nullptr; };
  const auto depends_on_elements = [this](const Expr& arg) { return !arg.is_constant() && *cache_.find(arg); };
  for (const Expr& node : collect_nodes(e, is_new))
    cache_.insert(node, node->kind == Kind::Load ? lookup_.overlaps(node->index)
                                                 : std::ranges::any_of(node->args, depends_on_elements));
  return *cache_.find(e);
}

}  // namespace conjux
