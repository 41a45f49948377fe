// Validates a model without sampling it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/model/model.hpp"

namespace conjux {

// Throws Error if a check fails; otherwise returns one line per check.
std::vector<std::string> check_model(const Model& model, std::uint64_t seed);

}  // namespace conjux
