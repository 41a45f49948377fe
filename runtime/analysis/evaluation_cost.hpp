// Estimates of the cost of expressions, without compiling them.
#pragma once

#include <span>

#include "runtime/analysis/joint_density.hpp"
#include "runtime/types/tuning/evaluation.hpp"

namespace conjux {

struct GraphCost {
  double node_count = 0;
  double entry_count = 0;  // rows, summed over the nodes that are not constant
  double evaluation_ns = 0;
};

GraphCost estimate_graph_cost(std::span<const Column> columns, const EvaluationTuning& tuning);

inline GraphCost estimate_graph_cost(std::span<const Factor> factors, const EvaluationTuning& tuning) {
  return estimate_graph_cost(collect_columns(factors), tuning);
}

// The cost of evaluating each row once for each element of `target` that it reads, as single-site updates do.
GraphCost estimate_single_site_graph_cost(std::span<const Column> columns, ElementSet& target,
                                          const EvaluationTuning& tuning);

}  // namespace conjux
