// Evaluates the R expressions that data files hold.
#include "runtime/data/r_value.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <initializer_list>

#include "runtime/data/column_types.hpp"
#include "runtime/data/nested_array.hpp"
#include "runtime/data/r_syntax.hpp"
#include "runtime/data/text.hpp"

namespace conjux::data {
namespace {

constexpr std::size_t kMaxCallDepth = 16;
constexpr double kMaxGeneratedElements = 1e8;  // by ranges and calls such as numeric(n)

// The syntax of an array expression, which indicates the order of its elements.
enum class ArraySyntax : std::uint8_t { R, WinBugs, Ambiguous, ByRow };

struct Value {
  ElementList elements;
  Shape shape;
  std::vector<std::string> levels;
  ArraySyntax syntax = ArraySyntax::R;
};

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

std::optional<double> parse_literal(std::string_view word) {
  word = trim_whitespace(word);
  if (word.empty() || word == ".") return std::nullopt;
  if (word.size() > 1 && word.back() == 'L' && is_digit(word[word.size() - 2])) word.remove_suffix(1);
  if (word == "NULL") return std::nullopt;
  if (const std::optional<double> number = parse_number(word)) return number;
  if (is_one_of(word, {"NA_real_", "NA_integer_", "NA_character_"})) return kMissing;
  if (word == "T" || word == "F") return word == "T" ? 1 : 0;
  return std::nullopt;
}

std::vector<double> convert_to_row_major(const std::vector<double>& values, const Shape& shape) {
  std::vector<double> reordered(values.size());
  Shape strides(shape.size(), 1);
  for (std::size_t axis = shape.size() - 1; axis > 0; --axis) strides[axis - 1] = strides[axis] * shape[axis];
  Shape index(shape.size(), 0);
  std::size_t target = 0;
  for (const double value : values) {
    reordered[target] = value;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      target += strides[axis];
      if (++index[axis] < shape[axis]) break;
      target -= strides[axis] * shape[axis];
      index[axis] = 0;
    }
  }
  return reordered;
}

class Evaluator {
 public:
  explicit Evaluator(const ReadContext& context) : context_(context) {}

  Value evaluate(std::string_view expression) {
    std::optional<CallParser> call = CallParser::parse_call(context_, expression);
    if (!call) {
      Value value;
      if (!append_constant(expression, value.elements)) value.shape = {value.elements.values.size()};
      return value;
    }
    if (++depth_ > kMaxCallDepth) {
      context_.throw_error(call->get_function_name(),
                           fmt::format("calls are nested deeper than the limit of {}", kMaxCallDepth));
    }
    Value value = evaluate_call(*call);
    --depth_;
    return value;
  }

  std::vector<std::string> evaluate_labels(std::string_view expression) {
    ElementList elements = evaluate(expression).elements;
    if (elements.texts.size() != elements.values.size()) context_.throw_error(expression, "expected labels in quotes");
    std::vector<std::string> result;
    for (auto& [index, text] : elements.texts) result.push_back(std::move(text));
    return result;
  }

 private:
  // Returns whether the constant is a single value, as opposed to a range.
  bool append_constant(std::string_view expression, ElementList& elements) {
    if (const std::optional<double> number = parse_literal(expression)) {
      elements.values.push_back(*number);
      return true;
    }
    if (!expression.starts_with('`') && !expression.empty() && measure_quoted_string(expression) == expression.size()) {
      elements.add_text(unquote_string(expression));
      return true;
    }
    const std::size_t colon = std::min(expression.find(':'), expression.size());
    const std::optional<double> first = parse_literal(expression.substr(0, colon));
    const std::optional<double> last = parse_literal(expression.substr(std::min(colon + 1, expression.size())));
    if (!first || !last) {
      context_.throw_error(
          expression, expression.empty() ? "a value is missing" : quote_for_message(expression) + " is not a value",
          "Data are constants, separated by commas, with NA for a missing value.");
    }
    const std::size_t count = count_generated_elements(std::floor(std::abs(*last - *first)) + 1, expression);
    const double step = *last < *first ? -1 : 1;
    for (std::size_t i = 0; i < count; ++i) elements.values.push_back(*first + step * static_cast<double>(i));
    return false;
  }

  std::size_t count_generated_elements(double count, std::string_view location) {
    generated_count_ += count;
    if (!(generated_count_ <= kMaxGeneratedElements))
      context_.throw_error(location, "this array is longer than the limit of 100 million");
    return static_cast<std::size_t>(count);
  }

