#include "runtime/diagnostics/heavy_tails.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "runtime/diagnostics/psis.hpp"

namespace conjux {
namespace {

// The fit to the `length` outermost draws on the side of `sign`. Its shape is NaN if many of them are tied.
GeneralisedPareto fit_tail(std::span<const double> sorted, std::size_t length, double sign) {
  const auto get_outer_draw = [&](std::size_t rank) {
    return sign * sorted[sign > 0 ? sorted.size() - 1 - rank : rank];
  };
  std::vector<double> excesses(length);
  for (std::size_t i = 0; i < length; ++i) excesses[i] = get_outer_draw(length - 1 - i) - get_outer_draw(length);
  return excesses[(length + 2) / 4 - 1] > 0 ? fit_pareto(excesses) : GeneralisedPareto{kUndefined, kUndefined};
}

}  // namespace

void adjust_moments_for_tails(std::span<const double> sorted, Marginal& marginal) {
  constexpr std::size_t kMinDrawCount = 200;
  constexpr std::size_t kOuterTailLength = 40;
  constexpr double kMinOutlierInSds = 6;
  constexpr double kMinHeavyShape = 0.3;
  constexpr double kMaxShapeForSd = 0.6;  // 1/2, plus the standard error of the estimate
  if (sorted.size() < kMinDrawCount || !marginal.sampling || !std::isfinite(marginal.mean)) return;
  const auto count = static_cast<double>(sorted.size());
  const auto tail_length = static_cast<std::size_t>(std::min(0.2 * count, 5 * std::sqrt(count)));
  double max_shape = 0;
  double unseen_contribution = 0;
  for (const double sign : {-1, 1}) {
    const double extreme = sign * ((sign > 0 ? sorted.back() : sorted.front()) - marginal.mean);
    if (!(extreme > kMinOutlierInSds * marginal.sd) && std::isfinite(marginal.sd)) continue;
    const double shape = fit_tail(sorted, tail_length, sign).shape;
    // A small second mode, or a bound far from the bulk, also inflates that shape, but not the outermost draws' shape.
    if (!(shape > kMinHeavyShape) || fit_tail(sorted, kOuterTailLength, sign).shape < kMinHeavyShape) continue;
    max_shape = std::max(max_shape, shape);
    unseen_contribution += extreme / (count * (1 - shape));
  }
  if (max_shape > kMaxShapeForSd) marginal.sd = kUndefined;
  // An average converges too slowly to be useful with fewer than 10^(1 / (1 - k)) draws.
  if (max_shape > std::max(kMaxParetoK, 1 - 1 / std::log10(count))) {
    marginal.mean = marginal.sampling->mcse = kUndefined;
  } else if (max_shape > 0) {
    marginal.sampling->mcse = std::hypot(marginal.sampling->mcse, unseen_contribution);
  }
}

void add_heavy_tail_note(std::span<const Marginal> marginals, std::vector<std::string>& notes) {
  constexpr std::size_t kMaxListed = 4;
  std::vector<std::string> names;
  for (const Marginal& marginal : marginals) {
    if (marginal.sampling && std::isnan(marginal.sd) && std::isfinite(marginal.sampling->ess_bulk))
      names.push_back(marginal.name);
  }
  if (names.empty()) return;
  const std::size_t omitted_count = names.size() - std::min(names.size(), kMaxListed);
  names.resize(names.size() - omitted_count);
  notes.push_back(fmt::format(
      "The tails of {}{} are too heavy for the draws to estimate an sd, or a mean where none is given; these may not "
      "exist. Use the median and the credible interval.",
      fmt::join(names, ", "), omitted_count > 0 ? fmt::format(" and {} more", omitted_count) : ""));
}

}  // namespace conjux
