// The frequentist view of a model: the bias and variance of each `estimate` in repeated sampling.
#pragma once

#include <span>
#include <vector>

#include "runtime/inference/infer.hpp"
#include "runtime/model/model.hpp"
#include "runtime/types/posterior.hpp"

namespace conjux {

// `prior` is the same program bound with Binding::Prior. Where the result depends on the parameters, they are fixed at
// their posterior means: from `marginals` if it has them all, and otherwise from a short run. Throws Error.
std::vector<Estimator> assess_estimators(const Model& observed, const Model& prior, const InferenceOptions& options,
                                         std::span<const Marginal> marginals);

}  // namespace conjux
