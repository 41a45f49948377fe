// Reads CSV files of draws as one run.
#pragma once

#include <filesystem>
#include <span>

#include "runtime/types/draws.hpp"

namespace conjux {

// Chains are ordered by number. The files have no column types, so a column is discrete if all its values are integers,
// and constant if they are all equal. Throws Error.
Draws read_draws(std::span<const std::filesystem::path> paths);

}  // namespace conjux
