// The proposal distribution for bridge sampling, fitted to posterior draws.
#pragma once

#include <Eigen/Core>
#include <functional>
#include <optional>

#include "runtime/analysis/joint_density.hpp"
#include "runtime/math/random.hpp"

namespace conjux {

// Points are columns.
struct BridgeProposal {
  std::function<void(Random&, Eigen::MatrixXd&)> draw_points;
  std::function<Eigen::VectorXd(const Eigen::MatrixXd&)> compute_log_density;
};

// `points` are in the unconstrained space of `joint`. Returns nullopt if their covariance is singular.
std::optional<BridgeProposal> fit_bridge_proposal(const Eigen::MatrixXd& points, const JointDensity& joint,
                                                  StateAllocator allocator);

}  // namespace conjux
