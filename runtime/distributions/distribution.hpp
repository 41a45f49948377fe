// A family with its arguments for each row of a table, optionally truncated or censored.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "runtime/distributions/family.hpp"

namespace conjux {

// Above this shape or count, a log density in its usual form has a rounding error above 1e-7.
inline constexpr double kLargeShape = 2e7;

// For each parameter, the alternative parameterisation that the user chose.
using Parameterisations = std::vector<const Parameterisation*>;

struct Distribution {
  const Family* family = nullptr;
  std::vector<Array> arguments;         // in their standard parameterisation
  Parameterisations parameterisations;  // null, or absent, for the standard one
  std::optional<Interval> truncation;
  bool renormalised = true;  // BUGS's I(,) is not
  std::optional<Interval> censoring;
  bool has_large_latent_shape = false;  // selects the family's `stable_log_density`

  [[nodiscard]] Arguments get_arguments() const { return {arguments}; }
  [[nodiscard]] const Parameterisation* get_parameterisation(std::size_t k) const {
    return k < parameterisations.size() ? parameterisations[k] : nullptr;
  }
};

// A copy of `distribution` with `transform` applied to every expression.
Distribution transform_expressions(Distribution distribution, const std::function<Expr(const Expr&)>& transform);
Distribution take_rows(Distribution distribution, const IndexList& rows);

// The family's support, narrowed by truncation.
Interval compute_support(const Distribution& distribution);
// Valid only where `make_value_requirements` holds.
Expr log_density(const Distribution& distribution, const Array& x);
// The conditions for `x` to have non-zero density, excluding the integer, simplex and positive definite constraints.
std::vector<Requirement> make_value_requirements(const Distribution& distribution, const Array& x);
// Valid for any `x`; accounts for truncation.
Expr log_cdf(const Distribution& distribution, const Expr& x, Tail tail);
// log P(lower <= X <= upper), accurate far out in either tail.
Expr log_probability(const Distribution& distribution, const Interval& interval);

// The arguments, with their names, in the user's parameterisation.
std::vector<std::pair<std::string, Array>> get_user_arguments(const Distribution& distribution);

}  // namespace conjux
