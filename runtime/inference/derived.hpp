// Exact probabilities of a derived quantity that depends on one parameter, such as whether it is below a threshold.
#pragma once

#include "runtime/inference/exact_marginal.hpp"
#include "runtime/problem/problem.hpp"

namespace conjux {

struct UnivariateQuantity {
  std::size_t column;  // index in the monitored quantities
  Expr value;
  Position element;
};

// Excludes quantities that are just the element itself.
std::vector<UnivariateQuantity> find_univariate_quantities(const Problem& problem);

// Returns nullopt unless the parameter has a probability table, or `function` is piecewise constant.
std::optional<Marginal> compute_derived_marginal(const UnivariateQuantity& function,
                                                 const ExactMarginal& argument_marginal);

}  // namespace conjux
