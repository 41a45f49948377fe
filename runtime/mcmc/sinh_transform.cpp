#include "runtime/mcmc/sinh_transform.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/types/tuning/transforms.hpp"

namespace conjux {

using Eigen::MatrixXd;
using Eigen::VectorXd;

SinhTransform SinhTransform::fit_to_draws(const MatrixXd& draws,
                                          const std::function<double(const VectorXd&)>& log_density, Random& random) {
  const Eigen::Index size = draws.rows();
  const Eigen::Index count = draws.cols();
  VectorXd centres(size);
  VectorXd sds(size);
  for (Eigen::Index i = 0; i < size; ++i) {
    VectorXd sorted = draws.row(i);
    std::sort(sorted.begin(), sorted.end());
    centres[i] = sorted[count / 2];
    sds[i] = std::max((sorted[3 * count / 4] - sorted[count / 4]) / 1.35, 1e-300);
  }
  std::vector<bool> is_heavy_tailed(size);
  // Tests each coordinate alone, in both directions; then with a few others, along the line through a draw.
  for (Eigen::Index test_index = 0; test_index < (size > 1 ? 5 : 2) * size; ++test_index) {
    const VectorXd origin = draws.col(static_cast<Eigen::Index>(random.below(count)));
    VectorXd direction = VectorXd::Unit(size, test_index % size) * (test_index < size ? 1 : -1);
    for (Eigen::Index i = 0; i < size && test_index >= 2 * size; ++i) {
      if (direction[i] != 0 || random.uniform() * static_cast<double>(size) < 2)
        direction[i] = (origin[i] - centres[i]) / sds[i];
    }
    direction *= kDefaultSinhTransformTuning.test_distance_in_sds / direction.cwiseAbs().maxCoeff();
    if (!(log_density(origin) - log_density(origin + direction.cwiseProduct(sds)) <
          kDefaultSinhTransformTuning.max_log_density_drop))
      continue;
    for (Eigen::Index i = 0; i < size; ++i)
      is_heavy_tailed[i] =
          is_heavy_tailed[i] || std::abs(direction[i]) > kDefaultSinhTransformTuning.test_distance_in_sds / 3;
  }
  SinhTransform transform;
  for (Eigen::Index i = 0; i < size; ++i) {
    if (is_heavy_tailed[i] && sds[i] > 1e-300) transform.axes_.push_back({i, centres[i], sds[i]});
  }
  return transform;
}

void SinhTransform::expand_tails(MatrixXd& points) const {
  for (const auto& [i, centre, width] : axes_)
    points.row(i) = centre + width * ((points.row(i).array() - centre) / width).cwiseMin(200).cwiseMax(-200).sinh();
}

MatrixXd SinhTransform::compress_tails(MatrixXd points) const {
  for (const auto& [i, centre, width] : axes_) {
    for (double& x : points.row(i)) x = centre + width * std::asinh((x - centre) / width);
  }
  return points;
}

VectorXd SinhTransform::compute_derivatives(const VectorXd& point) const {
  VectorXd result = VectorXd::Ones(point.size());
  for (const auto& [i, centre, width] : axes_) result[i] = 1 / std::hypot(1.0, (point[i] - centre) / width);
  return result;
}

VectorXd SinhTransform::compute_log_jacobians(const MatrixXd& points) const {
  VectorXd sums = VectorXd::Zero(points.cols());
  for (const auto& [i, centre, width] : axes_)
    sums.array() -= 0.5 * ((points.row(i).transpose().array() - centre) / width).square().log1p();
  return sums;
}

}  // namespace conjux
