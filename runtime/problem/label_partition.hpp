// Initial allocations for a mixture. Random labels make all components identical, a saddle point that a chain leaves
// slowly, so these partition the observations instead.
#pragma once

#include <optional>
#include <vector>

#include "runtime/analysis/label_symmetry.hpp"
#include "runtime/mcmc/update.hpp"

namespace conjux {

class LabelPartition {
 public:
  // Returns nullopt unless the labels of `symmetry` belong to rows of observations.
  static std::optional<LabelPartition> find_partition(const LabelSymmetry& symmetry, const Model& model);

  // Groups of roughly equal size, along one random column.
  void assign_by_quantiles(ChainState& chain) const;
  // By the nearest of some centres, drawn as in k-means++, which finds small and distant groups.
  void assign_by_centres(ChainState& chain) const;
  // The same, but all centres except one are the means of the current groups.
  void move_one_centre(ChainState& chain) const;

 private:
  using Centres = std::vector<std::vector<double>>;

  LabelPartition(IndexList elements, const Array& observations, const LabelSymmetry& symmetry);
  [[nodiscard]] double get_observation(std::size_t row, std::size_t column) const {
    return observations_.cells.at(row * observations_.size() + column);
  }
  [[nodiscard]] std::pair<double, std::size_t> find_nearest_centre(std::size_t row, const Centres& centres) const;
  void complete_centres(Centres centres, ChainState& chain) const;

  IndexList elements_;
  Array observations_;           // one row per element
  std::vector<double> weights_;  // of each column in a squared distance
  double first_label_;
  std::size_t label_count_;
};

}  // namespace conjux
