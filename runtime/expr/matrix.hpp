// Linear algebra and other non-elementwise functions, applied to the array in each row.
#pragma once

#include <string_view>

#include "runtime/expr/array.hpp"

namespace conjux {

// A vector on the left is a row, on the right a column; two vectors give a scalar.
Array matmul(const Array& a, const Array& b);
Array transpose(const Array& a);
Array diagonal(const Array& a);
Array inverse(const Array& matrices);
// NaN unless the matrix is symmetric and positive definite.
Expr log_det(const Array& matrices);
Array cholesky(const Array& matrices);
// x' A x
Expr quadratic_form(const Array& x, const Array& a);

Array cumulative_sum(const Array& a);
// The 1-based indices that sort a vector in ascending order.
Array argsort(const Array& a);
Array sort_elements(const Array& a);

// The names by which the analysis recognises the block functions of `inverse`, `log_det` and `argsort`.
inline constexpr std::string_view kInverseFunctionName = "inverse";
inline constexpr std::string_view kLogDetFunctionName = "logdet";
inline constexpr std::string_view kArgsortFunctionName = "order";

}  // namespace conjux
