#include "runtime/assessment/observations.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <tuple>

#include "lang/error.hpp"
#include "runtime/analysis/dependency_graph.hpp"
#include "runtime/expr/program.hpp"

namespace conjux {
namespace {

IndexList find_model_parent_elements(const Model& model) {
  std::vector<Expr> inputs;
  for (const Relation& relation : model.relations) {
    for (const Array& input : collect_inputs(relation)) inputs.push_back(input.cells);
  }
  return find_read_elements(inputs);
}

IndexList find_observed_rows(const Model& model, const Relation& relation) {
  if (has_unnormalised_truncation(relation)) {
    const IndexLookup parent(find_model_parent_elements(model));
    const IndexList elements = model.get_addresses(relation);
    return IndexList::find_all(relation.row_count, [&](std::size_t i) { return parent(elements[i]) == kInvalidIndex; });
  }
  if (relation.status == ObservationStatus::Latent) return {};
  if (!relation.distribution.get_family().determined) return IndexList::make_identity(relation.row_count);
  // A function of data alone, such as the censoring indicator of an uncensored time, contributes no likelihood term.
  const Incidence incidence = ElementSet(IndexList::make_identity(model.element_count))
                                  .compute_incidence(collect_inputs(relation), relation.row_count);
  return IndexList::find_all(relation.row_count, [&](std::size_t i) {
    return !incidence.shared.empty() || !incidence.get_row_indices(i).empty();
  });
}

// NaN where a value is missing.
std::vector<double> evaluate_observed_values(const Relation& relation, const State& nan_state) {
  Expr values = relation.value.cells;
  if (relation.status == ObservationStatus::Latent) {
    const auto get_bound = [&](Expr Interval::* bound) {
      return relation.distribution.select_by_branch(
          [&](const Distribution& distribution) { return distribution.truncation.value_or(Interval{}).*bound; });
    };
    values = if_else(is_finite(get_bound(&Interval::lower)), get_bound(&Interval::lower), get_bound(&Interval::upper));
  }
  return evaluate(Column{values, relation.elements.size()}, nan_state);
}

std::string describe_observations(const Observations& observations) {
  std::set<std::string> names;
  for (const auto& table : observations.tables)
    names.insert(observations.model.variables[table.relation.variable].name);
  const std::size_t count = observations.values.size();
  return count == 0 ? "nothing" : fmt::format("{} value{} of {}", count, count == 1 ? "" : "s", fmt::join(names, ", "));
}

}  // namespace

Observations::Observations(const Model& bound_model) : model(bound_model) {
  struct Entry {
    std::size_t variable;
    Position element;
    TableRow table_row;
    double value;
  };
  State nan_state(model.element_count);
  std::fill_n(nan_state.data(), model.element_count, kNaN);
  std::vector<Entry> entries;
  for (std::size_t k = 0; k < model.relations.size(); ++k) {
    const IndexList rows = find_observed_rows(model, model.relations[k]);
    if (rows.empty()) continue;
    const Relation relation = take_rows(model.relations[k], rows);
    const std::vector<double> row_values = evaluate_observed_values(relation, nan_state);
    for (std::size_t i = 0; i < row_values.size(); ++i)
      entries.push_back(
          {relation.variable, relation.elements[i], {tables.size(), i / relation.get_width()}, row_values[i]});
    tables.push_back({k, rows, relation});
  }
  std::ranges::sort(entries, [&](const Entry& a, const Entry& b) {
    return a.variable == b.variable ? a.element < b.element
                                    : model.variables[a.variable].name < model.variables[b.variable].name;
  });
  std::vector<std::vector<Position>> observation_indices;
  for (const Table& table : tables) observation_indices.emplace_back(table.rows.size(), kInvalidIndex);
  for (const Entry& entry : entries) {
    Position& observation_index = observation_indices[entry.table_row.table][entry.table_row.row];
    if (observation_index == kInvalidIndex) {
      observation_index = static_cast<Position>(table_rows.size());
      table_rows.push_back(entry.table_row);
    }
    if (std::isnan(entry.value)) continue;
    values.push_back(entry.value);
    value_observations.push_back(observation_index);
    discrete_value_count += tables[entry.table_row.table].relation.distribution.get_family().is_discrete() ? 1 : 0;
  }
  for (std::size_t k = 0; k < tables.size(); ++k)
    tables[k].observation_indices = IndexList(std::move(observation_indices[k]));
}

std::string Observations::get_name(std::size_t observation) const {
  const auto [table, row] = table_rows[observation];
  return model.format_row_name(tables[table].relation, row);
}

void require_same_data(const Observations& first, const std::string& first_name, const Observations& second,
                       const std::string& second_name) {
  if (first.values == second.values) return;
  std::string cause = fmt::format("{} observes {}, and {} observes {}", first_name, describe_observations(first),
                                  second_name, describe_observations(second));
  Span span = second.tables.empty() ? Span{} : second.tables[0].relation.span;
  if (first.values.size() == second.values.size()) {
    const std::size_t mismatch_index = std::ranges::mismatch(first.values, second.values).in1 - first.values.begin();
    cause = fmt::format("{} has {} for {}, and {} has {} for {}", first_name, first.values[mismatch_index],
                        first.get_name(first.value_observations[mismatch_index]), second_name,
                        second.values[mismatch_index], second.get_name(second.value_observations[mismatch_index]));
    span = second.tables[second.table_rows[second.value_observations[mismatch_index]].table].relation.span;
  }
  throw Error(span, "the models are fitted to different data: " + cause,
              "Put the same observed values left of '~' in each. To model log(y), keep y and use LogNormal.");
}

// Real counts can all be zero too, but their rate is then a parameter or comes through a link, and is not a sum.
const Relation* find_dummy_observations(const Observations& observations) {
  for (const auto& table : observations.tables) {
    const Relation& relation = table.relation;
    const Distribution* distribution = relation.distribution.get_single_branch();
    if (distribution == nullptr || distribution->arguments.size() != 1 || !relation.value.cells.is_constant()) continue;
    const Range range = compute_constant_range(relation.value.cells);
    const Expr argument = distribution->get_arguments()[0];
    const bool is_sum = argument.is(Op::Add) || argument.is(Op::Sub) || argument.is(Op::Neg);
    const bool is_link = argument.is(Op::InvLogit) || argument.is(Op::Phi);
    if (distribution->family->name == "Poisson" && range.upper == 0 && is_sum) return &relation;
    if (distribution->family->name == "Bernoulli" && range.lower == 1 && argument->kind == Kind::Apply && !is_link)
      return &relation;
  }
  return nullptr;
}

}  // namespace conjux
