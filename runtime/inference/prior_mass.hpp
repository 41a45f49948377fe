// The prior probability that every distribution's arguments are valid.
#pragma once

#include "runtime/problem/problem.hpp"

namespace conjux {

struct ValidPriorMass {
  double log_value = 0;  // -inf if no draw was valid, and NaN if the prior cannot be simulated
  double standard_error = 0;
};

// Invalid arguments confine the prior, so a marginal likelihood must be divided by this probability. It is estimated by
// forward simulation, unless the ranges of the arguments prove that it is 1. The priors must be proper.
ValidPriorMass estimate_valid_prior_mass(const Problem& problem, std::uint64_t seed);

// Whether that probability is not 1. It stops at the first invalid draw.
bool is_prior_confined(const Problem& problem);

}  // namespace conjux
