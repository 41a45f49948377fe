#include "runtime/expr/array.hpp"
#include "runtime/expr/dynamic_gather.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace conjux {
namespace {

// With many rows, adding a few columns is faster than a reduction, and keeps the terms visible to the analysis.
bool should_unroll(std::size_t row_count, std::size_t size) {
  return size <= 4 || (row_count > 1 && size <= 8) || (size <= 1000 && 2 * row_count >= size);
}

}  // namespace

std::size_t get_shape_size(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), std::size_t{1}, std::multiplies<>());
}

Array take_rows(const Array& a, const IndexList& rows) {
  if (a.row_count == 1) return a;
  return {take(a.cells, rows.expand_blocks(a.size())), a.shape, rows.size()};
}

Array take_elements(const Array& a, const IndexList& elements, Shape shape) {
  const std::size_t size = a.size();
  const std::size_t count = elements.size();
  if (count == 1) return {a.get_element(elements[0]), std::move(shape), a.row_count};
  const auto compute_index = [&](std::size_t i) { return i / count * size + elements[i % count]; };
  return {take(a.cells, a.row_count == 1 ? elements : IndexList::generate(a.row_count * count, compute_index)),
          std::move(shape), a.row_count};
}

Expr broadcast_array(const Array& a, std::size_t row_count, const Shape& shape) {
  const std::size_t size = get_shape_size(shape);
  if (a.cells.is_uniform()) return a.cells;
  if (a.size() != size) return take(a.cells, IndexList::repeat_each(row_count, size));
  return a.row_count == row_count ? a.cells : take(a.cells, IndexList::make_tiled(size, row_count));
}

Array map(std::span<const Array> operands, const std::function<Expr(std::span<const Expr>)>& function) {
  Array result;
  for (const Array& operand : operands) {
    result.row_count = std::max(result.row_count, operand.row_count);
    if (result.shape.empty() || (result.size() == 1 && operand.size() != 1)) result.shape = operand.shape;
  }
  std::vector<Expr> elements;
  for (const Array& operand : operands) elements.push_back(broadcast_array(operand, result.row_count, result.shape));
  result.cells = function(elements);
  return result;
}

Array map(const Array& a, const Array& b, const std::function<Expr(const Expr&, const Expr&)>& function) {
  return map(std::array{a, b}, [&](std::span<const Expr> elements) { return function(elements[0], elements[1]); });
}

Array concatenate_arrays(std::span<const Array> parts) {
  std::size_t row_count = 1;
  std::size_t size = 0;
  for (const Array& part : parts) {
    row_count = std::max(row_count, part.row_count);
    size += part.size();
  }
  std::vector<IndexedValues> pieces;
  std::size_t start = 0;
  for (const Array& part : parts) {
    const std::size_t width = part.size();
    const auto compute_index = [&](std::size_t i) { return i / width * size + start + i % width; };
    pieces.push_back(
        {broadcast_array(part, row_count, part.shape), IndexList::generate(row_count * width, compute_index)});
    start += width;
  }
  return {merge_rows(pieces, row_count * size), {size}, row_count};
}

Array make_vector(std::span<const Expr> elements) {
  std::vector<Array> parts(elements.size());
  std::transform(elements.begin(), elements.end(), parts.begin(), make_scalar);
  return concatenate_arrays(parts);
}

Expr reduce(Op op, const Array& a) {
  const std::size_t size = a.size();
  if (size == 0 || a.cells.is_constant() || !should_unroll(a.row_count, size)) {
    return reduce(op, a.cells, IndexList::repeat_each(a.row_count, size), a.row_count);
  }
  Expr result = a.get_element(0);
  for (std::size_t j = 1; j < size; ++j) result = apply(op, {result, a.get_element(j)});
  return result;
}

Expr log_sum_exp(const Array& a) {
  if (a.size() == 2) return log_add_exp(a.get_element(0), a.get_element(1));
  // floor(shift) has zero derivative; the lower bound prevents NaN when every element is -inf.
  const Expr shift = floor(max(reduce(Op::Max, a), -1e300));
  return shift +
         log(sum(map(a, make_scalar(shift), [](const Expr& x, const Expr& offset) { return exp(x - offset); })));
}

Expr select_element(const Array& a, const Expr& index) {
  const std::size_t size = a.size();
  const std::size_t row_count = std::max(a.row_count, index->row_count);
  if (index.is_constant()) {
    const auto is_in_bounds = [&](std::size_t i) {
      const double element_index = index.at(i);
      return element_index >= 0 && element_index < static_cast<double>(size) &&
             element_index == std::floor(element_index);
    };
    const IndexList valid_rows = IndexList::find_all(row_count, is_in_bounds);
    const IndexList element_indices = IndexList::generate(valid_rows.size(), [&](std::size_t i) {
      return (a.row_count == 1 ? 0 : valid_rows[i] * size) + static_cast<std::size_t>(index.at(valid_rows[i]));
    });
    const std::array pieces{IndexedValues{take(a.cells, element_indices), valid_rows},
                            IndexedValues{kNaN, IndexList::find_all(row_count, std::not_fn(is_in_bounds))}};
    return merge_rows(pieces, row_count);
  }
  if (a.row_count == 1 && a.cells.is_constant() && size > 16) return make_lookup(index, a.to_column());
  if (auto element = a.cells.is_constant() ? std::nullopt : try_gather_element(a, index)) return *element;
  std::vector<Expr> branches;
  branches.reserve(size);
  for (std::size_t j = 0; j < size; ++j) branches.push_back(a.get_element(j));
  return select(index, 0, std::move(branches));
}

}  // namespace conjux
