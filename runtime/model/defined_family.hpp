// Converts a `distribution` block to a Family.
#pragma once

#include "runtime/model/interpreter.hpp"

namespace conjux {

// The block and the definitions that it may use must outlive the family.
Family make_user_defined_family(const syntax::DistributionDefinition& block, const Definitions& definitions);

}  // namespace conjux
