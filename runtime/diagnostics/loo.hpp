// Predictive accuracy by PSIS leave-one-out and WAIC (Vehtari, Gelman and Gabry, 2017), as in R's loo package.
#pragma once

#include <cstddef>
#include <span>

#include "runtime/types/comparison.hpp"

namespace conjux {

// From the observation's log likelihood at each draw, chain after chain.
PointwiseFit compute_pointwise_fit(std::span<const double> log_likelihood, std::size_t chain_count);

PredictiveFit compute_predictive_fit(std::span<const PointwiseFit> observations);

// The elpd of `first` minus that of `second`, with the paired standard error. Both must list the same observations.
SumEstimate compute_elpd_difference(std::span<const PointwiseFit> first, std::span<const PointwiseFit> second,
                                    double PointwiseFit::* elpd = &PointwiseFit::elpd_loo);

}  // namespace conjux
