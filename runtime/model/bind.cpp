#include "runtime/model/bind.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "lang/error.hpp"
#include "runtime/distributions/registry.hpp"
#include "runtime/expr/context.hpp"
#include "runtime/model/binder.hpp"
#include "runtime/model/defined_family.hpp"
#include "runtime/model/validate.hpp"

namespace conjux {

Binder::Binder(std::shared_ptr<const syntax::Program> program, const DataSet& supplied, BindingMode mode)
    : model_{.program = std::move(program), .context = ExprScope::get_current().get_context()},
      mode_(mode),
      definitions_{model_.program.get()} {
  const syntax::Program& source = *model_.program;
  for (const syntax::DistributionDefinition& block : source.distributions) {
    if (definitions_.find_distribution_family(block.name) != nullptr) {
      throw Error(block.span, fmt::format("there is already a distribution called {}", block.name),
                  "Give this one another name.");
    }
    model_.families.push_back(std::make_shared<const Family>(make_user_defined_family(block, definitions_)));
    definitions_.families.push_back(model_.families.back().get());
  }
  for (const syntax::Statement& statement : mode == BindingMode::DataBlock ? source.data_block : source.statements) {
    const syntax::Expression& target = statement.target;
    const syntax::Expression& name = target.kind == syntax::Kind::Index ? target.children[0] : target;
    SymbolEntry& entry = get_or_create_entry(name.name, target.span);
    if (entry.statements.empty()) definition_order_.push_back(&entry);
    entry.statements.push_back(&statement);
  }
  for (const syntax::DataDeclaration& declaration : source.data) {
    SymbolEntry& entry = get_or_create_entry(declaration.name, declaration.span);
    if (entry.declaration != nullptr)
      throw Error(declaration.span, fmt::format("'{}' is declared twice", declaration.name));
    entry.declaration = &declaration;
  }
  for (const auto& [name, array] : supplied) {
    const auto existing = entries_.find(name);
    const bool is_declared = existing != entries_.end() && existing->second.declaration != nullptr;
    if (is_declared || source.dialect == syntax::Dialect::Bugs) get_or_create_entry(name, {}).supplied = &array;
  }
  for (const syntax::ShapeDeclaration& declaration : source.shapes) {
    const auto existing = entries_.find(declaration.name);
    if (existing != entries_.end()) existing->second.declared_shape = &declaration;
  }
  for (auto& [name, entry] : entries_) {
    if (entry.statements.empty()) definition_order_.push_back(&entry);
  }
}

void Binder::add_relations(std::size_t variable, SymbolEntry& entry, const StatementTable& table) {
  const syntax::Statement& statement = *table.statement;
  for_each_uniform_partition(table.scope, [&](const Scope& scope, const IndexList& rows) {
    const DistributionCall call = interpreter_.evaluate_distribution(statement.value, scope, &table.shape, table.axes,
                                                                     get_levels(entry.variable));
    const std::size_t width = get_shape_size(call.event_shape);
    Relation all_rows{.span = statement.span,
                      .variable = variable,
                      .row_count = rows.size() * get_shape_size(call.batch_shape),
                      .elements = table.elements.take(rows.expand_blocks(get_shape_size(table.shape))),
                      .value = {0, call.event_shape},
                      .distribution = call.distribution};
    const IndexList statuses = IndexList::generate(all_rows.row_count, [&](std::size_t row) {
      std::size_t observed_count = 0;
      for (std::size_t j = 0; j < width; ++j)
        observed_count += is_observed(entry, all_rows.elements[row * width + j]) ? 1 : 0;
      return observed_count == width ? ObservationStatus::Observed
             : observed_count == 0   ? ObservationStatus::Latent
                                     : ObservationStatus::PartlyObserved;
    });
    for (const IndexList& part : partition_rows(statuses)) {
      Relation relation = take_rows(all_rows, part);
      relation.status = static_cast<ObservationStatus>(statuses[part[0]]);
      if (table.is_derived() && relation.status != ObservationStatus::Observed) continue;
      relation.value = {read_elements(entry.variable, relation.elements, statement.target, false), call.event_shape,
                        relation.row_count};
      model_.relations.push_back(std::move(relation));
    }
  });
}

void Binder::finalise_variable(SymbolEntry& entry) {
  Variable& variable = entry.variable;
  const std::size_t size = get_shape_size(variable.shape);
  const auto has_observation = [&](std::size_t element) { return is_observed(entry, static_cast<Position>(element)); };
  const auto is_modelled = [&](std::size_t element) {
    return entry.element_lookup(static_cast<Position>(element)) != kInvalidIndex;
  };
  const IndexList defined =
      IndexList::find_all(size, [&](std::size_t element) { return has_observation(element) || is_modelled(element); });
  variable.unobserved =
      IndexList::find_all(size, [&](std::size_t element) { return !has_observation(element) && is_modelled(element); });
  variable.defined = {read_elements(variable, defined, {.kind = syntax::Kind::Name, .span = variable.span}, false),
                      defined};
  variable.levels = get_levels(variable);
}

void Binder::add_estimate(const syntax::Estimate& estimate) {
  const auto evaluate_scalar = [&](const syntax::Expression& e) {
    const Array array = interpreter_.evaluate_numeric(e, {});
    if (array.size() != 1) throw Error(e.span, "this must be one number, not " + describe_shape(array.shape));
    return array.cells;
  };
  model_.estimates.push_back({estimate.span, std::string(estimate.target.span.get_text()),
                              std::string(estimate.statistic.span.get_text()), evaluate_scalar(estimate.target),
                              evaluate_scalar(estimate.statistic)});
}

Model Binder::run() && {
  try {
    for (SymbolEntry* entry : definition_order_) define_variable(*entry);
    for (std::size_t variable = 0; variable < definition_order_.size(); ++variable) {
      SymbolEntry& entry = *definition_order_[variable];
      for (const StatementTable& table : entry.tables) {
        if (table.statement->is_stochastic) add_relations(variable, entry, table);
      }
      finalise_variable(entry);
    }
    for (const syntax::Estimate& estimate : model_.program->estimates) add_estimate(estimate);
  } catch (const CircularDependency& circular) {
    const Variable& variable = circular.entry->variable;
    throw Error(variable.span, fmt::format("{} depends on itself", variable.name),
                "A model must be acyclic. If this is an array, give its size with indices, as in x[1:n].");
  }
  reject_ambiguous_labels();
  for (SymbolEntry* entry : definition_order_) model_.variables.push_back(std::move(entry->variable));
  for (const Relation& relation : model_.relations) validate_constants(model_, relation);
  return std::move(model_);
}

Model bind(std::shared_ptr<const syntax::Program> program, const DataSet& supplied, BindingMode mode) {
  return Binder(std::move(program), supplied, mode).run();
}

}  // namespace conjux
