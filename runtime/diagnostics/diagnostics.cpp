// Convergence diagnostics from one sort of the draws.
#include "runtime/diagnostics/diagnostics.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/diagnostics/statistics.hpp"

namespace conjux {
namespace {

// Copies the values so that the half chains come first, and returns those. The middle draws of odd chains follow.
std::span<const double> split_chains(std::span<const double> values, std::size_t chain_count,
                                     std::vector<double>& out) {
  out.assign(values.begin(), values.end());
  if (chain_count == 0) return {};
  const std::size_t length = values.size() / chain_count;
  if (length % 2 == 0) return out;
  const std::size_t half_length = length / 2;
  for (std::size_t chain = 0; chain < chain_count; ++chain) {
    const double* draws = values.data() + chain * length;
    std::copy_n(draws, half_length, out.data() + 2 * chain * half_length);
    std::copy_n(draws + half_length + 1, half_length, out.data() + (2 * chain + 1) * half_length);
    out[2 * chain_count * half_length + chain] = draws[half_length];
  }
  return {out.data(), 2 * chain_count * half_length};
}

}  // namespace

SamplingError DiagnosticsCalculator::compute_diagnostics(std::span<const double> values, std::size_t chain_count) {
  if (values.empty() || std::ranges::any_of(values, [](double value) { return std::isnan(value); })) {
    ranking_ = {};
    return {};
  }
  const std::span<const double> halves = split_chains(values, chain_count, split_);
  ranker_.sort(split_, ranking_);
  if (get_sorted_values().front() == get_sorted_values().back()) return {};
  transformed_.resize(halves.size());

  SamplingError error;
  ranker_.compute_normal_scores(ranking_, transformed_);
  error.ess_bulk = variance_.compute_variances(transformed_, 2 * chain_count).compute_ess();
  if (const double median = compute_sorted_quantile(get_sorted_values(), 0.5); std::isfinite(median)) {
    const double bulk_rhat = variance_.compute_rhat();
    fold_ranking(ranking_, median, folded_);
    ranker_.compute_normal_scores(folded_, transformed_);
    // std::max keeps a NaN that comes first, and the folded value is NaN whenever the other is.
    error.rhat = std::max(variance_.compute_variances(transformed_, 2 * chain_count).compute_rhat(), bulk_rhat);
  }
  if (std::isinf(get_sorted_values().front()) || std::isinf(get_sorted_values().back())) return error;

  const auto compute_quantile_ess = [&](double probability) {
    apply_to_each(Op::LessEqual, halves, compute_sorted_quantile(get_sorted_values(), probability),
                  transformed_.data());
    return variance_.compute_variances(transformed_, 2 * chain_count).compute_ess();
  };
  error.ess_tail = apply(Op::Min, compute_quantile_ess(0.05), compute_quantile_ess(0.95));
  const double mean_ess = variance_.compute_variances(halves, 2 * chain_count).compute_ess();
  error.mcse = std::sqrt(centre_values(split_, split_.data()).variance / mean_ess);
  return error;
}

SamplingError compute_diagnostics(std::span<const double> values, std::size_t chain_count) {
  return DiagnosticsCalculator().compute_diagnostics(values, chain_count);
}

double compute_split_ess(std::span<const double> values, std::size_t chain_count) {
  std::vector<double> split;
  return ChainVariance().compute_variances(split_chains(values, chain_count, split), 2 * chain_count).compute_ess();
}

}  // namespace conjux
