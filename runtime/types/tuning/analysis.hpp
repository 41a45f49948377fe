// Tuning constants of the structural analysis of a log density.
#pragma once

#include <cstddef>

namespace conjux {

struct CompactionTuning {
  // A smaller factor takes four vector operations per node, so merging its rows saves nothing.
  std::size_t min_row_count = 32;
  // Operations between a log density and its squared residual; a normal has four.
  int max_search_depth = 8;
  // Classifying more rows takes tens of megabytes, so a prefix is tested for duplicates first.
  std::size_t large_row_count = 500'000;
};

inline constexpr CompactionTuning kDefaultCompactionTuning;

struct LatentFieldTuning {
  // The largest variables that may join a field; each is tested against all the terms.
  std::size_t max_candidate_count = 30;
  // Of a row's quadratic approximation, so that the field's precision matrix stays positive definite.
  double min_precision = 1e-9;
};

inline constexpr LatentFieldTuning kDefaultLatentFieldTuning;

struct TestPointTuning {
  // From the bound of an integer; small values keep factorials and powers finite.
  double max_integer_step_count = 12;
  // Bounds that depend on other elements settle one level per pass.
  int max_pass_count = 3;
};

inline constexpr TestPointTuning kDefaultTestPointTuning;

}  // namespace conjux
