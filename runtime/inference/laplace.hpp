// The normal approximation at the posterior mode, in the model's parameterisation, with discrete variables
// marginalised.
#pragma once

#include "runtime/inference/solution.hpp"

namespace conjux {

struct LaplaceFit {
  Solution solution;
  // Adds a diagnostic of the approximation, by Pareto-smoothed importance sampling.
  std::function<void(Posterior&)> diagnose_fit;
};

// Throws Error, with the reason, if the mode is on the boundary or the Hessian is singular.
LaplaceFit fit_laplace(Problem& problem);

}  // namespace conjux
