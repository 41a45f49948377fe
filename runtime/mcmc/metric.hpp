// The adapted mass matrix of Hamiltonian dynamics, as a linear map: diagonal scales and a low-rank update.
#pragma once

#include <Eigen/Core>

#include "runtime/types/tuning/nuts.hpp"

namespace conjux {

struct Metric {
  Eigen::VectorXd scales;
  // Both are padded for SIMD: orthonormal directions as rows, and each as a column times its scale minus one.
  Eigen::MatrixXd directions;
  Eigen::MatrixXd scaled_directions;

  void apply_low_rank_update(Eigen::VectorXd& v, Eigen::VectorXd& workspace) const;
};

// `draws` and `gradients` have one column per draw. Returns the map under which both are closest to those of a standard
// normal (Seyboldt, Carlson and Carpenter). A coordinate that has not moved keeps its scale from `previous`.
Metric estimate_metric(Eigen::MatrixXd draws, Eigen::MatrixXd gradients, const Metric& previous, bool is_diagonal,
                       const MetricTuning& tuning);

}  // namespace conjux
