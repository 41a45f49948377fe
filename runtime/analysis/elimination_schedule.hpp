// The arithmetic of a sparse factorisation Q = L D L' as a list of entries, which repeats it and differentiates it.
#pragma once

#include <Eigen/SparseCore>
#include <vector>

namespace conjux {

class EliminationSchedule {
 public:
  // `lower` is L without its unit diagonal. Only its pattern matters here.
  explicit EliminationSchedule(const Eigen::SparseMatrix<double>& lower);

  // The index of an entry of L in its value array.
  static int find_entry_index(const Eigen::SparseMatrix<double>& lower, int row, int column);

  // Converts, in place, the entries of Q below and on its diagonal into L and D. Eigen searches the elimination tree
  // for every row each time, which takes most of its time on the nearly diagonal factors of hierarchical models.
  void factorise(Eigen::SparseMatrix<double>& lower, Eigen::VectorXd& pivots) const;

  // Converts, in place, the adjoints of L and D into the adjoints of the same entries of Q.
  void backpropagate(const Eigen::SparseMatrix<double>& lower, const Eigen::VectorXd& pivots,
                     Eigen::VectorXd& lower_adjoints, Eigen::VectorXd& pivot_adjoints) const;

 private:
  std::vector<int> updated_entries_;  // the entry that each pair within a column updates, last column first
};

}  // namespace conjux
