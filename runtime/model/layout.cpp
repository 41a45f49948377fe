// The shape of each variable, and the elements that each statement defines.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "lang/error.hpp"
#include "runtime/model/binder.hpp"
#include "runtime/platform/stack.hpp"

namespace conjux {
namespace {

using syntax::Expression;

std::size_t count_indices(const Expression& target) {
  return target.kind == syntax::Kind::Index ? target.children.size() - 1 : 0;
}

bool is_empty_index(const Expression& index) { return index.kind == syntax::Kind::All; }

double find_max_value(const Expr& column) { return *std::max_element(column->values.begin(), column->values.end()); }

void check_target_indices(const Interpreter::IndexSelection& selection, const Expression& target) {
  for (std::size_t d = 0; d < selection.indices.size(); ++d) {
    const Value& index = selection.indices[d];
    const Span& location = target.children[d + 1].span;
    if (!index.cells.is_constant())
      throw Error(location, "an index on the left must be known from the data, but this is random");
    const double min_index = *std::min_element(index.cells->values.begin(), index.cells->values.end());
    if (index.size() > 0 && min_index < 1)
      throw Error(location, fmt::format("the index is {}", min_index), "Indices start at 1.");
  }
}

// Replaces the labels in `selection` with their positions on `axes`.
void match_target_labels(Interpreter::IndexSelection& selection, const Axes& axes, const Expression& target) {
  for (std::size_t d = 0; d < std::min(axes.size(), selection.indices.size()); ++d) {
    if (selection.indices[d].levels && axes[d].labels)
      match_labels(selection.indices[d], axes[d].labels, target.children[0].name, target.children[d + 1].span);
  }
}

}  // namespace

Binder::SymbolEntry& Binder::get_or_create_entry(const std::string& name, const Span& span) {
  const auto [position, is_new] = entries_.try_emplace(name);
  if (is_new) position->second.variable = {.name = name, .span = span};
  return position->second;
}

void Binder::load_data(SymbolEntry& entry) {
  if (entry.data) return;
  const std::string& name = entry.variable.name;
  if (const DataArray* array = entry.supplied) {
    check_size(static_cast<double>(array->values.size()), entry.variable.span);
    entry.data = Value{{make_constant(array->values, array->shape.empty() ? name : name + "[i]"), array->shape}};
    if (!array->levels.empty()) entry.data->levels = std::make_shared<const std::vector<std::string>>(array->levels);
  } else if (entry.declaration != nullptr) {
    if (!entry.declaration->value) {
      throw Error(entry.declaration->span, fmt::format("no data were given for '{}'", name),
                  fmt::format("Supply it with --data FILE or --set {}=..., or write data {} = ...", name, name));
    }
    if (std::exchange(entry.is_loading, true)) throw CircularDependency{&entry};
    try {
      entry.data = interpreter_.evaluate_value(*entry.declaration->value, {});
    } catch (...) {
      entry.is_loading = false;
      throw;
    }
    set_axes(entry, entry.data->axes);
    const Expr& elements = entry.data->cells;
    if (!elements.is_constant()) throw Error(entry.declaration->value->span, "data cannot depend on a random variable");
    entry.data->cells = make_constant({elements->values.data(), elements->values.data() + elements->row_count},
                                      entry.data->shape.empty() ? name : name + "[i]");
  }
  if (entry.data) entry.variable.shape = entry.data->shape;
}

Scope Binder::expand_loop(const Scope& outer, const syntax::Loop& loop) {
  if (outer.find_local(loop.variable) != nullptr) {
    throw Error(loop.span, fmt::format("'{}' is already the variable of an outer loop", loop.variable),
                "Give it another name.");
  }
  const Expression& values = loop.values;
  const bool is_range = values.kind == syntax::Kind::Range;
  std::vector<std::pair<Array, IndexList>> parts;  // a range's start, or the values themselves
  std::vector<double> counts(outer.row_count);
  Labels levels;
  for_each_uniform_partition(outer, [&](const Scope& part, const IndexList& rows) {
    Value loop_values =
        is_range ? Value{make_scalar(interpreter_.evaluate_integer(values.children[0], part, "the start of a loop"))}
                 : interpreter_.evaluate_value(values, part);
    if (!loop_values.cells.is_constant()) throw Error(values.span, "a loop's values must be known from the data");
    if (!is_range && loop_values.shape.empty() && model_.program->dialect == syntax::Dialect::Native) {
      throw Error(values.span, "a loop runs over a range or a vector, not one number",
                  fmt::format("Write 1:{}.", values.span.get_text()));
    }
    const Expr count =
        is_range
            ? max(interpreter_.evaluate_integer(values.children[1], part, "the end of a loop") - loop_values.cells + 1,
                  0)
            : Expr(static_cast<double>(loop_values.size()));
    for (std::size_t i = 0; i < rows.size(); ++i) counts[rows[i]] = count.at(i);
    levels = loop_values.levels;
    parts.emplace_back(loop_values, rows);
  });
  std::vector<double> starts(outer.row_count + 1);
  std::partial_sum(counts.begin(), counts.end(), starts.begin() + 1);
  check_size(starts.back(), values.span);
  std::vector<double> loop_indices(static_cast<std::size_t>(starts.back()));
  std::vector<Position> outer_rows(loop_indices.size());
  for (const auto& [loop_values, rows] : parts) {
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const auto start = static_cast<std::size_t>(starts[rows[i]]);
      const auto count = static_cast<std::size_t>(counts[rows[i]]);
      for (std::size_t j = 0; j < count; ++j) {
        loop_indices[start + j] = is_range ? loop_values.cells.at(i) + static_cast<double>(j)
                                           : loop_values.cells.at(loop_values.row_count == 1 ? j : i * count + j);
        outer_rows[start + j] = rows[i];
      }
    }
  }
  Scope inner = outer.select_rows(IndexList(std::move(outer_rows)));
  inner.locals.push_back({loop.variable, {make_scalar(make_constant(std::move(loop_indices), loop.variable)), levels}});
  return inner;
}

