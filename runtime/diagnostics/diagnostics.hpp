// Convergence diagnostics, as in R's posterior package (Vehtari et al., 2021).
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "runtime/diagnostics/chain_variance.hpp"
#include "runtime/diagnostics/ranking.hpp"
#include "runtime/types/posterior.hpp"

namespace conjux {

// Shorter chains have no effective sample size.
inline constexpr std::size_t kMinIterations = 6;

// Rank-normalised split R-hat, bulk and tail ESS, and the error of the mean; NaN where one is undefined.
// Here and below, `values` holds equally long chains, one after another.
SamplingError compute_diagnostics(std::span<const double> values, std::size_t chain_count);

// The effective sample size of the mean, from split chains and without ranks.
double compute_split_ess(std::span<const double> values, std::size_t chain_count);

// `compute_diagnostics` for many series: those of one length share a table of normal scores, and all share memory.
class DiagnosticsCalculator {
 public:
  SamplingError compute_diagnostics(std::span<const double> values, std::size_t chain_count);

  // The last series in ascending order; empty if it held a NaN.
  [[nodiscard]] std::span<const double> get_sorted_values() const { return ranking_.values; }

 private:
  Ranker ranker_;
  Ranking ranking_;
  Ranking folded_;
  ChainVariance variance_;
  std::vector<double> split_;
  std::vector<double> transformed_;
};

}  // namespace conjux
