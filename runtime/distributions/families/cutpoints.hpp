// Helpers for families whose second argument is a vector of cutpoints.
#pragma once

#include "runtime/distributions/families/common.hpp"

namespace conjux::families {

// The k-th cutpoint, 1-based, with -inf at index 0 and +inf after the last.
inline Expr get_cutpoint(Arguments a, const Expr& k) {
  return select_element(concatenate_arrays(std::vector{make_scalar(-kInfinity), a.arrays[1], make_scalar(kInfinity)}),
                        k);
}

inline std::vector<Requirement> require_ascending_cutpoints(Arguments a) {
  const std::size_t gap_count = a.arrays[1].size() - 1;
  if (gap_count == 0) return {};
  const auto take_cutpoints = [&](std::size_t first) {
    return take_elements(a.arrays[1], IndexList::make_strided(first, gap_count), {gap_count});
  };
  return {{take_cutpoints(0), take_cutpoints(1), "the cuts must be in ascending order"}};
}

inline double count_cutpoints(Arguments a) { return static_cast<double>(a.arrays[1].size()); }

}  // namespace conjux::families
