// Undoes label switching: relabels exchangeable components in every draw, by matching their allocations to a reference.
#pragma once

#include <functional>
#include <utility>
#include <vector>

#include "runtime/analysis/label_symmetry.hpp"

namespace conjux {

using Transpositions = std::vector<std::pair<std::size_t, std::size_t>>;

// Ranks are zero-based.
std::vector<std::size_t> compute_ranks(const std::vector<double>& values);
// The transpositions that map each component k to permutation[k].
Transpositions decompose_permutation(std::vector<std::size_t> permutation);

// Lists of elements, one element per component, that the swaps permute as they do the components.
std::vector<std::vector<Position>> find_ordering_keys(const LabelSymmetry& symmetry);
// Only those that lie within `elements`.
std::vector<std::vector<Position>> find_ordering_keys(const LabelSymmetry& symmetry, const IndexList& elements);
// Whether the swaps move some of `elements`, and only among themselves: a marginalised element has no value to swap.
bool can_swap_components(const LabelSymmetry& symmetry, const IndexList& elements);

// Matches components by their parameters, for points that have no allocations.
class ComponentAligner {
 public:
  // `symmetry` must outlive the aligner.
  ComponentAligner(const LabelSymmetry& symmetry, const IndexList& elements);

  // Whether the components have parameters among the elements, and all that they swap is there.
  [[nodiscard]] bool is_usable() const { return !keys_.empty(); }
  [[nodiscard]] const LabelSymmetry& get_symmetry() const { return *symmetry_; }
  [[nodiscard]] double estimate_cost_ns() const;
  // Permutes the parameters in `state` to be close to `target`, which holds the values of the elements.
  void align_parameters(std::span<const double> target, State& state) const;

 private:
  const LabelSymmetry* symmetry_;
  IndexLookup lookup_;
  std::vector<std::vector<Position>> keys_;
};

struct RelabellingReference {
  // One parameter of every component, in the draws from which the reference was estimated.
  struct Key {
    std::vector<Position> elements;
    std::vector<double> means;
    double sd = 0;  // pooled
  };

  LabelSymmetry symmetry;
  IndexList tracked_labels;               // a subset; if empty, the components are sorted in ascending order
  std::vector<double> allocation_counts;  // how often each tracked label took each component
  std::vector<Key> keys;
  bool affects_output = true;  // whether any monitored quantity depends on the labels

  // For each component of `state`, the reference's component that matches it.
  [[nodiscard]] std::vector<std::size_t> find_permutation(const State& state) const;
  [[nodiscard]] Transpositions find_transpositions(const State& state) const {
    return decompose_permutation(find_permutation(state));
  }
  void relabel_state(State& state) const;
  // Component k becomes what component order[k] was.
  void reorder_components(const std::vector<std::size_t>& order);
};

// Uses `step_count` states of one chain, advanced by `run_step`.
RelabellingReference estimate_relabelling_reference(const LabelSymmetry& symmetry, State& state, std::size_t step_count,
                                                    const std::function<void()>& run_step);

}  // namespace conjux
