// Variance within and between chains, and the R-hat and effective sample size that follow (Vehtari et al., 2021).
#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace conjux {

// Neither splits nor rank-normalises the chains. Its buffers are reused across series.
class ChainVariance {
 public:
  // `values` holds the chains consecutively.
  ChainVariance& compute_variances(std::span<const double> values, std::size_t chain_count);

  // NaN for a series that is constant, not finite or too short.
  [[nodiscard]] double compute_rhat() const;
  [[nodiscard]] double compute_ess() const;

 private:
  // Averaged over the chains.
  [[nodiscard]] double compute_autocovariance(std::size_t lag) const;
  [[nodiscard]] std::vector<double> compute_all_autocovariances() const;

  [[nodiscard]] double compute_pooled_variance() const;

  std::vector<double> deviations_;  // from each chain's own mean
  std::size_t chain_count_ = 0;
  std::size_t chain_length_ = 0;
  double within_variance_ = 0;
  double between_variance_ = 0;  // the variance of the chains' means
};

}  // namespace conjux
