// Finds a mode of a log density, and the Hessian there.
#pragma once

#include <Eigen/Core>
#include <optional>
#include <utility>

#include "runtime/mcmc/cancellation.hpp"
#include "runtime/mcmc/log_density.hpp"
#include "runtime/types/tuning/lbfgs.hpp"

namespace conjux {

// Uses central differences if the density has no analytic gradient. Every method throws Cancelled on `cancellation`.
class Lbfgs {
 public:
  Lbfgs(LogDensity& density, bool has_gradient, Cancellation cancellation = {},
        const LbfgsTuning& tuning = kDefaultLbfgsTuning)
      : density_(density), has_gradient_(has_gradient), cancellation_(std::move(cancellation)), tuning_(tuning) {}

  // Runs until the improvement is below `tolerance`, and returns the log density. One coordinate may be fixed.
  double maximise(Eigen::VectorXd& x, double tolerance, int max_steps,
                  std::optional<Eigen::Index> fixed_coordinate = {});
  // By finite differences.
  Eigen::MatrixXd compute_negative_hessian(const Eigen::VectorXd& x);

  bool is_undefined(const Eigen::VectorXd& x);  // the density is NaN, rather than zero
  double compute_log_density(const Eigen::VectorXd& x);
  double compute_log_density(const Eigen::VectorXd& x, Eigen::VectorXd& gradient);

  Eigen::VectorXd estimate_scales(Eigen::VectorXd x);

 private:
  LogDensity& density_;
  bool has_gradient_;
  Cancellation cancellation_;
  LbfgsTuning tuning_;
  Eigen::VectorXd scales_;  // of the mode along each coordinate
};

}  // namespace conjux
