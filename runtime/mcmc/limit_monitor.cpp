#include "runtime/mcmc/limit_monitor.hpp"

#include <cmath>

namespace conjux {
namespace {

class LimitMonitor final : public TransitionKernel {
 public:
  LimitMonitor(const Program& excess, std::size_t period, ChainState& chain, std::size_t& counter)
      : excess_(excess, chain.state), counter_(counter), period_(period) {}

  void run_step() override {
    if (++step_count_ % period_ != 0) return;
    excess_.run();
    if (excess_[0][0] > 0) counter_ += period_;
  }

 private:
  Evaluator excess_;
  std::size_t& counter_;
  std::size_t period_;
  std::size_t step_count_ = 0;
};

}  // namespace

Update make_limit_monitor(const Expr& excess, std::size_t period, std::size_t ChainState::* counter) {
  return {.make_kernel = [program = Program({{excess, 1}}), period, counter](ChainState& chain) {
    return std::make_unique<LimitMonitor>(program, period, chain, chain.*counter);
  }};
}

}  // namespace conjux
