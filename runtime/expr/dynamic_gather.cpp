#include "runtime/expr/dynamic_gather.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "runtime/expr/block_function.hpp"
#include "runtime/expr/traverse.hpp"
#include "runtime/platform/stack.hpp"

namespace conjux {
namespace {

// x[z + 1] and x[z] get the same selector, so that the analysis recognises their common index.
void normalise_index(DynamicIndex& index) {
  while (const auto shifted = match_integer_shift(index.selector)) {
    index.selector = shifted->first;
    index.first -= shifted->second;
  }
  if (index.groups.is_uniform()) index.groups = IndexList::make_single(index.groups[0]);
}

// The table offset of each row for a constant selector, or kInvalidIndex.
IndexList compute_table_offsets(const DynamicIndex& index, std::size_t row_count) {
  const auto compute_offset = [&](Position group, double selector) {
    const double branch = selector - index.first;
    const bool is_valid = branch >= 0 && branch < index.extent && branch == std::floor(branch);
    return is_valid ? group * index.extent + static_cast<Position>(branch) : kInvalidIndex;
  };
  if (index.selector.is_uniform() && index.groups.size() == row_count)
    return index.groups.transform([&](Position group) { return compute_offset(group, index.selector.at(0)); });
  return IndexList::generate(row_count, [&](std::size_t i) {
    return compute_offset(index.groups[index.groups.size() == 1 ? 0 : i], index.selector.at(i));
  });
}

IndexList find_valid_rows(const IndexList& offsets) {
  return IndexList::find_all(offsets.size(), [&](std::size_t i) { return offsets[i] != kInvalidIndex; });
}

Expr fold_dynamic_gather(const DynamicIndex& index, const Expr& table, std::size_t row_count) {
  const IndexList offsets = compute_table_offsets(index, row_count);
  // Elements that are read repeatedly are computed once.
  const auto read_table = [&](const IndexList& rows) {
    const UniqueValues distinct = find_unique(rows);
    const bool is_shared = 2 * distinct.values.size() <= rows.size() && !table->args.empty();
    return is_shared ? gather(take(table, distinct.values), distinct.inverse) : take(table, rows);
  };
  if (offsets.get_min() != kInvalidIndex) return read_table(offsets);
  const IndexList valid_rows = find_valid_rows(offsets);
  const IndexList invalid_rows = IndexList::find_all(row_count, [&](std::size_t i) { return offsets[i] < 0; });
  return merge_rows(
      std::vector<IndexedValues>{{read_table(offsets.take(valid_rows)), valid_rows}, {kNaN, invalid_rows}}, row_count);
}

// The row-major offset of two 0-based indices; NaN if `inner` is out of bounds.
Expr combine_indices(const Expr& outer, const Expr& inner, std::size_t inner_extent) {
  const auto extent = static_cast<double>(inner_extent);
  return if_else(min(less_equal(0, inner), less(inner, extent)), outer * extent + inner, kNaN);
}

}  // namespace

Expr make_dynamic_gather(DynamicIndex index, const Expr& table) {
  if (table.is_uniform()) return table;
  normalise_index(index);
  const std::size_t row_count = std::max(index.selector->row_count, index.groups.size());
  if (index.selector.is_constant()) return fold_dynamic_gather(index, table, row_count);
  const UniqueValues groups = find_unique(index.groups);
  Expr used_table = take(table, groups.values.expand_blocks(index.extent));
  if (used_table.is_uniform()) return used_table;
  return intern({.kind = Kind::DynamicGather,
                 .first = index.first,
                 .extent = index.extent,
                 .row_count = row_count,
                 .args = {index.selector, used_table},
                 .index = groups.inverse});
}

Expr make_scatter_add(DynamicIndex index, const Column& values, std::size_t size) {
  if (values.values.equals(0)) return 0;
  normalise_index(index);
  if (index.selector.is_constant()) {
    const IndexList offsets = compute_table_offsets(index, values.size);
    const IndexList rows = find_valid_rows(offsets);
    return sum_by_group(take(values.values, rows), offsets.take(rows), size);
  }
  return intern(
      {.kind = Kind::ScatterAdd,
       .first = index.first,
       .extent = index.extent,
       .row_count = size,
       .args = {index.selector, values.values},
       .index = index.groups.size() == 1 ? IndexList::make_repeated(index.groups[0], values.size) : index.groups});
}

Expr get_gather_branch(const Expr& e, std::size_t branch) {
  return rebuild_node(e, {e->first + static_cast<double>(branch), e[1]});
}

Expr expand_dynamic_index(const Expr& e) {
  if (e->kind == Kind::DynamicGather) {
    std::vector<Expr> branches;
    for (Position k = 0; k < e->extent; ++k) branches.push_back(get_gather_branch(e, k));
    return select(e[0], e->first, std::move(branches));
  }
  if (e->kind != Kind::ScatterAdd) return e;
  const std::size_t group_count = e->row_count / e->extent;
  std::vector<IndexedValues> sums;
  for (Position k = 0; k < e->extent; ++k) {
    sums.push_back({sum_by_group(equal(e[0], e->first + k) * e[1], e->index, group_count),
                    IndexList::make_strided(k, group_count, e->extent)});
  }
  return merge_rows(sums, e->row_count);
}

std::optional<Expr> find_row_scalar(const Array& a) {
  const Expr first = a.get_element(0);
  const Expr broadcast = broadcast_array({first, {}, a.row_count}, a.row_count, a.shape);
  // Equal loads are distinct nodes if a chain's thread has its own context.
  const bool is_same_load =
      broadcast->kind == Kind::Load && a.cells->kind == Kind::Load && broadcast->index == a.cells->index;
  return broadcast == a.cells || is_same_load ? std::optional(first) : std::nullopt;
}

std::optional<GatheredArrays> match_gathered_arrays(const Array& a) {
  const Expr& e = a.cells;
  const std::size_t size = a.size();
  if (e->kind != Kind::DynamicGather || e->index.size() != a.row_count * size) return std::nullopt;
  const std::optional<Expr> selector = find_row_scalar(a.with_values(e[0]));
  if (!selector) return std::nullopt;
  const IndexList classes = compute_block_classes(e->index, size);
  const IndexList representatives = find_representatives(classes);
  const auto extent = static_cast<std::size_t>(e->extent);
  const IndexList offsets = IndexList::generate(representatives.size() * extent * size, [&](std::size_t i) {
    return e->index[representatives[i / size / extent] * size + i % size] * extent + i / size % extent;
  });
  return GatheredArrays{{*selector, e->first, e->extent, classes},
                        {take(e[1], offsets), a.shape, representatives.size() * extent}};
}

Array gather_arrays(const GatheredArrays& gathered, std::size_t row_count) {
  const auto& [index, table] = gathered;
  const std::size_t size = table.size();
  const auto extent = static_cast<std::size_t>(index.extent);
  const IndexList offsets = IndexList::generate((index.groups.get_max() + 1) * size * extent, [&](std::size_t i) {
    return table.row_count == 1 ? i / extent % size
                                : (i / extent / size * extent + i % extent) * size + i / extent % size;
  });
  const Expr selector = broadcast_array({index.selector, {}, row_count}, row_count, table.shape);
  return {make_dynamic_gather({selector, index.first, index.extent, index.groups.expand_blocks(size)},
                              take(table.cells, offsets)),
          table.shape, row_count};
}

std::optional<Expr> try_gather_element(const Array& a, const Expr& index) {
  if (platform::is_stack_low()) return platform::call_on_new_stack([&] { return try_gather_element(a, index); });
  const std::size_t size = a.size();
  const auto extent = static_cast<Position>(size);
  if (size <= kMaxSelectBranches) return std::nullopt;
  // A function of the array, such as its logarithm, applies to the table.
  const bool is_unary = a.cells->kind == Kind::Apply && a.cells->args.size() == 1;
  if (const auto operand = is_unary ? try_gather_element(a.with_values(a.cells[0]), index) : std::nullopt)
    return apply(a.cells->op, {*operand});
  if (const auto gathered = match_gathered_arrays(a)) {
    const DynamicIndex& outer = gathered->index;
    return make_dynamic_gather(
        {combine_indices(outer.selector - outer.first, index, size), 0, outer.extent * extent, outer.groups},
        gathered->table.cells);
  }
  // A computed array is a table only if it is shared: the analysis of each row needs that row's own operations.
  if (a.row_count == 1 && !index.is_uniform() && a.cells->kind != Kind::Select)
    return make_dynamic_gather({index, 0, extent, IndexList::make_single(0)}, a.cells);
  if (a.cells->kind != Kind::Load || a.cells.is_uniform()) return std::nullopt;
  const IndexList classes = compute_block_classes(a.cells->index, size);
  return make_dynamic_gather({index, 0, extent, classes}, take_rows(a, find_representatives(classes)).cells);
}

std::optional<Expr> move_into_tables(Op op, const std::vector<Expr>& args) {
  const auto is_worthwhile = [](const Expr& e) {
    return e->kind == Kind::DynamicGather && e[1]->row_count <= e->row_count;
  };
  const auto prototype = std::ranges::find_if(args, is_worthwhile);
  if (prototype == args.end()) return std::nullopt;
  const DynamicIndex index = get_dynamic_index(*prototype);
  std::vector<Expr> tables;
  for (const Expr& arg : args) {
    if (!arg.is_uniform() && !(is_worthwhile(arg) && get_dynamic_index(arg) == index)) return std::nullopt;
    tables.push_back(arg.is_uniform() ? arg : arg[1]);
  }
  return make_dynamic_gather(index, apply(op, std::move(tables)));
}

BlockFunction make_scatter_function(std::size_t row_count, std::size_t size) {
  BlockFunction function{"scatter_add", nullptr, {row_count, row_count}, size};
  function.run = [=](std::span<const double* const> inputs, double* out) {
    std::fill_n(out, size, 0);
    for (std::size_t i = 0; i < row_count; ++i) {
      const double offset = inputs[0][i];
      if (!(offset >= 0 && offset < static_cast<double>(size))) continue;
      const auto element = static_cast<Position>(offset);
      if (element == offset) out[element] += inputs[1][i];
    }
  };
  function.cost_ns = 5 + 1.5 * static_cast<double>(row_count) + 0.1 * static_cast<double>(size);
  return function;
}

}  // namespace conjux
