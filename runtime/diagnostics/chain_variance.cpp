// R-hat, and effective sample size by Geyer's initial monotone sequence.
#include "runtime/diagnostics/chain_variance.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <complex>
#include <unsupported/Eigen/FFT>

#include "runtime/diagnostics/statistics.hpp"
#include "runtime/math/kernels.hpp"
#include "runtime/types/posterior.hpp"

namespace conjux {
namespace {

// By this lag the dot products have cost about as much as one FFT, which gives every lag.
constexpr std::size_t kDirectLagCount = 256;

}  // namespace

ChainVariance& ChainVariance::compute_variances(std::span<const double> values, std::size_t chain_count) {
  chain_count_ = chain_count;
  chain_length_ = chain_count == 0 ? 0 : values.size() / chain_count;
  deviations_.resize(chain_count_ * chain_length_);
  std::vector<double> means(chain_count);
  within_variance_ = 0;
  for (std::size_t chain = 0; chain < chain_count; ++chain) {
    const SampleMoments moments =
        centre_values(values.subspan(chain * chain_length_, chain_length_), deviations_.data() + chain * chain_length_);
    means[chain] = moments.mean;
    within_variance_ += moments.variance / static_cast<double>(chain_count);
  }
  between_variance_ = chain_count > 1 ? compute_sample_moments(means).variance : 0;
  return *this;
}

double ChainVariance::compute_pooled_variance() const {
  return within_variance_ * (1 - 1 / static_cast<double>(chain_length_)) + between_variance_;
}

double ChainVariance::compute_rhat() const { return std::sqrt(compute_pooled_variance() / within_variance_); }

double ChainVariance::compute_autocovariance(std::size_t lag) const {
  double total = 0;
  for (std::size_t chain = 0; chain < chain_count_; ++chain) {
    const double* first = deviations_.data() + chain * chain_length_;
    total += dot(first, first + lag, chain_length_ - lag);
  }
  return total / static_cast<double>(deviations_.size());
}

std::vector<double> ChainVariance::compute_all_autocovariances() const {
  Eigen::FFT<double> fft;
  fft.SetFlag(Eigen::FFT<double>::HalfSpectrum);
  const std::size_t size = std::bit_ceil(2 * chain_length_);  // zero padding prevents circular wrap-around
  std::vector<double> series(size);
  std::vector<std::complex<double>> spectrum(size / 2 + 1);
  std::vector<std::complex<double>> power(spectrum.size());
  for (std::size_t chain = 0; chain < chain_count_; ++chain) {
    std::copy_n(deviations_.data() + chain * chain_length_, chain_length_, series.data());
    fft.fwd(spectrum.data(), series.data(), static_cast<Eigen::Index>(size));
    for (std::size_t k = 0; k < power.size(); ++k) power[k] += std::norm(spectrum[k]);
  }
  fft.inv(series.data(), power.data(), static_cast<Eigen::Index>(size));
  apply_to_each(Op::Div, series, static_cast<double>(deviations_.size()), series.data());
  return series;
}

double ChainVariance::compute_ess() const {
  const double pooled = compute_pooled_variance();
  if (chain_length_ < 3 || pooled == 0 || !std::isfinite(pooled)) return kUndefined;
  std::vector<double> tabulated;
  const auto compute_autocorrelation = [&](std::size_t lag) {
    if (lag == kDirectLagCount) tabulated = compute_all_autocovariances();
    return 1 - (within_variance_ - (lag < kDirectLagCount ? compute_autocovariance(lag) : tabulated[lag])) / pooled;
  };

  // Sum pairs of autocorrelations while they are positive, each capped at the previous pair.
  double even = 1;
  double pair_sum = even + compute_autocorrelation(1);
  double monotone_bound = pair_sum;
  double total = 0;
  std::size_t lag = 0;
  while (lag + 5 < chain_length_ && pair_sum > 0) {
    monotone_bound = std::min(monotone_bound, pair_sum);
    total += monotone_bound;
    lag += 2;
    even = compute_autocorrelation(lag);
    pair_sum = even + compute_autocorrelation(lag + 1);
  }
  // If no pair was summed, R's posterior package uses half the draw count.
  const double autocorrelation_time = lag == 0 ? 2 : 2 * total - 1 + (pair_sum >= 0 || even > 0 ? even : 0);
  const auto count = static_cast<double>(deviations_.size());
  return count / std::max(autocorrelation_time, 1 / std::log10(count));
}

}  // namespace conjux
