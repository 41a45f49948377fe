// Spike-and-slab regression: each indicator is drawn with all the coefficients integrated out.
#pragma once

#include <span>

#include "runtime/analysis/spike_slab_regression.hpp"
#include "runtime/mcmc/update.hpp"
#include "runtime/types/cost_estimate.hpp"

namespace conjux {

// From the number of coefficients alone, so that it is known before their precision matrix is derived.
CostEstimate estimate_spike_slab_cost(std::span<const IndicatorLink> links, const SpikeSlabTuning& tuning);

Update make_spike_slab_update(const SpikeSlabRegression& regression, const SpikeSlabTuning& tuning);

}  // namespace conjux
