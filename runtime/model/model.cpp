#include "runtime/model/model.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <stdexcept>

namespace conjux {

namespace {

bool is_unnormalised(const Distribution& branch) { return branch.truncation && !branch.renormalised; }

}  // namespace

std::string Variable::format_element_name(std::size_t element) const {
  if (shape.empty()) return name;
  std::vector<std::string> indices(shape.size());
  for (std::size_t d = shape.size(); d-- > 0; element /= shape[d]) {
    const std::size_t index = element % shape[d];
    indices[d] =
        d < labels.size() && labels[d] && index < labels[d]->size() ? (*labels[d])[index] : std::to_string(index + 1);
  }
  return fmt::format("{}[{}]", name, fmt::join(indices, ","));
}

Expr Variable::get_values(const IndexList& elements) const {
  if (elements == defined.indices) return defined.values;
  const IndexLookup lookup(defined.indices);
  return take(defined.values, IndexList::generate(elements.size(), [&](std::size_t i) { return lookup(elements[i]); }));
}

Expr DistributionSwitch::select_by_branch(const std::function<Expr(const Distribution&)>& function) const {
  std::vector<Expr> branch_values(branches.size());
  std::transform(branches.begin(), branches.end(), branch_values.begin(), function);
  return select(selector, 0, std::move(branch_values));
}

Expr Relation::build_log_density() const {
  return distribution.select_by_branch(
      [this](const Distribution& branch) { return conjux::log_density(branch, value); });
}

Interval Relation::get_support() const {
  return {
      distribution.select_by_branch([](const Distribution& branch) { return conjux::compute_support(branch).lower; }),
      distribution.select_by_branch([](const Distribution& branch) { return conjux::compute_support(branch).upper; })};
}

std::vector<BoundConstraint> Relation::collect_bound_constraints() const {
  std::vector<BoundConstraint> constraints = distribution.bound_constraints;
  for (std::size_t k = 0; k < distribution.branches.size(); ++k) {
    const Array is_selected = make_scalar(equal(distribution.selector, static_cast<double>(k)));
    for (Requirement& requirement : make_value_requirements(distribution.branches[k], value)) {
      if (requirement.low.cells.equals(-kInfinity) || requirement.high.cells.equals(kInfinity)) continue;
      requirement.low = map(is_selected, requirement.low, std::multiplies<>());
      requirement.high = map(is_selected, requirement.high, std::multiplies<>());
      constraints.push_back({std::move(requirement), span, true});
    }
  }
  return constraints;
}

DistributionSwitch take_rows(DistributionSwitch distribution, const IndexList& rows) {
  for (Distribution& branch : distribution.branches) branch = take_rows(std::move(branch), rows);
  distribution.selector = take(distribution.selector, rows);
  for (BoundConstraint& bound_constraint : distribution.bound_constraints) {
    for (Array* side : {&bound_constraint.requirement.low, &bound_constraint.requirement.high})
      *side = take_rows(*side, rows);
  }
  for (DomainConstraint& domain_constraint : distribution.domain_constraints) {
    domain_constraint.value = take_rows(domain_constraint.value, rows);
    domain_constraint.is_active = take(domain_constraint.is_active, rows);
  }
  return distribution;
}

Relation take_rows(Relation relation, const IndexList& rows) {
  if (rows.is_identity(relation.row_count)) return relation;
  relation.row_count = rows.size();
  relation.elements = relation.elements.take(rows.expand_blocks(relation.get_width()));
  relation.value = take_rows(relation.value, rows);
  relation.distribution = take_rows(std::move(relation.distribution), rows);
  return relation;
}

Relation transform_expressions(Relation relation, const std::function<Expr(const Expr&)>& transform) {
  DistributionSwitch& distribution = relation.distribution;
  relation.value.cells = transform(relation.value.cells);
  for (Distribution& branch : distribution.branches) branch = transform_expressions(std::move(branch), transform);
  distribution.selector = transform(distribution.selector);
  for (BoundConstraint& bound_constraint : distribution.bound_constraints) {
    for (Array* side : {&bound_constraint.requirement.low, &bound_constraint.requirement.high})
      side->cells = transform(side->cells);
  }
  for (DomainConstraint& domain_constraint : distribution.domain_constraints) {
    domain_constraint.value.cells = transform(domain_constraint.value.cells);
    domain_constraint.is_active = transform(domain_constraint.is_active);
  }
  return relation;
}

bool has_unnormalised_truncation(const Relation& relation) {
  return relation.status == ObservationStatus::Latent &&
         std::ranges::any_of(relation.distribution.branches, is_unnormalised);
}

Expr build_log_truncation_mass(const Relation& relation) {
  return relation.distribution.select_by_branch([](const Distribution& branch) {
    return is_unnormalised(branch) ? log_probability({branch.family, branch.arguments}, *branch.truncation) : Expr(0);
  });
}

const Variable* Model::find_variable(std::string_view name) const {
  const auto match =
      std::find_if(variables.begin(), variables.end(), [&](const Variable& v) { return v.name == name; });
  return match == variables.end() ? nullptr : &*match;
}

const Variable& Model::get_variable_at(Position address) const {
  for (const Variable& variable : variables) {
    const bool is_at_or_after_start = variable.address != kInvalidIndex && address >= variable.address;
    if (is_at_or_after_start && static_cast<std::size_t>(address - variable.address) < get_shape_size(variable.shape))
      return variable;
  }
  throw std::out_of_range("the address belongs to no variable");
}

std::string Model::format_address_name(Position address) const {
  const Variable& variable = get_variable_at(address);
  return variable.format_element_name(address - variable.address);
}

std::string Model::format_row_name(const Relation& relation, std::size_t row) const {
  const Variable& variable = variables[relation.variable];
  const std::size_t width = relation.get_width();
  std::string first = variable.format_element_name(relation.elements[row * width]);
  if (width == 1) return first;
  if (width == get_shape_size(variable.shape)) return variable.name;
  return fmt::format("{} to {}", first, variable.format_element_name(relation.elements[row * width + width - 1]));
}

IndexList Model::get_addresses(const Relation& relation) const {
  return relation.elements.add_offset(variables[relation.variable].address);
}

std::vector<std::string> Model::find_variable_names(const IndexList& addresses) const {
  std::vector<std::string> names;
  for (const Variable& variable : variables) {
    if (variable.address == kInvalidIndex) continue;
    if (IndexLookup(IndexList::make_strided(variable.address, get_shape_size(variable.shape))).overlaps(addresses)) {
      names.push_back(variable.name);
    }
  }
  return names;
}

}  // namespace conjux
