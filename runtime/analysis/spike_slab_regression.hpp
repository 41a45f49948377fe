// A normal regression whose coefficients are selected by binary indicators, however the selection is written.
#pragma once

#include <array>
#include <expected>
#include <span>
#include <vector>

#include "runtime/analysis/gaussian.hpp"
#include "runtime/analysis/indicator_links.hpp"

namespace conjux {

struct SpikeSlabTuning;

// Given its indicator's state, a coefficient is Normal(mean, sd), and the likelihood reads scale * coefficient.
struct CoefficientPrior {
  Expr mean;
  Expr sd;
  Expr scale;
};

struct SpikeSlabRegression {
  std::vector<LatentVariable> indicators;
  // The likelihood of the scaled coefficients, which come first. The other elements, such as an intercept, have their
  // priors in it too.
  GaussianBlock block;
  IndexList owners;                        // of each coefficient, in the concatenated elements of `indicators`
  std::array<CoefficientPrior, 2> priors;  // at the indicator's lower and upper value
  Expr log_prior_odds;                     // of each indicator's upper value
  std::vector<Factor> factors;             // all that read the indicators or the block
};

std::expected<SpikeSlabRegression, Rejection> derive_spike_slab_regression(std::span<const IndicatorLink> links,
                                                                           const JointDensity& joint,
                                                                           StateAllocator& allocator,
                                                                           const SpikeSlabTuning& tuning);

// The indicators and coefficients of each normal regression in which one row of data reads several selected
// coefficients. Collinear predictors make its posterior multimodal. Only the structure is tested, which is cheap.
IndexList find_coupled_selection_elements(const JointDensity& joint);

// A normal full conditional of independent elements.
struct NormalConditional {
  Expr mean;
  Expr precision;
};

// Tests the sufficient statistics of the conditional, so any family with a normal density matches.
std::optional<NormalConditional> match_normal_conditional(const LatentVariable& latent, const JointDensity& joint,
                                                          StateAllocator& allocator);

}  // namespace conjux
