// Parses R code without evaluating it. Every returned view points into the input text.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace conjux::data {

class ReadContext;

// Skips leading whitespace and comments.
std::string_view skip_comments(std::string_view text);

// The length of the identifier, or of the string in any of R's three quotes, at the start of `text`; 0 if there is
// none.
std::size_t measure_name(std::string_view text);
std::size_t measure_quoted_string(std::string_view text);

// Removes the quotes, if there are any, and decodes the escape sequences.
std::string unquote_string(std::string_view text);

bool starts_with_call(std::string_view text, std::string_view function);

struct NamedExpression {
  std::string name;
  std::string_view value;
};

// Splits `name <- rest` or `name = rest`.
std::optional<NamedExpression> split_assignment(std::string_view text);

// Consumes the expression up to the first of `terminators` outside brackets, and that terminator.
std::string_view consume_expression(const ReadContext& context, std::string_view& text, std::string_view terminators);

// Iterates over the arguments of a call.
class CallParser {
 public:
  // Returns nullopt unless `expression` is exactly one call.
  static std::optional<CallParser> parse_call(const ReadContext& context, std::string_view expression);

  [[nodiscard]] std::string_view get_function_name() const { return function_; }

  // The name is empty for a positional argument.
  std::optional<NamedExpression> parse_next_argument();

 private:
  CallParser(const ReadContext& context, std::string_view function, std::string_view arguments)
      : context_(&context), function_(function), remaining_(arguments) {}

  const ReadContext* context_;
  std::string_view function_;
  std::string_view remaining_;
};

}  // namespace conjux::data
