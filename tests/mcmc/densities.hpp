// Log densities given by formulas, so that NUTS and L-BFGS can be tested without a model.
#pragma once

#include <Eigen/Core>
#include <functional>
#include <utility>

#include "runtime/mcmc/log_density.hpp"

namespace conjux::test {

class FormulaDensity final : public LogDensity {
 public:
  // Returns the log density at `x`, and sets `gradient`, which has the size of `x`.
  using Function = std::function<double(const Eigen::VectorXd& x, Eigen::VectorXd& gradient)>;

  explicit FormulaDensity(Function function) : function_(std::move(function)) {}

  double compute_value(std::span<const double> position) override {
    const auto size = static_cast<Eigen::Index>(position.size());
    gradient_.resize(size);
    return function_(Eigen::Map<const Eigen::VectorXd>(position.data(), size), gradient_);
  }
  ValueAndGradient compute_value_and_gradient(std::span<const double> position) override {
    ++gradient_count;
    const double value = compute_value(position);
    return {value, {gradient_.data(), position.size()}};
  }

  int gradient_count = 0;

 private:
  Function function_;
  Eigen::VectorXd gradient_;
};

inline FormulaDensity make_normal_density(const Eigen::VectorXd& mean, const Eigen::MatrixXd& precision) {
  return FormulaDensity([=](const Eigen::VectorXd& x, Eigen::VectorXd& gradient) {
    gradient = precision.lazyProduct(mean - x);
    return 0.5 * gradient.dot(x - mean);
  });
}

// The negative of Rosenbrock's function, whose maximum is 0 at (1, ..., 1).
inline FormulaDensity make_rosenbrock_density() {
  return FormulaDensity([](const Eigen::VectorXd& x, Eigen::VectorXd& gradient) {
    double value = 0;
    gradient.setZero();
    for (Eigen::Index i = 0; i + 1 < x.size(); ++i) {
      const double residual = x[i + 1] - x[i] * x[i];
      value -= 100 * residual * residual + (1 - x[i]) * (1 - x[i]);
      gradient[i] += 400 * residual * x[i] + 2 * (1 - x[i]);
      gradient[i + 1] -= 200 * residual;
    }
    return value;
  });
}

}  // namespace conjux::test
