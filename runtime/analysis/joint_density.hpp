// The unnormalised posterior: the latent variables with observed descendants, and the factors of their density.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "runtime/analysis/dependency_graph.hpp"

namespace conjux {

// Allocates auxiliary state elements after the model's own.
struct StateAllocator {
  std::size_t end = 0;
  IndexList allocate(std::size_t count) { return IndexList::make_strided(std::exchange(end, end + count), count); }
};

// A log density in each row. A condition is the log of a comparison.
struct Factor {
  Factor(Expr density, std::size_t count, const Span& source_span);

  Expr value;
  std::size_t row_count;
  Span span;
  std::vector<std::pair<Position, Position>> extents;  // address ranges of the elements that it loads
  bool is_likelihood = false;  // the density of observations; set only in the result of `build_joint_density`

  [[nodiscard]] Factor select_rows(const IndexList& selected_rows) const {
    return {conjux::take(value, selected_rows), selected_rows.size(), span};
  }
  [[nodiscard]] bool may_read(const IndexList& elements) const;
};

// Whether `requirement` holds over the entire prior support.
bool is_always_satisfied(const Requirement& requirement, const DependencyGraph& graph);
bool is_condition(const Expr& e);
// Whether a bound is constant and finite in every row. Such a bound on a latent variable produces no condition.
bool is_fixed_bound(const Expr& bound);

// Latent elements of one variable that share a domain.
struct LatentVariable {
  std::string name;
  Span span;
  IndexList elements;
  Domain domain = Domain::Real;
  Shape shape;       // of one structured value, such as a simplex; empty if elementwise
  Interval support;  // per element
  Range range;
  std::optional<Relation> prior;  // if its values are exactly the elements

  [[nodiscard]] bool is_discrete() const { return domain == Domain::Integer; }
  [[nodiscard]] bool is_elementwise() const { return shape.empty(); }
  [[nodiscard]] bool is_unbounded_real() const {
    return domain == Domain::Real && support.lower.equals(-kInfinity) && support.upper.equals(kInfinity);
  }
  // Whether its prior reads the target.
  [[nodiscard]] bool depends_on(ElementSet& target) const;
  // Only for an elementwise variable.
  [[nodiscard]] LatentVariable select_elements(const IndexList& indices) const;
};

struct JointDensity {
  std::vector<LatentVariable> latents;  // in approximate topological order
  std::vector<Factor> factors;
  std::vector<IndexedValues> determined;  // elements fixed by a sum constraint, as functions of the latents

  // The rows of the factors that read the target, and the rows that do not.
  [[nodiscard]] std::vector<Factor> select_factors_reading(ElementSet& target) const;
  [[nodiscard]] std::vector<Factor> select_factors_not_reading(ElementSet& target) const;
  // Marginalises the variables of `target`: their factors are replaced by `remaining_factors`.
  [[nodiscard]] JointDensity eliminate_latents(ElementSet& target, std::span<const Factor> remaining_factors) const;
};

// For each of `latents`, a joint density of only the factors that may read it. This avoids scanning a model of many
// separate statements once per variable.
std::vector<JointDensity> find_markov_blankets(std::span<const LatentVariable> latents, const JointDensity& joint);

// The elements that have observed descendants. The others can be simulated forward.
std::vector<bool> find_elements_with_observed_descendants(const Model& model, const DependencyGraph& graph);
// With `compact`, sums over many rows of data are precomputed, which makes the formulas less readable.
JointDensity build_joint_density(const Model& model, const DependencyGraph& graph, const std::vector<bool>& elements,
                                 bool compact);

IndexList collect_elements(std::span<const LatentVariable> latents);
std::vector<std::string> collect_names(std::span<const LatentVariable> latents);
// Groups the latents by model variable.
std::vector<std::vector<LatentVariable>> group_by_variable(std::span<const LatentVariable> latents);
std::vector<Column> collect_columns(std::span<const Factor> factors);

// The sum over all rows, unmerged, which is cheap to build.
Expr sum_factors(std::span<const Factor> factors);
// The same sum, with duplicate rows evaluated once.
Expr sum_merged_factors(std::span<const Factor> factors);

}  // namespace conjux
