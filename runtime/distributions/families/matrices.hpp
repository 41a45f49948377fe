// Helpers shared by the families with a matrix argument.
#pragma once

#include "runtime/distributions/cholesky.hpp"
#include "runtime/distributions/families/common.hpp"
#include "runtime/expr/context.hpp"
#include "runtime/expr/matrix.hpp"

namespace conjux::families {

// Parameter k as a matrix or its inverse, which the user must name.
inline Parameter make_matrix_parameter(std::string name, std::string inverse_name, std::size_t k) {
  const auto invert = [k](Arguments a) { return inverse(a.arrays[k]); };
  return {std::move(name),
          Constraint::PositiveDefinite,
          2,
          {{std::move(inverse_name), Constraint::PositiveDefinite, invert, invert}},
          true};
}

inline double get_dimension(const Array& a) { return static_cast<double>(a.shape[0]); }

// (x - centre)' precision (x - centre)
inline Expr squared_mahalanobis_distance(const Array& x, const Array& centre, const Array& precision) {
  return quadratic_form(map(x, centre, std::minus<>()), precision);
}

// A normal vector with mean zero.
inline void draw_normal_with_precision(Random& random, std::span<const double> precision, std::span<double> x) {
  for (double& value : x) value = random.normal();
  Cholesky::get_cached(precision).solve_transposed(x);
}

// Scratch buffer for drawing a matrix, valid until the next call on this thread.
inline std::span<double> get_zeroed_buffer(std::size_t element_count) {
  struct Workspace {
    std::vector<double> buffer;
  };
  std::vector<double>& buffer = get_thread_workspace<Workspace>().buffer;
  buffer.assign(element_count, 0);
  return buffer;
}

inline void transpose_in_place(std::span<double> matrix, std::size_t size) {
  for (std::size_t i = 0; i < size; ++i) {
    for (std::size_t j = 0; j < i; ++j) std::swap(matrix[i * size + j], matrix[j * size + i]);
  }
}

// Bartlett's decomposition: an upper triangular U for which U'U is Wishart with the identity for its scale.
inline std::span<double> draw_bartlett_factor(Random& random, double df, std::size_t size) {
  const std::span<double> factor = get_zeroed_buffer(size * size);
  for (std::size_t i = 0; i < size; ++i) {
    factor[i * size + i] = std::sqrt(2 * random.gamma(0.5 * (df - static_cast<double>(i))));
    for (std::size_t j = i + 1; j < size; ++j) factor[i * size + j] = random.normal();
  }
  return factor;
}

// For the two Wishart families, whose arguments are df and a matrix.
inline Family apply_wishart_form(Family family) {
  family.domain = Domain::PositiveDefinite;
  family.rank = 2;
  family.shape = get_argument_shape<1>;
  family.requirements = [](Arguments a) -> std::vector<Requirement> {
    return {{make_scalar(get_dimension(a.arrays[1]) - 1), make_scalar(a[0]),
             "df must be above the number of rows minus one", true}};
  };
  return family;
}

inline Expr wishart_log_normaliser(Arguments a) {
  const double size = get_dimension(a.arrays[1]);
  Expr result = 0.5 * a[0] * (size * ln2 - log_det(a.arrays[1])) + 0.25 * size * (size - 1) * std::log(pi);
  for (int i = 0; i < size; ++i) result += lgamma(0.5 * (a[0] - i));
  return result;
}

// The symmetric M for which the sum of coefficients * X is -trace(M X) / 2.
inline Array make_trace_matrix(const Array& coefficients) {
  return coefficients.with_values(-(coefficients.cells + transpose(coefficients).cells));
}

// The matrix whose element (i, j) is M[i, i] M[j, j].
inline Array compute_diagonal_products(const Array& matrix) {
  const std::size_t size = matrix.shape[0];
  const Array diagonal_elements = diagonal(matrix);
  return multiply_elementwise(take_elements(diagonal_elements, IndexList::repeat_each(size, size), matrix.shape),
                              take_elements(diagonal_elements, IndexList::make_tiled(size, size), matrix.shape));
}

}  // namespace conjux::families
