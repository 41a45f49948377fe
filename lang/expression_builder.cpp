// Operator precedence, expression size limits, and syntax errors in expressions.
#include "lang/expression_builder.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <limits>
#include <utility>

#include "lang/error.hpp"
#include "lang/limits.hpp"

namespace conjux::grammar {
namespace {

using syntax::Dialect;
using syntax::Kind;

// Lowest first. In BUGS 1:n-1 is (1:n)-1 and a*B%*%C is a*(B%*%C); the native language follows mathematical notation.
enum Precedence : std::uint8_t {
  Or = 1,
  And,
  Not,
  Comparison,
  Range,
  Sum,
  Product,
  BugsMatrix,
  BugsRange,
  UnaryMinus,
  Power
};

struct InfixOperator {
  std::string_view text;
  std::string_view name;
  Precedence precedence;
};

constexpr auto kInfixOperators = std::to_array<InfixOperator>({
    {"+", "+", Sum},          {"-", "-", Sum},          {"−", "-", Sum},          {"–", "-", Sum},
    {"*", "*", Product},      {"×", "*", Product},      {"·", "*", Product},      {"/", "/", Product},
    {"%", "%", Product},      {"@", "@", Product},      {"%*%", "@", BugsMatrix}, {"^", "^", Power},
    {"**", "^", Power},       {":", ":", Range},        {"<", "<", Comparison},   {">", ">", Comparison},
    {"<=", "<=", Comparison}, {"≤", "<=", Comparison},  {">=", ">=", Comparison}, {"≥", ">=", Comparison},
    {"==", "==", Comparison}, {"!=", "!=", Comparison}, {"≠", "!=", Comparison},  {"and", "and", And},
    {"&&", "and", And},       {"or", "or", Or},         {"||", "or", Or},
});

// A token from another language, with a hint that gives the equivalent in `dialect`.
struct ForeignSyntax {
  Dialect dialect;
  std::string_view text;
  std::string_view hint;
};

constexpr auto kForeignSyntax = std::to_array<ForeignSyntax>({
    {Dialect::Native, "<-", "Define a quantity with '='."},
    {Dialect::Native, "&&", "Write 'and'."},
    {Dialect::Native, "&", "Write 'and'."},
    {Dialect::Native, "||", "Write 'or'."},
    {Dialect::Native, "|", "Write 'or'. A distribution's arguments say what it is conditional on."},
    {Dialect::Native, "!", "Write 'not x', or lgamma(n + 1) for the logarithm of a factorial."},
    {Dialect::Native, "**", "Write a power with '^'."},
    {Dialect::Native, "%*%", "Write a matrix product with '@'."},
    {Dialect::Native, "%%", "Write a remainder with '%'."},
    {Dialect::Native, "//", "A comment starts with '#'."},
    {Dialect::Native, "/*", "A comment starts with '#'."},
    {Dialect::Native, "?", "Write 'if c then a else b'."},
    {Dialect::Native, "'", "Strings use double quotes, and a transpose is transpose(x)."},
    {Dialect::Native, "“", "Strings use straight double quotes."},
    {Dialect::Bugs, "&", "Write '&&'."},
    {Dialect::Bugs, "|", "Write '||'."},
    {Dialect::Bugs, "%%", "Write a remainder as a - b * trunc(a / b)."},
});

}  // namespace

ExpressionBuilder::Operand ExpressionBuilder::pop_operand() {
  Operand last = std::move(operands_.back());
  operands_.pop_back();
  return last;
}

void ExpressionBuilder::append_child(Operand& parent, Operand child) {
  if (child.depth >= syntax::kMaxExpressionDepth) {
    throw Error(parent.tree.span,
                fmt::format("this expression is more than {} operations deep", syntax::kMaxExpressionDepth),
                "Use sum() over an array, or assign subexpressions to variables.");
  }
  parent.depth = std::max(parent.depth, child.depth + 1);
  parent.tree.children.push_back(std::move(child.tree));
}

void ExpressionBuilder::begin_expression(Span /*here*/) { operators_.emplace_back(); }

void ExpressionBuilder::end_expression(Span /*here*/) {
  while (operators_.back().precedence > 0) reduce_operator();
  operators_.pop_back();
}

void ExpressionBuilder::push_prefix_operator(Span token) {
  const bool is_logical = token.get_text() == "not" || token.get_text() == "!";
  operators_.push_back({is_logical ? "not" : "neg", is_logical ? Not : UnaryMinus, true, token});
}

void ExpressionBuilder::push_infix_operator(Span token) {
  const InfixOperator& infix = *std::ranges::find(kInfixOperators, token.get_text(), &InfixOperator::text);
  const int precedence = infix.precedence == Range && dialect_ == Dialect::Bugs ? BugsRange : infix.precedence;
  while (operators_.back().precedence > precedence) reduce_operator();
  if (operators_.back().precedence == precedence && precedence != Power) {
    if (precedence == Comparison) {
      throw Error(token, "comparisons cannot be chained",
                  fmt::format("Write a < b {} b < c.", dialect_ == Dialect::Bugs ? "&&" : "and"));
    }
    if (infix.precedence == Range) throw Error(token, "a range has two bounds and no step", "Scale it: 2 * (1:n).");
    reduce_operator();
  }
  operators_.push_back({infix.name, precedence, false, token});
}

void ExpressionBuilder::reduce_operator() {
  const Operator op = operators_.back();
  operators_.pop_back();
  Operand right = pop_operand();
  const Span full_span = merge_spans(op.is_prefix ? op.span : operands_.back().tree.span, right.tree.span);
  if (op.name == "neg" && right.tree.kind == Kind::Number) {
    operands_.push_back({{.kind = Kind::Number, .span = full_span, .number = -right.tree.number}});
    return;
  }
  Operand node{{.kind = op.name == ":" ? Kind::Range : Kind::Call, .span = full_span}};
  if (node.tree.kind == Kind::Call) node.tree.name = op.name;
  if (!op.is_prefix) {
    node.tree.children.reserve(2);
    append_child(node, pop_operand());
  }
  append_child(node, std::move(right));
  operands_.push_back(std::move(node));
}

void ExpressionBuilder::push_number(Span token) {
  std::string digits(token.get_text());
  // Only the exponent's minus sign can lie outside ASCII.
  if (const std::size_t sign = digits.find_first_not_of("0123456789.eE+-"); sign != std::string::npos) {
    digits.replace(sign, digits.find_first_of("0123456789", sign) - sign, 1, '-');
  }
  double value = 0;
  if (std::from_chars(digits.data(), digits.data() + digits.size(), value).ec != std::errc()) {
    throw Error(token, "this number is out of range", "Magnitudes run from about 1e-308 to 1e308.");
  }
  operands_.push_back({{.kind = Kind::Number, .span = token, .number = value}});
}

void ExpressionBuilder::push_missing_value(Span token) {
  operands_.push_back({{.kind = Kind::Number, .span = token, .number = std::numeric_limits<double>::quiet_NaN()}});
}

void ExpressionBuilder::push_name(Span token) {
  operands_.push_back({{.kind = Kind::Name, .span = token, .name = std::string(strip_quotes(token))}});
}

void ExpressionBuilder::push_string(Span token) {
  push_name(token);
  operands_.back().tree.kind = Kind::String;
}

void ExpressionBuilder::open_group(Operand node, Span bracket, bool is_parenthesised) {
  if (groups_.size() >= syntax::kMaxNesting) {
    throw Error(bracket, fmt::format("brackets and 'if's are nested more than {} deep", syntax::kMaxNesting),
                "Assign the inner subexpressions to variables.");
  }
  if (node.tree.kind != Kind::If) ++bracket_depth_;
  groups_.push_back({std::move(node), bracket, is_parenthesised, {}});
}

void ExpressionBuilder::open_parenthesis(Span bracket) { open_group({{.span = bracket}}, bracket, true); }
void ExpressionBuilder::open_list(Span bracket) { open_group({{.kind = Kind::List, .span = bracket}}, bracket); }
void ExpressionBuilder::open_if(Span token) { open_group({{.kind = Kind::If, .span = token}}, token); }

void ExpressionBuilder::open_call(Span bracket) {
  operands_.back().tree.kind = Kind::Call;
  open_group(pop_operand(), bracket);
}

void ExpressionBuilder::open_index(Span bracket) {
  Operand node{{.kind = Kind::Index, .span = operands_.back().tree.span}};
  append_child(node, pop_operand());
  open_group(std::move(node), bracket);
}

void ExpressionBuilder::set_argument_keyword(Span token) {
  if (dialect_ == Dialect::Bugs) throw Error(token, "arguments have no names in BUGS", "Pass them by position.");
  groups_.back().keyword = strip_quotes(token);
}

void ExpressionBuilder::append_item(Span /*whole*/) {
  Group& group = groups_.back();
  Operand child = pop_operand();
  child.tree.keyword = std::exchange(group.keyword, {});
  if (group.is_parenthesised) {
    child.tree.span = group.opening_bracket;
    group.node = std::move(child);
  } else {
    append_child(group.node, std::move(child));
  }
}

void ExpressionBuilder::append_empty_index(Span token) {
  append_child(groups_.back().node, {{.kind = Kind::All, .span = token}});
}

void ExpressionBuilder::close_bracket(Span bracket) {
  --bracket_depth_;
  finish_group(bracket);
}

void ExpressionBuilder::close_if(Span /*here*/) { finish_group(groups_.back().node.tree.children.back().span); }

void ExpressionBuilder::finish_group(Span last) {
  operands_.push_back(std::move(groups_.back().node));
  operands_.back().tree.span.end = last.end;
  groups_.pop_back();
}

void ExpressionBuilder::reject_foreign_syntax(Span position) const {
  const std::string_view rest = std::string_view(get_source().text).substr(position.begin);
  for (const ForeignSyntax& foreign : kForeignSyntax) {
    if (foreign.dialect == dialect_ && rest.starts_with(foreign.text)) {
      throw Error(make_span(rest.data(), rest.data() + foreign.text.size()),
                  fmt::format("'{}' is not part of this language", foreign.text), foreign.hint);
    }
  }
}

bool ExpressionBuilder::is_at_operand(Span position) const {
  const auto next = static_cast<unsigned char>(get_source().text[position.begin]);
  return std::isalnum(next) != 0 || next == '(' || next == '`' || (next >= 0xCE && next <= 0xCF);  // the last are Greek
}

void ExpressionBuilder::throw_expected(Span position, std::string_view expectation, std::string_view hint) const {
  reject_foreign_syntax(position);
  Cursor::throw_expected(position, expectation, hint);
}

void ExpressionBuilder::throw_unclosed_bracket(Span position) const {
  reject_foreign_syntax(position);
  const Group& group = groups_.back();
  const std::string_view closing_bracket = group.opening_bracket.get_text() == "(" ? "')'" : "']'";
  const std::string_view token_text = peek_token(position).get_text();
  if (has_line_ended(position) || token_text == "~" || token_text == ";" || token_text == "{" || token_text == "}") {
    throw Error(group.opening_bracket, fmt::format("this '{}' is never closed", group.opening_bracket.get_text()),
                fmt::format("Add {}{} at {}.", closing_bracket, group.is_parenthesised ? "" : " or ','",
                            find_previous_token_end(position).format_location()));
  }
  std::string_view hint;
  if (is_at_operand(position)) hint = "An operator or a comma is missing. A product needs its '*'.";
  if (token_text == "=") hint = "Compare with '=='.";
  if (token_text == "," && dialect_ == Dialect::Native) hint = "Lists and intervals go in square brackets: [a, b].";
  Cursor::throw_expected(
      position, group.is_parenthesised ? std::string(closing_bracket) : fmt::format("',' or {}", closing_bracket),
      hint);
}

void ExpressionBuilder::throw_unterminated_statement(Span position) const {
  const std::string_view token_text = peek_token(position).get_text();
  if (token_text == ")" || token_text == "]") {
    throw Error(peek_token(position), fmt::format("this '{}' is unmatched", token_text),
                "Remove it, or add the opening bracket.");
  }
  std::string_view hint;
  if (is_at_operand(position)) hint = "An operator or a ';' is missing. A product needs its '*'.";
  if (token_text == "=") hint = "Compare with '=='.";
  if (token_text == "T" || token_text == "I") hint = "Truncate with Truncated(Dist(...), lower = a, upper = b).";
  throw_expected(position, "the end of the statement", hint);
}

}  // namespace conjux::grammar
