#include "runtime/problem/monitored_quantities.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "lang/error.hpp"

namespace conjux {
namespace {

// The state element that each row loads, or `kInvalidIndex` for a row that is not a plain load.
std::vector<Position> find_loaded_elements(const Expr& values, std::size_t row_count) {
  std::vector<Position> elements(row_count, kInvalidIndex);
  std::vector<IndexedValues> pieces = split_segments(values);
  if (pieces.empty()) pieces.push_back({values, IndexList::make_identity(row_count)});
  for (const auto& [part, indices] : pieces) {
    for (std::size_t i = 0; i < indices.size() && part->kind == Kind::Load; ++i)
      elements[indices[i]] = part->index[part.is_uniform() ? 0 : i];
  }
  return elements;
}

void monitor_elements(MonitoredQuantities& quantities, const DependencyGraph& dependency_graph,
                      const Variable& variable, const IndexList& elements) {
  if (elements.empty()) return;
  const Expr values = variable.get_values(elements);
  const bool is_discrete = !values.is_constant() && dependency_graph.compute_range(values).is_integer;
  for (std::size_t i = 0; i < elements.size(); ++i) {
    quantities.columns.push_back(
        {variable.format_element_name(elements[i]), variable.name, is_discrete, values.is_constant()});
  }
  quantities.values.push_back({values, elements.size()});
  std::ranges::copy(find_loaded_elements(values, elements.size()), std::back_inserter(quantities.elements));
}

MonitoredQuantities select_default_quantities(const Model& model, const DependencyGraph& dependency_graph,
                                              std::size_t max_elements, std::span<const std::string> also_monitor) {
  MonitoredQuantities quantities;
  std::vector<std::string> omitted;
  for (const Variable& variable : model.variables) {
    if (variable.unobserved.empty() || variable.defined.values.is_constant()) continue;
    if (variable.unobserved.size() > max_elements && std::ranges::count(also_monitor, variable.name) == 0) {
      omitted.push_back(variable.name);
    } else {
      monitor_elements(quantities, dependency_graph, variable, variable.unobserved);
    }
  }
  if (!omitted.empty()) {
    quantities.notes.push_back(
        fmt::format("Left out, with more than {} elements: {}. Name an array in --monitor to see it.", max_elements,
                    fmt::join(omitted, ", ")));
  }
  return quantities;
}

[[noreturn]] void reject_unknown_variable(const Model& model, const std::string& name) {
  std::vector<std::string> variable_names;
  for (const Variable& variable : model.variables) variable_names.push_back(variable.name);
  const std::string suggestion = suggest_spelling(name, variable_names);
  throw Error(fmt::format("cannot monitor '{}': the model has no such variable", name),
              suggestion.empty() ? "Check --monitor." : suggestion);
}

Position find_element(const Variable& variable, std::string name) {
  const IndexList& defined = variable.defined.indices;
  for (int attempt = 0; attempt < 2; ++attempt, std::erase(name, ' ')) {
    for (std::size_t i = 0; i < defined.size(); ++i) {
      if (variable.format_element_name(defined[i]) == name) return defined[i];
    }
  }
  throw Error(variable.span, fmt::format("cannot monitor '{}': {} has no such element", name, variable.name),
              "Name one element, as in mu[2], or the whole variable.");
}

}  // namespace

MonitoredQuantities select_quantities(const Model& model, const DependencyGraph& dependency_graph,
                                      std::span<const std::string> names, std::size_t max_elements,
                                      std::span<const std::string> also_monitor) {
  if (names.empty()) return select_default_quantities(model, dependency_graph, max_elements, also_monitor);
  MonitoredQuantities quantities;
  std::map<const Variable*, std::vector<bool>> selected;
  for (const std::string& name : names) {
    const Variable* const exact_match = model.find_variable(name);
    const Variable* const variable =
        exact_match != nullptr ? exact_match : model.find_variable(name.substr(0, name.find('[')));
    if (variable == nullptr && name == kDeviance) {
      add_deviance(model, quantities);
      continue;
    }
    if (variable == nullptr) reject_unknown_variable(model, name.substr(0, name.find('[')));
    const IndexList requested =
        exact_match != nullptr ? exact_match->defined.indices : IndexList::make_single(find_element(*variable, name));
    std::vector<bool>& seen = selected.try_emplace(variable, get_shape_size(variable->shape)).first->second;
    monitor_elements(
        quantities, dependency_graph, *variable,
        requested.take(IndexList::find_all(requested.size(), [&](std::size_t i) { return !seen[requested[i]]; })));
    for (std::size_t i = 0; i < requested.size(); ++i) seen[requested[i]] = true;
  }
  for (const Variable& variable : model.variables) {
    if (std::ranges::count(also_monitor, variable.name) > 0 && !selected.contains(&variable))
      monitor_elements(quantities, dependency_graph, variable, variable.unobserved);
  }
  return quantities;
}

std::size_t add_deviance(const Model& model, MonitoredQuantities& quantities) {
  const std::string name = model.find_variable(kDeviance) == nullptr ? std::string(kDeviance) : ".deviance";
  const auto existing = std::ranges::find(quantities.columns, name, &DrawColumn::name);
  if (existing != quantities.columns.end()) return existing - quantities.columns.begin();
  Expr deviance = 0;
  for (const Relation& relation : model.relations) {
    if (relation.status == ObservationStatus::Observed)
      deviance -= 2 * sum_rows(relation.build_log_density(), relation.row_count);
  }
  quantities.columns.push_back({name, name, false, deviance.is_constant()});
  quantities.values.push_back({deviance, 1});
  quantities.elements.push_back(kInvalidIndex);
  return quantities.columns.size() - 1;
}

}  // namespace conjux
