// Equivalence classes of duplicate rows.
#include <algorithm>
#include <array>
#include <bit>
#include <functional>
#include <utility>

#include "runtime/expr/id_map.hpp"
#include "runtime/expr/rows.hpp"
#include "runtime/expr/traverse.hpp"

namespace conjux {
namespace {

// Refines `classes` by `get_key`, numbering them in order of appearance. Returns the class count.
std::size_t refine_classes(std::vector<Position>& classes, const std::function<std::uint64_t(std::size_t)>& get_key) {
  IdMap<std::array<std::uint64_t, 2>, ArrayHash> refined;
  for (std::size_t i = 0; i < classes.size(); ++i)
    classes[i] = refined.insert({static_cast<std::uint64_t>(classes[i]), get_key(i)}).first;
  return refined.size();
}

bool is_ascending(const Expr& column) {
  const auto values = std::span(column->values).first(column->row_count);
  return std::ranges::adjacent_find(values, std::not_fn(std::less<>())) == values.end();
}

// `visit_budget` bounds the leaves that are expanded: shared leaves would be visited exponentially often.
IndexList compute_classes(std::span<const Expr> columns, std::size_t row_count, int& visit_budget);

// The classes of the groups of a reduction: groups match if their members do, in order.
IndexList compute_group_classes(const Expr& e, int& visit_budget) {
  const IndexList members = compute_classes(e->args, e->index.size(), visit_budget);
  std::vector<std::uint64_t> prefix(e->row_count, 0);
  IdMap<std::uint64_t> prefix_ids;
  for (std::size_t i = 0; i < members.size(); ++i) {
    std::uint64_t& prefix_id = prefix[e->index[i]];
    prefix_id = prefix_ids.insert(prefix_id << 32U | members[i]).first + 1;
  }
  return IndexList::generate(e->row_count, [&](std::size_t i) { return prefix[i]; });
}

IndexList compute_leaf_classes(const Expr& leaf, int& visit_budget) {
  if (leaf->kind != Kind::Load && --visit_budget < 0) return IndexList::make_identity(leaf->row_count);
  switch (leaf->kind) {
    case Kind::Load:
      return leaf->index;
    case Kind::DynamicGather:  // its selector is classified separately
      return leaf->index.size() == 1 ? IndexList::make_repeated(0, leaf->row_count) : leaf->index;
    case Kind::Gather:
      return compute_classes(leaf->args, leaf[0]->row_count, visit_budget).take(leaf->index);
    case Kind::Reduce:
      return compute_group_classes(leaf, visit_budget);
    case Kind::Concat: {
      std::vector<IndexList> parts;
      for (std::size_t k = 0; k < leaf->args.size(); ++k) {
        parts.push_back(
            compute_classes({&leaf[k], 1}, leaf->get_segment_size(k), visit_budget).add_offset(leaf->index[k]));
      }
      return concatenate(parts);
    }
    default:
      return IndexList::make_identity(leaf->row_count);
  }
}

IndexList compute_classes(std::span<const Expr> columns, std::size_t row_count, int& visit_budget) {
  std::vector<Position> classes(row_count, 0);
  for (const Expr& leaf : collect_row_leaves(columns, [](const Expr& e) { return !e.is_uniform(); })) {
    const IndexList keys = leaf.is_constant() ? IndexList() : compute_leaf_classes(leaf, visit_budget);
    if (leaf.is_constant() ? is_ascending(leaf) : keys.is_contiguous() && keys.size() == row_count)
      return IndexList::make_identity(row_count);
    const auto get_key = [&](std::size_t i) {
      return leaf.is_constant() ? std::bit_cast<std::uint64_t>(leaf.at(i)) : static_cast<std::uint64_t>(keys[i]);
    };
    if (refine_classes(classes, get_key) == row_count) break;
  }
  return IndexList(std::move(classes));
}

}  // namespace

IndexList compute_row_classes(std::span<const Expr> columns, std::size_t row_count) {
  int visit_budget = 256;
  return compute_classes(columns, row_count, visit_budget);
}

IndexList compute_block_classes(const IndexList& classes, std::size_t width) {
  std::vector<Position> blocks(classes.size() / width, 0);
  if (const std::optional<IndexList> numbers = classes.find_block_numbers(width)) {
    const IndexList stored = classes.get_stored_values();
    const bool is_broadcast = stored.size() == static_cast<std::size_t>(numbers->get_max()) + 1;
    const IndexList stored_classes = compute_block_classes(stored, is_broadcast ? 1 : width);
    refine_classes(blocks, [&](std::size_t i) { return stored_classes[(*numbers)[i]]; });
    return IndexList(std::move(blocks));
  }
  for (std::size_t j = 0; j < width && blocks.size() > 1; ++j) {
    if (refine_classes(blocks, [&](std::size_t i) { return classes[i * width + j]; }) == blocks.size()) break;
  }
  return IndexList(std::move(blocks));
}

IndexList find_representatives(const IndexList& classes) {
  Position next_class = 0;
  return IndexList::find_all(classes.size(),
                             [&](std::size_t i) { return classes[i] == next_class && ++next_class > 0; });
}

}  // namespace conjux
