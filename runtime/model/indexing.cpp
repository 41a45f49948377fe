// x[i, a:b, z[i]]: constant indices become addresses, and a sampled index selects among addresses.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>
#include <span>
#include <utility>

#include "lang/error.hpp"
#include "runtime/expr/dynamic_gather.hpp"
#include "runtime/model/interpreter.hpp"
#include "runtime/model/logical_data.hpp"

namespace conjux {
namespace {

using syntax::Expression;

// The positions at which `mask` is true. An `extent` of 1 is not checked: a left side passes it for an unknown extent.
Value convert_mask_to_positions(const Value& mask, std::size_t extent, const Span& location) {
  constexpr std::string_view kHint = "To choose between two elements, write `if`, or add 1 to the comparison.";
  if (mask.shape.size() != 1)
    throw Error(location, "a comparison that is an index must be a vector, not " + describe_shape(mask.shape), kHint);
  if (!mask.cells.is_constant())
    throw Error(location, "a comparison that is an index must be known from the data, but this is random",
                "To sum the selected elements, multiply by the comparison, as in sum(x * (x > 0)).");
  const std::size_t size = mask.size();
  if (extent != 1 && size != extent)
    throw Error(location, fmt::format("this comparison has {} elements, but the dimension has {}", size, extent),
                kHint);
  std::vector<double> positions;
  const IndexList counts = IndexList::generate(mask.row_count, [&](std::size_t row) {
    std::size_t count = 0;
    for (std::size_t j = 0; j < size; ++j) count += mask.cells.at(row * size + j) != 0 ? 1 : 0;
    return count;
  });
  if (!counts.is_uniform()) throw RaggedShapes{counts};
  for (std::size_t i = 0; i < mask.row_count * size; ++i) {
    if (mask.cells.at(i) != 0) positions.push_back(static_cast<double>(i % size + 1));
  }
  if (positions.empty()) return {{1, {0}}};
  return {{make_constant(std::move(positions)), {static_cast<std::size_t>(counts[0])}, mask.row_count}};
}

void check_bounds(const Value& index, std::size_t extent, const Expression& indexed, std::size_t dimension) {
  if (!index.cells.is_constant() || index.size() == 0) return;
  for (const double position : index.cells->values) {
    if (position >= 1 && position <= static_cast<double>(extent)) continue;
    throw Error(indexed.children[dimension + 1].span,
                fmt::format("the index is {}, but {} goes from 1 to {} here", position,
                            indexed.children[0].span.get_text(), extent),
                position == 0 ? "Indices start at 1. A logical index needs one value for each element."
                              : "Check the loop's bounds against the size of the array.");
  }
}

// Only the missing elements of a variable can be checked against the prior of a latent index.
void reject_unnamed_missing_element(const Value& source, const Span& location) {
  for (std::size_t i = 0; source.cells.is_constant() && i < source.cells->row_count; ++i) {
    if (!std::isnan(source.cells.at(i))) continue;
    throw Error(location,
                fmt::format("element {} of this array is missing, and its index is latent", i % source.size() + 1),
                "Give that element a value. If it is never selected, assign the array to a variable and index that.");
  }
}

// A DynamicGather along the only `dimension` whose index is not constant. Returns nullopt if each row computes its own
// candidates: a Select then costs the same, and keeps their operations visible to the analysis.
std::optional<Expr> try_gather_dimension(Interpreter::IndexSelection selection, std::size_t dimension,
                                         const Expr& selector, const Shape& extents,
                                         const std::function<Expr(const IndexList&)>& read_table,
                                         const Span& location) {
  const std::size_t extent = extents[dimension];
  const std::size_t stride =
      get_shape_size({extents.begin() + static_cast<std::ptrdiff_t>(dimension) + 1, extents.end()});
  selection.indices[dimension].cells = 1;
  const UniqueValues groups = find_unique(selection.compute_elements(extents));
  check_size(static_cast<double>(groups.values.size()) * static_cast<double>(extent), location);
  const Expr table = read_table(IndexList::generate(
      groups.values.size() * extent, [&](std::size_t i) { return groups.values[i / extent] + i % extent * stride; }));
  if (selection.row_count > 1 && 2 * groups.values.size() > groups.inverse.size() && !table->args.empty())
    return std::nullopt;
  return make_dynamic_gather({selector, 1, static_cast<Position>(extent), groups.inverse}, table);
}

// The extent for each index of `e`. A scalar takes any number of indices, and a single row or column takes one.
Shape find_indexed_extents(const Expression& e, const Value& source) {
  const std::size_t index_count = e.children.size() - 1;
  Shape extents = source.shape;
  if (extents.size() != index_count &&
      (source.size() == 1 || (index_count == 1 && is_same_shape(extents, {source.size()})))) {
    extents.assign(index_count, source.size());
  }
  if (extents.size() != index_count) {
    throw Error(e.span,
                fmt::format("{} is {}, but has {} {} here", e.children[0].span.get_text(), describe_shape(source.shape),
                            index_count, index_count == 1 ? "index" : "indices"),
                "Give one index for each dimension; `:` selects a full dimension.");
  }
  return extents;
}

}  // namespace

// A factor selects elements by label. Its codes are positions only in a dimension that has no labels of its own.
void Interpreter::resolve_labels(Value& index, const Axis& axis, std::size_t extent, const Expression& indexed,
                                 Variable* variable, std::size_t dimension) {
  const Span& location = indexed.children[dimension + 1].span;
  const std::string_view name = indexed.children[0].span.get_text();
  const std::vector<std::string>& levels = *index.levels;
  const bool has_level_per_element = levels.size() == extent;
  if (!is_native() && is_reordering(axis.labels, index.levels)) {
    throw Error(location, fmt::format("the factors that index {} order the same levels differently", name),
                "Give them the same order of levels, or supply their codes as numbers.");
  }
  if (axis.is_named() || (axis.labels && !axis.labels->empty() && !has_level_per_element)) {
    match_labels(index, axis.labels, name, location);
    return;
  }
  if (!has_level_per_element) {
    throw Error(
        location,
        fmt::format("this has {} levels, but {} has {} elements here, and no labels", levels.size(), name, extent),
        "Define it level by level, as in: for c in levels(county) { a[c] ~ ... }");
  }
  if (axis.labels) {
    const Expr positions =
        recode_factor({{make_constant(IndexList::make_strided(1, extent)), {extent}}, index.levels}, axis.labels);
    for (std::size_t k = 0; k < extent; ++k) {
      if (positions.at(k) == 0 || positions.at(k) == static_cast<double>(k + 1)) continue;
      throw Error(location,
                  fmt::format("\"{}\" is level {} of this factor, but element {} of {}, which was reordered", levels[k],
                              k + 1, positions.at(k), name),
                  "Index the original array, as in a[group] or a[permutation[group]].");
    }
  }
  if (environment_ != nullptr) environment_->adopt_labels(indexed, variable, dimension, index.levels);
}

Expr Interpreter::IndexSelection::broadcast_index(std::size_t dimension) const {
  const Array& index = indices[dimension];
  const std::size_t index_size = index.size();
  const std::size_t total_size = get_shape_size(shape);
  if (index_size == 1 || index_size == total_size) return broadcast_array(index, row_count, shape);
  std::size_t stride = 1;
  for (std::size_t d = dimension + 1; d < indices.size(); ++d) stride *= indices[d].size();
  const IndexList source_indices =
      IndexList::generate(total_size, [&](std::size_t i) { return i / stride % index_size; });
  return broadcast_array(take_elements(index, source_indices, shape), row_count, shape);
}

IndexList Interpreter::IndexSelection::compute_elements(const Shape& extents) const {
  // Long slices such as p[g[i], :] are listed once for each distinct row.
  constexpr std::size_t kMinSliceSize = 16;
  if (const std::size_t size = get_shape_size(shape);
      row_count > 1 && size >= kMinSliceSize &&
      std::ranges::all_of(indices, [](const Value& index) { return index.size() == 1 || index.row_count == 1; })) {
    std::vector<Expr> row_indices;
    for (const Value& index : indices) row_indices.push_back(index.row_count == 1 ? Expr(0) : index.cells);
    const IndexList classes = compute_row_classes(row_indices, row_count);
    if (const IndexList distinct = find_representatives(classes); distinct.size() < row_count) {
      IndexSelection distinct_rows{.shape = shape, .row_count = distinct.size()};
      for (const Value& index : indices) distinct_rows.indices.push_back({take_rows(index, distinct)});
      return distinct_rows.compute_elements(extents).take(classes.expand_blocks(size));
    }
  }
  std::vector<Position> offsets;
  offsets.reserve(row_count * get_shape_size(shape));
  const auto append_offsets = [&](const auto& self, std::size_t row, std::size_t d, std::size_t offset) -> void {
    const Array& index = indices[d];
    const std::size_t size = index.size();
    for (std::size_t j = 0; j < size; ++j) {
      const auto position = static_cast<std::size_t>(index.cells.at(index.row_count == 1 ? j : row * size + j));
      const std::size_t next = offset * extents[d] + position - 1;
      d + 1 == indices.size() ? offsets.push_back(static_cast<Position>(next)) : self(self, row, d + 1, next);
    }
  };
  for (std::size_t row = 0; row < row_count; ++row) append_offsets(append_offsets, row, 0, 0);
  return IndexList(std::move(offsets));
}

Interpreter::IndexSelection Interpreter::evaluate_selection(const Expression& indexed, const Scope& scope,
                                                            const Shape& extents) {
  IndexSelection selection;
  double size = 1;
  for (std::size_t d = 0; d + 1 < indexed.children.size(); ++d) {
    const Expression& e = indexed.children[d + 1];
    Value index = e.kind == syntax::Kind::All
                      ? Value{{make_constant(IndexList::make_strided(1, extents[d])), {extents[d]}}}
                      : evaluate_value(e, scope);
    if (is_native() && !index.is_logical && index.size() > 1) {
      const auto is_target = [&](const syntax::Statement& statement) { return &statement.target == &indexed; };
      const bool is_extent_unknown =
          extents[d] == 1 && std::ranges::any_of(definitions_.program->statements, is_target);
      index.is_logical = is_logical_data_index(index, e, is_extent_unknown ? 0 : extents[d], scope, environment_);
    }
    if (index.is_logical && is_native()) index = convert_mask_to_positions(index, extents[d], e.span);
    if (index.cells.is_constant()) {
      bool is_exact = true;
      for (const double position : index.cells->values) {
        if (!(std::abs(position - std::round(position)) <= 1e-9))
          throw Error(e.span, fmt::format("an index must be an integer, not {}", position));
        is_exact &= position == std::round(position);
      }
      if (!is_exact) index.cells = floor(index.cells + 0.5);
    }
    if (index.cells.is_uniform()) index.row_count = 1;
    selection.shape.insert(selection.shape.end(), index.shape.begin(), index.shape.end());
    selection.row_count = std::max(selection.row_count, index.row_count);
    size *= static_cast<double>(index.size());
    selection.indices.push_back(std::move(index));
  }
  check_size(size * static_cast<double>(selection.row_count), indexed.span);
  return selection;
}

Value Interpreter::evaluate_index(const Expression& e, const Scope& scope) {
  Variable* variable = resolve_variable(e.children[0], scope);
  const Value source = variable != nullptr ? Value{{0, variable->shape}} : evaluate_value(e.children[0], scope);
  const std::size_t index_count = e.children.size() - 1;
  const Shape extents = find_indexed_extents(e, source);
  IndexSelection selection = evaluate_selection(e, scope, extents);
  selection.row_count = std::max(selection.row_count, source.row_count);
  const std::size_t size = get_shape_size(selection.shape);
  if (size == 0) return {{0, selection.shape}};
  // Evaluating the indices can label the variable.
  Axes source_axes = variable != nullptr ? environment_->get_axes(*variable) : source.axes;
  if (source.shape.size() != index_count) {
    const auto longest = static_cast<std::size_t>(std::ranges::max_element(source.shape) - source.shape.begin());
    source_axes.assign(index_count, longest < source_axes.size() ? source_axes[longest] : Axis{});
  }
  source_axes.resize(index_count);
  std::vector<std::size_t> sampled_dimensions;
  double branch_count = 1;
  for (std::size_t d = 0; d < index_count; ++d) {
    Value& index = selection.indices[d];
    if (index.levels)
      resolve_labels(index, source_axes[d], extents[d], e, source.shape.size() == index_count ? variable : nullptr, d);
    check_bounds(index, extents[d], e, d);
    if (index.cells.is_constant()) continue;
    sampled_dimensions.push_back(d);
    branch_count *= static_cast<double>(extents[d]);
    if (environment_ != nullptr)
      environment_->record_sampled_index({index.to_column(), extents[d], e.children[d + 1].span});
  }

  if (!sampled_dimensions.empty() && variable == nullptr && environment_ != nullptr)
    reject_unnamed_missing_element(source, e.children[0].span);

  const Axes axes = is_native() ? select_axes(source_axes, selection.indices) : Axes{};
  const auto make_result = [&](const Expr& elements, std::size_t row_count) {
    return Value{{elements, selection.shape, row_count},
                 variable != nullptr ? environment_->get_levels(*variable) : source.levels,
                 axes,
                 variable != nullptr ? environment_->is_logical(*variable) : source.is_logical};
  };

  constexpr double kMaxDataBranches = 16;
  if (branch_count > kMaxDataBranches && variable != nullptr && environment_->is_all_data(*variable)) {
    Expr offset = 0;
    for (std::size_t d = 0; d < index_count; ++d) {
      const Expr position = selection.broadcast_index(d);
      const auto extent = static_cast<double>(extents[d]);
      offset =
          d == 0 ? position - 1
                 : if_else(min(less(0, position), less_equal(position, extent)), offset * extent + position - 1, kNaN);
    }
    const Column table{
        environment_->read_elements(*variable, IndexList::make_identity(source.size()), e.children[0], true),
        source.size()};
    return make_result(make_lookup(offset, table), selection.row_count);
  }

  // The longest sampled dimension may be a gather. The others stay selections, so that fixing any one index simplifies.
  const auto longest = std::ranges::max_element(sampled_dimensions, {}, [&](std::size_t d) { return extents[d]; });
  const bool is_data = variable != nullptr ? environment_->is_all_data(*variable) : source.cells.is_constant();
  const bool may_gather =
      !sampled_dimensions.empty() && extents[*longest] > kMaxSelectBranches && source.row_count == 1 && !is_data;
  const double branch_rows = branch_count * static_cast<double>(size * selection.row_count) / 10;
  check_size(may_gather ? branch_rows / static_cast<double>(extents[*longest]) : branch_rows, e.span);
  if (may_gather) std::iter_swap(longest, sampled_dimensions.end() - 1);
  const auto read_table = [&](const IndexList& elements) {
    return variable != nullptr ? environment_->read_elements(*variable, elements, e, true)
                               : take(source.cells, elements);
  };
  std::vector<Expr> selectors;
  for (const std::size_t d : sampled_dimensions) selectors.push_back(selection.broadcast_index(d));
  const auto build_branch = [&](const auto& self, std::size_t level) -> Expr {
    if (level == sampled_dimensions.size()) {
      const IndexList elements = selection.compute_elements(extents);
      if (variable != nullptr) return environment_->read_elements(*variable, elements, e, !sampled_dimensions.empty());
      const auto get_source_index = [&](std::size_t i) {
        return (source.row_count == 1 ? 0 : i / size * source.size()) + elements[i];
      };
      return take(source.cells, IndexList::generate(elements.size(), get_source_index));
    }
    if (may_gather && level + 1 == sampled_dimensions.size()) {
      if (auto gathered =
              try_gather_dimension(selection, sampled_dimensions[level], selectors[level], extents, read_table, e.span))
        return *gathered;
      check_size(branch_rows, e.span);
    }
    std::vector<Expr> branches;
    for (std::size_t k = 1; k <= extents[sampled_dimensions[level]]; ++k) {
      selection.indices[sampled_dimensions[level]].cells = static_cast<double>(k);
      branches.push_back(self(self, level + 1));
    }
    return select(selectors[level], 1, std::move(branches));
  };
  const Expr elements = build_branch(build_branch, 0);
  return make_result(elements, elements.is_uniform() ? 1 : selection.row_count);
}

}  // namespace conjux
