// Summarises each column of the draws, several at a time.
#include "runtime/diagnostics/summary.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "runtime/diagnostics/diagnostics.hpp"
#include "runtime/diagnostics/heavy_tails.hpp"
#include "runtime/diagnostics/statistics.hpp"
#include "runtime/math/thread_pool.hpp"

namespace conjux {
namespace {

constexpr std::size_t kMaxListedValues = 1000;
constexpr std::size_t kBinCount = 40;
constexpr double kTrimmedTailMass = 0.001;
constexpr std::size_t kColumnsPerCacheLine = 8;
constexpr std::size_t kMinValuesPerThread = 20000;

std::vector<std::pair<double, double>> compute_frequencies(std::span<const double> sorted) {
  std::vector<std::pair<double, double>> result;
  for (auto first = sorted.begin(); first != sorted.end();) {
    if (result.size() == kMaxListedValues) return {};
    const auto last = std::upper_bound(first, sorted.end(), *first);
    result.emplace_back(*first, static_cast<double>(last - first) / static_cast<double>(sorted.size()));
    first = last;
  }
  return result;
}

DensityCurve compute_histogram(std::span<const double> sorted) {
  const double lower = compute_sorted_quantile(sorted, kTrimmedTailMass);
  const double upper = compute_sorted_quantile(sorted, 1 - kTrimmedTailMass);
  const double width = (upper - lower) / kBinCount;
  if (!std::isnormal(width)) return {};
  DensityCurve curve{.lower = lower + width / 2, .upper = upper - width / 2};
  auto first = std::ranges::lower_bound(sorted, lower);
  for (std::size_t bin = 1; bin <= kBinCount; ++bin) {
    const auto last =
        std::upper_bound(first, sorted.end(), bin == kBinCount ? upper : lower + static_cast<double>(bin) * width);
    curve.density.push_back(static_cast<double>(last - first) / static_cast<double>(sorted.size()) / width);
    first = last;
  }
  return curve;
}

// Overwrites the values.
Marginal summarise_column(const DrawColumn& column, std::span<double> values, std::size_t chain_count,
                          DiagnosticsCalculator& calculator) {
  Marginal marginal{.name = column.name, .sampling = calculator.compute_diagnostics(values, chain_count)};
  const SampleMoments moments = centre_values(values, values.data());
  marginal.mean = moments.mean;
  marginal.sd = std::sqrt(moments.variance);
  const std::span<const double> sorted = calculator.get_sorted_values();
  adjust_moments_for_tails(sorted, marginal);
  marginal.q2_5 = compute_sorted_quantile(sorted, 0.025);
  marginal.q50 = compute_sorted_quantile(sorted, 0.5);
  marginal.q97_5 = compute_sorted_quantile(sorted, 0.975);
  marginal.curve = compute_histogram(sorted);
  if (column.discrete) marginal.probabilities = compute_frequencies(sorted);
  if (!marginal.probabilities.empty()) {
    marginal.mode = std::ranges::max_element(marginal.probabilities, {}, &std::pair<double, double>::second)->first;
  }
  return marginal;
}

// Copies `count` adjacent columns into `out` in column-major order, reading each row once.
void copy_columns(const Draws& draws, std::size_t first, std::size_t count, std::vector<double>& out) {
  const std::size_t iteration_count = draws.get_iteration_count();
  const std::size_t draw_count = iteration_count * draws.chains.size();
  out.resize(count * draw_count);
  std::size_t draw = 0;
  for (const std::vector<double>& chain : draws.chains) {
    for (std::size_t iteration = 0; iteration < iteration_count; ++iteration, ++draw) {
      const double* row = chain.data() + iteration * draws.columns.size() + first;
      for (std::size_t k = 0; k < count; ++k) out[k * draw_count + draw] = row[k];
    }
  }
}

}  // namespace

std::vector<Marginal> summarise_draws(const Draws& draws, std::size_t thread_count) {
  const std::size_t column_count = draws.columns.size();
  const std::size_t draw_count = draws.get_iteration_count() * draws.chains.size();
  thread_count =
      std::max<std::size_t>(1, std::min({thread_count, column_count, column_count * draw_count / kMinValuesPerThread}));
  // Several blocks per thread, to balance the load and keep the copies small relative to the draws.
  const std::size_t block_size = std::clamp<std::size_t>(column_count / (4 * thread_count), 1, kColumnsPerCacheLine);

  std::vector<Marginal> marginals(column_count);
  struct Workspace {
    DiagnosticsCalculator calculator;
    std::vector<double> values;
  };
  std::vector<Workspace> workspaces(thread_count);
  const std::size_t block_count = (column_count + block_size - 1) / block_size;
  ThreadPool(thread_count).parallel_for(block_count, [&](std::size_t block, std::size_t thread_index) {
    auto& [calculator, values] = workspaces[thread_index];
    const std::size_t first = block * block_size;
    const std::size_t count = std::min(block_size, column_count - first);
    copy_columns(draws, first, count, values);
    for (std::size_t k = 0; k < count; ++k) {
      marginals[first + k] =
          summarise_column(draws.columns[first + k], std::span(values).subspan(k * draw_count, draw_count),
                           draws.chains.size(), calculator);
    }
  });
  return marginals;
}

}  // namespace conjux
