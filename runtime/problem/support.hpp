// The interval to which each observation restricts a scalar parameter.
#pragma once

#include <vector>

#include "runtime/problem/problem.hpp"
#include "runtime/types/posterior.hpp"

namespace conjux {

// The tightest few for each continuous parameter. Throws Error, naming both, if two observations have disjoint
// intervals.
std::vector<SupportInterval> compute_support_intervals(const Problem& problem);

}  // namespace conjux
