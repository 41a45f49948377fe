// A variable with a tiny shape has mass closer to 0 or 1 than a double can hold, so its draws round to that bound.
#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "runtime/sampling/plan.hpp"

namespace conjux {

// Counts, over all chains, the draws in which a result depended on a variable that was rounded to a bound.
struct RoundingCounter {
  std::string warning;
  std::atomic<std::size_t> rounded_count = 0;
  std::atomic<std::size_t> total_count = 0;

  [[nodiscard]] bool is_excessive() const { return 100 * rounded_count > total_count; }
};

using RoundingCounters = std::vector<std::shared_ptr<RoundingCounter>>;

// Makes the monitored logarithms of such a variable read an unrounded logarithm or logit, which is drawn from the tail
// of its full conditional. The counters report every other use that the rounding makes wrong.
RoundingCounters refine_boundary_draws(Problem& problem, const Plan& plan, OutputPlan& output_plan);

}  // namespace conjux
