#include "runtime/mcmc/metric.hpp"

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>
#include <algorithm>
#include <cmath>
#include <vector>

#include "runtime/math/kernels.hpp"

namespace conjux {
namespace {

using Eigen::MatrixXd;
using Solver = Eigen::SelfAdjointEigenSolver<MatrixXd>;

// An orthonormal basis for the span of some columns.
MatrixXd compute_orthonormal_basis(const MatrixXd& columns, double rank_tolerance) {
  const Solver gram(MatrixXd(columns.transpose() * columns));
  const Eigen::Index rank = (gram.eigenvalues().array() > rank_tolerance * gram.eigenvalues().maxCoeff()).count();
  return columns * MatrixXd(gram.eigenvectors().rightCols(rank) *
                            gram.eigenvalues().tail(rank).cwiseSqrt().cwiseInverse().asDiagonal());
}

// The S with S * gradient_covariance * S = draw_covariance.
MatrixXd compute_geometric_mean(const MatrixXd& draw_covariance, const MatrixXd& gradient_covariance) {
  const Eigen::LLT<MatrixXd> factor(gradient_covariance);
  const MatrixXd lower = factor.matrixL();
  const Solver inner(MatrixXd(lower.transpose() * MatrixXd(draw_covariance * lower)));
  MatrixXd root = inner.eigenvectors() * inner.eigenvalues().cwiseMax(0).cwiseSqrt().cwiseSqrt().asDiagonal();
  factor.matrixU().solveInPlace(root);
  return root * root.transpose();
}

}  // namespace

Metric estimate_metric(MatrixXd draws, MatrixXd gradients, const Metric& previous, bool is_diagonal,
                       const MetricTuning& tuning) {
  const Eigen::Index size = draws.rows();
  draws.colwise() -= Eigen::VectorXd(draws.rowwise().mean());
  gradients.colwise() -= Eigen::VectorXd(gradients.rowwise().mean());
  Metric metric{previous.scales};
  for (Eigen::Index i = 0; i < size; ++i) {
    const double draw_norm = draws.row(i).norm();
    // The gradient is constant where the log density is flat or linear up to a boundary of the support.
    const double scale = std::min(std::sqrt(draw_norm / gradients.row(i).norm()),
                                  tuning.max_scale_in_sds * draw_norm / std::sqrt(static_cast<double>(draws.cols())));
    if (scale > 0 && std::isfinite(scale)) metric.scales[i] = scale;
  }
  if (is_diagonal || size == 1) return metric;

  draws.array().colwise() /= metric.scales.array();
  gradients.array().colwise() *= metric.scales.array();
  MatrixXd basis;
  if (size > tuning.max_dense_dimension) {
    const Eigen::Index kept_count = std::min(draws.cols(), tuning.max_projected_draws);
    MatrixXd draws_and_gradients(size, 2 * kept_count);
    for (Eigen::Index j = 0; j < kept_count; ++j) {
      draws_and_gradients.col(j) = draws.col(j * draws.cols() / kept_count);
      draws_and_gradients.col(kept_count + j) = gradients.col(j * draws.cols() / kept_count);
    }
    basis = compute_orthonormal_basis(draws_and_gradients, tuning.rank_tolerance);
    draws = MatrixXd(basis.transpose() * draws);
    gradients = MatrixXd(basis.transpose() * gradients);
  }
  const auto count = static_cast<double>(draws.cols());
  const double ridge = count > 2 * static_cast<double>(size)
                           ? tuning.min_ridge
                           : tuning.ridge_per_dimension * static_cast<double>(size) / count;
  const auto compute_covariance = [&](const MatrixXd& values) {
    MatrixXd result = values * values.transpose();
    result /= count;
    result.diagonal().array() += ridge;
    return result;
  };
  const Solver eigen_solver(compute_geometric_mean(compute_covariance(draws), compute_covariance(gradients)));
  const auto compute_abs_log_eigenvalue = [&](Eigen::Index k) {
    return std::abs(std::log(eigen_solver.eigenvalues()[k]));
  };
  const double threshold =
      size <= tuning.max_small_dimension ? tuning.small_dimension_threshold : tuning.large_dimension_threshold;
  std::vector<Eigen::Index> chosen;
  for (Eigen::Index k = 0; k < eigen_solver.eigenvalues().size(); ++k) {
    if (std::isfinite(compute_abs_log_eigenvalue(k)) && compute_abs_log_eigenvalue(k) > threshold) chosen.push_back(k);
  }
  std::sort(chosen.begin(), chosen.end(), [&](Eigen::Index a, Eigen::Index b) {
    return compute_abs_log_eigenvalue(a) > compute_abs_log_eigenvalue(b);
  });
  while (chosen.size() > tuning.max_direction_count &&
         compute_abs_log_eigenvalue(chosen.back()) < tuning.required_direction_threshold)
    chosen.pop_back();
  MatrixXd directions = eigen_solver.eigenvectors()(Eigen::seqN(0, draws.rows()), chosen);
  if (size > tuning.max_dense_dimension) directions = MatrixXd(basis * directions);
  const Eigen::VectorXd scale_offsets = eigen_solver.eigenvalues()(chosen).array().sqrt() - 1;
  metric.directions.setZero(static_cast<Eigen::Index>(pad_to_lanes(chosen.size())), size);
  metric.directions.topRows(directions.cols()) = directions.transpose();
  metric.scaled_directions.setZero(static_cast<Eigen::Index>(pad_to_lanes(size)), directions.cols());
  metric.scaled_directions.topRows(size) = directions * scale_offsets.asDiagonal();
  return metric;
}

void Metric::apply_low_rank_update(Eigen::VectorXd& v, Eigen::VectorXd& workspace) const {
  if (scaled_directions.cols() == 0) return;
  workspace.setZero(scaled_directions.rows() + directions.rows());
  double* const projections = workspace.data() + scaled_directions.rows();
  add_combination(projections, directions.data(), v.data(), scaled_directions.cols(), v.size());
  add_combination(workspace.data(), scaled_directions.data(), projections, v.size(), scaled_directions.cols());
  v += workspace.head(v.size());
}

}  // namespace conjux
