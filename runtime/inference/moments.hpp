// The normal with the posterior's mean and variance.
#pragma once

#include "runtime/types/posterior.hpp"

namespace conjux {

// Replaces a summarised posterior by that normal, and its draws, if it has any, by draws from it.
// `first_chain` is one-based. Throws Error if a moment does not exist.
void match_moments(Posterior& posterior, bool needs_draws, std::uint64_t seed, std::size_t first_chain);

}  // namespace conjux
