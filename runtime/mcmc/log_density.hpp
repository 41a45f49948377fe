// All that NUTS and L-BFGS know of a model: a log density on the unconstrained space, and its gradient.
#pragma once

#include <span>

namespace conjux {

class LogDensity {
 public:
  struct ValueAndGradient {
    double value;
    std::span<const double> gradient;  // valid until the next evaluation
  };

  virtual ~LogDensity() = default;
  // Up to a constant. Negative infinity outside the support, and NaN where it cannot be computed.
  virtual double compute_value(std::span<const double> position) = 0;
  virtual ValueAndGradient compute_value_and_gradient(std::span<const double> position) = 0;
};

}  // namespace conjux
