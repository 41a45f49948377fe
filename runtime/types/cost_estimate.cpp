#include "runtime/types/cost_estimate.hpp"

#include <fmt/format.h>

#include <array>
#include <string_view>

#include "runtime/types/tuning/budget.hpp"

namespace conjux {
namespace {

// Each unit is 1000 times the previous one.
std::string format_with_unit(double value, const std::array<std::string_view, 4>& units) {
  constexpr double kRoundsToThousand = 999.5;
  std::size_t unit = 0;
  for (; value >= kRoundsToThousand && unit + 1 < units.size(); ++unit) value /= 1000;
  return fmt::format("{:.3g} {}", value, units[unit]);
}

}  // namespace

std::string format_duration(double nanoseconds) { return format_with_unit(nanoseconds, {"ns", "µs", "ms", "s"}); }

std::string format_byte_count(double byte_count) { return format_with_unit(byte_count, {"B", "kB", "MB", "GB"}); }

double compute_total_cost_ns(const CostEstimate& cost, const BudgetTuning& budget) {
  return cost.setup_ns + budget.target_ess * cost.sweep_ns / cost.ess_per_sweep;
}

std::optional<std::string> find_budget_excess(const CostEstimate& cost, const BudgetTuning& budget) {
  if (cost.memory_bytes > budget.max_memory_bytes) {
    return fmt::format("it would need {} of memory, and the budget is {}", format_byte_count(cost.memory_bytes),
                       format_byte_count(budget.max_memory_bytes));
  }
  if (cost.setup_ns > budget.max_setup_ns) {
    return fmt::format("it would take {} to set up, and the budget is {}", format_duration(cost.setup_ns),
                       format_duration(budget.max_setup_ns));
  }
  if (cost.sweep_ns > budget.max_sweep_ns) {
    return fmt::format("it would take {} per sweep, and the budget is {}", format_duration(cost.sweep_ns),
                       format_duration(budget.max_sweep_ns));
  }
  return std::nullopt;
}

}  // namespace conjux
