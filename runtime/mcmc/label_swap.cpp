#include "runtime/mcmc/label_swap.hpp"

namespace conjux {
namespace {

class LabelSwapKernel final : public TransitionKernel {
 public:
  LabelSwapKernel(LabelSymmetry symmetry, const Program& density, ChainState& chain)
      : symmetry_(std::move(symmetry)),
        density_(density, chain.state),
        chain_(chain),
        cost_ns_(2 * density.get_cost_ns()) {}

  void run_step() override {
    // Swapping at every step would only alternate between two permutations of equal posterior mass.
    if (chain_.random.uniform() < 0.5) return;
    const std::size_t a = chain_.random.below(symmetry_.get_component_count());
    const std::size_t b =
        (a + 1 + chain_.random.below(symmetry_.get_component_count() - 1)) % symmetry_.get_component_count();
    const double old_log_density = compute_log_density();
    saved_complements_.clear();
    for (const auto& complement : symmetry_.swaps[0].reflections)
      saved_complements_.emplace_back(complement.first, chain_.state[complement.first]);
    symmetry_.swap_components(a, b, chain_.state);
    chain_.cost_ns += cost_ns_ + 2 * static_cast<double>(symmetry_.elements.size());
    if (compute_log_density() - old_log_density > -chain_.random.exponential()) {
      ++chain_.label_swap_count;
      return;
    }
    symmetry_.swap_components(a, b, chain_.state);
    for (const auto& [element, value] : saved_complements_) chain_.state[element] = value;  // 1 - (1 - p) is rounded
  }

 private:
  double compute_log_density() {
    density_.run();
    return density_[0][0];
  }

  LabelSymmetry symmetry_;
  Evaluator density_;
  ChainState& chain_;
  double cost_ns_;
  std::vector<std::pair<Position, double>> saved_complements_;
};

}  // namespace

Update make_label_swap_update(const LabelSymmetry& symmetry, const JointDensity& joint) {
  return {.step = {{"labels of " + symmetry.name},
                   "label swap",
                   "",
                   "The components are not exchangeable, so a Metropolis-Hastings step proposes to swap two of them. "
                   "Without it a chain would stay in its initial permutation of the labels."},
          .make_kernel = [symmetry, density = Program({{sum_merged_factors(joint.factors), 1}})](ChainState& chain) {
            return std::make_unique<LabelSwapKernel>(symmetry, density, chain);
          }};
}

}  // namespace conjux
