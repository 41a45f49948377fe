#include "runtime/analysis/dependency_graph.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "lang/error.hpp"
#include "runtime/platform/stack.hpp"

namespace conjux {
namespace {

constexpr Position kVisiting = -2;

std::vector<Relation> flatten_by_level(std::multimap<Position, Relation> by_level) {
  std::vector<Relation> ordered;
  for (auto& entry : by_level) ordered.push_back(std::move(entry.second));
  return ordered;
}

}  // namespace

std::vector<Array> collect_inputs(const Relation& relation) {
  std::vector<Array> inputs{make_scalar(relation.distribution.selector)};
  for (const Distribution& distribution : relation.distribution.branches) {
    inputs.insert(inputs.end(), distribution.arguments.begin(), distribution.arguments.end());
    for (const auto& bounds : {distribution.truncation, distribution.censoring}) {
      if (bounds) inputs.insert(inputs.end(), {make_scalar(bounds->lower), make_scalar(bounds->upper)});
    }
  }
  return inputs;
}

DependencyGraph::DependencyGraph(const Model& model)
    : model_(model),
      tables_(model.relations.size()),
      relation_indices_(model.element_count, kInvalidIndex),
      range_analyser_(
          [this](const IndexList& elements) { return compute_element_range(elements.get_stored_values()); }) {
  try {
    build_tables(false);
  } catch (const Error&) {
    build_tables(true);  // the cycle may come from an over-approximated recurrence
  }
}

void DependencyGraph::build_tables(bool is_exact) {
  const Model& model = model_;
  ElementSet all_elements(IndexList::make_identity(model.element_count), is_exact);
  for (std::size_t k = 0; k < tables_.size(); ++k) {
    const Relation& relation = model.relations[k];
    if (relation.status == ObservationStatus::Observed) continue;
    Table& table = tables_[k] = {};
    table.elements = model.get_addresses(relation);
    table.element_lookup = IndexLookup(table.elements);
    table.parents = all_elements.compute_incidence(collect_inputs(relation), relation.row_count);
    table.levels.assign(table.parents.indices.empty() ? 1 : relation.row_count, kInvalidIndex);
    const IndexList latent =
        relation.status == ObservationStatus::Latent ? table.elements : find_read_elements({&relation.value.cells, 1});
    for (std::size_t i = 0; i < latent.size(); ++i) relation_indices_[latent[i]] = static_cast<Position>(k);
  }
  for (std::size_t element = 0; element < model.element_count; ++element) {
    if (relation_indices_[element] != kInvalidIndex) compute_level(static_cast<Position>(element));
  }
}

const Relation* DependencyGraph::find_relation(Position address) const {
  return relation_indices_[address] == kInvalidIndex ? nullptr : &model_.relations[relation_indices_[address]];
}

std::size_t DependencyGraph::get_row(Position address) const {
  return tables_[relation_indices_[address]].element_lookup(address) / find_relation(address)->get_width();
}

Position DependencyGraph::compute_level(Position address) {
  if (platform::is_stack_low()) return platform::call_on_new_stack([&] { return compute_level(address); });
  Table& table = tables_[relation_indices_[address]];
  const std::size_t row = table.levels.size() == 1 ? 0 : get_row(address);
  Position& level = table.levels[row];
  if (level == kVisiting) {
    throw Error(find_relation(address)->span, fmt::format("{} depends on itself", model_.format_address_name(address)),
                "A model must be acyclic: each distribution may use only what comes before it.");
  }
  if (level != kInvalidIndex) return level;
  level = kVisiting;
  const auto compute_level_after = [this](std::span<const Position> parents) {
    Position max_level = 0;
    for (const Position parent : parents) max_level = std::max(max_level, compute_level(parent) + 1);
    return max_level;
  };
  if (table.shared_level == kInvalidIndex) table.shared_level = compute_level_after(table.parents.shared);
  return level = std::max(table.shared_level, compute_level_after(table.parents.get_row_indices(row)));
}

std::vector<bool> DependencyGraph::find_ancestors(const IndexList& elements) const {
  std::vector<bool> is_ancestor(model_.element_count);
  std::vector<bool> visited_tables(tables_.size());
  std::vector<Position> pending;
  for (std::size_t i = 0; i < elements.size(); ++i) {
    for (pending.push_back(elements[i]); !pending.empty();) {
      const Position element = pending.back();
      pending.pop_back();
      if (is_ancestor[element]) continue;
      const Table& table = tables_[relation_indices_[element]];
      const std::size_t row = get_row(element);
      const std::size_t width = find_relation(element)->get_width();
      for (std::size_t j = 0; j < width; ++j) is_ancestor[table.elements[row * width + j]] = true;
      pending.insert(pending.end(), table.parents.get_row_indices(row).begin(),
                     table.parents.get_row_indices(row).end());
      if (!visited_tables[relation_indices_[element]])
        pending.insert(pending.end(), table.parents.shared.begin(), table.parents.shared.end());
      visited_tables[relation_indices_[element]] = true;
    }
  }
  return is_ancestor;
}

IndexList DependencyGraph::select_rows(std::size_t relation, const std::vector<bool>& selected) const {
  const IndexList& elements = tables_[relation].elements;
  const std::size_t width = model_.relations[relation].get_width();
  return IndexList::find_all(elements.size() / width, [&](std::size_t row) { return selected[elements[row * width]]; });
}

std::vector<Relation> DependencyGraph::select_relations(const std::vector<bool>& selected) const {
  std::multimap<Position, Relation> by_level;
  for (std::size_t k = 0; k < tables_.size(); ++k) {
    const IndexList rows = select_rows(k, selected);
    const auto& levels = tables_[k].levels;
    if (!rows.empty())
      by_level.emplace(*std::min_element(levels.begin(), levels.end()), take_rows(model_.relations[k], rows));
  }
  return flatten_by_level(std::move(by_level));
}

std::vector<Relation> DependencyGraph::split_into_stages(const std::vector<bool>& selected) const {
  std::multimap<Position, Relation> by_level;
  for (std::size_t k = 0; k < tables_.size(); ++k) {
    const IndexList rows = select_rows(k, selected);
    if (rows.empty()) continue;
    const auto& all_levels = tables_[k].levels;
    const IndexList levels = IndexList::generate(
        rows.size(), [&](std::size_t i) { return all_levels[all_levels.size() == 1 ? 0 : rows[i]]; });
    for (const IndexList& part : partition_rows(levels))
      by_level.emplace(levels[part[0]], take_rows(model_.relations[k], rows.take(part)));
  }
  return flatten_by_level(std::move(by_level));
}

Range DependencyGraph::compute_element_range(const IndexList& elements) const {
  Range combined = kEmptyRange;
  Position last = kInvalidIndex;
  for (std::size_t i = 0; i < elements.size(); ++i) {
    if (std::exchange(last, relation_indices_[elements[i]]) == relation_indices_[elements[i]]) continue;
    std::optional<Range>& range = tables_[last].range;
    if (!range) {
      const Relation& relation = model_.relations[last];
      const Interval support = relation.get_support();
      const bool is_integer = relation.distribution.get_family().is_discrete();
      range = Range{.is_integer = is_integer};  // provisional, for a bound that reads this same table
      range = Range{range_analyser_(support.lower).lower, range_analyser_(support.upper).upper, is_integer};
    }
    combined = combined | *range;
  }
  return combined;
}

}  // namespace conjux
