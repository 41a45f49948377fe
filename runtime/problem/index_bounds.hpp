// Detects latent indices that can be out of bounds or select a missing element, which would silently truncate a prior.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "runtime/expr/traverse.hpp"
#include "runtime/problem/missing_elements.hpp"
#include "runtime/problem/problem.hpp"

namespace conjux {

// The latent indices that range analysis cannot prove to be in bounds.
std::vector<SampledIndex> find_unbounded_indices(const Problem& problem);
// Makes an element that is out of bounds read as `replacement` or, without one, as the first or last of its array.
// It also fills the `missing` elements, since the first or last may be one.
Rewriter make_index_patch(const Problem& problem, const MissingElements& missing, bool use_last,
                          std::optional<double> replacement = {});
// Throws Error unless `value` is an integer from 1 to `extent`.
void require_index_value_in_bounds(double value, std::size_t extent, const Span& location);

// Throws Error if it finds an otherwise feasible state whose density reads a missing or out-of-bounds element. It
// searches only where there may be one, and finds only states with appreciable prior probability.
void require_indices_in_bounds(Problem& problem);

}  // namespace conjux
