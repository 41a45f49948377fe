// Finds ratios of exponentials, such as exp(a) / (c + exp(a)). They are finite where both terms overflow or underflow,
// but evaluate to NaN there, which a sampler would mistake for the edge of the support.
#pragma once

#include "runtime/model/model.hpp"

namespace conjux {

inline constexpr double kMaxRatioTerm = 1e280;

// The largest value that both terms of one ratio, or both their reciprocals, reach. Constant if there is no such ratio.
Expr make_max_ratio_term(const Model& model);

}  // namespace conjux
