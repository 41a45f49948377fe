// Tests of the families that users define, in a model's text or in C++.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/model/model.hpp"

namespace conjux {

// Throws Error if such a family would make the posterior wrong: its total mass depends on a latent variable, or a
// clause that the run uses contradicts its density. Returns whether every total mass is 1, as the marginal likelihood
// requires.
bool require_normalised(const Model& model, std::uint64_t seed);

// Checks every family that the model defines, used or not, and every registered one that it uses, at several arguments.
// Throws Error if a check fails; otherwise returns one line per family.
std::vector<std::string> check_families(const Model& model, std::uint64_t seed);

}  // namespace conjux
