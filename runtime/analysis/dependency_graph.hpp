// The dependency graph of the latent elements.
#pragma once

#include <span>
#include <vector>

#include "runtime/analysis/element_set.hpp"
#include "runtime/analysis/range.hpp"
#include "runtime/model/model.hpp"

namespace conjux {

// The arrays that the right-hand side of a relation reads.
std::vector<Array> collect_inputs(const Relation& relation);

class DependencyGraph {
 public:
  // Throws Error if a variable depends on itself. `model` must outlive the graph.
  explicit DependencyGraph(const Model& model);
  DependencyGraph(const DependencyGraph&) = delete;

  // The relation that defines an element, or null if the element is not latent.
  [[nodiscard]] const Relation* find_relation(Position address) const;
  // For each element of the model, whether it is one of the given elements or an ancestor of one.
  [[nodiscard]] std::vector<bool> find_ancestors(const IndexList& elements) const;
  // The selected rows of each relation with latent elements, in approximate topological order.
  [[nodiscard]] std::vector<Relation> select_relations(const std::vector<bool>& selected) const;
  // The same rows, split so that each relation depends only on earlier ones.
  [[nodiscard]] std::vector<Relation> split_into_stages(const std::vector<bool>& selected) const;

  Range compute_range(const Expr& e) const { return range_analyser_(e); }

 private:
  struct Table {
    IndexList elements;  // row-major, including observed elements
    IndexLookup element_lookup;
    Incidence parents;
    std::vector<Position> levels;  // per row; a single entry if all parents are shared
    Position shared_level = kInvalidIndex;
    mutable std::optional<Range> range;
  };

  void build_tables(bool is_exact);
  [[nodiscard]] std::size_t get_row(Position address) const;
  [[nodiscard]] IndexList select_rows(std::size_t relation, const std::vector<bool>& selected) const;
  Position compute_level(Position address);
  Range compute_element_range(const IndexList& elements) const;

  const Model& model_;
  std::vector<Table> tables_;               // one per relation
  std::vector<Position> relation_indices_;  // the defining relation of each element
  mutable RangeAnalyser range_analyser_;
};

}  // namespace conjux
