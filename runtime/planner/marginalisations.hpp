// The joint densities, with more and more variables integrated out, on which a plan may run.
#pragma once

#include "runtime/sampling/collapse.hpp"

namespace conjux {

struct Marginalisations {
  CollapsedJoint without_discrete;
  CollapsedJoint without_effects;  // conjugate effects are integrated out as well
  CollapsedJoint smallest;         // and a normal block, if there is one
};

inline Marginalisations marginalise_further(CollapsedJoint without_discrete, StateAllocator& allocator) {
  Marginalisations result{without_discrete, without_discrete};
  const bool has_effects = marginalise_conjugate_effects(result.without_effects, allocator);
  result.smallest = result.without_effects;
  marginalise_normal_block(result.smallest, allocator);
  // With their precisions integrated out, normal variables are no longer normal, so the other order is tried too.
  const auto count_elements = [](const CollapsedJoint& collapsed) {
    return collect_elements(collapsed.joint.latents).size();
  };
  if (has_effects && marginalise_normal_block(without_discrete, allocator) &&
      count_elements(without_discrete) < count_elements(result.smallest))
    result.smallest = std::move(without_discrete);
  return result;
}

}  // namespace conjux