  Value evaluate_call(CallParser& call) {
    const std::string_view function = call.get_function_name();
    if (function == "c") return evaluate_concatenation(call);
    if (function == "structure") return evaluate_structure(call);
    if (function == "matrix") return evaluate_matrix(call);
    if (function == "array") {
      const auto arguments = match_arguments(call, {"data", "dim", "dimnames"});
      Value value = evaluate(arguments[0]);
      reshape(value, evaluate_extents(arguments[1]), arguments[1]);
      return value;
    }
    if (is_one_of(function, {"as.integer", "as.numeric", "as.double"})) {
      Value value{.elements = evaluate(match_arguments(call, {"x"})[0]).elements};
      if (!value.elements.texts.empty()) context_.throw_error(function, "expected numbers here, but found text");
      if (function == "as.integer") {
        for (double& number : value.elements.values) number = std::trunc(number);
      }
      if (value.elements.values.size() != 1) value.shape = {value.elements.values.size()};
      return value;
    }
    if (is_one_of(function, {"numeric", "double", "integer", "logical", "character"})) {
      const std::string_view length = match_arguments(call, {"length"})[0];
      Value value{.shape = {length.empty()
                                ? 0
                                : count_generated_elements(static_cast<double>(evaluate_extent(length)), length)}};
      value.elements.values.resize(value.shape[0], function == "character" ? kMissing : 0);
      return value;
    }
    context_.throw_error(function, fmt::format("{}(...) cannot be read as an array", function),
                         "Data files are not run as programs. Compute the values in R, and write them with dump().");
  }

  // The argument of each parameter, by name or by position; empty where none is given.
  std::vector<std::string_view> match_arguments(CallParser& call, std::initializer_list<std::string_view> parameters) {
    std::vector<std::string_view> arguments(parameters.size(), call.get_function_name().substr(0, 0));
    while (const std::optional<NamedExpression> argument = call.parse_next_argument()) {
      const auto position = static_cast<std::size_t>(
          argument->name.empty() ? std::ranges::find(arguments, std::string_view()) - arguments.begin()
                                 : std::ranges::find(parameters, argument->name) - parameters.begin());
      if (position == arguments.size() || !arguments[position].empty()) {
        context_.throw_error(argument->value,
                             fmt::format("{}() does not take this argument here", call.get_function_name()));
      }
      arguments[position] = argument->value;
    }
    return arguments;
  }

  Value evaluate_concatenation(CallParser& call) {
    Value value;
    ElementList& elements = value.elements;
    while (const std::optional<NamedExpression> argument = call.parse_next_argument()) {
      if (!argument->value.ends_with(')')) {
        append_constant(argument->value, elements);
        continue;
      }
      Value part = evaluate(argument->value);
      if (part.shape.size() > 1 || !part.levels.empty())
        context_.throw_error(argument->value, "c() takes plain vectors");
      for (auto& [index, text] : part.elements.texts)
        elements.texts.emplace_back(elements.values.size() + index, std::move(text));
      elements.values.insert(elements.values.end(), part.elements.values.begin(), part.elements.values.end());
    }
    value.shape = {elements.values.size()};
    return value;
  }

  Value evaluate_structure(CallParser& call) {
    std::vector<NamedExpression> arguments;
    while (std::optional<NamedExpression> argument = call.parse_next_argument())
      arguments.push_back(std::move(*argument));
    const auto is_data = [](const NamedExpression& argument) {
      return argument.name.empty() || argument.name == ".Data";
    };
    if (std::ranges::count_if(arguments, is_data) != 1)
      context_.throw_error(call.get_function_name(), "expected one vector of data");
    const NamedExpression& data = *std::ranges::find_if(arguments, is_data);
    Value value = evaluate(data.value);
    for (const auto& [name, expression] : arguments) {
      if (name == "dim" || name == ".Dim") {
        reshape(value, evaluate_extents(expression), expression);
        // WinBUGS supports none of dim=, 2L and 2:3, and R does not write .Data=.
        const bool has_r_syntax = name == "dim" || expression.find_first_of("L:") != std::string_view::npos;
        const bool has_winbugs_syntax = !data.name.empty();
        value.syntax = has_r_syntax == has_winbugs_syntax ? ArraySyntax::Ambiguous
                       : has_r_syntax                     ? ArraySyntax::R
                                                          : ArraySyntax::WinBugs;
      } else if (name == "levels" || name == ".Label") {
        set_levels(value, expression);
      } else if (equals_ignoring_case(name, ".dim") || equals_ignoring_case(name, "dim")) {
        context_.throw_error(expression, fmt::format("'{}' is spelt '.Dim' or 'dim'", name));
      }
    }
    return value;
  }

