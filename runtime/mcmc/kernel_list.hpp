// The transition kernels of a list of updates on one chain.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runtime/mcmc/update.hpp"

namespace conjux {

using KernelList = std::vector<std::unique_ptr<TransitionKernel>>;

inline KernelList make_kernels(std::span<const Update> updates, ChainState& chain) {
  KernelList kernels;
  for (const Update& update : updates) kernels.push_back(update.make_kernel(chain));
  return kernels;
}

}  // namespace conjux
