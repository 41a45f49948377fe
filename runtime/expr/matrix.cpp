#include "runtime/expr/matrix.hpp"

#include <Eigen/Dense>
#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/expr/block_function.hpp"
#include "runtime/expr/context.hpp"
#include "runtime/expr/dynamic_gather.hpp"
#include "runtime/platform/stack.hpp"

namespace conjux {
namespace {

using RowMatrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using Inputs = std::span<const double* const>;
using ArrayFunction = std::function<Array(const Array&)>;

Eigen::Map<const RowMatrix> map_matrix(const double* values, std::size_t row_count, std::size_t column_count) {
  return {values, static_cast<Eigen::Index>(row_count), static_cast<Eigen::Index>(column_count)};
}
Eigen::Map<RowMatrix> map_matrix(double* values, std::size_t row_count, std::size_t column_count) {
  return {values, static_cast<Eigen::Index>(row_count), static_cast<Eigen::Index>(column_count)};
}

// The Cholesky factorisation, or null if the matrix is not symmetric and positive definite.
const Eigen::LLT<Eigen::MatrixXd>* factorise_cholesky(const double* values, std::size_t size) {
  auto& factor = get_thread_workspace<Eigen::LLT<Eigen::MatrixXd>>();
  const auto matrix = map_matrix(values, size, size);
  // The tolerance is relative to the diagonal, so that the test does not depend on the scale of any row.
  constexpr double kSquaredTolerance = 1e-12;
  for (Eigen::Index i = 0; i < matrix.rows(); ++i) {
    for (Eigen::Index j = 0; j <= i; ++j) {
      const double difference = matrix(i, j) - matrix(j, i);
      if (!(difference * difference <= kSquaredTolerance * matrix(i, i) * matrix(j, j))) return nullptr;
    }
  }
  factor.compute(matrix);
  return factor.info() == Eigen::Success ? &factor : nullptr;
}

bool is_inverse(const Array& a) {
  const Expr& e = a.cells;
  return e->kind == Kind::Block && e->block_function->name == kInverseFunctionName &&
         e->block_function->output_size == a.size();
}

// As with Op::Mul, zero times any value is zero, so that an unselected branch does not affect gradients.
void multiply_matrices(Inputs in, double* out, std::size_t m, std::size_t k, std::size_t n) {
  if (!(map_matrix(out, m, n).noalias() = map_matrix(in[0], m, k) * map_matrix(in[1], k, n)).hasNaN()) return;
  for (std::size_t i = 0; i < m * n; ++i) {
    out[i] = 0;
    for (std::size_t j = 0; j < k; ++j) out[i] += apply(Op::Mul, in[0][i / n * k + j], in[1][j * n + i % n]);
  }
}

// Applies an expensive function once per unique array: Sigma[z[i]] needs one inverse per component.
Array apply_to_unique(const Array& a, const ArrayFunction& function) {
  if (platform::is_stack_low()) return platform::call_on_new_stack([&] { return apply_to_unique(a, function); });
  if (a.cells->kind == Kind::Select) {
    if (const auto selector = find_row_scalar(a.with_values(a.cells[0]))) {
      std::vector<Array> operands{make_scalar(*selector)};
      for (std::size_t k = 1; k < a.cells->args.size(); ++k)
        operands.push_back(apply_to_unique(a.with_values(a.cells[k]), function));
      return map(operands, [&](std::span<const Expr> elements) {
        return select(elements[0], a.cells->first, {elements.begin() + 1, elements.end()});
      });
    }
  }
  if (auto gathered = match_gathered_arrays(a)) {
    gathered->table = apply_to_unique(gathered->table, function);
    return gather_arrays(*gathered, a.row_count);
  }
  if (a.row_count == 1) return function(a);
  const IndexList classes = compute_block_classes(compute_row_classes({&a.cells, 1}, a.row_count * a.size()), a.size());
  return take_rows(function(take_rows(a, find_representatives(classes))), classes);
}

// c and M, where `a` is c * M for a scalar c.
std::optional<std::pair<Expr, Array>> split_scalar_factor(const Array& a) {
  for (const std::size_t k : {0, 1}) {
    if (!a.cells.is(Op::Mul) && !(a.cells.is(Op::Div) && k == 1)) continue;
    if (a.size() == 1 && !a.cells[k].is_constant()) continue;
    const auto factor = find_row_scalar(a.with_values(a.cells[k]));
    if (factor && !(factor->get_number() < 0.0))
      return std::pair(a.cells.is(Op::Mul) ? *factor : 1 / *factor, a.with_values(a.cells[1 - k]));
  }
  return std::nullopt;
}

Array apply_to_rows(BlockFunction block_function, const Array& a, Shape shape) {
  return {apply_blockwise(std::make_shared<const BlockFunction>(std::move(block_function)), {a.cells}, a.row_count),
          std::move(shape), a.row_count};
}

Array make_square_blocks(const Expr& elements, const Expr& node, std::size_t size) {
  return {elements, {size, size}, count_blocks(node)};
}

Array multiply_dense(const Array& a, const Array& b, std::size_t m, std::size_t k, std::size_t n) {
  const std::size_t row_count = std::max(a.row_count, b.row_count);
  BlockFunction block_function{"matmul", nullptr, {m * k, k * n}, m * n};
  block_function.run = [=](Inputs in, double* out) { multiply_matrices(in, out, m, k, n); };
  block_function.adjoint = [=](const Expr& node, const Expr& adjoint, std::size_t argument) {
    const std::size_t count = count_blocks(node);
    const Array output_adjoint{adjoint, {m, n}, count};
    if (argument == 0) return multiply_dense(output_adjoint, transpose({node[1], {k, n}, count}), m, n, k).cells;
    return multiply_dense(transpose({node[0], {m, k}, count}), output_adjoint, k, m, n).cells;
  };
  const std::vector<Expr> args{broadcast_array(a, row_count, a.shape), broadcast_array(b, row_count, b.shape)};
  return {apply_blockwise(std::make_shared<const BlockFunction>(std::move(block_function)), args, row_count),
          {m, n},
          row_count};
}

Array multiply_square(const Array& a, const Array& b) {
  const std::size_t size = a.shape[0];
  return multiply_dense(a, b, size, size, size);
}

Array reverse_elements(const Array& a) {
  return take_elements(a, IndexList::make_strided(a.size() - 1, a.size(), -1), a.shape);
}

// Row i of the result is row indices[i] of `values`; `is_inverted` applies the inverse permutation.
Expr permute_values(const Expr& values, const Expr& indices, std::size_t size, std::size_t count, bool is_inverted) {
  BlockFunction block_function{is_inverted ? "unpermute" : "permute", nullptr, {size, size}, size};
  block_function.run = [=](Inputs in, double* out) {
    for (std::size_t i = 0; i < size; ++i) {
      const auto other = static_cast<std::size_t>(in[1][i]) - 1;
      out[is_inverted ? other : i] = in[0][is_inverted ? i : other];
    }
  };
  block_function.adjoint = [=](const Expr& node, const Expr& adjoint, std::size_t argument) {
    return argument == 0 ? permute_values(adjoint, node[1], size, count_blocks(node), !is_inverted) : Expr(0);
  };
  return apply_blockwise(std::make_shared<const BlockFunction>(std::move(block_function)), {values, indices}, count);
}

}  // namespace

Array matmul(const Array& a, const Array& b) {
  constexpr std::size_t kMaxUnrolled = 4;
  const std::size_t k = b.shape.empty() ? 1 : b.shape[0];
  const std::size_t m = a.shape.size() == 2 ? a.shape[0] : 1;
  const std::size_t n = b.shape.size() == 2 ? b.shape[1] : 1;
  Shape shape;
  if (a.shape.size() == 2) shape.push_back(m);
  if (b.shape.size() == 2) shape.push_back(n);
  const std::size_t row_count = std::max(a.row_count, b.row_count);
  if (std::min({m, k, n}) > kMaxUnrolled) return {multiply_dense(a, b, m, k, n).cells, shape, row_count};
  const auto compute_left_index = [=](std::size_t i) { return i / k / n * k + i % k; };
  const auto compute_right_index = [=](std::size_t i) { return i % k * n + i / k % n; };
  const Array products =
      map(take_elements(a, IndexList::generate(m * n * k, compute_left_index), {m * n * k}),
          take_elements(b, IndexList::generate(m * n * k, compute_right_index), {m * n * k}), std::multiplies<>());
  return {sum({products.cells, {k}, row_count * m * n}), shape, row_count};
}

Array transpose(const Array& a) {
  if (a.shape.size() != 2) return a;
  const std::size_t m = a.shape[0];
  const std::size_t n = a.shape[1];
  return take_elements(a, IndexList::generate(m * n, [=](std::size_t i) { return i % m * n + i / m; }), {n, m});
}

Array diagonal(const Array& a) {
  return take_elements(a, IndexList::make_strided(0, a.shape[0], a.shape[0] + 1), {a.shape[0]});
}

Array inverse(const Array& matrices) {
  return apply_to_unique(matrices, [](const Array& a) {
    if (is_inverse(a)) return a.with_values(a.cells[0]);
    if (const auto parts = split_scalar_factor(a))
      return map(inverse(parts->second), make_scalar(1 / parts->first), std::multiplies<>());
    const std::size_t size = a.shape[0];
    BlockFunction block_function{std::string(kInverseFunctionName), nullptr, {size * size}, size * size};
    block_function.run = [size](Inputs in, double* out) {
      auto result = map_matrix(out, size, size);
      if (const auto* factor = factorise_cholesky(in[0], size)) {
        factor->solveInPlace(result.setIdentity());
        result.triangularView<Eigen::StrictlyUpper>() = result.transpose();
      } else {
        result = Eigen::MatrixXd(map_matrix(in[0], size, size)).inverse();
      }
    };
    block_function.adjoint = [size](const Expr& node, const Expr& adjoint, std::size_t) {
      const Array transposed = transpose(make_square_blocks(node, node, size));
      return -multiply_square(multiply_square(transposed, make_square_blocks(adjoint, node, size)), transposed).cells;
    };
    return apply_to_rows(std::move(block_function), a, a.shape);
  });
}

Expr log_det(const Array& matrices) {
  const auto compute_log_det = [](const Array& a) {
    if (is_inverse(a)) return make_scalar(-log_det(a.with_values(a.cells[0])));
    const std::size_t size = a.shape[0];
    if (const auto parts = split_scalar_factor(a))
      return make_scalar(static_cast<double>(size) * log(parts->first) + log_det(parts->second));
    BlockFunction block_function{std::string(kLogDetFunctionName), nullptr, {size * size}, 1};
    block_function.run = [size](Inputs in, double* out) {
      const auto* factor = factorise_cholesky(in[0], size);
      *out = factor != nullptr ? 2 * factor->matrixLLT().diagonal().array().log().sum() : kNaN;
    };
    block_function.adjoint = [size](const Expr& node, const Expr& adjoint, std::size_t) {
      const Array gradient =
          map(inverse(make_square_blocks(node[0], node, size)), make_scalar(adjoint), std::multiplies<>());
      return broadcast_array(gradient, count_blocks(node), gradient.shape);
    };
    return apply_to_rows(std::move(block_function), a, {});
  };
  return apply_to_unique(matrices, compute_log_det).cells;
}

Array cholesky(const Array& matrices) {
  return apply_to_unique(matrices, [](const Array& a) {
    const std::size_t size = a.shape[0];
    BlockFunction block_function{"cholesky", nullptr, {size * size}, size * size};
    block_function.run = [size](Inputs in, double* out) {
      const auto* factor = factorise_cholesky(in[0], size);
      map_matrix(out, size, size).setConstant(kNaN);
      if (factor != nullptr) map_matrix(out, size, size) = factor->matrixL();
    };
    // L^-T tril(L^T adjoint, with half the diagonal) L^-1, made symmetric (Murray 2016).
    block_function.adjoint = [size](const Expr& node, const Expr& adjoint, std::size_t) {
      std::vector<double> mask(size * size);
      for (std::size_t i = 0; i < mask.size(); ++i) mask[i] = i / size > i % size ? 1 : i / size == i % size ? 0.5 : 0;
      const Array lower = make_square_blocks(node, node, size);
      const Array lower_inverse = inverse(lower);
      const Array inner = map(multiply_square(transpose(lower), make_square_blocks(adjoint, node, size)),
                              {make_constant(mask), {size, size}}, std::multiplies<>());
      const Array gradient = multiply_square(multiply_square(transpose(lower_inverse), inner), lower_inverse);
      return 0.5 * (gradient.cells + transpose(gradient).cells);
    };
    return apply_to_rows(std::move(block_function), a, a.shape);
  });
}

Expr quadratic_form(const Array& x, const Array& a) {
  const std::size_t size = x.size();
  const std::size_t row_count = std::max(x.row_count, a.row_count);
  if (size <= 4 || (size <= 12 && row_count >= size * size)) {
    std::vector<Expr> elements;
    for (std::size_t i = 0; i < size; ++i) elements.push_back(x.get_element(i));
    Expr result = 0;
    for (std::size_t i = 0; i < size; ++i) {
      for (std::size_t j = 0; j <= i; ++j) {
        const Expr weight =
            i == j ? a.get_element(i * size + i) : a.get_element(i * size + j) + a.get_element(j * size + i);
        result += weight * (elements[i] * elements[j]);
      }
    }
    return result;
  }
  if (const auto parts = row_count == 1 ? match_scaled_data(a.cells) : std::nullopt)
    return parts->factor * sum(map(x, matmul(a.with_values(parts->data), x), std::multiplies<>()));
  const Array outer = map(take_elements(x, IndexList::repeat_each(size, size), a.shape),
                          take_elements(x, IndexList::make_tiled(size, size), a.shape), std::multiplies<>());
  return sum_by_group(map(a, outer, std::multiplies<>()).cells, IndexList::repeat_each(row_count, size * size),
                      row_count);
}

Array cumulative_sum(const Array& a) {
  const std::size_t size = a.size();
  BlockFunction block_function{"cumsum", nullptr, {size}, size};
  block_function.run = [size](Inputs in, double* out) { std::partial_sum(in[0], in[0] + size, out); };
  block_function.adjoint = [size](const Expr& node, const Expr& adjoint, std::size_t) {
    return reverse_elements(cumulative_sum(reverse_elements({adjoint, {size}, count_blocks(node)}))).cells;
  };
  return apply_to_rows(std::move(block_function), a, a.shape);
}

Array argsort(const Array& a) {
  const std::size_t size = a.size();
  BlockFunction block_function{std::string(kArgsortFunctionName), nullptr, {size}, size};
  block_function.run = [size](Inputs in, double* out) {
    const auto get_sort_key = [&](double index) {
      const double value = in[0][static_cast<std::size_t>(index) - 1];
      return std::pair(std::isnan(value) ? kInfinity : value, index);
    };
    std::iota(out, out + size, 1.0);
    std::sort(out, out + size, [&](double i, double j) { return get_sort_key(i) < get_sort_key(j); });
  };
  return apply_to_rows(std::move(block_function), a, a.shape);
}

Array sort_elements(const Array& a) {
  return a.with_values(permute_values(a.cells, argsort(a).cells, a.size(), a.row_count, false));
}

}  // namespace conjux
