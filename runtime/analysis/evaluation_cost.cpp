#include "runtime/analysis/evaluation_cost.hpp"

#include <algorithm>
#include <vector>

#include "runtime/expr/block_function.hpp"
#include "runtime/expr/scan.hpp"

namespace conjux {

GraphCost estimate_graph_cost(std::span<const Column> columns, const EvaluationTuning& tuning) {
  std::vector<Expr> roots;
  for (const Column& column : columns) roots.push_back(column.values);
  GraphCost cost;
  for (const Expr& node : collect_nodes(roots)) {
    ++cost.node_count;
    if (node.is_constant()) continue;
    const bool is_sum = node->kind == Kind::Reduce || node->kind == Kind::ScatterAdd;
    const auto entry_count = static_cast<double>(is_sum ? node->index.size() : node->row_count);
    cost.entry_count += entry_count;
    cost.evaluation_ns += tuning.node_cost_ns + tuning.entry_cost_ns * entry_count;
    if (node->kind == Kind::Scan) cost.evaluation_ns += node->scan->function->cost_ns;
    if (node->kind == Kind::Block)
      cost.evaluation_ns += node->block_function->cost_ns * static_cast<double>(count_blocks(node));
  }
  return cost;
}

GraphCost estimate_single_site_graph_cost(std::span<const Column> columns, ElementSet& target,
                                          const EvaluationTuning& tuning) {
  GraphCost total;
  for (const Column& column : columns) {
    const Incidence incidence = target.compute_incidence(column.values, column.size);
    const double pass_count =
        std::max(1.0, static_cast<double>(incidence.shared.size()) +
                          static_cast<double>(incidence.indices.size()) / static_cast<double>(column.size));
    const GraphCost cost = estimate_graph_cost(std::span(&column, 1), tuning);
    total.node_count += pass_count * cost.node_count;
    total.entry_count += pass_count * cost.entry_count;
    total.evaluation_ns += pass_count * cost.evaluation_ns;
  }
  return total;
}

}  // namespace conjux
