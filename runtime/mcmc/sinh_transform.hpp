// A change of coordinates that compresses the heavy tails of a posterior, so that a proposal can cover them.
#pragma once

#include <Eigen/Core>
#include <functional>
#include <vector>

#include "runtime/math/random.hpp"

namespace conjux {

// Some coordinates are centre + width * sinh((v - centre) / width), which is v itself near the centre.
// Points are columns.
class SinhTransform {
 public:
  // Transforms the coordinates along which, alone or with others, the density decays no faster than a power law.
  static SinhTransform fit_to_draws(const Eigen::MatrixXd& draws,
                                    const std::function<double(const Eigen::VectorXd&)>& log_density, Random& random);

  void expand_tails(Eigen::MatrixXd& points) const;
  [[nodiscard]] Eigen::MatrixXd compress_tails(Eigen::MatrixXd points) const;
  // The Jacobian of `compress_tails`: its diagonal at one point, and its log determinant at each of several.
  [[nodiscard]] Eigen::VectorXd compute_derivatives(const Eigen::VectorXd& point) const;
  [[nodiscard]] Eigen::VectorXd compute_log_jacobians(const Eigen::MatrixXd& points) const;
  [[nodiscard]] bool empty() const { return axes_.empty(); }

 private:
  struct Axis {
    Eigen::Index coordinate;
    double centre;
    double width;
  };

  std::vector<Axis> axes_;
};

}  // namespace conjux
