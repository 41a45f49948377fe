// Row selection and concatenation.
#include "runtime/expr/rows.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/expr/block_function.hpp"
#include "runtime/expr/dynamic_gather.hpp"
#include "runtime/expr/traverse.hpp"
#include "runtime/math/kernels.hpp"
#include "runtime/platform/stack.hpp"

namespace conjux {
namespace {

// Pushes a row selection down a graph, memoised by node and selection.
class RowSelector {
 public:
  Expr take(const Expr& e, const IndexList& rows);
  std::vector<IndexedValues> split_concat(const Expr& concat_node, const IndexList& rows);

 private:
  using CacheKey = std::pair<const Node*, IndexList>;
  struct CacheKeyHash {
    std::size_t operator()(const CacheKey& key) const { return mix_hash(key.first->hash, key.second.get_hash()); }
  };

  Expr take_groups(const Expr& e, const IndexList& rows);
  Expr take_blocks(const Expr& e, const IndexList& rows);
  Expr take_uncached(const Expr& e, const IndexList& rows);

  std::unordered_map<CacheKey, Expr, CacheKeyHash> cache_;
  int depth_ = 0;
};

// Splits `rows` by the Concat segment that contains each.
std::vector<IndexedValues> RowSelector::split_concat(const Expr& concat_node, const IndexList& rows) {
  const IndexList& starts = concat_node->index;
  const IndexList segment_indices = rows.transform([&](Position row) { return concat_node->find_segment(row); });
  std::vector<IndexedValues> pieces;
  for (const IndexList& part : partition_rows(segment_indices)) {
    const Position segment = segment_indices[part[0]];
    pieces.push_back({take(concat_node[segment], rows.take(part).add_offset(-starts[segment])), part});
  }
  return pieces;
}

Expr RowSelector::take_groups(const Expr& e, const IndexList& rows) {
  const UniqueValues requested = find_unique(rows);
  if (requested.values.size() == e->row_count) return gather(e, rows);
  const IndexLookup group_lookup(requested.values);
  const IndexList& groups = e->index;
  const IndexList members =
      IndexList::find_all(groups.size(), [&](std::size_t i) { return group_lookup(groups[i]) != kInvalidIndex; });
  const IndexList regrouped =
      IndexList::generate(members.size(), [&](std::size_t i) { return group_lookup(groups[members[i]]); });
  return gather(reduce(e->op, take(e[0], members), regrouped, requested.values.size()), requested.inverse);
}

Expr RowSelector::take_blocks(const Expr& e, const IndexList& rows) {
  const std::size_t size = e->block_function->output_size;
  const UniqueValues requested =
      find_unique(IndexList::generate(rows.size(), [&](std::size_t i) { return rows[i] / size; }));
  if (requested.values.size() == count_blocks(e)) return gather(e, rows);
  std::vector<Expr> args;
  for (std::size_t k = 0; k < e->args.size(); ++k) {
    args.push_back(take(e[k], requested.values.expand_blocks(e->block_function->input_sizes[k])));
  }
  const IndexList output_indices =
      IndexList::generate(rows.size(), [&](std::size_t i) { return requested.inverse[i] * size + rows[i] % size; });
  return gather(apply_blockwise(e->block_function, std::move(args), requested.values.size()), output_indices);
}

Expr RowSelector::take_uncached(const Expr& e, const IndexList& rows) {
  if (platform::is_stack_low()) return platform::call_on_new_stack([&] { return take_uncached(e, rows); });
  switch (e->kind) {
    case Kind::Apply:
    case Kind::Select:
    case Kind::Lookup: {
      std::vector<Expr> args = e->args;
      for (std::size_t k = 0; k < args.size(); ++k) {
        if (e->reads_by_row(k)) args[k] = take(e[k], rows);
      }
      return rebuild_node(e, std::move(args));
    }
    case Kind::Gather:
      return take(e[0], e->index.take(rows));
    case Kind::Concat:
      return merge_rows(split_concat(e, rows), rows.size());
    case Kind::Reduce:
      return take_groups(e, rows);
    case Kind::Block:
      return take_blocks(e, rows);
    case Kind::DynamicGather:
      return make_dynamic_gather(
          {take(e[0], rows), e->first, e->extent, e->index.size() == 1 ? e->index : e->index.take(rows)}, e[1]);
    default:
      return gather(e, rows);
  }
}

Expr RowSelector::take(const Expr& e, const IndexList& rows) {
  if (e.is_uniform() || rows.is_identity(e->row_count)) return e;
  if (rows.empty() || e->args.empty() || depth_ == kMaxRecursionDepth) return gather(e, rows);
  CacheKey key(&*e, rows.is_uniform() ? IndexList::make_single(rows[0]) : rows);
  if (const auto cached = cache_.find(key); cached != cache_.end()) return cached->second;
  ++depth_;
  Expr result = take_uncached(e, key.second);
  --depth_;
  return cache_.emplace(std::move(key), std::move(result)).first->second;
}

}  // namespace

std::size_t Node::find_segment(Position row) const {
  std::size_t low = 0;
  for (std::size_t high = args.size(); high - low > 1;) {
    const std::size_t middle = (low + high) / 2;
    (index[middle] <= row ? low : high) = middle;
  }
  return low;
}

Expr take(const Expr& e, const IndexList& rows) { return RowSelector().take(e, rows); }

Expr gather(const Expr& e, const IndexList& rows) {
  if (e.is_uniform() || rows.is_identity(e->row_count)) return e;
  if (rows.empty()) return 0;
  if (rows.is_uniform() && rows.size() > 1) return gather(e, IndexList::make_single(rows[0]));
  if (e->kind == Kind::Load) return make_load(e->index.take(rows), e->label);
  if (e->kind == Kind::Gather) return gather(e[0], e->index.take(rows));
  if (!e.is_constant()) return intern({.kind = Kind::Gather, .row_count = rows.size(), .args = {e}, .index = rows});
  std::vector<double> values;
  values.reserve(pad_to_lanes(rows.size()));
  for (std::size_t i = 0; i < rows.size(); ++i) values.push_back(e.at(rows[i]));
  // A single element does not inherit the column's label.
  return rows.size() == 1 ? Expr(values[0]) : make_folded_constant(std::move(values), e);
}

Expr make_lookup(const Expr& position, const Column& table) {
  if (table.values.is_uniform() && table.size == 1) return table.values;
  if (!position.is_constant()) {
    return intern({.kind = Kind::Lookup,
                   .first = static_cast<Position>(table.size),
                   .row_count = position->row_count,
                   .args = {position, table.values}});
  }
  std::vector<double> values(position->row_count);
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double index = position.at(i);
    const bool is_in_bounds = index >= 0 && index < static_cast<double>(table.size) && index == std::floor(index);
    values[i] = is_in_bounds ? table.values.at(static_cast<std::size_t>(index)) : kNaN;
  }
  return make_constant(std::move(values), table.values->label);
}

