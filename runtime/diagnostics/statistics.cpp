// Basic sample statistics, on the SIMD kernels.
#include "runtime/diagnostics/statistics.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "runtime/math/kernels.hpp"
#include "runtime/types/posterior.hpp"

namespace conjux {

void apply_to_each(Op op, std::span<const double> values, double operand, double* out) {
  const std::size_t vectorised_count = values.size() / kLanes * kLanes;
  get_kernel(op, get_arity(op) == 1 ? 0 : 0b10)(out, values.data(), &operand, nullptr, vectorised_count);
  for (std::size_t i = vectorised_count; i < values.size(); ++i) out[i] = apply(op, values[i], operand);
}

SampleMoments centre_values(std::span<const double> values, double* deviations) {
  if (values.empty()) return {kUndefined, kUndefined};
  const std::size_t count = values.size();
  // Subtracting one of the values avoids cancellation far from zero, and gives a constant series exactly zero variance.
  const double origin = std::isfinite(values.front()) ? values.front() : 0;
  apply_to_each(Op::Sub, values, origin, deviations);
  const double offset = sum(deviations, count) / static_cast<double>(count);
  apply_to_each(Op::Sub, {deviations, count}, offset, deviations);
  return {origin + offset, dot(deviations, deviations, count) / static_cast<double>(count - 1)};
}

SampleMoments compute_sample_moments(std::span<const double> values) {
  std::vector<double> deviations(values.size());
  return centre_values(values, deviations.data());
}

double compute_sorted_quantile(std::span<const double> sorted, double probability) {
  if (sorted.empty()) return kUndefined;
  const double rank = 1 + static_cast<double>(sorted.size() - 1) * probability;
  const double fraction = rank - std::floor(rank);
  const double below = sorted[static_cast<std::size_t>(rank) - 1];
  const double above = sorted[static_cast<std::size_t>(std::ceil(rank)) - 1];
  return below == above ? below : (1 - fraction) * below + fraction * above;
}

double log_sum_exp(std::span<const double> values) {
  double largest = -std::numeric_limits<double>::infinity();
  for (const double value : values) largest = std::max(largest, value);
  if (std::isinf(largest)) largest = 0;
  std::vector<double> terms(values.size());
  apply_to_each(Op::Sub, values, largest, terms.data());
  apply_to_each(Op::Exp, terms, 0, terms.data());
  return largest + std::log(sum(terms.data(), terms.size()));
}

}  // namespace conjux