const Scope& Binder::get_scope(const syntax::Statement& statement, std::size_t depth) {
  static const Scope kOutermost;
  if (depth == 0) return kOutermost;
  const syntax::Loop* loop = statement.loops[depth - 1].get();
  if (const auto cached = scopes_.find(loop); cached != scopes_.end()) return cached->second;
  return scopes_.emplace(loop, expand_loop(get_scope(statement, depth - 1), *loop)).first->second;
}

// The shape and axes of the right side. Empty if the statement has no rows.
std::optional<Value> Binder::infer_right_side(const syntax::Statement& statement) {
  const Scope& scope = get_scope(statement, statement.loops.size());
  if (scope.row_count == 0) return std::nullopt;
  const Scope first = scope.select_rows(IndexList::make_single(0));
  if (!statement.is_stochastic) return interpreter_.evaluate_value(statement.value, first);
  DistributionCall call = interpreter_.evaluate_distribution(statement.value, first, nullptr);
  call.batch_shape.insert(call.batch_shape.end(), call.event_shape.begin(), call.event_shape.end());
  return Value{{0, call.batch_shape}, nullptr, call.axes};
}

void Binder::infer_shape(SymbolEntry& entry) {
  Variable& variable = entry.variable;
  const auto is_indexed = [](const syntax::Statement* s) { return count_indices(s->target) > 0; };
  const auto first_indexed = std::find_if(entry.statements.begin(), entry.statements.end(), is_indexed);
  if (first_indexed == entry.statements.end()) {
    const Value right_side = infer_right_side(*entry.statements[0]).value_or(Value{{0, {0}}});
    variable.shape = right_side.shape;
    set_axes(entry, right_side.axes);
    return;
  }
  const std::size_t rank = count_indices((*first_indexed)->target);
  std::vector<double> extents(rank, 0);
  std::vector<std::pair<const syntax::Statement*, Shape>> open_statements;  // with the size of each index
  for (const syntax::Statement* statement : entry.statements) {
    const Expression& target = statement->target;
    if (count_indices(target) != rank) {
      throw Error(target.span, fmt::format("{} has {} indices here, but {} at {}", variable.name, count_indices(target),
                                           rank, (*first_indexed)->target.span.format_location()));
    }
    for_each_uniform_partition(get_scope(*statement, statement->loops.size()),
                               [&](const Scope& part, const IndexList&) {
                                 auto selection = interpreter_.evaluate_selection(target, part, Shape(rank, 1));
                                 match_target_labels(selection, entry.axes, target);
                                 check_target_indices(selection, target);
                                 if (get_shape_size(selection.shape) == 0) return;
                                 Shape sizes;
                                 for (std::size_t d = 0; d < rank; ++d) {
                                   sizes.push_back(selection.indices[d].size());
                                   if (!is_empty_index(target.children[d + 1]))
                                     extents[d] = std::max(extents[d], find_max_value(selection.indices[d].cells));
                                 }
                                 if (std::any_of(target.children.begin(), target.children.end(), is_empty_index))
                                   open_statements.emplace_back(statement, sizes);
                               });
  }
  // The extent of an empty index comes from the right side, or failing that from the other statements.
  std::vector<bool> is_resolved(rank, false);
  for (const auto& [statement, sizes] : open_statements) {
    std::vector<std::size_t> spanned;
    bool is_needed = false;
    for (std::size_t d = 0; d < rank; ++d) {
      const bool is_empty = is_empty_index(statement->target.children[d + 1]);
      if (is_empty || sizes[d] > 1) spanned.push_back(d);
      is_needed |= is_empty && !is_resolved[d];
    }
    try {
      const Value right_side = is_needed ? infer_right_side(*statement).value_or(Value{}) : Value{};
      const Shape& right_shape = right_side.shape;
      for (std::size_t k = 1; k <= std::min(right_shape.size(), spanned.size()); ++k) {
        const std::size_t d = spanned[spanned.size() - k];
        if (!is_empty_index(statement->target.children[d + 1])) continue;
        extents[d] = std::max(extents[d], static_cast<double>(right_shape[right_shape.size() - k]));
        is_resolved[d] = true;
        if (d >= entry.axes.size() || !entry.axes[d].labels)
          set_axis(entry, rank, d, right_side.get_axis(right_shape.size() - k));
      }
    } catch (const CircularDependency& circular) {
      if (circular.entry != &entry) throw;
    }
  }
  if (!open_statements.empty() && std::count(extents.begin(), extents.end(), 0) > 0) {
    throw Error(open_statements[0].first->target.span, fmt::format("the size of {} cannot be inferred", variable.name),
                "Write a range, such as 1:K, in place of the empty index.");
  }
  check_size(std::accumulate(extents.begin(), extents.end(), 1.0, std::multiplies<>()), (*first_indexed)->target.span);
  variable.shape.assign(extents.begin(), extents.end());
}

