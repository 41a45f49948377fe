// Marginal summaries of a set of draws, and their convergence warnings.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "runtime/types/draws.hpp"
#include "runtime/types/posterior.hpp"

namespace conjux {

inline constexpr double kRhatLimit = 1.01;
// The minimum effective sample size that passes when the user fixed the number of draws.
inline constexpr double kSufficientEss = 400;

// One marginal per column. Its curve is a histogram, given at the centres of the bins, and is empty for a constant. A
// discrete column with at most 1,000 values also has their probabilities and its mode.
std::vector<Marginal> summarise_draws(const Draws& draws, std::size_t thread_count);

// One warning per kind of failure, naming the worst variables and a remedy. Empty if the draws pass.
std::vector<std::string> make_convergence_warnings(const Draws& draws, std::span<const Marginal> marginals,
                                                   double target_ess);

}  // namespace conjux
