// A normal block solved from its residuals, for the states at which its precision matrix loses too many digits.
#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "runtime/analysis/joint_density.hpp"
#include "runtime/expr/context.hpp"

namespace conjux {

// Several times slower than a Cholesky factorisation, but accurate for any scales of the block's effects. In each
// method, `inputs` holds the values of `get_input_elements`, and the results are NaN if the normal does not exist.
// Thread-safe.
class LeastSquaresSolver {
 public:
  // `factors` must be quadratic in `elements`. `rows` and `columns` are the sparsity pattern of the precision matrix.
  LeastSquaresSolver(IndexList elements, std::vector<Factor> factors, IndexList rows, IndexList columns);

  [[nodiscard]] const IndexList& get_input_elements() const { return input_elements_; }

  // The log of the integral of the factors over the elements.
  [[nodiscard]] double compute_log_integral(const double* inputs) const;
  // Writes a draw of the elements, then the log determinant of their precision.
  void compute_draw(const double* inputs, const double* standard_normals, double* out) const;
  [[nodiscard]] std::vector<double> compute_variances(const double* inputs, const IndexList& indices) const;

 private:
  class CompiledTerms;

  [[nodiscard]] const CompiledTerms& get_compiled_terms() const;

  IndexList elements_;
  std::vector<Factor> factors_;
  IndexList rows_;
  IndexList columns_;
  IndexList input_elements_;
  std::weak_ptr<ExprContext> context_ = ExprScope::get_current().get_context();  // of `factors_`
  mutable std::once_flag compiled_flag_;                                         // most blocks never need this solver
  mutable std::shared_ptr<const CompiledTerms> compiled_terms_;
};

}  // namespace conjux
