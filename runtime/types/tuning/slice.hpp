// Tuning constants of slice sampling.
#pragma once

#include <cstddef>

namespace conjux {

struct SliceTuning {
  // By then the interval is narrower than the spacing of doubles.
  int max_shrink_count = 100;
  // Mean shrinks per draw that warm-up aims for: a wider interval costs evaluations, and a narrower one mixing.
  double target_shrink_count = 1.3;
};

inline constexpr SliceTuning kDefaultSliceTuning;

}  // namespace conjux
