// Variable selection: each indicator is drawn with its own normal coefficient integrated out.
#pragma once

#include <expected>
#include <span>
#include <vector>

#include "runtime/analysis/terms.hpp"
#include "runtime/mcmc/update.hpp"
#include "runtime/types/cost_estimate.hpp"

namespace conjux {

struct EvaluationTuning;
struct GibbsTuning;

// Element i of `indicator` interacts with element i of `coefficient`.
struct IndicatorPair {
  LatentVariable indicator;
  LatentVariable coefficient;
};

// At most one pair for each of `candidates`.
std::vector<IndicatorPair> find_indicator_pairs(std::span<const LatentVariable> candidates, const JointDensity& joint,
                                                const GibbsTuning& tuning);

CostEstimate estimate_collapsed_indicator_cost(const IndicatorPair& pair, const JointDensity& joint,
                                               const GibbsTuning& tuning, const EvaluationTuning& evaluation);

// One update for each set of conditionally independent pairs of elements.
std::expected<std::vector<Update>, Rejection> make_collapsed_indicator_updates(const IndicatorPair& pair,
                                                                               const JointDensity& joint,
                                                                               StateAllocator& allocator);

}  // namespace conjux
