// Latent variables with a fixed sum: one of them is a function of the others.
#pragma once

#include <vector>

#include "runtime/analysis/joint_density.hpp"

namespace conjux {

// Substitutes `solved` for its elements, which must not be latent, throughout `joint` and `differences`.
void substitute_solution(JointDensity& joint, const IndexedValues& solved, std::vector<Factor>& differences);

// A simplex component with zero concentration is zero. Restricts the relations to the other components, and returns the
// elements that become fixed.
std::vector<IndexedValues> remove_zero_components(std::vector<Relation>& relations, const Model& model);

// Constrains each row of `differences` to zero. A row that is linear in a latent element is solved for it; any other
// becomes a condition.
void impose_sum_constraints(JointDensity& joint, std::vector<Factor> differences, const DependencyGraph& graph);

}  // namespace conjux
