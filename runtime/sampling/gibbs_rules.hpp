// The rules of the Gibbs schedule. Each stage returns updates for the pending latent variables that its rules win.
#pragma once

#include <span>

#include "runtime/sampling/gibbs.hpp"
#include "runtime/sampling/update_selection.hpp"

namespace conjux {

struct GibbsContext {
  const JointDensity& joint;
  Blocking blocking;
  StateAllocator& allocator;
  UpdateSelector selector;
};

// Rules "spike-slab" and "collapsed-indicator".
Updates select_indicator_updates(std::span<const LatentVariable> pending, const GibbsContext& context);
// Rules "enumeration", "conjugate", "slice" and "nuts".
Updates select_single_variable_updates(std::span<const LatentVariable> pending, const GibbsContext& context);

void append_updates(Updates& destination, Updates source);

}  // namespace conjux
