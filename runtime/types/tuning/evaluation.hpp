// Counted costs of an expression graph, for estimates that are made before it is compiled.
#pragma once

namespace conjux {

struct EvaluationTuning {
  double node_cost_ns = 3;         // dispatching one instruction
  double entry_cost_ns = 0.5;      // one row of one node: between a vectorised addition and a logarithm
  double node_rewrite_ns = 300;    // rebuilding, simplifying and interning one node
  double node_compile_ns = 2000;   // analysing and compiling one node for a Gibbs update
  double node_memory_bytes = 400;  // a node, its entry in the intern table and its instruction
  double entry_memory_bytes = 20;  // a value, an index and a share of their copies during compilation
  double table_node_count = 5;     // nodes that remain of a factor once its discrete variables have fixed values
};

inline constexpr EvaluationTuning kDefaultEvaluationTuning;

}  // namespace conjux
