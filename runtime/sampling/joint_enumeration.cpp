#include "runtime/sampling/joint_enumeration.hpp"

#include <algorithm>

#include "runtime/analysis/enumeration_weights.hpp"
#include "runtime/analysis/terms.hpp"
#include "runtime/sampling/collapse.hpp"
#include "runtime/types/tuning/enumeration.hpp"

namespace conjux {
namespace {

class SequentialKernel final : public TransitionKernel {
 public:
  SequentialKernel(std::span<const Update> updates, ChainState& chain) {
    for (const Update& update : updates) kernels_.push_back(update.make_kernel(chain));
  }

  void run_step() override {
    for (const auto& kernel : kernels_) kernel->run_step();
  }

 private:
  std::vector<std::unique_ptr<TransitionKernel>> kernels_;
};

}  // namespace

std::vector<Update> make_joint_enumeration_updates(const JointDensity& joint) {
  std::vector<LatentVariable> finite_latents = joint.latents;
  std::erase_if(finite_latents, [](const LatentVariable& latent) {
    return latent.elements.size() > 1 || !find_finite_support(latent);
  });
  const IndexLookup lookup(collect_elements(finite_latents));
  std::vector<Update> updates;
  for (const Factor& factor : joint.factors) {
    if (finite_latents.size() < 2 || !is_condition(factor.value) ||
        updates.size() == kDefaultEnumerationTuning.max_joint_update_count)
      continue;
    const IndexList read_elements = find_read_elements({&factor, 1});
    JointDensity local;
    double combination_count = 1;
    for (std::size_t i = 0; i < read_elements.size(); ++i) {
      if (lookup(read_elements[i]) == kInvalidIndex) continue;
      combination_count *= static_cast<double>(
          find_finite_support(local.latents.emplace_back(finite_latents[lookup(read_elements[i])]))->count);
    }
    ElementSet element_set(collect_elements(local.latents));
    if (element_set.size() < 2 || combination_count > kDefaultEnumerationTuning.max_joint_combination_count ||
        std::ranges::count(updates, element_set.get_elements(), &Update::elements) > 0)
      continue;
    local.factors = joint.select_factors_reading(element_set);
    CollapsedJoint marginalised = marginalise_discrete(local);
    if (!marginalised.joint.latents.empty()) continue;
    updates.push_back(
        {.step = {collect_names(local.latents), "enumeration", "",
                  "A constraint couples them, so they are also drawn jointly."},
         .elements = element_set.get_elements(),
         .factors = local.factors,
         .make_kernel = [collapsed_updates = std::move(marginalised.collapsed_updates)](ChainState& chain) {
           return std::make_unique<SequentialKernel>(collapsed_updates, chain);
         }});
  }
  return updates;
}

}  // namespace conjux
