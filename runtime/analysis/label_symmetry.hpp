// Label switching: the labels of a mixture, and the parameters that are permuted with them.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "runtime/analysis/joint_density.hpp"
#include "runtime/expr/program.hpp"

namespace conjux {

// Swaps the parameters of two components. It is a volume-preserving involution.
struct ComponentSwap {
  std::vector<std::pair<Position, Position>> pairs;
  std::vector<std::pair<Position, double>> reflections;  // x becomes the constant minus x, as pi becomes 1 - pi
};

struct LabelSymmetry {
  std::string name;
  IndexList elements;
  double first_label = 0;
  std::vector<ComponentSwap> swaps;  // of component 0 with each of the others

  [[nodiscard]] std::size_t get_component_count() const { return swaps.size() + 1; }
  void swap_parameters(std::size_t a, std::size_t b, State& state) const;
  // Swaps the parameters and the labels that index them.
  void swap_components(std::size_t a, std::size_t b, State& state) const;
};

// A symmetry without labels: element k of every vector belongs to component k.
LabelSymmetry make_permutation_symmetry(std::span<const IndexList> vectors);

// The discrete variables that select between parameter sets of the same form, and the vectors that are sorted before
// use. The posterior need not be symmetric.
std::vector<LabelSymmetry> find_label_symmetries(const JointDensity& joint);

// Candidates for a mixture that has no labels: vectors of one length that a likelihood reads through the log of a sum.
std::vector<LabelSymmetry> find_unlabelled_mixtures(const JointDensity& joint);

// Whether `columns` are invariant under every swap, at each of `states`.
bool is_invariant(std::span<const Column> columns, const LabelSymmetry& symmetry, std::span<const State> states);

}  // namespace conjux
