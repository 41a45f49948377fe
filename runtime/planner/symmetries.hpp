// Which label symmetries leave the posterior invariant, and in what order exchangeable components are reported.
#pragma once

#include <vector>

#include "runtime/sampling/plan.hpp"

namespace conjux {

// Label symmetries, under which modes are equivalent.
struct Symmetries {
  std::vector<LabelSymmetry> exact;    // the draws are relabelled
  std::vector<bool> affects_output;    // for each of those, whether a monitored quantity depends on the labels
  std::vector<LabelSymmetry> inexact;  // label swaps visit every permutation
};

// Tests `candidates`, and any mixture that has no labels, at a few states of `gibbs`.
Symmetries classify_symmetries(const Problem& problem, std::span<const LabelSymmetry> candidates, const Plan& gibbs,
                               bool raw_labels);

// Numbers the components as the initial values do, if they choose a labelling, and otherwise by their first parameter
// that differs. The values at `maximised_elements` of `peak`, which is in the reference's labelling, are preferred to
// the reference's means, because they are the same for every seed. Returns false if initial values conflict.
bool order_components(const Problem& problem, const State& peak, const IndexList& maximised_elements,
                      RelabellingReference& reference);

}  // namespace conjux
