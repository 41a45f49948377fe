// Reading and summing by an index that depends on latent variables, at a cost per row that does not depend on the
// number of values of the index.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "runtime/expr/array.hpp"

namespace conjux {

// Up to this many values, a SIMD comparison for each (a Select) costs less than a gather and its scatter-add.
inline constexpr std::size_t kMaxSelectBranches = 8;

// Row i addresses element groups[i] * extent + selector[i] - first of a table: `extent` elements for each group.
struct DynamicIndex {
  Expr selector;
  Position first = 0;
  Position extent = 0;
  IndexList groups;  // one entry if all rows share it

  friend bool operator==(const DynamicIndex&, const DynamicIndex&) = default;
};

// Of a DynamicGather or ScatterAdd.
inline DynamicIndex get_dynamic_index(const Expr& e) { return {e[0], e->first, e->extent, e->index}; }

// NaN in rows whose selector is out of bounds. Groups that no row uses are dropped from `table`.
Expr make_dynamic_gather(DynamicIndex index, const Expr& table);
// Adds each of `values` to the element that its row addresses, among `size`. Rows out of bounds are skipped.
Expr make_scatter_add(DynamicIndex index, const Column& values, std::size_t size);

// The value of a DynamicGather when its selector is e->first + branch.
Expr get_gather_branch(const Expr& e, std::size_t branch);
// A DynamicGather as a Select, or a ScatterAdd as one masked sum for each value. Any other node is unchanged.
Expr expand_dynamic_index(const Expr& e);

// As select_element, if the rows of `a` come from a table much smaller than `a`.
std::optional<Expr> try_gather_element(const Array& a, const Expr& index);
// Applies `op` to the tables instead of the rows, if that is less work: log(sigma[z]) is log(sigma)[z].
std::optional<Expr> move_into_tables(Op op, const std::vector<Expr>& args);

// The common value of all elements in each row, if there is one.
std::optional<Expr> find_row_scalar(const Array& a);

// A DynamicGather of whole arrays, as in p[z[i], :].
struct GatheredArrays {
  DynamicIndex index;  // one row for each row of the array
  Array table;         // one row for each element that `index` can address
};
std::optional<GatheredArrays> match_gathered_arrays(const Array& a);
Array gather_arrays(const GatheredArrays& gathered, std::size_t row_count);

// For lowering a ScatterAdd: a function of the 0-based table offsets and the values.
BlockFunction make_scatter_function(std::size_t row_count, std::size_t size);

}  // namespace conjux
