// Formats failed convergence diagnostics as warnings, each with a suggested remedy.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <string_view>
#include <utility>

#include "runtime/diagnostics/diagnostics.hpp"
#include "runtime/diagnostics/summary.hpp"

namespace conjux {
namespace {

constexpr std::size_t kMaxNamed = 3;

struct FlaggedVariable {
  double severity;
  std::string label;
};

// "a, b, c and 4 more", the worst first.
std::string format_worst_variables(std::vector<FlaggedVariable> flagged) {
  std::ranges::stable_sort(flagged, std::greater(), &FlaggedVariable::severity);
  const std::size_t named_count = std::min(flagged.size(), kMaxNamed);
  std::string text = flagged.front().label;
  for (std::size_t i = 1; i < named_count; ++i) text += (i + 1 == flagged.size() ? " and " : ", ") + flagged[i].label;
  return named_count == flagged.size() ? text : fmt::format("{} and {} more", text, flagged.size() - named_count);
}

bool is_constant_in_every_chain(const Draws& draws, std::size_t column) {
  return std::ranges::all_of(draws.chains, [&](const std::vector<double>& chain) {
    for (std::size_t i = column; i < chain.size(); i += draws.columns.size()) {
      if (chain[i] != chain[column]) return false;
    }
    return true;
  });
}

std::vector<std::size_t> count_non_finite(const Draws& draws) {
  std::vector<std::size_t> counts(draws.columns.size());
  for (const std::vector<double>& chain : draws.chains) {
    for (std::size_t row = 0; row < chain.size(); row += counts.size()) {
      for (std::size_t column = 0; column < counts.size(); ++column) {
        if (!std::isfinite(chain[row + column])) ++counts[column];
      }
    }
  }
  return counts;
}

}  // namespace

std::vector<std::string> make_convergence_warnings(const Draws& draws, std::span<const Marginal> marginals,
                                                   double target_ess) {
  const std::size_t iteration_count = draws.get_iteration_count();
  const std::vector<std::size_t> non_finite_counts = count_non_finite(draws);
  std::vector<FlaggedVariable> non_finite;
  std::vector<FlaggedVariable> too_short;
  std::vector<FlaggedVariable> stuck;
  for (std::size_t index = 0; index < draws.columns.size(); ++index) {
    const DrawColumn& column = draws.columns[index];
    if (column.constant) continue;
    if (const std::size_t count = non_finite_counts[index]; count > 0) {
      non_finite.push_back({static_cast<double>(count),
                            fmt::format("{} ({} of {})", column.name, count, iteration_count * draws.chains.size())});
    } else if (iteration_count < kMinIterations) {
      too_short.push_back({0, column.name});
    } else if (!column.discrete && is_constant_in_every_chain(draws, index)) {
      stuck.push_back({0, column.name});
    }
  }

  std::vector<FlaggedVariable> high_rhat;
  std::vector<FlaggedVariable> low_ess;
  for (const Marginal& marginal : marginals) {
    if (!marginal.sampling) continue;
    const SamplingError& error = *marginal.sampling;
    if (error.rhat >= kRhatLimit)
      high_rhat.push_back({error.rhat, fmt::format("{} ({:.3f})", marginal.name, error.rhat)});
    if (const double ess = std::fmin(error.ess_bulk, error.ess_tail); ess < target_ess) {
      low_ess.push_back({-ess, fmt::format("{} ({} {:.0f})", marginal.name, ess == error.ess_bulk ? "bulk" : "tail",
                                           std::floor(ess))});
    }
  }

  std::vector<std::string> warnings;
  const auto add_warning = [&](std::vector<FlaggedVariable>& flagged, std::string_view finding, std::string_view hint) {
    if (!flagged.empty())
      warnings.push_back(fmt::format("{} {}; {}.", finding, format_worst_variables(std::move(flagged)), hint));
  };
  add_warning(non_finite, "Some draws are infinite or not a number for",
              "look for an overflow, a division by zero or a function outside its domain, or try a less vague prior");
  add_warning(too_short, "The chains are too short to diagnose", "raise --draws, or omit it");
  add_warning(stuck, "No chain ever moved for",
              "check whether the constraints allow other values, or try another --method");
  add_warning(
      high_rhat, fmt::format("The chains have not converged: R-hat is {} or more for", kRhatLimit),
      "try a longer --warmup and more --draws, and if that fails look for several modes or parameters that the data "
      "do not identify");
  add_warning(low_ess, fmt::format("The effective sample size is under {:.0f} for", target_ess),
              "try more --draws, centred predictors or more informative priors");
  return warnings;
}

}  // namespace conjux
