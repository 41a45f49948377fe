// The labels of variables: from their left sides, from their formulas, and from the factors that index them.
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "lang/error.hpp"
#include "runtime/model/binder.hpp"

namespace conjux {

Axes Environment::get_axes(const Variable& variable) const {
  Axes axes;
  for (const Labels& labels : variable.labels) axes.push_back({labels});
  return axes;
}

Axes Binder::get_axes(const Variable& variable) const { return entries_.at(variable.name).axes; }

bool Binder::is_logical(const Variable& variable) const {
  const SymbolEntry& entry = entries_.at(variable.name);
  return entry.data ? entry.data->is_logical : entry.value_type == ValueType::Logical;
}

Labels Binder::get_levels(const Variable& variable) const {
  const SymbolEntry& entry = entries_.at(variable.name);
  return entry.data ? entry.data->levels : entry.derived_levels;
}

// The elements of a BUGS array are reported by number, as in JAGS.
void Binder::set_axis(SymbolEntry& entry, std::size_t rank, std::size_t dimension, const Axis& axis) const {
  if (!axis.labels) return;
  entry.axes.resize(rank);
  entry.axes[dimension] = axis;
  if (model_.program->dialect == syntax::Dialect::Bugs || !axis.is_named()) return;
  entry.variable.labels.resize(rank);
  entry.variable.labels[dimension] = axis.labels;
}

void Binder::set_axes(SymbolEntry& entry, const Axes& axes) const {
  for (std::size_t d = 0; d < axes.size(); ++d) set_axis(entry, axes.size(), d, axes[d]);
}

// A dimension takes the levels of the factors that index it on a left side or, if none does, its literal labels.
void Binder::label_target_dimensions(SymbolEntry& entry) {
  struct DimensionLabels {
    Labels factor_levels;
    Labels literals;
    const Span* literal_location = nullptr;
    bool has_positions = false;
  };
  std::vector<DimensionLabels> dimensions;
  for (const syntax::Statement* statement : entry.statements) {
    const syntax::Expression& target = statement->target;
    if (target.kind != syntax::Kind::Index) continue;
    const Scope& scope = get_scope(*statement, statement->loops.size());
    if (scope.row_count == 0) continue;
    const Scope first_row = scope.select_rows(IndexList::make_single(0));
    dimensions.resize(std::max(dimensions.size(), target.children.size() - 1));
    for (std::size_t d = 0; d + 1 < target.children.size(); ++d) {
      const syntax::Expression& index = target.children[d + 1];
      if (index.kind == syntax::Kind::All) continue;
      DimensionLabels& dimension = dimensions[d];
      const bool is_numeric = index.kind == syntax::Kind::Range || index.kind == syntax::Kind::Number;
      const Labels levels = is_numeric ? nullptr : interpreter_.evaluate_value(index, first_row).levels;
      const bool is_literal = index.kind == syntax::Kind::String || index.kind == syntax::Kind::List;
      if (!levels) {
        dimension.has_positions = true;
      } else if (is_literal) {
        dimension.literals = append_labels(dimension.literals, levels);
        dimension.literal_location = &index.span;
      } else {
        dimension.factor_levels = append_labels(dimension.factor_levels, levels);
      }
    }
  }
  for (std::size_t d = 0; d < dimensions.size(); ++d) {
    const auto& [factor_levels, literals, literal_location, has_positions] = dimensions[d];
    if (literals && !factor_levels && (has_positions || entry.data)) {
      throw Error(*literal_location,
                  fmt::format("the position of this label in {} is unknown, because its other elements have no labels",
                              entry.variable.name),
                  "Index this dimension by labels in every statement, or by numbers in every statement.");
    }
    set_axis(entry, dimensions.size(), d, {factor_levels ? factor_levels : literals});
  }
}

// New labels are appended, so the codes of the rows that are already evaluated stay valid.
void Binder::record_value_type(SymbolEntry& entry, Value& value, const Span& location) {
  const ValueType type = value.levels ? ValueType::Text : value.is_logical ? ValueType::Logical : ValueType::Number;
  if (entry.value_type && (entry.value_type == ValueType::Text) != (type == ValueType::Text)) {
    throw Error(location, fmt::format("{} has both text and numbers as elements", entry.variable.name),
                "Use separate variables for the two.");
  }
  entry.value_type = entry.value_type.value_or(type) == type ? type : ValueType::Number;
  if (!value.levels) return;
  entry.derived_levels = append_labels(entry.derived_levels, value.levels);
  value.cells = recode_factor(value, entry.derived_levels);
}

void Binder::adopt_labels(const syntax::Expression& indexed, Variable* variable, std::size_t dimension,
                          const Labels& labels) {
  if (variable != nullptr) set_axis(entries_.at(variable->name), variable->shape.size(), dimension, {labels});
  adopted_labels_.emplace_back(&indexed, labels);
}

// An unlabelled array is indexed by a factor's codes. That is ambiguous if the array is computed from another one that
// has the same labels in a different order.
void Binder::reject_ambiguous_labels() const {
  for (const auto& [indexed, labels] : adopted_labels_) {
    std::set<const SymbolEntry*> visited;
    std::vector<const syntax::Expression*> pending{&indexed->children[0]};
    while (!pending.empty()) {
      const syntax::Expression& e = *pending.back();
      pending.pop_back();
      for (const syntax::Expression& child : e.children) pending.push_back(&child);
      const auto match = e.kind == syntax::Kind::Name ? entries_.find(e.name) : entries_.end();
      if (match == entries_.end() || !visited.insert(&match->second).second) continue;
      for (const syntax::Statement* statement : match->second.statements) pending.push_back(&statement->value);
      if (&e == &indexed->children[0]) continue;  // its other dimensions may have any order
      for (const Axis& axis : match->second.axes) {
        if (!axis.is_named() || !is_reordering(axis.labels, labels)) continue;
        throw Error(indexed->span,
                    fmt::format("{} has no labels, and this factor orders its levels differently from the labels of {}",
                                indexed->children[0].span.get_text(), e.name),
                    "Define the array in a loop over levels(...), or give both factors the same order of levels.");
      }
    }
  }
}

}  // namespace conjux