void Binder::add_tables(SymbolEntry& entry, const syntax::Statement& statement) {
  Variable& variable = entry.variable;
  const Expression& target = statement.target;
  const std::size_t rank = count_indices(target);
  Shape extents = variable.shape;
  if (rank > 0 && extents.size() != rank) {
    if (get_shape_size(extents) != 1 && !(rank == 1 && is_same_shape(extents, {get_shape_size(extents)}))) {
      throw Error(target.span,
                  fmt::format("{} is {}, but has {} indices here", variable.name, describe_shape(extents), rank));
    }
    extents.assign(rank, get_shape_size(extents));
  }
  for_each_uniform_partition(get_scope(statement, statement.loops.size()), [&](const Scope& part, const IndexList&) {
    StatementTable table{.statement = &statement, .scope = part, .shape = extents, .axes = entry.axes};
    if (rank == 0) {
      // Two rows are enough to detect that an unindexed variable is defined repeatedly.
      table.elements = IndexList::make_tiled(get_shape_size(extents), std::min<std::size_t>(part.row_count, 2));
    } else {
      auto selection = interpreter_.evaluate_selection(target, part, extents);
      match_target_labels(selection, entry.axes, target);
      check_target_indices(selection, target);
      for (std::size_t d = 0; d < rank && get_shape_size(selection.shape) > 0; ++d) {
        const Value& index = selection.indices[d];
        if (find_max_value(index.cells) <= static_cast<double>(extents[d])) continue;
        throw Error(target.children[d + 1].span,
                    fmt::format("the index reaches {}, but {} goes from 1 to {} here", find_max_value(index.cells),
                                variable.name, extents[d]),
                    "Check the loop's bounds against the size of the data.");
      }
      selection.row_count = selection.row_count == 1 ? std::min<std::size_t>(part.row_count, 2) : selection.row_count;
      table.shape = selection.shape;
      table.axes = select_axes(entry.axes, selection.indices);
      table.elements = selection.compute_elements(extents);
    }
    if (table.elements.empty()) return;
    if (statement.is_stochastic && statement.value.kind == syntax::Kind::Call)
      table.family = definitions_.find_distribution_family(statement.value.name);
    table.batches.push_back({IndexList::make_identity(part.row_count)});
    entry.tables.push_back(std::move(table));
  });
}

