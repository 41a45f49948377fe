// The labels of an array's dimensions, and how they propagate through indices and functions.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/model/model.hpp"

namespace conjux {

// The labels of one dimension.
struct Axis {
  Labels labels;
  // The elements were selected by position, as in mu[2:3], so they are also paired with other arrays by position.
  bool is_positional = false;

  [[nodiscard]] bool is_named() const { return labels && !is_positional; }
};
using Axes = std::vector<Axis>;  // one per dimension, or empty if no dimension has labels

struct Value : Array {
  Labels levels;  // of a factor, whose elements are 1-based codes
  Axes axes;
  bool is_logical = false;  // the result of a comparison or a logical operator

  [[nodiscard]] Axis get_axis(std::size_t dimension) const {
    return dimension < axes.size() ? axes[dimension] : Axis{};
  }
};

// Whether `a` and `b` hold the same labels in different orders.
bool is_reordering(const Labels& a, const Labels& b);
// Returns `labels`, followed by those of `additions` that it lacks.
Labels append_labels(const Labels& labels, const Labels& additions);
// The 1-based position in `labels` of each value of `factor`, or 0 where `labels` lacks it.
Expr recode_factor(const Value& factor, const Labels& labels);
// Replaces the codes of `index` with positions in `labels`. Throws Error if `array_name` lacks one of its values.
void match_labels(Value& index, const Labels& labels, std::string_view array_name, const Span& location);

// The axes of an array with `source` axes under `indices`, which are already positions.
Axes select_axes(const Axes& source, std::span<const Value> indices);

// Reorders `dimension` of `value` to the order of `common`, and merges its labels into `common`. Throws Error if the
// two sets of labels overlap only partly.
void align_axis(Axis& common, Value& value, std::size_t dimension, const Span& location);
// The same for the first `rank` dimensions of `value` and those of `shape`, ignoring dimensions of extent one.
void align_axes(Axes& common, const Shape& shape, Value& value, std::size_t rank, const Span& location);
// Aligns the operands of an elementwise operation, and returns the axes of its result.
Axes align_operands(std::span<Value> operands, const Span& location);

// Aligns the arguments of the built-in function `call`, calls it, and labels the result.
Value call_builtin_with_labels(const syntax::Expression& call, std::span<Value> arguments);

}  // namespace conjux
