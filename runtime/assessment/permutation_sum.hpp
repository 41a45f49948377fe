// The sum of a density over the permutations of components that are nearly, but not exactly, exchangeable.
#pragma once

#include <optional>

#include "runtime/analysis/label_symmetry.hpp"
#include "runtime/mcmc/update.hpp"

namespace conjux {

// Small groups are enumerated. Otherwise the sum is estimated without bias from random permutations. The estimate at a
// posterior draw includes the permutation that was drawn, which keeps bridge sampling consistent.
class PermutationSum {
 public:
  // `log_density` computes the factors that a permutation changes. `chain` must outlive this object.
  PermutationSum(LabelSymmetry symmetry, const Program& log_density, ChainState& chain);

  // Call with a posterior draw in the chain's state, before it is relabelled.
  void record_drawn_permutation() { drawn_log_density_ = compute_log_density(); }
  // The log of the sum over permutations, relative to the chain's state. Consumes the recorded permutation.
  double compute_log_ratio();

 private:
  double compute_log_density();
  void swap_components(std::size_t a, std::size_t b);
  void enumerate_permutations(std::size_t first);

  LabelSymmetry symmetry_;
  ChainState& chain_;
  Evaluator evaluator_;
  double permutation_count_;
  std::size_t max_evaluation_count_;
  std::vector<std::size_t> permutation_;  // that has been applied to the state
  std::vector<double> log_terms_;
  std::optional<double> drawn_log_density_;
};

}  // namespace conjux
