#include "runtime/distributions/cholesky.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "runtime/expr/context.hpp"
#include "runtime/math/kernels.hpp"

namespace conjux {
namespace {

double inner_product(const double* a, const double* b, std::size_t count) {
  return count < 2 * kLanes ? std::inner_product(a, a + count, b, 0.0) : dot(a, b, count);
}

}  // namespace

std::size_t compute_square_dimension(std::size_t element_count) {
  return static_cast<std::size_t>(std::sqrt(static_cast<double>(element_count)));
}

const Cholesky& Cholesky::get_cached(std::span<const double> matrix) {
  auto& cached = get_thread_workspace<Cholesky>();
  if (std::equal(matrix.begin(), matrix.end(), cached.matrix_.begin(), cached.matrix_.end())) return cached;
  cached.matrix_.assign(matrix.begin(), matrix.end());
  cached.lower_.resize(matrix.size());
  cached.size_ = compute_square_dimension(matrix.size());
  cached.is_valid_ = cached.size_ * cached.size_ == matrix.size() && cached.factorise();
  if (!cached.is_valid_)
    std::fill(cached.lower_.begin(), cached.lower_.end(), std::numeric_limits<double>::quiet_NaN());
  return cached;
}

// Eigen::LLT is no faster up to 10 rows (0.45 us for either), and rounds differently, so it would change seeded draws.
bool Cholesky::factorise() {
  const auto get_element = [&](std::size_t i, std::size_t j) { return matrix_[i * size_ + j]; };
  for (std::size_t i = 0; i < size_; ++i) {
    double* out = &lower_[i * size_];
    for (std::size_t j = 0; j < i; ++j) {
      const double asymmetry = get_element(i, j) - get_element(j, i);
      if (!(asymmetry * asymmetry <= 1e-12 * get_element(i, i) * get_element(j, j))) return false;
      out[j] = (get_element(i, j) - inner_product(out, get_row(j), j)) / get_row(j)[j];
    }
    const double pivot = get_element(i, i) - inner_product(out, out, i);
    if (!(pivot > 0 && std::isfinite(pivot))) return false;
    out[i] = std::sqrt(pivot);
  }
  return true;
}

void Cholesky::solve(std::span<double> x) const {
  for (std::size_t i = 0; i < size_; ++i) x[i] = (x[i] - inner_product(get_row(i), x.data(), i)) / get_row(i)[i];
}

void Cholesky::solve_transposed(std::span<double> x) const {
  for (std::size_t i = size_; i-- > 0;) {
    const double solved = x[i] /= get_row(i)[i];
    for (std::size_t j = 0; j < i; ++j) x[j] -= get_row(i)[j] * solved;
  }
}

void Cholesky::multiply(std::span<double> x) const {
  for (std::size_t i = size_; i-- > 0;) x[i] = inner_product(get_row(i), x.data(), i + 1);
}

double Cholesky::compute_inverse_diagonal(std::size_t i) const {
  std::vector<double> column(size_);
  column[i] = 1;
  solve(column);
  return inner_product(column.data(), column.data(), size_);
}

void multiply_by_transpose(std::span<const double> a, std::span<double> out) {
  const std::size_t size = compute_square_dimension(a.size());
  for (std::size_t i = 0; i < size; ++i) {
    for (std::size_t j = 0; j <= i; ++j)
      out[i * size + j] = out[j * size + i] = inner_product(&a[i * size], &a[j * size], size);
  }
}

}  // namespace conjux
