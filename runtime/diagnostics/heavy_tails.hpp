// Moments that a rare tail decides, found from the Pareto shape k of the tails of the draws.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "runtime/types/posterior.hpp"

namespace conjux {

// Moment r exists only if k < 1 / r. Removes the sd, and then the mean, where the draws cannot estimate it, and widens
// the mcse of a remaining mean by the part of the tail that the draws did not reach. `sorted` holds all the draws.
void adjust_moments_for_tails(std::span<const double> sorted, Marginal& marginal);

// Appends a note that names the marginals whose moments were removed, if there are any.
void add_heavy_tail_note(std::span<const Marginal> marginals, std::vector<std::string>& notes);

}  // namespace conjux
