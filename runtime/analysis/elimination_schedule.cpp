#include "runtime/analysis/elimination_schedule.hpp"

#include <algorithm>

namespace conjux {

int EliminationSchedule::find_entry_index(const Eigen::SparseMatrix<double>& lower, int row, int column) {
  const int* const rows = lower.innerIndexPtr();
  const int* const column_starts = lower.outerIndexPtr();
  return static_cast<int>(std::lower_bound(rows + column_starts[column], rows + column_starts[column + 1], row) - rows);
}

EliminationSchedule::EliminationSchedule(const Eigen::SparseMatrix<double>& lower) {
  const int* const rows = lower.innerIndexPtr();
  const int* const column_starts = lower.outerIndexPtr();
  for (Eigen::Index j = lower.cols(); j-- > 0;) {
    for (int a = column_starts[j]; a < column_starts[j + 1]; ++a) {
      for (int b = a + 1; b < column_starts[j + 1]; ++b)
        updated_entries_.push_back(find_entry_index(lower, rows[b], rows[a]));
    }
  }
}

// Eliminating column j divides it by D[j], and subtracts L[i,j] D[j] L[k,j] from each later entry (i, k).
void EliminationSchedule::factorise(Eigen::SparseMatrix<double>& lower, Eigen::VectorXd& pivots) const {
  const int* const rows = lower.innerIndexPtr();
  const int* const column_starts = lower.outerIndexPtr();
  double* const values = lower.valuePtr();
  double* const diagonal = pivots.data();
  const int* column_entries = updated_entries_.data() + updated_entries_.size();
  for (Eigen::Index j = 0; j < lower.cols(); ++j) {
    const int end = column_starts[j + 1];
    const std::ptrdiff_t count = end - column_starts[j];
    const int* updated_entry = column_entries -= count * (count - 1) / 2;
    const double reciprocal = 1 / diagonal[j];
    for (int a = column_starts[j]; a < end; ++a) {
      const double multiplier = values[a] * reciprocal;
      diagonal[rows[a]] -= multiplier * values[a];
      for (int b = a + 1; b < end; ++b) values[*updated_entry++] -= multiplier * values[b];
      values[a] = multiplier;
    }
  }
}

void EliminationSchedule::backpropagate(const Eigen::SparseMatrix<double>& lower, const Eigen::VectorXd& pivots,
                                        Eigen::VectorXd& lower_adjoints, Eigen::VectorXd& pivot_adjoints) const {
  const int* const rows = lower.innerIndexPtr();
  const int* const column_starts = lower.outerIndexPtr();
  const double* const values = lower.valuePtr();
  auto updated_entry = updated_entries_.begin();
  for (Eigen::Index j = lower.cols(); j-- > 0;) {
    const double reciprocal = 1 / pivots[j];
    for (int a = column_starts[j]; a < column_starts[j + 1]; ++a) lower_adjoints[a] *= reciprocal;
    double pivot_adjoint = pivot_adjoints[j];
    for (int a = column_starts[j]; a < column_starts[j + 1]; ++a) {
      const double diagonal_term = pivot_adjoints[rows[a]] * values[a];
      double off_diagonal_term = 0;
      for (int b = a + 1; b < column_starts[j + 1]; ++b) {
        const double entry_adjoint = lower_adjoints[*updated_entry++];
        off_diagonal_term += entry_adjoint * values[b];
        lower_adjoints[b] -= entry_adjoint * values[a];
      }
      lower_adjoints[a] -= 2 * diagonal_term + off_diagonal_term;
      pivot_adjoint -= (diagonal_term + off_diagonal_term + lower_adjoints[a]) * values[a];
    }
    pivot_adjoints[j] = pivot_adjoint;
  }
}

}  // namespace conjux
