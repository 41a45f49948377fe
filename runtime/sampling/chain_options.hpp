// How many chains to run, and for how long.
#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <optional>
#include <string_view>

#include "runtime/types/draws.hpp"

namespace conjux {

using Deadline = std::chrono::steady_clock::time_point;
inline constexpr Deadline kNoDeadline = Deadline::max();

struct ChainOptions {
  std::size_t chain_count = 4;
  std::optional<std::size_t> only_chain = {};  // one-based; this chain alone runs
  std::size_t warmup_count = 1000;
  std::optional<std::size_t> draw_count = {};  // per chain; unset to sample until convergence or `budget_seconds`
  std::size_t thin = 1;
  double budget_seconds = 60;
  std::size_t thread_count = 1;
  std::function<void(std::string_view, double)> progress = {};  // receives a stage and its completed fraction

  // For a plan whose every sweep is an independent draw, and so needs neither warm-up nor thinning.
  [[nodiscard]] ChainOptions make_independent(std::size_t default_draw_count) const {
    ChainOptions options = *this;
    options.warmup_count = 0;
    options.thin = 1;
    options.draw_count = draw_count.value_or(default_draw_count);
    return options;
  }
};

// Receives the next draws of every chain, which are then not kept.
using DrawStream = std::function<void(const Draws&)>;

}  // namespace conjux
