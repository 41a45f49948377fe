// Reduces factors to fewer rows with the same sum, so that the cost of a sweep need not grow with the data.
#pragma once

#include <vector>

#include "runtime/analysis/joint_density.hpp"

namespace conjux {

// Keeps each distinct row once, multiplied by its count.
Factor merge_duplicate_rows(const Factor& factor);

// Merges duplicate rows, and reduces squared residuals that are linear in a few features by a QR per group.
std::vector<Factor> compact_factor(const Factor& factor);

}  // namespace conjux
