// Finds and reports arguments and observations that violate their constraints.
#pragma once

#include <string>

#include "runtime/expr/program.hpp"
#include "runtime/model/model.hpp"

namespace conjux {

// Each throws Error. The first checks what the data alone determine, the second everything at `state`.
void validate_constants(const Model& model, const Relation& relation);
void validate_at_state(const Model& model, const Relation& relation, const State& state);
// Only the constraints that perturbing the state cannot satisfy: integrality, sums to one, symmetry.
void validate_structural_constraints(const Model& model, const Relation& relation, const State& state);
// Whether `domain_constraint` is one of those, and its value is not constant.
bool is_unresolved_structural_constraint(const DomainConstraint& domain_constraint);

// "x[2] = 2.5"
std::string describe_row(const Model& model, const Relation& relation, std::size_t row, const State& state);

}  // namespace conjux
