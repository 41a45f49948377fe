// Monitors a limit that the posterior should not approach.
#pragma once

#include "runtime/mcmc/update.hpp"

namespace conjux {

// Changes no element. At every `period`th step, adds `period` to the chain's `counter` if `excess` is positive.
Update make_limit_monitor(const Expr& excess, std::size_t period, std::size_t ChainState::* counter);

}  // namespace conjux
