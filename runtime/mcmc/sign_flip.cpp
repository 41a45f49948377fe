#include "runtime/mcmc/sign_flip.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/types/tuning/symmetry.hpp"

namespace conjux {
namespace {

class SignFlipKernel final : public TransitionKernel {
 public:
  SignFlipKernel(IndexList elements, const Program& density, double probability, ChainState& chain)
      : elements_(std::move(elements)),
        density_(density, chain.state),
        chain_(chain),
        probability_(probability),
        cost_ns_(2 * density.get_cost_ns()) {}

  void run_step() override { propose_flip(probability_); }
  void run_warmup_step(std::size_t /*iteration*/, std::size_t /*total*/) override { propose_flip(0.5); }

 private:
  void propose_flip(double probability) {
    if (chain_.random.uniform() > probability) return;
    chain_.cost_ns += cost_ns_;
    density_.run();
    const double old_log_density = density_[0][0];
    negate_elements();
    density_.run();
    if (!(density_[0][0] - old_log_density > -chain_.random.exponential())) negate_elements();
  }

  void negate_elements() {
    for (std::size_t i = 0; i < elements_.size(); ++i) chain_.state[elements_[i]] *= -1;
  }

  IndexList elements_;
  Evaluator density_;
  ChainState& chain_;
  double probability_;
  double cost_ns_;
};

// The elements of an expression that only gathers them, possibly with constants among them.
IndexList find_gathered_elements(const Expr& e) {
  const auto is_computation = [](const Expr& node) {
    return node->kind != Kind::Load && node->kind != Kind::Gather && node->kind != Kind::Concat && !node.is_constant();
  };
  const auto is_gather_only = [&](const Expr& node) {
    return !is_computation(node) && std::ranges::none_of(node->args, is_computation);
  };
  return is_gather_only(e) && std::ranges::none_of(collect_nodes(e), is_computation) ? find_read_elements({&e, 1})
                                                                                     : IndexList();
}

}  // namespace

std::vector<IndexList> find_sign_flip_groups(const JointDensity& joint) {
  const IndexList latent_elements = collect_elements(joint.latents);
  std::vector<bool> is_unbounded(latent_elements.get_max() + 1);
  for (const LatentVariable& latent : joint.latents) {
    for (std::size_t i = 0; i < latent.elements.size() && latent.is_unbounded_real(); ++i)
      is_unbounded[latent.elements[i]] = true;
  }
  const auto select_unbounded = [&](const IndexList& elements) {
    return elements.take(IndexList::find_all(elements.size(), [&](std::size_t i) {
      return elements[i] <= latent_elements.get_max() && is_unbounded[elements[i]];
    }));
  };
  std::vector<IndexList> groups;
  for (const Factor& factor : joint.factors) {
    for (const Expr& node : collect_nodes(factor.value)) {
      if (!node.is(Op::Mul) || node[0].is_uniform() || node[1].is_uniform() || node[0].is_constant() ||
          groups.size() == kDefaultSymmetryTuning.max_sign_flip_groups)
        continue;
      const IndexList left = find_gathered_elements(node[0]);
      const IndexList right = left.empty() ? left : find_gathered_elements(node[1]);
      if (select_unbounded(left).empty() || select_unbounded(right).empty()) continue;
      const IndexList operand_elements = find_unique(concatenate({left, right})).values;
      const IndexList elements = select_unbounded(operand_elements);
      if (!std::ranges::contains(groups, elements)) groups.push_back(elements);
    }
  }
  return groups;
}

std::vector<Update> make_sign_flip_updates(const JointDensity& joint, double probability) {
  std::vector<Update> updates;
  for (const IndexList& elements : find_sign_flip_groups(joint)) {
    ElementSet element_set(elements);
    const std::vector<Factor> factors = joint.select_factors_reading(element_set);
    std::vector<LatentVariable> flipped_latents = joint.latents;
    std::erase_if(flipped_latents, [lookup = IndexLookup(elements)](const LatentVariable& latent) {
      return !lookup.overlaps(latent.elements);
    });
    updates.push_back(
        {.step = {collect_names(flipped_latents), "reflection", "",
                  "Their product is invariant to flipping both signs, so a Metropolis-Hastings step sometimes "
                  "proposes that."},
         .elements = elements,
         .factors = factors,
         .make_kernel = [elements, probability,
                         density = Program({{sum_merged_factors(factors), 1}})](ChainState& chain) {
           return std::make_unique<SignFlipKernel>(elements, density, probability, chain);
         }});
  }
  return updates;
}

}  // namespace conjux
