#include "runtime/model/labels.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <memory>
#include <string_view>
#include <unordered_map>
#include <unordered_set>

#include "lang/error.hpp"
#include "runtime/model/functions.hpp"

namespace conjux {
namespace {

using LabelList = std::vector<std::string>;

Labels share_labels(LabelList labels) { return std::make_shared<const LabelList>(std::move(labels)); }

bool has_equal_labels(const Labels& a, const Labels& b) { return a == b || *a == *b; }

// The 1-based position in `labels` of each of `queries`, or 0.
std::vector<double> find_label_positions(const LabelList& queries, const LabelList& labels) {
  std::vector<double> positions;
  if (queries.size() == 1) {
    const auto match = std::ranges::find(labels, queries[0]);
    return {match == labels.end() ? 0 : static_cast<double>(match - labels.begin() + 1)};
  }
  std::unordered_map<std::string_view, double> position_by_label;
  for (std::size_t k = 0; k < labels.size(); ++k) position_by_label.emplace(labels[k], static_cast<double>(k + 1));
  for (const std::string& query : queries) {
    const auto match = position_by_label.find(query);
    positions.push_back(match == position_by_label.end() ? 0 : match->second);
  }
  return positions;
}

// Labels that repeat identify no element. An empty label marks an element that has none.
Axis make_positional_axis(LabelList labels) {
  std::unordered_set<std::string_view> seen;
  for (const std::string& label : labels) {
    if (!label.empty() && !seen.insert(label).second) return {};
  }
  return seen.empty() ? Axis{} : Axis{share_labels(std::move(labels)), true};
}

Axis select_axis(const Axis& source, const Value& index) {
  if (index.get_axis(0).is_named()) return index.axes[0];
  if (!source.labels || index.levels || !index.cells.is_constant() || index.row_count > 1) return {};
  LabelList labels;
  for (std::size_t i = 0; i < index.size(); ++i) {
    const auto position = static_cast<std::size_t>(index.cells.at(i)) - 1;
    labels.push_back(position < source.labels->size() ? (*source.labels)[position] : "");
  }
  return labels == *source.labels ? source : make_positional_axis(std::move(labels));
}

Axis concatenate_axes(std::span<const Value> parts) {
  if (parts.size() == 1 && parts[0].shape.size() == 1) return parts[0].get_axis(0);
  if (std::ranges::all_of(parts, [](const Value& part) { return part.axes.empty(); })) return {};
  LabelList labels;
  for (const Value& part : parts) {
    const std::size_t end = labels.size() + part.size();
    if (const Labels part_labels = part.get_axis(0).labels; part_labels && part.shape.size() == 1)
      labels.insert(labels.end(), part_labels->begin(), part_labels->end());
    labels.resize(end);
  }
  return make_positional_axis(std::move(labels));
}

Axes align_matrix_product(Value& left, Value& right, const Span& location) {
  if (left.shape.empty() || right.shape.empty()) return {};
  Axis inner = left.get_axis(left.shape.size() - 1);
  align_axis(inner, right, 0, location);
  Axes axes;
  if (left.shape.size() == 2) axes.push_back(left.get_axis(0));
  if (right.shape.size() == 2) axes.push_back(right.get_axis(1));
  return axes;
}

Axes align_arguments(const syntax::Expression& call, std::span<Value> arguments) {
  if (std::ranges::all_of(arguments, [](const Value& argument) { return argument.axes.empty(); })) return {};
  const std::string& name = call.name;
  Value& first = arguments[0];
  if (is_elementwise_builtin(name) || name == "add" || name == "inprod") return align_operands(arguments, call.span);
  if (name == "@" && arguments.size() == 2) return align_matrix_product(first, arguments[1], call.span);
  if (name == "concat") return {concatenate_axes(arguments)};
  if (name == "interpolate") align_operands(arguments.subspan(1), call.span);
  if (name == "softmax" || name == "cumsum" || name == "rank" || name == "interpolate") return first.axes;
  if (name == "transpose" && first.shape.size() <= 2) return {first.get_axis(1), first.get_axis(0)};
  if (name == "diag" && first.shape.size() == 1) return {first.get_axis(0), first.get_axis(0)};
  if (first.shape.size() != 2 || (name != "diag" && name != "inverse" && name != "cholesky" && name != "logdet"))
    return {};
  if (is_reordering(first.get_axis(0).labels, first.get_axis(1).labels)) {
    Axis rows = first.axes[0];
    align_axis(rows, first, 1, call.span);
  }
  if (name == "diag") return {first.get_axis(0)};
  return name == "inverse" ? Axes{first.get_axis(1), first.get_axis(0)} : first.axes;
}

}  // namespace

bool is_reordering(const Labels& a, const Labels& b) {
  return a && b && a->size() == b->size() && !has_equal_labels(a, b) &&
         std::ranges::count(find_label_positions(*a, *b), 0.0) == 0;
}

Labels append_labels(const Labels& labels, const Labels& additions) {
  if (!labels || has_equal_labels(labels, additions)) return additions;
  const std::vector<double> positions = find_label_positions(*additions, *labels);
  LabelList merged = *labels;
  for (std::size_t k = 0; k < positions.size(); ++k) {
    if (positions[k] == 0) merged.push_back((*additions)[k]);
  }
  return merged.size() == labels->size() ? labels : share_labels(std::move(merged));
}

Expr recode_factor(const Value& factor, const Labels& labels) {
  if (has_equal_labels(factor.levels, labels)) return factor.cells;
  return make_lookup(factor.cells - 1,
                     {make_constant(find_label_positions(*factor.levels, *labels)), factor.levels->size()});
}

void match_labels(Value& index, const Labels& labels, std::string_view array_name, const Span& location) {
  if (has_equal_labels(index.levels, labels)) return;
  const std::vector<double> positions = find_label_positions(*index.levels, *labels);
  for (std::size_t k = 0; k < positions.size(); ++k) {
    if (positions[k] != 0) continue;
    const auto code = static_cast<double>(k + 1);
    if (index.cells.is_constant() && std::ranges::find(index.cells->values, code) == index.cells->values.end())
      continue;
    const std::string& level = (*index.levels)[k];
    throw Error(location, fmt::format("{} has no element \"{}\"", array_name, level), suggest_spelling(level, *labels));
  }
  index.cells = recode_factor(index, labels);
}

Axes select_axes(const Axes& source, std::span<const Value> indices) {
  Axes axes;
  for (std::size_t d = 0; d < indices.size(); ++d) {
    const Value& index = indices[d];
    if (index.shape.size() == 1) {
      axes.push_back(select_axis(d < source.size() ? source[d] : Axis{}, index));
      continue;
    }
    for (std::size_t k = 0; k < index.shape.size(); ++k) axes.push_back(index.get_axis(k));
  }
  if (std::ranges::none_of(axes, [](const Axis& axis) { return axis.labels != nullptr; })) axes.clear();
  return axes;
}

void align_axis(Axis& common, Value& value, std::size_t dimension, const Span& location) {
  static const Axis kUnlabelled{share_labels({}), true};  // unlike Axis{}, a later positional axis does not replace it
  const Axis axis = value.get_axis(dimension);
  if (!axis.labels) return;
  if (!common.labels || (common.is_positional && axis.is_named())) common = axis;
  if (has_equal_labels(common.labels, axis.labels)) return;
  if (axis.is_positional) {
    if (common.is_positional) common = kUnlabelled;
    return;
  }
  const std::size_t extent = value.shape[dimension];
  if (common.labels->size() != extent || axis.labels->size() != extent) return;
  const std::vector<double> positions = find_label_positions(*common.labels, *axis.labels);
  const auto missing_count = static_cast<std::size_t>(std::ranges::count(positions, 0.0));
  if (missing_count == extent) return;  // unrelated factors are paired by position
  if (missing_count > 0) {
    throw Error(location,
                fmt::format("these arrays have different labels: only one has an element \"{}\"",
                            (*common.labels)[std::ranges::find(positions, 0.0) - positions.begin()]),
                "Index both by the same factor or, to pair them by position, "
                "loop over the positions.");
  }
  const std::size_t stride = get_shape_size(Shape(value.shape.begin() + dimension + 1, value.shape.end()));
  const auto get_source_index = [&](std::size_t i) {
    const std::size_t position = i / stride % extent;
    return i - position * stride + (static_cast<std::size_t>(positions[position]) - 1) * stride;
  };
  value.cells = take_elements(value, IndexList::generate(value.size(), get_source_index), value.shape).cells;
  value.axes[dimension] = common;
}

void align_axes(Axes& common, const Shape& shape, Value& value, std::size_t rank, const Span& location) {
  if (value.axes.empty()) return;
  common.resize(shape.size());
  std::size_t common_dimension = 0;
  for (std::size_t d = 0; d < rank; ++d) {
    if (value.shape[d] == 1) {
      if (shape == value.shape && !common[d].labels) common[d] = value.get_axis(d);
      continue;
    }
    while (common_dimension < shape.size() && shape[common_dimension] == 1) ++common_dimension;
    if (common_dimension == shape.size() || shape[common_dimension] != value.shape[d]) return;
    align_axis(common[common_dimension++], value, d, location);
  }
}

Axes align_operands(std::span<Value> operands, const Span& location) {
  Shape shape;  // of the result, as `map` chooses it
  for (const Value& operand : operands) {
    if (shape.empty() || (get_shape_size(shape) == 1 && operand.size() != 1)) shape = operand.shape;
  }
  Axes common;
  for (Value& operand : operands) align_axes(common, shape, operand, operand.shape.size(), location);
  return common;
}

Value call_builtin_with_labels(const syntax::Expression& call, std::span<Value> arguments) {
  static constexpr auto kLogicalFunctions =
      std::to_array<std::string_view>({"<", "<=", ">", ">=", "==", "!=", "near", "equals", "and", "or", "not"});
  Axes axes = align_arguments(call, arguments);
  Value result{call_builtin(call, std::vector<Array>(arguments.begin(), arguments.end()))};
  if (axes.size() == result.shape.size()) result.axes = std::move(axes);
  result.is_logical = std::ranges::count(kLogicalFunctions, call.name) > 0 ||
                      (call.name == "concat" && std::ranges::all_of(arguments, &Value::is_logical));
  return result;
}

}  // namespace conjux
