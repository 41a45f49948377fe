// Belief propagation on a forest of discrete variables with finite support.
#pragma once

#include <span>
#include <vector>

#include "runtime/expr/index_list.hpp"

namespace conjux {

struct ForestStructure {
  struct Node {
    Position element;
    Position parent;  // kNowhere for a root
    Position edge;
  };
  std::vector<Node> nodes;  // children first
  std::size_t value_count = 0;
  // The tables are one per value, over the nodes; then one per pair of child and parent values, over the edges. Either
  // every edge table has one entry, or every one has an entry per edge.
  std::vector<std::size_t> table_sizes;
};

using PotentialTables = std::span<const double* const>;

// Each function takes tables of log potentials.
double compute_log_normaliser(const ForestStructure& structure, PotentialTables tables);
// The marginal probability of each entry of each table, concatenated.
void compute_marginals(const ForestStructure& structure, PotentialTables tables, double* out);
// Draws a zero-based value for each node, given one uniform variate per node.
void sample_forest(const ForestStructure& structure, PotentialTables tables, const double* uniforms, double* out);

}  // namespace conjux
