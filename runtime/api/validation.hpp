// Checks of the arguments that the public calls share. Each throws Error.
#pragma once

#include "runtime/api/conjux.hpp"

namespace conjux {

// A file of definitions alone can be checked, but has no posterior.
void require_statements(const syntax::Program& program);

void validate_settings(const Settings& settings);

}  // namespace conjux
