#include "runtime/mcmc/direct_draw.hpp"

#include <cmath>

#include "runtime/expr/context.hpp"
#include "runtime/types/tuning/kernel_costs.hpp"

namespace conjux {
namespace {

struct DirectDraw {
  Program program;
  std::vector<IndexList> elements;
  IndexList normal_elements;
  double cost_ns = 0;
};

struct SharedScratch {
  std::optional<Buffer> buffer;
};

class DirectDrawKernel final : public TransitionKernel {
 public:
  DirectDrawKernel(DirectDraw direct_draw, ChainState& chain) : direct_draw_(std::move(direct_draw)), chain_(chain) {
    if (direct_draw_.program.get_scratch_size() <= kDefaultKernelCostTuning.max_owned_workspace_size)
      owned_evaluator_.emplace(direct_draw_.program, chain.state, &chain.random);
  }

  void run_step() override {
    if (owned_evaluator_) return assign_values(*owned_evaluator_);
    // Large workspaces belong to the thread, so that memory does not grow with the number of chains.
    auto& thread_workspace = get_thread_workspace<SharedScratch>().buffer;
    if (!thread_workspace || thread_workspace->size() < direct_draw_.program.get_scratch_size())
      thread_workspace.emplace(direct_draw_.program.get_scratch_size());
    Evaluator evaluator(direct_draw_.program, chain_.state, &chain_.random, &*thread_workspace);
    assign_values(evaluator);
  }

 private:
  void assign_values(Evaluator& evaluator) {
    const auto& [program, elements, normal_elements, cost_ns] = direct_draw_;
    chain_.cost_ns += cost_ns;
    if (!normal_elements.empty())
      chain_.random.fill_normal({&chain_.state[normal_elements[0]], normal_elements.size()});
    evaluator.run();
    for (std::size_t k = 0; k < elements.size(); ++k) {
      const std::span<const double> values = evaluator[k];
      if (!std::isnan(values.size() == 1 ? values[0] : sum(values.data(), values.size()))) continue;
      ++chain_.failure_count;
      return;
    }
    for (std::size_t k = 0; k < elements.size(); ++k) store_elements(evaluator[k], elements[k], chain_.state);
  }

  DirectDraw direct_draw_;
  ChainState& chain_;
  std::optional<Evaluator> owned_evaluator_;
};

}  // namespace

KernelFactory make_direct_draw_factory(const std::vector<IndexedValues>& values, const IndexList& normal_elements) {
  DirectDraw direct_draw{.normal_elements = normal_elements,
                         .cost_ns = 10 + 4 * static_cast<double>(normal_elements.size())};
  std::vector<Column> outputs;
  for (const auto& [value, elements] : values) {
    outputs.push_back({value, elements.size()});
    direct_draw.elements.push_back(elements);
    direct_draw.cost_ns += 0.5 * static_cast<double>(elements.size());
  }
  direct_draw.program = Program(outputs);
  direct_draw.cost_ns += direct_draw.program.get_cost_ns();
  return [direct_draw](ChainState& chain) { return std::make_unique<DirectDrawKernel>(direct_draw, chain); };
}

}  // namespace conjux
