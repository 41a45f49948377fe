// Leave-one-out cross-validation (LOO): the predictive density of each observation given the others.
#pragma once

#include "runtime/assessment/pointwise.hpp"
#include "runtime/assessment/posterior_sample.hpp"
#include "runtime/diagnostics/loo.hpp"

namespace conjux {

struct LooResult {
  std::vector<PointwiseFit> observations;
  std::size_t refit_count = 0;
  std::vector<Position> heavy_tailed;      // observations above the Pareto k limit and not refitted
  std::vector<Position> support_bounding;  // not refitted, and bound a parameter's support, which k does not detect
};

// Uses importance sampling. If that fails for a few observations, the model is refitted without each.
LooResult compute_loo(const Problem& problem, const InferenceOptions& options, const Observations& observations,
                      const PointwiseLikelihood& pointwise, const PosteriorSample& sample);

}  // namespace conjux
