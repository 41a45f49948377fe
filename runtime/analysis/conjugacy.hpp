// Full conditionals in closed form, derived from the terms of the log density.
#pragma once

#include <optional>
#include <span>
#include <variant>
#include <vector>

#include "runtime/analysis/statistic_expansion.hpp"
#include "runtime/analysis/terms.hpp"

namespace conjux {

using StatisticCoefficients = std::vector<std::pair<Statistic, Array>>;

// The full conditional: each value of the variable independently follows `distribution`.
struct ConjugateConditional {
  Distribution distribution;
  std::size_t row_count = 1;
  std::vector<Factor> factors;         // all that involve the variable
  StatisticCoefficients coefficients;  // empty for a truncated prior
  Interval bounds;
  bool is_truncated_prior = false;
};

// `allocator` provides placeholders for matrix log determinants and inverses while terms are collected.
std::variant<ConjugateConditional, Rejection> derive_conjugate_conditional(const LatentVariable& latent,
                                                                           const JointDensity& joint,
                                                                           StateAllocator& allocator);

// If only bounds constrain a scalar variable, its full conditional is its prior truncated to them.
std::optional<ConjugateConditional> derive_truncated_prior(const LatentVariable& latent, const JointDensity& joint);

// The factors that remain after marginalising the variable, if they have a closed form.
std::optional<std::vector<Factor>> marginalise_conjugate(const LatentVariable& latent,
                                                         const ConjugateConditional& conditional);

// The arguments of a recognisable family, if every collected statistic is one of its sufficient statistics.
std::optional<std::vector<Array>> match_family_arguments(const Family& family, const StatisticCoefficients& collected,
                                                         const Interval& bounds, const Array& zero);

// For a posterior whose family differs from the prior's: the first parameterisation, such as sd for a scale.
Parameterisations get_default_parameterisations(const Family& family);

// The interval to which each row of a condition restricts the element that it reads. Throws ExpansionError.
Interval derive_bounds(const Term& condition, ElementSet& target, bool is_discrete);

}  // namespace conjux
