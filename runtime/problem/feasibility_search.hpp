// Moves a zero-density state to a feasible one, by a local search that minimises the constraint violations.
#pragma once

#include <map>
#include <vector>

#include "runtime/mcmc/update.hpp"

namespace conjux {

class FeasibilitySearch {
 public:
  // `joint` must outlive this object.
  explicit FeasibilitySearch(const JointDensity& joint);

  // Returns the remaining penalty: zero for a feasible state.
  double run(ChainState& chain, std::size_t round_count);

 private:
  // Elements of which no row reads two, and for each the penalty of the rows that read it.
  struct Group {
    LatentVariable latent;
    Program penalty;
  };

  const std::vector<Group>& get_groups(std::size_t latent_index);
  [[nodiscard]] IndexList find_violating_elements(const Evaluator& penalties) const;

  const JointDensity& joint_;
  Program penalties_;  // of each row of each factor
  std::vector<KernelFactory> forest_kernels_;
  std::map<std::size_t, std::vector<Group>> groups_;
};

}  // namespace conjux
