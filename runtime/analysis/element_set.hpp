// A set of state elements (the target of an analysis), and which rows of an expression read them.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "runtime/expr/array.hpp"
#include "runtime/expr/traverse.hpp"

namespace conjux {

// Elements are identified by their index in the target.
struct Incidence {
  std::vector<Position> shared;      // read by every row
  std::vector<Position> row_starts;  // offsets into `indices`; empty if all elements are shared
  std::vector<Position> indices;

  [[nodiscard]] std::span<const Position> get_row_indices(std::size_t row) const {
    if (row_starts.empty()) return {};
    return {indices.data() + row_starts[row], indices.data() + row_starts[row + 1]};
  }
};

class ElementSet {
 public:
  // Unless `is_exact`, the incidence of a long recurrence may be over-approximated.
  explicit ElementSet(const IndexList& elements, bool is_exact = false)
      : elements_(elements), reads_(elements), is_exact_(is_exact) {}

  [[nodiscard]] const IndexList& get_elements() const { return elements_; }
  [[nodiscard]] std::size_t size() const { return elements_.size(); }
  [[nodiscard]] Position find_index(Position address) const { return reads_.find_index(address); }
  bool is_read_by(const Expr& e) { return reads_(e); }
  ExprPredicate get_read_predicate() { return std::ref(reads_); }

  Incidence compute_incidence(const Expr& e, std::size_t row_count);
  Incidence compute_incidence(std::span<const Array> arrays, std::size_t row_count);
  IndexList find_reading_rows(const Expr& e, std::size_t row_count);
  // The element that each row reads, if every row reads exactly one.
  std::optional<IndexList> find_row_elements(const Expr& e, std::size_t row_count);
  // Replaces, row by row, each load of the target in `e`. `make_value` receives the index that each row loads. Returns
  // nullopt if the target is also read across rows.
  std::optional<Expr> replace_loads(const Expr& e, const std::function<Expr(const IndexList& indices)>& make_value);

 private:
  const Incidence& get_leaf_incidence(const Expr& leaf);
  const Incidence* find_scalar_incidence(const Expr& e);
  Incidence compute_leaf_incidence(const Expr& leaf);
  Incidence compute_group_incidence(const Expr& e, const IndexList& groups, std::size_t group_count);
  [[nodiscard]] IndexList find_load_indices(const Expr& load) const;

  IndexList elements_;
  DependencyTest reads_;
  bool is_exact_;
  ExprMap<Incidence> leaf_cache_;
  ExprMap<std::optional<Incidence>> scalar_cache_;
};

// Every element that the expressions load, in ascending order.
IndexList find_read_elements(std::span<const Expr> roots);
IndexList find_read_elements(std::span<const Column> columns);

// Graph colouring: splits the target's indices into groups such that no row of `tables` reads two elements of one
// group.
std::vector<IndexList> colour_elements(ElementSet& target, std::span<const Column> tables);

}  // namespace conjux
