// The log likelihood of each observation, conditional on the other observations and as few parameters as possible.
#pragma once

#include <variant>

#include "runtime/assessment/observations.hpp"
#include "runtime/problem/problem.hpp"

namespace conjux {

// A finite substitute for log 0 in sums from which it may later be subtracted.
inline constexpr double kLogImpossible = -1e6;

struct PointwiseLikelihood {
  Expr log_likelihood;  // one row per observation
  // The slack of each support constraint, with the index of its observation.
  std::vector<IndexedValues> slacks;

  [[nodiscard]] IndexList get_required_elements() const;  // those that the expressions above read
};

// A latent value local to one observation is marginalised if there is a closed form. A shared discrete one with finite
// support is marginalised conditional on the others. On failure, returns the reason why there is no pointwise
// likelihood.
std::variant<PointwiseLikelihood, std::string> make_pointwise_likelihood(Problem& problem,
                                                                         const Observations& observations);

}  // namespace conjux