Expr concat(std::span<const Column> pieces) {
  if (pieces.empty()) return 0;
  const auto all_satisfy = [&](auto predicate) { return std::all_of(pieces.begin(), pieces.end(), predicate); };
  const Expr& head = pieces[0].values;
  if (pieces.size() == 1 || (head.is_uniform() && all_satisfy([&](const Column& c) { return c.values == head; })))
    return head;
  if (all_satisfy([](const Column& c) { return c.values.is_constant(); })) {
    std::vector<double> values;
    for (const Column& piece : pieces) {
      for (std::size_t i = 0; i < piece.size; ++i) values.push_back(piece.values.at(i));
    }
    return make_constant(std::move(values));
  }
  if (all_satisfy([](const Column& c) { return c.values->kind == Kind::Load; })) {
    std::vector<IndexList> addresses;
    for (const auto& [values, size] : pieces) {
      addresses.push_back(values.is_uniform() ? IndexList::make_repeated(values->index[0], size) : values->index);
    }
    const bool has_common_label = all_satisfy([&](const Column& c) { return c.values->label == head->label; });
    return make_load(concatenate(addresses), has_common_label ? head->label : "");
  }
  std::vector<Expr> args;
  std::vector<Position> starts{0};
  for (const Column& piece : pieces) {
    if (piece.size == 0) continue;
    args.push_back(piece.values);
    starts.push_back(starts.back() + static_cast<Position>(piece.size));
  }
  if (args.size() == 1) return args[0];
  const auto row_count = static_cast<std::size_t>(starts.back());
  return intern(
      {.kind = Kind::Concat, .row_count = row_count, .args = std::move(args), .index = IndexList(std::move(starts))});
}

Expr merge_rows(std::span<const IndexedValues> pieces, std::size_t size) {
  if (pieces.size() == 1 && pieces[0].indices.is_identity(size)) return pieces[0].values;
  std::vector<Column> columns;
  std::vector<Position> source(size);
  Position next = 0;
  for (const auto& [values, rows] : pieces) {
    if (rows.empty()) continue;
    const bool is_uniform = values.is_uniform();
    columns.push_back({values, is_uniform ? 1 : rows.size()});
    for (std::size_t i = 0; i < rows.size(); ++i) source[rows[i]] = is_uniform ? next : next + static_cast<Position>(i);
    next += static_cast<Position>(columns.back().size);
  }
  return gather(concat(columns), IndexList(std::move(source)));
}

std::vector<IndexedValues> split_segments(const Expr& e) {
  if (e->kind == Kind::Concat) return RowSelector().split_concat(e, IndexList::make_identity(e->row_count));
  if (e->kind == Kind::Gather && e[0]->kind == Kind::Concat) return RowSelector().split_concat(e[0], e->index);
  return {};
}

}  // namespace conjux
