// Traversal and rewriting of expression graphs.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "runtime/expr/expr.hpp"
#include "runtime/expr/id_map.hpp"
#include "runtime/expr/rows.hpp"

namespace conjux {

// Recursive optimisations stop at this depth, so that a long recurrence cannot overflow the stack.
inline constexpr int kMaxRecursionDepth = 500;

using ExprPredicate = std::function<bool(const Expr&)>;

// Every node once, in post-order. Nodes that `should_visit` rejects are skipped with their subgraphs.
std::vector<Expr> collect_nodes(std::span<const Expr> roots, const ExprPredicate& should_visit = {});
inline std::vector<Expr> collect_nodes(const Expr& root, const ExprPredicate& should_visit = {}) {
  return collect_nodes({&root, 1}, should_visit);
}

// The nodes evaluated over the same rows as `roots`, parents first; and the non-elementwise ones among them.
std::vector<Expr> collect_row_nodes(std::span<const Expr> roots, const ExprPredicate& should_visit);
std::vector<Expr> collect_row_leaves(std::span<const Expr> roots, const ExprPredicate& should_visit);

// Whether any constant in `e` is infinite or NaN.
bool has_non_finite_constant(const Expr& e);

// The same node on other arguments, simplified.
Expr rebuild_node(const Expr& e, std::vector<Expr> args);

// A cache of values by node, which keeps its nodes alive.
template <class Value>
class ExprCache {
 public:
  // Null if `e` is not cached. Valid until the next `insert`.
  [[nodiscard]] const Value* find(const Expr& e) const {
    const Position index = ids_(&*e);
    return index == kInvalidIndex ? nullptr : &entries_[index].second;
  }
  Value insert(const Expr& e, Value value) {
    if (ids_.insert(&*e).second) entries_.emplace_back(e, value);
    return value;
  }

 private:
  IdMap<const Node*> ids_;
  std::vector<std::pair<Expr, Value>> entries_;
};

// Replaces nodes from the top down, and caches the results.
class Rewriter {
 public:
  // Returns a node's replacement, or nullopt to rebuild it from its rewritten arguments.
  using Rule = std::function<std::optional<Expr>(const Expr&, Rewriter&)>;
  explicit Rewriter(Rule rule) : rule_(std::move(rule)) {}
  Expr operator()(const Expr& root);

 private:
  Rule rule_;
  ExprCache<Expr> cache_;
};

// Substitutes expressions for elements of the state: each replacement holds values and their addresses.
Rewriter make_substitution(std::vector<IndexedValues> replacements);

// Tests whether expressions depend on any of a set of state elements.
class DependencyTest {
 public:
  explicit DependencyTest(const IndexList& elements) : lookup_(elements) {}
  bool operator()(const Expr& e);
  // The index of `address` among the elements, or `kInvalidIndex`.
  [[nodiscard]] Position find_index(Position address) const { return lookup_(address); }

 private:
  IndexLookup lookup_;
  ExprCache<bool> cache_;
};

}  // namespace conjux
