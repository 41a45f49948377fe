// Validation of distribution arguments.
#pragma once

#include <cstddef>
#include <span>

#include "runtime/distributions/family.hpp"

namespace conjux {

// Whether `values` satisfy `constraint`; a matrix must be square. Sums have a tolerance of 1e-6.
bool satisfies_constraint(Constraint constraint, std::span<const double> values);
// The first row of `row_size` values that violates `constraint`, or kInvalidIndex.
Position find_first_violation(Constraint constraint, std::span<const double> values, std::size_t row_size);

// 1 in each row whose arguments meet the family's `requirements`, and 0 elsewhere.
Expr meets_requirements(const Family& family, Arguments arguments);

}  // namespace conjux
