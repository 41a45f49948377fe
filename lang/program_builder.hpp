// Builds a program's statements and declarations from the expressions that a grammar has just parsed.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "lang/expression_builder.hpp"

namespace conjux::grammar {

class ProgramBuilder : public ExpressionBuilder {
 public:
  ProgramBuilder(const Source& source, syntax::Program& program)
      : ExpressionBuilder(source, program.dialect), program_(&program) {}

  void add_stochastic_statement(Span match) { add_statement(match, true); }
  void add_deterministic_statement(Span match) { add_statement(match, false); }
  void open_loop(Span match);
  void open_block(Span brace);
  void close_block(Span brace);
  void close_loop(Span match);
  [[noreturn]] void throw_unclosed_block(Span position) const;

  // The native language.
  void check_declaration_scope(Span keyword) const;
  void add_data_declaration(Span name);
  void set_data_value(Span match);
  void add_estimate(Span match);
  void add_import(Span path);
  void begin_definition(Span name);
  void add_parameter(Span name);
  void mark_vector_parameter(Span brackets);
  void add_function(Span match);
  void begin_clause(Span keyword);
  void add_requirement(Span match);
  void set_support_variable(Span name);
  void set_support(Span match);
  void set_clause_formula(Span match);
  void add_distribution(Span match);
  [[nodiscard]] const std::vector<Span>& get_imports() const { return imports_; }

  // BUGS.
  void add_shape_declaration(Span match);
  void apply_bounds(Span match);
  void finish_data_block(Span match);

 private:
  void add_statement(Span match, bool is_stochastic);

  syntax::Program* program_;
  std::vector<std::shared_ptr<const syntax::Loop>> loops_;
  std::vector<Span> open_braces_;
  std::vector<Span> imports_;
  syntax::DistributionDefinition definition_;  // the function or distribution being parsed
  std::vector<std::string_view> clauses_;      // its clauses so far
};

}  // namespace conjux::grammar