void Binder::index_tables(SymbolEntry& entry) {
  Variable& variable = entry.variable;
  std::vector<bool> is_defined(get_shape_size(variable.shape));
  std::vector<IndexList> table_elements;
  bool has_latent = false;
  for (const StatementTable& table : entry.tables) {
    const syntax::Statement& statement = *table.statement;
    for (std::size_t i = 0; i < table.elements.size(); ++i) {
      const Position element = table.elements[i];
      if (is_defined[element]) {
        const auto contains_element = [&](const StatementTable& other) {
          return IndexLookup(IndexList::make_single(element)).overlaps(other.elements);
        };
        const syntax::Statement* other =
            std::find_if(entry.tables.begin(), entry.tables.end(), contains_element)->statement;
        throw Error(statement.target.span, fmt::format("{} is defined twice", variable.format_element_name(element)),
                    other == &statement
                        ? "Each iteration of a loop must define a different element: index it by the loop's variable."
                        : fmt::format("It is also defined at {}.", other->span.format_location()));
      }
      is_defined[element] = true;
      const bool is_supplied = entry.data && !std::isnan(entry.data->cells.at(element));
      if (is_supplied && !statement.is_stochastic) {
        throw Error(statement.target.span,
                    fmt::format("{} is data, so it cannot be given a formula", variable.format_element_name(element)),
                    "Rename one of them, or use ~.");
      }
      has_latent |= !table.is_derived() && (!is_supplied || mode_ == BindingMode::Prior);
    }
    variable.is_stochastic |= statement.is_stochastic;
    table_elements.push_back(table.elements);
    entry.table_ends.push_back((entry.table_ends.empty() ? 0 : entry.table_ends.back()) +
                               static_cast<Position>(table.elements.size()));
  }
  entry.element_lookup = IndexLookup(concatenate(table_elements));
  if (!has_latent) return;
  variable.address = static_cast<Position>(model_.element_count);
  entries_by_address_[variable.address] = &entry;
  model_.element_count += get_shape_size(variable.shape);
  check_size(static_cast<double>(model_.element_count) / 4, variable.span);
}

void Binder::define_variable(SymbolEntry& entry) {
  if (platform::is_stack_low()) return platform::call_on_new_stack([&] { return define_variable(entry); });
  if (entry.state == DefinitionState::Done) return;
  if (entry.state == DefinitionState::InProgress) throw CircularDependency{&entry};
  entry.state = DefinitionState::InProgress;
  try {
    load_data(entry);
    label_target_dimensions(entry);
    Variable& variable = entry.variable;
    if (entry.declared_shape != nullptr) {
      Shape declared_shape;
      double size = 1;
      for (const Expression& extent : entry.declared_shape->extents) {
        const double length = std::max(interpreter_.evaluate_integer(extent, {}, "a size").at(0), 0.0);
        check_size(size *= length, extent.span);
        declared_shape.push_back(static_cast<std::size_t>(length));
      }
      if (entry.data && !is_same_shape(declared_shape, variable.shape)) {
        throw Error(entry.declared_shape->span,
                    fmt::format("{} is declared as {}, but the data are {}", variable.name,
                                describe_shape(declared_shape), describe_shape(variable.shape)));
      }
      variable.shape = declared_shape;
    } else if (!entry.data) {
      infer_shape(entry);
    }
    for (const syntax::Statement* statement : entry.statements) add_tables(entry, *statement);
    index_tables(entry);
  } catch (...) {
    entry.tables.clear();
    entry.state = DefinitionState::NotStarted;
    throw;
  }
  entry.state = DefinitionState::Done;
}

}  // namespace conjux
