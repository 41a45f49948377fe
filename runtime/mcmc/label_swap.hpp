// A Metropolis-Hastings step that swaps two components of a mixture whose prior is not exchangeable.
#pragma once

#include "runtime/analysis/label_symmetry.hpp"
#include "runtime/mcmc/update.hpp"

namespace conjux {

// The labels may have been marginalised out of `joint`.
Update make_label_swap_update(const LabelSymmetry& symmetry, const JointDensity& joint);

}  // namespace conjux
