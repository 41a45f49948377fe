// Tuning constants for finding the symmetries of a posterior, and for ordering the components of a mixture.
#pragma once

#include <cstddef>

namespace conjux {

struct SymmetryTuning {
  double max_label_range = 50;                 // of a label's values; the pairs of components grow quadratically
  std::size_t max_sorted_length = 50;          // the same limit for the elements of a sorted vector ...
  std::size_t max_unlabelled_components = 50;  // ... and for the components of a mixture without labels
  std::size_t max_swapped_pairs = 5000;        // of elements in one swap; the bounds of each pair are compared
  // With small finite supports, a state may be symmetric by chance, so this many with random discrete values are tested
  // too ...
  std::size_t random_state_count = 16;
  std::size_t max_randomised_elements = 100;  // ... in a model this small, where that is likely
  std::size_t max_sign_flip_groups = 10;      // each flip costs an evaluation of the density
  std::size_t max_tracked_labels = 300;  // a subset identifies the permutation, at a cost independent of the data size
  // Components are tied within these numbers of posterior sds: six times the error of the optimiser, or that of a mean
  // of the reference's draws.
  double peak_tolerance = 0.03;
  double mean_tolerance = 0.5;
};

inline constexpr SymmetryTuning kDefaultSymmetryTuning;

}  // namespace conjux
