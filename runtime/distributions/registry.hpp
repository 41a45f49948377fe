// The families that models can name.
#pragma once

#include <string_view>
#include <vector>

#include "runtime/distributions/family.hpp"

namespace conjux {

// The built-in families in the order of the build list, then those registered. They live as long as the program.
std::vector<const Family*> get_all_families();
const Family* find_family(std::string_view name);
bool is_built_in(const Family& family);
// Throws Error if the name is taken or the family has no density.
void register_family(Family family);

}  // namespace conjux
