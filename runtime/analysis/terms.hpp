// Expands a log density into the terms that involve a target.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/analysis/joint_density.hpp"

namespace conjux {

// The sum over the rows of weight * value. Every row of the value reads the target, and the weight does not.
struct Term {
  Expr weight;
  Expr value;
  std::size_t row_count = 1;
  Span span;
  // Set if the value reads the target only through this DynamicGather and others like it, one element in each row.
  std::optional<Expr> gather{};
};

// The reason why an analysis does not apply.
struct Rejection {
  std::string reason;
  Span span;
  std::optional<Expr> offending_term;
};

// Terms that do not involve the target are dropped. A latent index is split into cases, unless they are too many or
// `keep_gathers` is set.
std::vector<Term> expand_terms(std::span<const Factor> factors, ElementSet& target, bool keep_gathers = false);

// The same terms of one factor, and the sum of what they leave out.
struct TermExpansion {
  std::vector<Term> terms;
  Expr remainder;
};
TermExpansion expand_factor(const Factor& factor, ElementSet& target);

IndexList find_read_elements(std::span<const Factor> factors);
std::vector<Column> collect_columns(std::span<const Term> terms);

// The element that each row of a term reads, or each row of the table of its gather. Nullopt unless it is exactly one.
std::optional<IndexList> find_term_elements(const Term& term, ElementSet& target);
// Sums a column of the term into the rows that find_term_elements describes.
Expr sum_by_index(const Term& term, const Expr& values);

// The unnormalised log full conditional of each element. No row may read two elements.
Expr make_conditional_log_density(std::span<const Term> terms, ElementSet& target);

}  // namespace conjux
