// Sizes and costs by which transition kernels manage their memory and account for their time.
#pragma once

#include <cstddef>

namespace conjux {

struct KernelCostTuning {
  std::size_t max_owned_workspace_size = 1U << 17U;  // values (1 MB); larger workspaces are shared by a thread's chains
  double exception_cost_ns = 20'000;                 // of a prior draw with invalid arguments, which unwinds the stack
};

inline constexpr KernelCostTuning kDefaultKernelCostTuning;

}  // namespace conjux
