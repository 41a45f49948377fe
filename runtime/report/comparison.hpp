// A comparison of models as text, without its warnings.
#pragma once

#include <string>

#include "runtime/types/comparison.hpp"

namespace conjux {

std::string comparison_text(const Comparison& comparison);

}  // namespace conjux
