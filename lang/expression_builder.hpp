// Builds expression trees from tokens by operator-precedence parsing. The grammars call one method per token.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "lang/cursor.hpp"
#include "lang/syntax.hpp"

namespace conjux::grammar {

class ExpressionBuilder : public Cursor {
 public:
  ExpressionBuilder(const Source& source, syntax::Dialect dialect) : Cursor(source), dialect_(dialect) {}

  void begin_expression(Span position);
  void end_expression(Span position);
  void push_prefix_operator(Span token);
  void push_infix_operator(Span token);

  void push_number(Span token);
  void push_missing_value(Span token);
  void push_name(Span token);
  void push_string(Span token);

  // A group is a node that collects items until it is closed. A call and an index start from the last operand.
  void open_parenthesis(Span bracket);
  void open_call(Span bracket);
  void open_index(Span bracket);
  void open_list(Span bracket);
  void open_if(Span token);
  void set_argument_keyword(Span token);
  void append_item(Span match);
  void append_empty_index(Span token);
  void close_bracket(Span bracket);
  void close_if(Span position);
  [[nodiscard]] bool is_in_brackets(Span /*here*/) const { return bracket_depth_ > 0; }

  // Like Cursor's, but these also diagnose syntax from other languages.
  [[noreturn]] void throw_expected(Span position, std::string_view expectation, std::string_view hint = {}) const;
  [[noreturn]] void throw_unclosed_bracket(Span position) const;
  [[noreturn]] void throw_unterminated_statement(Span position) const;

  // Removes the last complete expression.
  syntax::Expression pop_expression() { return pop_operand().tree; }

 private:
  struct Operand {
    syntax::Expression tree;
    int depth = 1;
  };
  struct Operator {
    std::string_view name;
    int precedence = 0;  // 0 marks the start of an expression
    bool is_prefix = false;
    Span span;
  };
  struct Group {
    Operand node;
    Span opening_bracket;
    bool is_parenthesised = false;
    std::string keyword;  // of the item being parsed
  };

  Operand pop_operand();
  void open_group(Operand node, Span bracket, bool is_parenthesised = false);
  void reduce_operator();
  void finish_group(Span last);
  static void append_child(Operand& parent, Operand child);
  void reject_foreign_syntax(Span position) const;
  [[nodiscard]] bool is_at_operand(Span position) const;

  syntax::Dialect dialect_;
  std::vector<Operand> operands_;
  std::vector<Operator> operators_;
  std::vector<Group> groups_;
  int bracket_depth_ = 0;
};

}  // namespace conjux::grammar
