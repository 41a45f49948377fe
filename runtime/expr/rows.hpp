// Expressions that move values between rows: selection, concatenation and reduction.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "runtime/expr/expr.hpp"

namespace conjux {

// An expression with its row count, which a uniform expression does not store.
struct Column {
  Expr values;
  std::size_t size = 1;
};

// Values, each with its row index in another table.
struct IndexedValues {
  Expr values;
  IndexList indices;
};

// Selects `rows` of `e`. The selection is pushed down to the leaves, so that no other row is computed.
Expr take(const Expr& e, const IndexList& rows);
// Selects `rows` of `e` after computing all of its rows.
Expr gather(const Expr& e, const IndexList& rows);
// The constant `table` at the 0-based `position`, which may depend on latent variables.
Expr make_lookup(const Expr& position, const Column& table);

Expr concat(std::span<const Column> pieces);
// A column of `size` rows, each of which occurs in exactly one of `pieces`.
Expr merge_rows(std::span<const IndexedValues> pieces, std::size_t size);
// The segments of a Concat, or of a Gather of one; empty for any other expression.
std::vector<IndexedValues> split_segments(const Expr& e);

// A column that is data times a scalar, in any form: w * tau, w / s^2 or 1 / (s * se)^2.
struct ScaledData {
  Expr data;
  Expr factor;
};
std::optional<ScaledData> match_scaled_data(const Expr& e);

// The identity element of Add, Min or Max.
constexpr double get_identity_element(Op op) { return op == Op::Add ? 0 : op == Op::Min ? kInfinity : -kInfinity; }
// Reduces row i into row groups[i] of `size` rows, by Add, Min or Max. Sums over data are constant-folded.
Expr reduce(Op op, const Expr& e, const IndexList& groups, std::size_t size);
inline Expr sum_by_group(const Expr& e, const IndexList& groups, std::size_t size) {
  return reduce(Op::Add, e, groups, size);
}
inline Expr sum_rows(const Expr& e, std::size_t row_count) {
  return sum_by_group(e, IndexList::make_repeated(0, row_count), 1);
}
// Adds the values of each of `pieces` at its indices.
Expr scatter_add(std::span<const IndexedValues> pieces, std::size_t size);

// Assigns a class to each row, such that rows of one class are guaranteed to have equal values.
IndexList compute_row_classes(std::span<const Expr> columns, std::size_t row_count);
// The same for rows that are `width` consecutive entries of `classes`.
IndexList compute_block_classes(const IndexList& classes, std::size_t width);
// The first row of each class, for classes numbered in order of appearance.
IndexList find_representatives(const IndexList& classes);

}  // namespace conjux
