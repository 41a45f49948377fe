// Parses R code without evaluating it.
#include "runtime/data/r_syntax.hpp"

#include <algorithm>
#include <tao/pegtl.hpp>

#include "runtime/data/read_context.hpp"
#include "runtime/data/text.hpp"
#include "runtime/platform/unicode.hpp"

namespace conjux::data {
namespace {

namespace rules {

using namespace tao::pegtl;

struct Comment : seq<one<'#'>, star<not_one<'\r', '\n'>>> {};
struct Space : star<sor<one<' ', '\t', '\r', '\n'>, Comment>> {};
struct Name : seq<not_at<digit>, plus<sor<identifier_other, one<'.'>, not_range<'\0', '\x7F'>>>> {};
template <char Quote>
struct Quoted : seq<one<Quote>, until<one<Quote>, opt<one<'\\'>>, any>> {};
struct String : sor<Quoted<'"'>, Quoted<'\''>, Quoted<'`'>> {};
struct Target : sor<Name, String> {};
struct AssignmentOperator : seq<Space, sor<string<'<', '-'>, one<'='>>, Space> {};

}  // namespace rules

// The length of the match of `Rule` at the start of `text`; 0 if there is none.
template <class Rule>
std::size_t measure_match(std::string_view text) {
  using namespace tao::pegtl;
  memory_input<tracking_mode::lazy, eol::lf_crlf, const char*> input(text.data(), text.size(), "");
  return parse<Rule>(input) ? text.size() - input.size() : 0;
}

constexpr bool is_quote(char c) { return c == '"' || c == '\'' || c == '`'; }

}  // namespace

std::string_view skip_comments(std::string_view text) { return text.substr(measure_match<rules::Space>(text)); }
std::size_t measure_name(std::string_view text) { return measure_match<rules::Name>(text); }
std::size_t measure_quoted_string(std::string_view text) { return measure_match<rules::String>(text); }

std::string unquote_string(std::string_view text) {
  if (text.empty() || measure_quoted_string(text) != text.size()) return std::string(text);
  text = text.substr(1, text.size() - 2);
  if (text.find('\\') == std::string_view::npos) return std::string(text);
  const std::string unescaped_text = platform::decode_escapes(text);
  return unescaped_text.empty() ? std::string(text) : unescaped_text;
}

bool starts_with_call(std::string_view text, std::string_view function) {
  return text.starts_with(function) && skip_comments(text.substr(function.size())).starts_with('(');
}

std::optional<NamedExpression> split_assignment(std::string_view text) {
  const std::size_t length = measure_match<rules::Target>(text);
  const std::size_t operator_length = length > 0 ? measure_match<rules::AssignmentOperator>(text.substr(length)) : 0;
  if (operator_length == 0) return std::nullopt;
  return NamedExpression{unquote_string(text.substr(0, length)), text.substr(length + operator_length)};
}

// Brackets are counted, not parsed by a recursive rule: a skipped variable may hold any R code, nested to any depth.
std::string_view consume_expression(const ReadContext& context, std::string_view& text, std::string_view terminators) {
  text = skip_comments(text);
  std::size_t depth = 0;
  std::size_t opening_offset = 0;  // of the outermost open bracket
  std::size_t length = 0;          // without trailing whitespace and comments
  std::size_t offset = 0;
  for (; offset < text.size() && (depth > 0 || terminators.find(text[offset]) == std::string_view::npos); ++offset) {
    const char c = text[offset];
    if (c == '#') {
      offset += measure_match<rules::Comment>(text.substr(offset)) - 1;
      continue;
    }
    if (is_quote(c)) {
      const std::size_t quoted_length = measure_quoted_string(text.substr(offset));
      if (quoted_length == 0) context.throw_error(text.substr(offset, 1), "this quote is never closed");
      offset += quoted_length - 1;
    } else if (c == '(' || c == '{' || c == '[') {
      if (depth++ == 0) opening_offset = offset;
    } else if (c == ')' || c == '}' || c == ']') {
      if (depth-- == 0) context.throw_error(text.substr(offset, 1), "this bracket is unmatched");
    }
    if (c != ' ' && c != '\t' && !is_line_end(c)) length = offset + 1;
  }
  if (depth > 0)
    context.throw_error(text.substr(opening_offset, 1), "this bracket is never closed", "Is the file complete?");
  const std::string_view expression = text.substr(0, length);
  text.remove_prefix(std::min(offset + 1, text.size()));
  return expression;
}

std::optional<CallParser> CallParser::parse_call(const ReadContext& context, std::string_view expression) {
  const std::string_view function = expression.substr(0, measure_name(expression));
  if (function.empty() || !starts_with_call(expression, function)) return std::nullopt;
  std::string_view rest = skip_comments(expression.substr(function.size())).substr(1);
  const std::string_view arguments = consume_expression(context, rest, ")");
  return rest.empty() ? std::optional(CallParser(context, function, arguments)) : std::nullopt;
}

std::optional<NamedExpression> CallParser::parse_next_argument() {
  remaining_ = skip_comments(remaining_);
  if (remaining_.empty()) return std::nullopt;
  const std::string_view argument = consume_expression(*context_, remaining_, ",");
  return split_assignment(argument).value_or(NamedExpression{{}, argument});
}

}  // namespace conjux::data
