// A model in plate notation: one node per variable, with its enclosing plates.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace conjux {

struct Model;

struct GraphNode {
  enum class Role : std::uint8_t { Latent, Observed, Derived, Constant };
  std::string name;
  Role role = Role::Constant;
  std::vector<std::size_t> parents;
  std::vector<std::string> plates;  // captions, outermost first; equal captions denote the same plate
};

// In the order of Model::variables. A variable that is read only for its size is not a parent.
std::vector<GraphNode> build_model_graph(const Model& model);

}  // namespace conjux
