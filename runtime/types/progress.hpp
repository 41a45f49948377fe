// How far a run has advanced.
#pragma once

#include <cstddef>
#include <cstdint>

namespace conjux {

enum class Phase : std::uint8_t { Planning, WarmUp, Sampling, Finished };

struct Progress {
  Phase phase = Phase::Planning;
  // Per chain: sweeps during warm-up, and then draws. `total` may grow while a run samples until convergence.
  std::size_t completed = 0;
  std::size_t total = 0;
  std::size_t divergence_count = 0;  // in all chains, since warm-up
};

}  // namespace conjux
