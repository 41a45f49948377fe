#include "runtime/analysis/cross_products.hpp"

#include <Eigen/SparseCore>

namespace conjux {
namespace {

Eigen::SparseMatrix<double> make_design_matrix(const JacobianBlock& block, const Expr& weights, std::size_t row_count) {
  std::vector<Eigen::Triplet<double>> entries;
  for (std::size_t i = 0; i < block.rows.size(); ++i)
    entries.emplace_back(block.rows[i], block.columns[i], weights.at(block.rows[i]) * block.coefficient.at(i));
  Eigen::SparseMatrix<double> matrix(static_cast<Eigen::Index>(row_count), block.columns.get_max() + 1);
  matrix.setFromTriplets(entries.begin(), entries.end());
  return matrix;
}

}  // namespace

CrossProducts compute_cross_products(const JacobianBlock& a, const Expr& weights, const JacobianBlock& b,
                                     std::size_t row_count, bool upper_only) {
  const Eigen::SparseMatrix<double> product =
      make_design_matrix(a, 1, row_count).transpose() * make_design_matrix(b, weights, row_count);
  CrossProducts result;
  for (Position right = 0; right < product.cols(); ++right) {
    for (Eigen::SparseMatrix<double>::InnerIterator entry(product, right); entry; ++entry) {
      if (upper_only && entry.index() > right) continue;
      result.left.push_back(entry.index());
      result.right.push_back(right);
      result.values.push_back(entry.value());
    }
  }
  return result;
}

}  // namespace conjux
