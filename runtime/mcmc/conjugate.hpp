// Draws from a full conditional that is a known family.
#pragma once

#include "runtime/analysis/conjugacy.hpp"
#include "runtime/distributions/distribution_sampler.hpp"
#include "runtime/mcmc/update.hpp"

namespace conjux {

// `fallback`, if given, updates the elements whenever the conditional's arguments are invalid.
Update make_conjugate_update(const LatentVariable& latent, const ConjugateConditional& conditional,
                             KernelFactory fallback = {});

// The marginal distributions of the elements of each row of `compiled`.
std::function<DistributionReader(const State&, const IndexList&)> make_distribution_reader_factory(
    const CompiledDistribution& compiled);

}  // namespace conjux
