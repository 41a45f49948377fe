#include "runtime/mcmc/constrained_block.hpp"

namespace conjux {
namespace {

struct ConstrainedBlock {
  Update unconstrained;
  Program constraints;
  std::vector<Update> fallbacks;
};

class ConstrainedBlockKernel final : public TransitionKernel {
 public:
  ConstrainedBlockKernel(std::shared_ptr<const ConstrainedBlock> block, ChainState& chain)
      : block_(std::move(block)),
        unconstrained_(block_->unconstrained.make_kernel(chain)),
        constraints_(block_->constraints, chain.state),
        chain_(chain),
        saved_values_(block_->unconstrained.elements.size()) {
    for (const Update& update : block_->fallbacks) fallbacks_.push_back(update.make_kernel(chain));
  }

  void run_step() override {
    load_elements(chain_.state, block_->unconstrained.elements, saved_values_);
    unconstrained_->run_step();
    constraints_.run();
    chain_.cost_ns += block_->constraints.get_cost_ns();
    if (constraints_[0][0] == 0) return;
    store_elements(saved_values_, block_->unconstrained.elements, chain_.state);
    for (const auto& kernel : fallbacks_) kernel->run_step();
  }

 private:
  std::shared_ptr<const ConstrainedBlock> block_;
  std::unique_ptr<TransitionKernel> unconstrained_;
  std::vector<std::unique_ptr<TransitionKernel>> fallbacks_;
  Evaluator constraints_;
  ChainState& chain_;
  std::vector<double> saved_values_;
};

}  // namespace

Update make_constrained_block_update(Update unconstrained, std::span<const Factor> constraints,
                                     std::vector<Update> fallbacks) {
  Update update{.step = unconstrained.step,
                .elements = unconstrained.elements,
                .factors = unconstrained.factors,
                .add_derivation = unconstrained.add_derivation};
  update.step.reason += " If that draw violates a joint constraint, they are drawn one at a time instead.";
  update.factors.insert(update.factors.end(), constraints.begin(), constraints.end());
  const auto block = std::make_shared<const ConstrainedBlock>(ConstrainedBlock{
      std::move(unconstrained), Program({{sum_merged_factors(constraints), 1}}), std::move(fallbacks)});
  update.make_kernel = [block](ChainState& chain) { return std::make_unique<ConstrainedBlockKernel>(block, chain); };
  return update;
}

}  // namespace conjux
