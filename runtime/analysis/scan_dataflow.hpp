// Dataflow analyses of a Scan, which follow its schedule row by row.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "runtime/analysis/element_set.hpp"

namespace conjux {

// Whether an incidence is worth over-approximating by elements that all rows share.
constexpr bool is_too_dense(std::size_t entry_count, std::size_t row_count) {
  constexpr std::size_t kMaxEntries = 400'000;
  constexpr std::size_t kMaxEntriesPerRow = 32;
  return entry_count > kMaxEntries + kMaxEntriesPerRow * row_count;
}

// The elements that each row of `scan` reads, given those of its inputs. With a new element at every step that takes
// quadratic memory, so unless `is_exact`, a large result is over-approximated: every row reads all of them.
Incidence propagate_incidence(const Expr& scan, std::span<const Incidence> inputs, bool is_exact);

// Row selection stops at a Scan. This removes the loads that only its unselected rows need, such as those of a
// forecast.
Expr prune_scan_inputs(const Expr& e);

}  // namespace conjux
