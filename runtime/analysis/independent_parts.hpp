// The connected components of a joint density's factor graph, which are independent in the posterior.
#pragma once

#include <vector>

#include "runtime/analysis/joint_density.hpp"

namespace conjux {

struct IndependentParts {
  std::size_t count = 0;
  IndexList elements;                // of all the latent variables
  IndexList element_parts;           // the part of each of `elements`
  std::vector<IndexList> row_parts;  // for each factor, the part of each row

  // The joint density of one part.
  [[nodiscard]] JointDensity select_part(const JointDensity& joint, std::size_t part) const;
};

// If there are more than `max_count` components, each part holds several.
IndependentParts find_independent_parts(const JointDensity& joint, std::size_t max_count);

}  // namespace conjux
