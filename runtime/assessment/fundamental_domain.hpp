// One of the regions of equal mass into which label switching divides a posterior.
#pragma once

#include <optional>

#include "runtime/analysis/label_symmetry.hpp"
#include "runtime/assessment/permutation_sum.hpp"
#include "runtime/sampling/relabelling_reference.hpp"

namespace conjux {

// Chains may stay in one permutation of a mixture's labels or switch between several. In both cases their draws,
// relabelled into one fundamental domain, are a sample from it, and the marginal likelihood is the domain's mass times
// the number of permutations. Where the components are only nearly exchangeable, they are a sample from the sum of the
// density over the permutations, and the marginal likelihood is the integral of that sum over the domain.
class FundamentalDomain {
 public:
  // `collapsed` is `full` with some variables marginalised, and each point holds the values of its elements. Returns
  // nullopt if its symmetries cannot be distinguished.
  static std::optional<FundamentalDomain> create(const JointDensity& full, const JointDensity& collapsed,
                                                 std::vector<std::vector<double>> points, State& state);

  // Relabels `state` into the domain. Returns false if it was already inside.
  bool relabel_state(State& state) const;
  // Of the exact symmetries.
  [[nodiscard]] double compute_log_permutation_count() const;
  // One for each inexact symmetry.
  [[nodiscard]] std::vector<PermutationSum> make_permutation_sums(ChainState& chain) const;

 private:
  // Inside the domain, each component is the one closest to its own reference.
  struct SymmetryGroup {
    LabelSymmetry symmetry;
    std::vector<std::vector<Position>> keys;
    std::vector<double> means;  // of each key's elements, in key order
    std::vector<double> sds;
    std::optional<Program> asymmetric_density;  // the factors that a permutation changes, if any

    [[nodiscard]] Transpositions find_swaps(const State& state) const;
    void fit_references(const IndexList& elements, std::span<const std::vector<double>> points);
  };

  std::vector<SymmetryGroup> groups_;
};

}  // namespace conjux
