// Marginal likelihood and predictive accuracy of several models of the same data.
#pragma once

#include <span>

#include "runtime/inference/infer.hpp"
#include "runtime/model/model.hpp"
#include "runtime/types/comparison.hpp"

namespace conjux {

// `names` has one entry per model. Throws Error, also if the models observe different data.
Comparison compute_comparison(std::span<const Model* const> models, std::span<const std::string> names,
                              const InferenceOptions& options);

}  // namespace conjux
