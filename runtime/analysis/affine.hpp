// Expressions as sparse affine functions of a target element set.
#pragma once

#include <optional>
#include <vector>

#include "runtime/analysis/element_set.hpp"

namespace conjux {

// Entry i adds coefficient[i] times target element columns[i] to row rows[i].
struct JacobianBlock {
  Expr coefficient;
  IndexList rows;
  IndexList columns;
};

struct AffineForm {
  Expr offset;
  std::vector<JacobianBlock> jacobian;
};

// The index pairs (i, j) with left[i] == right[j].
std::pair<IndexList, IndexList> find_matching_pairs(const IndexList& left, const IndexList& right);

class AffineAnalyser {
 public:
  explicit AffineAnalyser(ElementSet& target) : target_(target) {}
  // Returns nullopt if `e` is not affine in the target, or if its Jacobian blocks exceed the cost budget.
  std::optional<AffineForm> operator()(const Expr& e, std::size_t row_count);

 private:
  std::optional<AffineForm> compute_form(const Expr& e);
  std::optional<AffineForm> expand_operation(const Expr& e);
  std::optional<AffineForm> expand_parts(const Expr& e);
  std::optional<AffineForm> expand_scan(const Expr& e);

  ElementSet& target_;
  ExprMap<std::optional<AffineForm>> cache_;
  double budget_ns_ = 3e8;  // approximate
};

}  // namespace conjux
