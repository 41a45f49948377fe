// Tuning constants for fitting the partial non-centring of hierarchical effects to pilot draws.
#pragma once

#include <cstddef>

namespace conjux {

struct NoncentringTuning {
  std::size_t max_draw_count = 150;  // estimate a variance to about 12% if independent; only efficiency depends on it
  // Bounds of the likelihood precision, in posterior precisions: from almost non-centred to almost centred.
  double min_relative_precision = 0.003;
  double max_relative_precision = 30;
  int bisection_count = 9;  // on the log scale, which locates it to 2%

  std::size_t max_tested_dimension = 40;  // each test for a one-sided likelihood evaluates the density
  double test_distance_in_sds = 100;      // far enough for a two-sided likelihood to have decayed
  double max_log_likelihood_drop = 5;     // at that distance, of a likelihood that counts as flat
};

inline constexpr NoncentringTuning kDefaultNoncentringTuning;

}  // namespace conjux
