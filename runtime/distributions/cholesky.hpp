// The Cholesky factor of a matrix argument, for checks and draws that must not allocate.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace conjux {

// The row count of a square matrix with `element_count` elements.
std::size_t compute_square_dimension(std::size_t element_count);

// L with L L' equal to a row-major matrix.
class Cholesky {
 public:
  // The result is valid until the next call on this thread. A repeated call with the same `matrix` costs only a
  // comparison. The factor is NaN unless `matrix` is symmetric and positive definite.
  static const Cholesky& get_cached(std::span<const double> matrix);

  [[nodiscard]] bool is_valid() const { return is_valid_; }
  void solve(std::span<double> x) const;                               // x becomes L^-1 x
  void solve_transposed(std::span<double> x) const;                    // x becomes L'^-1 x
  void multiply(std::span<double> x) const;                            // x becomes L x
  [[nodiscard]] double compute_inverse_diagonal(std::size_t i) const;  // of (L L')^-1

 private:
  bool factorise();
  [[nodiscard]] const double* get_row(std::size_t i) const { return &lower_[i * size_]; }

  std::vector<double> matrix_;
  std::vector<double> lower_;
  std::size_t size_ = 0;
  bool is_valid_ = false;
};

// A A' for a square A, exactly symmetric.
void multiply_by_transpose(std::span<const double> a, std::span<double> out);

}  // namespace conjux
