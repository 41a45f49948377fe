// The derivation of an estimator's bias and variance.
#pragma once

#include <cstddef>
#include <vector>

#include "runtime/model/model.hpp"
#include "runtime/types/posterior.hpp"

namespace conjux {

// offset + the sum of weight * value, over rows that are independent.
struct LinearStatistic {
  struct Part {
    Relation relation;
    Expr weights;
  };
  double offset = 0;
  std::vector<Part> parts;
};

// The moments of each row. The families must have formulas for them.
Expr make_mean_expression(const DistributionSwitch& distribution_switch);
Expr make_variance_expression(const DistributionSwitch& distribution_switch);

// Each writes the derivation of an estimator whose bias and variance have been computed.
void derive_linear_estimator(const Model& model, const LinearStatistic& statistic, Estimator& estimator);
void derive_simulated_estimator(std::size_t simulation_count, Estimator& estimator);

}  // namespace conjux
