// Tuning constants of the reparameterisations that are fitted to draws.
#pragma once

#include <cstddef>

namespace conjux {

struct SinhTransformTuning {
  // At this distance, a normal log density drops by 450, and a t with 7 degrees of freedom by 20.
  double test_distance_in_sds = 30;
  // A smaller drop is a heavy tail.
  double max_log_density_drop = 25;
};

inline constexpr SinhTransformTuning kDefaultSinhTransformTuning;

}  // namespace conjux
