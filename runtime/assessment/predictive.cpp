#include "runtime/assessment/predictive.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "lang/error.hpp"
#include "runtime/analysis/joint_density.hpp"
#include "runtime/expr/program.hpp"

namespace conjux {
namespace {

// The flat index of `element` after its array is resized from shape `from` to shape `to`.
std::size_t remap_index(std::size_t element, const Shape& from, const Shape& to) {
  std::size_t index = 0;
  std::size_t stride = 1;
  for (std::size_t d = from.size(); d-- > 0; element /= from[d], stride *= to[d]) index += element % from[d] * stride;
  return index;
}

// Distinct values for continuous elements, and valid indices for discrete ones.
State make_test_state(const Model& model) {
  State state(model.element_count);
  for (const Relation& relation : model.relations) {
    if (relation.status == ObservationStatus::Observed) continue;
    const IndexList elements = model.get_addresses(relation);
    for (std::size_t i = 0; i < elements.size(); ++i)
      state[elements[i]] =
          relation.distribution.get_family().is_discrete() ? 1 : 0.5 + 0.4 * std::sin(elements[i] + 1.0);
  }
  return state;
}

// For each element of `variable`, a checksum of the arguments of its distribution.
std::vector<double> compute_fingerprints(const Model& model, const Variable& variable, const State& state) {
  std::vector<double> result(get_shape_size(variable.shape));
  for (const Relation& relation : model.relations) {
    if (&model.variables[relation.variable] != &variable) continue;
    for (const Array& input : collect_inputs(relation)) {
      const std::vector<double> sums = evaluate({sum(input.with_values(abs(input.cells))), relation.row_count}, state);
      for (std::size_t i = 0; i < relation.elements.size(); ++i) {
        if (const double x = sums[i / relation.get_width()]; std::isfinite(x))
          result[relation.elements[i]] += std::log1p(x);
      }
    }
  }
  return result;
}

bool contains_shape(const Shape& larger, const Shape& smaller) {
  return std::ranges::equal(larger, smaller, std::greater_equal());
}

}  // namespace

bool can_replicate(const Relation& relation) {
  return std::ranges::all_of(relation.distribution.branches, [](const Distribution& distribution) {
    return distribution.family->proper && !distribution.family->determined;
  });
}

Variable& add_variable(Model& model, const std::string& name, Shape shape, IndexedValues values) {
  std::string unique_name = name;
  for (int suffix = 2; model.find_variable(unique_name) != nullptr; ++suffix)
    unique_name = fmt::format("{}{}", name, suffix);
  const IndexList elements = values.indices;
  return model.variables.emplace_back(
      Variable{.name = unique_name, .shape = std::move(shape), .defined = std::move(values), .unobserved = elements});
}

std::vector<std::string> add_predictive_variables(Model& model) {
  std::vector<std::string> names;
  for (std::size_t v = 0, count = model.variables.size(); v < count; ++v) {
    const Variable original = model.variables[v];
    std::vector<Relation> replica_relations;
    std::vector<IndexList> elements;
    for (const Relation& relation : model.relations) {
      if (relation.variable != v || relation.status == ObservationStatus::Latent || !can_replicate(relation)) continue;
      replica_relations.push_back(relation);
      elements.push_back(relation.elements);
    }
    if (replica_relations.empty()) continue;
    const auto address = static_cast<Position>(model.element_count);
    const IndexList all_elements = find_unique(concatenate(elements)).values;
    Variable& replica = add_variable(model, original.name + "_rep", original.shape,
                                     {make_load(all_elements.add_offset(address)), all_elements});
    replica.span = original.span;
    replica.labels = original.labels;
    replica.address = address;
    replica.is_stochastic = true;
    model.element_count += get_shape_size(replica.shape);
    for (Relation& relation : replica_relations) {
      relation.variable = model.variables.size() - 1;
      relation.status = ObservationStatus::Latent;
      const std::string label = replica.shape.empty() ? replica.name : replica.name + "[i]";
      relation.value = {make_load(model.get_addresses(relation), label), relation.value.shape, relation.row_count};
      model.relations.push_back(std::move(relation));
    }
    names.push_back(replica.name);
  }
  if (names.empty()) {
    throw Error("the model has no observations to replicate", "Declare as data a name that stands left of '~'.");
  }
  return names;
}

std::string name_new_rows(Model& model, std::size_t variable, std::size_t first_row) {
  Variable& original = model.variables[variable];
  Shape shape = original.shape;
  const std::size_t start = get_shape_size(shape) / shape[0] * first_row;
  const IndexList unobserved = original.unobserved;
  const auto select_elements = [&](bool is_new) {
    return unobserved.take(IndexList::find_all(unobserved.size(), [&](std::size_t i) {
      return (static_cast<std::size_t>(unobserved[i]) >= start) == is_new;
    }));
  };
  const IndexList elements = select_elements(true);
  if (elements.empty()) {
    throw Error(original.span, fmt::format("no statement gives the new rows of {} a distribution", original.name),
                fmt::format("Let its loop run to length({}), or to a number that is data.", original.name));
  }
  original.unobserved = select_elements(false);
  shape[0] -= first_row;
  const IndexedValues values{original.get_values(elements), elements.add_offset(-static_cast<std::ptrdiff_t>(start))};
  return add_variable(model, original.name + "_new", shape, values).name;
}

const Variable* find_first_altered_variable(const Model& smaller, const Model& larger) {
  const State large_state = make_test_state(larger);
  const State small_state(smaller.element_count);
  for (const Variable& variable : smaller.variables) {
    const Variable& extended = *larger.find_variable(variable.name);
    if (!contains_shape(extended.shape, variable.shape)) return &variable;
    if (variable.address == kInvalidIndex) continue;
    if (extended.address == kInvalidIndex) return &variable;
    for (std::size_t e = 0; e < get_shape_size(variable.shape); ++e)
      small_state[variable.address + e] =
          large_state[extended.address + remap_index(e, variable.shape, extended.shape)];
  }
  const std::vector<bool> has_observed_descendant =
      find_elements_with_observed_descendants(smaller, DependencyGraph(smaller));
  for (const Variable& variable : smaller.variables) {
    if (!variable.is_stochastic) continue;
    const IndexLookup unobserved(variable.unobserved);
    const Variable& extended = *larger.find_variable(variable.name);
    const std::vector<double> before = compute_fingerprints(smaller, variable, small_state);
    const std::vector<double> after = compute_fingerprints(larger, extended, large_state);
    for (std::size_t e = 0; e < before.size(); ++e) {
      if (variable.address != kInvalidIndex && unobserved(static_cast<Position>(e)) != kInvalidIndex &&
          !has_observed_descendant[variable.address + e])
        continue;
      if (std::abs(after[remap_index(e, variable.shape, extended.shape)] - before[e]) > 1e-11 * before[e])
        return &variable;
    }
  }
  return nullptr;
}

}  // namespace conjux
