// The unnormalised posterior mass of each value of a discrete variable with finite support.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "runtime/analysis/joint_density.hpp"

namespace conjux {

// Each element takes the values first, first + 1, ..., at most `count` of them.
struct FiniteSupport {
  Expr first;
  std::size_t count = 0;
};

// Returns nullopt unless the variable is discrete and its support is small enough to enumerate.
std::optional<FiniteSupport> find_finite_support(const LatentVariable& latent);

// 0 where `value` is within the element's support, and -inf elsewhere.
Expr make_log_support_indicator(const LatentVariable& latent, const Expr& value, const IndexList& indices);

// The sum of the factors for each element, with the elements set to `value`. No row may read two elements.
Expr make_log_weight(const LatentVariable& latent, std::span<const Factor> factors, const Expr& value);

// Unnormalised log probabilities of the full conditional.
class EnumerationWeights {
 public:
  EnumerationWeights(const LatentVariable& latent, const FiniteSupport& support, std::span<const Factor> factors);
  EnumerationWeights(const FiniteSupport& support, std::size_t element_count, std::vector<Expr> log_weights);

  [[nodiscard]] const FiniteSupport& get_support() const { return support_; }
  [[nodiscard]] const std::vector<Expr>& get_branches() const { return branches_; }
  [[nodiscard]] bool uses_cumulative_sums() const { return uses_cumulative_sums_; }
  [[nodiscard]] Array make_table() const;          // one row per element
  [[nodiscard]] Expr make_log_normaliser() const;  // per element
  [[nodiscard]] Expr make_draw() const;

 private:
  FiniteSupport support_;
  std::size_t element_count_;
  std::vector<Expr> branches_;  // one column per value, with one row per element
  std::optional<Array> table_;  // used instead if values outnumber elements: all in one column
  bool uses_cumulative_sums_ = false;
};

}  // namespace conjux
