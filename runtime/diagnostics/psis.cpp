// Fits a generalised Pareto distribution to the largest importance weights.
#include "runtime/diagnostics/psis.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <utility>
#include <vector>

#include "runtime/diagnostics/statistics.hpp"
#include "runtime/math/kernels.hpp"

namespace conjux {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr std::size_t kMinTailLength = 5;

// The `count` largest values with their positions, in ascending order.
std::vector<std::pair<double, std::size_t>> find_largest(std::span<const double> values, std::size_t count) {
  std::vector<double> copy(values.begin(), values.end());
  const auto threshold = copy.end() - static_cast<std::ptrdiff_t>(count);
  std::nth_element(copy.begin(), threshold, copy.end());
  std::vector<std::pair<double, std::size_t>> largest;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (values[i] >= *threshold) largest.emplace_back(values[i], i);
  }
  std::ranges::sort(largest);
  largest.erase(largest.begin(), largest.end() - static_cast<std::ptrdiff_t>(count));
  return largest;
}

}  // namespace

// Zhang and Stephens (2009): the posterior mean, over a grid, of theta = -shape / scale.
GeneralisedPareto fit_pareto(std::span<const double> sorted) {
  const auto count = static_cast<double>(sorted.size());
  std::vector<double> terms(sorted.size());
  const auto compute_shape = [&](double theta) {
    apply_to_each(Op::Mul, sorted, -theta, terms.data());
    apply_to_each(Op::Log1p, terms, 0, terms.data());
    return sum(terms.data(), terms.size()) / count;
  };
  const std::size_t point_count = 30 + static_cast<std::size_t>(std::sqrt(count));
  const double quartile = sorted[(sorted.size() + 2) / 4 - 1];
  std::vector<double> grid(point_count);
  std::vector<double> log_likelihood(point_count);
  for (std::size_t j = 0; j < point_count; ++j) {
    grid[j] = 1 / sorted.back() +
              (1 - std::sqrt(static_cast<double>(point_count) / (static_cast<double>(j) + 0.5))) / (3 * quartile);
    const double shape = compute_shape(grid[j]);
    log_likelihood[j] = count * (std::log(-grid[j] / shape) - shape - 1);
  }
  const double log_total = log_sum_exp(log_likelihood);
  double theta = 0;
  for (std::size_t j = 0; j < point_count; ++j) theta += grid[j] * std::exp(log_likelihood[j] - log_total);
  const double shape = compute_shape(theta);
  // A prior with the weight of ten draws shrinks the shape towards 1/2.
  return {(count * shape + 10 * 0.5) / (count + 10), -shape / theta};
}

double apply_pareto_smoothing(std::span<double> log_weights, double relative_efficiency) {
  const auto count = static_cast<double>(log_weights.size());
  const double efficiency = relative_efficiency > 0 ? relative_efficiency : 1;
  const auto tail_length =
      static_cast<std::size_t>(std::ceil(std::min(0.2 * count, 3 * std::sqrt(count / efficiency))));
  if (tail_length < kMinTailLength || !std::ranges::all_of(log_weights, [](double w) { return w < kInfinity; }))
    return kInfinity;

  const auto largest = find_largest(log_weights, tail_length + 1);
  const auto tail = std::span(largest).subspan(1);
  const double max_log_weight = tail.back().first;
  if (tail.front().first == max_log_weight) return kInfinity;
  const double cutoff = std::exp(largest.front().first - max_log_weight);
  std::vector<double> excesses(tail_length);
  for (std::size_t i = 0; i < tail_length; ++i) excesses[i] = std::exp(tail[i].first - max_log_weight) - cutoff;

  const auto [shape, scale] = fit_pareto(excesses);
  if (!std::isfinite(shape)) return kInfinity;
  for (std::size_t i = 0; i < tail_length; ++i) {
    const double probability = (static_cast<double>(i) + 0.5) / static_cast<double>(tail_length);
    const double quantile = scale * std::expm1(-shape * std::log1p(-probability)) / shape;
    log_weights[tail[i].second] = max_log_weight + std::min(std::log(cutoff + quantile), 0.0);
  }
  return shape;
}

}  // namespace conjux
