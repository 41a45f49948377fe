// Shaped values: in each row of a table, a scalar, a vector or a matrix.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "runtime/expr/expr.hpp"
#include "runtime/expr/rows.hpp"
#include "runtime/types/data.hpp"

namespace conjux {

std::size_t get_shape_size(const Shape& shape);

struct Array {
  Expr cells;  // row-major, one table row after another
  Shape shape;
  std::size_t row_count = 1;  // 1 where all rows of the table have the same value

  [[nodiscard]] std::size_t size() const { return get_shape_size(shape); }
  [[nodiscard]] Column to_column() const { return {cells, row_count * size()}; }
  // The element at `index` in each row.
  [[nodiscard]] Expr get_element(std::size_t index) const {
    return take(cells, IndexList::make_strided(index, row_count, size()));
  }
  // The same shape, with other values.
  [[nodiscard]] Array with_values(Expr values) const { return {std::move(values), shape, row_count}; }
};

inline Array make_scalar(const Expr& e) { return {e, {}, e->row_count}; }

Array take_rows(const Array& a, const IndexList& rows);
// Selects `elements` from each row and reshapes them to `shape`.
Array take_elements(const Array& a, const IndexList& elements, Shape shape);
// Broadcasts `a` to `row_count` rows of `shape`; `a` has that shape, or is a scalar.
Expr broadcast_array(const Array& a, std::size_t row_count, const Shape& shape);
// An elementwise function of arrays that are scalars or have one shape.
Array map(std::span<const Array> operands, const std::function<Expr(std::span<const Expr>)>& function);
Array map(const Array& a, const Array& b, const std::function<Expr(const Expr&, const Expr&)>& function);
// Concatenates the elements of `parts` in each row into a vector.
Array concatenate_arrays(std::span<const Array> parts);
Array make_vector(std::span<const Expr> elements);

// Over the elements of each row, by Add, Min or Max.
Expr reduce(Op op, const Array& a);
inline Expr sum(const Array& a) { return reduce(Op::Add, a); }
Expr log_sum_exp(const Array& a);
// The element at a 0-based `index` in each row; `index` may depend on latent variables.
Expr select_element(const Array& a, const Expr& index);

}  // namespace conjux
