// Which binary indicator selects which coefficient, and the scale that it applies.
#pragma once

#include <array>
#include <expected>
#include <span>
#include <vector>

#include "runtime/analysis/terms.hpp"

namespace conjux {

// Each element of `coefficient` is multiplied by, or has its prior chosen by, one element of `indicator`.
struct IndicatorLink {
  LatentVariable indicator;
  LatentVariable coefficient;
  IndexList owners;  // for each element of `coefficient`, an index in `indicator`; kInvalidIndex if it has none
};

// The links of each two-valued variable among `candidates`, grouped by the likelihood in which the coefficients appear.
std::vector<std::vector<IndicatorLink>> find_indicator_links(std::span<const LatentVariable> candidates,
                                                             const JointDensity& joint);

// Sets the indicators to their lower (0) or upper (1) value.
Rewriter make_indicator_substitution(std::span<const LatentVariable> indicators, std::size_t state);

// A likelihood that reads coefficient j and its indicator only through scales[state][j] * coefficient[j].
struct ScaledLikelihood {
  std::vector<Factor> factors;  // with each coefficient in place of that product
  std::array<Expr, 2> scales;
};

// `owners` holds, for each of `coefficients`, an index in the concatenated elements of `indicators`.
std::expected<ScaledLikelihood, Rejection> match_scaled_likelihood(std::span<const Factor> factors,
                                                                   std::span<const LatentVariable> indicators,
                                                                   const IndexList& coefficients,
                                                                   const IndexList& owners);

}  // namespace conjux