  Value evaluate_matrix(CallParser& call) {
    const auto arguments = match_arguments(call, {"data", "nrow", "ncol", "byrow", "dimnames"});
    Value value = evaluate(arguments[0]);
    const auto infer_extent = [&](std::size_t other_extent) {
      return value.elements.values.size() / std::max<std::size_t>(other_extent, 1);
    };
    std::size_t column_count = arguments[2].empty() ? 1 : evaluate_extent(arguments[2]);
    const std::size_t row_count = arguments[1].empty() ? infer_extent(column_count) : evaluate_extent(arguments[1]);
    if (arguments[2].empty()) column_count = infer_extent(row_count);
    reshape(value, {row_count, column_count}, call.get_function_name());
    if (!arguments[3].empty() && evaluate_extent(arguments[3]) != 0) value.syntax = ArraySyntax::ByRow;
    return value;
  }

  void set_levels(Value& value, std::string_view expression) {
    value.levels = evaluate_labels(expression);
    const auto count = static_cast<double>(value.levels.size());
    const auto is_invalid_code = [&](double code) { return code < 1 || code > count || code > std::floor(code); };
    if (!value.elements.texts.empty() || std::ranges::any_of(value.elements.values, is_invalid_code)) {
      context_.throw_error(expression, fmt::format("the factor's values are not codes from 1 to {}", count));
    }
  }

  Shape evaluate_extents(std::string_view expression) {
    const std::vector<double> sizes = evaluate(expression).elements.values;
    const auto is_valid_extent = [](double size) { return size >= 0 && size <= 1e15 && size == std::floor(size); };
    if (sizes.empty() || sizes.size() > kMaxDimensions || !std::ranges::all_of(sizes, is_valid_extent)) {
      context_.throw_error(
          expression, fmt::format("expected from 1 to {} dimensions, each a non-negative integer", kMaxDimensions));
    }
    return {sizes.begin(), sizes.end()};
  }

  std::size_t evaluate_extent(std::string_view expression) {
    const Shape sizes = evaluate_extents(expression);
    if (sizes.size() != 1) context_.throw_error(expression, "expected one number");
    return sizes[0];
  }

  void reshape(Value& value, Shape shape, std::string_view location) {
    if (value.syntax == ArraySyntax::ByRow)
      context_.throw_error(location, "a matrix filled by rows cannot be reshaped here");
    double size = 1;
    for (const std::size_t extent : shape) size *= static_cast<double>(extent);
    if (size != static_cast<double>(value.elements.values.size())) {
      context_.throw_error(location, fmt::format("these dimensions hold {} values, but {} are given", size,
                                                 value.elements.values.size()));
    }
    value.shape = std::move(shape);
    value.syntax = ArraySyntax::R;
  }

  const ReadContext& context_;
  std::size_t depth_ = 0;
  double generated_count_ = 0;
};

ArrayOrder infer_array_order(ArraySyntax syntax, ExpressionContext expression_context, ArrayOrder requested_order) {
  if (syntax == ArraySyntax::ByRow) return ArrayOrder::RowMajor;
  if (syntax == ArraySyntax::R || expression_context == ExpressionContext::Assignment) return ArrayOrder::ColumnMajor;
  const bool is_winbugs = syntax == ArraySyntax::WinBugs && expression_context == ExpressionContext::BareList;
  return is_winbugs && requested_order == ArrayOrder::Unknown ? ArrayOrder::RowMajor : requested_order;
}

}  // namespace

DataArray evaluate_r(const ReadContext& context, std::string_view name, std::string_view expression,
                     ExpressionContext expression_context, ArrayOrder order) {
  Value value = Evaluator(context).evaluate(expression);
  DataArray array = std::move(value.elements)
                        .build_array(fmt::format("{}: {}", context.get_source().name, name), context.is_factor(name));
  array.shape = std::move(value.shape);
  if (!value.levels.empty()) array.levels = std::move(value.levels);
  if (std::ranges::count_if(array.shape, [](std::size_t extent) { return extent > 1; }) < 2) return array;

  order = infer_array_order(value.syntax, expression_context, order);
  if (order == ArrayOrder::Unknown) {
    context.throw_error(
        expression,
        fmt::format("{} could be filled by rows, as in WinBUGS, or by columns, as in R", quote_for_message(name)),
        "Specify --array-order row or --array-order column.");
  }
  if (order == ArrayOrder::ColumnMajor) array.values = convert_to_row_major(array.values, array.shape);
  return array;
}

std::vector<std::string> evaluate_r_labels(const ReadContext& context, std::string_view expression) {
  return Evaluator(context).evaluate_labels(expression);
}

}  // namespace conjux::data
