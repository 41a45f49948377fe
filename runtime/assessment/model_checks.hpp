// Prior-posterior comparisons and posterior predictive checks.
#pragma once

#include <cstdint>
#include <vector>

#include "runtime/analysis/dependency_graph.hpp"
#include "runtime/diagnostics/checks.hpp"
#include "runtime/inference/infer.hpp"
#include "runtime/types/posterior.hpp"

namespace conjux {

// `posterior` is the result of `run_inference` for `options`. If its draws lack a parameter that the data depend on, a
// second, short run supplies it. The cost does not grow with the number of observations or draws, beyond reading them.
ModelChecks run_model_checks(const Model& model, const Posterior& posterior, const InferenceOptions& options);

// For a few marginals of each variable, including the one with the highest R-hat.
std::vector<PriorCurve> compute_prior_curves(const Model& model, const DependencyGraph& graph,
                                             const Posterior& posterior, std::uint64_t seed);

// The density of each row of a scalar relation at each point, row after row; zero outside the support.
Expr make_density_at_points(const Relation& relation, const std::vector<double>& points);

}  // namespace conjux
