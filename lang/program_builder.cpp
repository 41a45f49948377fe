// Statements and declarations, with the checks that need no data.
#include "lang/program_builder.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "lang/error.hpp"
#include "lang/grammars.hpp"
#include "lang/limits.hpp"

namespace conjux::grammar {

using syntax::Expression;
using syntax::Kind;

namespace {

void check_assignment_target(const Expression& target) {
  if (target.kind == Kind::Name || (target.kind == Kind::Index && target.children[0].kind == Kind::Name)) return;
  throw Error(target.span, "only a variable, or an indexed variable, can appear here",
              target.kind == Kind::Call
                  ? "Apply the inverse on the right, as in p = inv_logit(eta). A new function starts with 'function'."
                  : "Give all indices in one pair of brackets: x[i, j].");
}

}  // namespace

void ProgramBuilder::add_statement(Span /*whole*/, bool is_stochastic) {
  Expression value = pop_expression();
  Expression target = pop_expression();
  const bool is_link =
      program_->dialect == syntax::Dialect::Bugs && target.kind == Kind::Call && target.children.size() == 1;
  if (is_link && is_stochastic) {
    throw Error(target.span, "a function cannot appear on the left of '~'", "Transform the data in a data { } block.");
  }
  check_assignment_target(is_link ? target.children[0] : target);
  const Span full_span = merge_spans(target.span, value.span);
  program_->statements.push_back({full_span, loops_, std::move(target), std::move(value), is_stochastic});
}

void ProgramBuilder::open_loop(Span /*whole*/) {
  Expression values = pop_expression();
  const Expression variable = pop_expression();
  if (loops_.size() >= syntax::kMaxLoopDepth) {
    throw Error(variable.span, fmt::format("loops are nested more than {} deep", syntax::kMaxLoopDepth),
                "Use one loop over a table of indices.");
  }
  loops_.push_back(std::make_shared<const syntax::Loop>(syntax::Loop{variable.name, variable.span, std::move(values)}));
}

void ProgramBuilder::open_block(Span brace) { open_braces_.push_back(brace); }
void ProgramBuilder::close_block(Span /*brace*/) { open_braces_.pop_back(); }
void ProgramBuilder::close_loop(Span /*whole*/) { loops_.pop_back(); }

void ProgramBuilder::throw_unclosed_block(Span /*here*/) const {
  throw Error(open_braces_.back(), "this '{' is never closed", "Add the missing '}'.");
}

void ProgramBuilder::check_declaration_scope(Span keyword) const {
  if (loops_.empty()) return;
  throw Error(keyword, fmt::format("'{}' cannot appear inside a loop", keyword.get_text()), "Move it out of the loop.");
}

void ProgramBuilder::add_data_declaration(Span name) {
  program_->data.push_back({std::string(strip_quotes(name)), name, {}});
}
void ProgramBuilder::set_data_value(Span /*whole*/) { program_->data.back().value = pop_expression(); }
void ProgramBuilder::add_import(Span path) { imports_.push_back(path); }

void ProgramBuilder::add_estimate(Span match) {
  Expression statistic = pop_expression();
  match = merge_spans(match, statistic.span);
  program_->estimates.push_back({match, pop_expression(), std::move(statistic)});
}

void ProgramBuilder::begin_definition(Span name) {
  definition_ = {.name = std::string(strip_quotes(name)), .span = name};
  clauses_.clear();
}

void ProgramBuilder::add_parameter(Span name) {
  if (definition_.parameters.size() >= syntax::kMaxParameters) {
    throw Error(name, fmt::format("more than {} parameters", syntax::kMaxParameters), "Pass a vector.");
  }
  if (std::ranges::count(definition_.parameters, strip_quotes(name)) > 0) {
    throw Error(name, fmt::format("two parameters are named '{}'", strip_quotes(name)), "Rename one.");
  }
  definition_.parameters.emplace_back(strip_quotes(name));
  definition_.ranks.push_back(0);
}

void ProgramBuilder::mark_vector_parameter(Span /*brackets*/) { definition_.ranks.back() = 1; }

void ProgramBuilder::add_function(Span /*whole*/) {
  program_->functions.push_back({definition_.name, definition_.span, definition_.parameters, pop_expression()});
}

void ProgramBuilder::begin_clause(Span keyword) {
  if (std::ranges::count(clauses_, keyword.get_text()) > 0) {
    throw Error(keyword, fmt::format("{} has a second '{}' clause", definition_.name, keyword.get_text()), "Keep one.");
  }
  clauses_.push_back(keyword.get_text());
}

void ProgramBuilder::add_requirement(Span /*whole*/) { definition_.requirements.push_back(pop_expression()); }

void ProgramBuilder::set_support_variable(Span name) {
  definition_.variable = strip_quotes(name);
  if (std::ranges::count(definition_.parameters, definition_.variable) > 0) {
    throw Error(name, fmt::format("'{}' is already a parameter", definition_.variable), "Give the value another name.");
  }
}

void ProgramBuilder::set_support(Span /*whole*/) {
  Expression bounds = pop_expression();
  if ((bounds.kind != Kind::Range && bounds.kind != Kind::List) || bounds.children.size() != 2) {
    throw Error(bounds.span, "a support is an interval or a range", "Write [0, inf] for reals, or 0:inf for integers.");
  }
  definition_.is_discrete = bounds.kind == Kind::Range;
  definition_.lower = std::move(bounds.children[0]);
  definition_.upper = std::move(bounds.children[1]);
}

void ProgramBuilder::set_clause_formula(Span /*whole*/) {
  if (clauses_.back() == "logpdf") {
    definition_.log_density = pop_expression();
  } else {
    (clauses_.back() == "cdf" ? definition_.cdf : definition_.random) = pop_expression();
  }
}

void ProgramBuilder::add_distribution(Span /*whole*/) {
  for (const std::string_view required_clause : {"support", "logpdf"}) {
    if (std::ranges::count(clauses_, required_clause) > 0) continue;
    throw Error(definition_.span, fmt::format("{} has no '{}' clause", definition_.name, required_clause),
                "A distribution needs a support, as in 'support x in [0, inf]', and a 'logpdf' in terms of x.");
  }
  program_->distributions.push_back(std::exchange(definition_, {}));
}

void ProgramBuilder::add_shape_declaration(Span /*whole*/) {
  Expression declared = pop_expression();
  if (declared.kind == Kind::Name) {
    program_->shapes.push_back({declared.name, declared.span, {}});
    return;
  }
  std::vector<Expression>& parts = declared.children;
  if (std::ranges::count(parts, Kind::All, &Expression::kind) > 0) {
    throw Error(declared.span, "a declaration needs every extent", "Give them, as in var x[N, 2], or drop it.");
  }
  const std::string name = parts.front().name;
  parts.erase(parts.begin());
  program_->shapes.push_back({name, declared.span, std::move(parts)});
}

void ProgramBuilder::apply_bounds(Span /*whole*/) {
  Expression bounded = pop_expression();
  if (bounded.children.size() != 2) {
    throw Error(bounded.span, fmt::format("{}(,) takes two bounds", bounded.name),
                fmt::format("Keep the comma where one is omitted: {}(0, ).", bounded.name));
  }
  bounded.name = bounded.name == "T" ? kTruncation : kRestriction;
  syntax::Statement& statement = program_->statements.back();
  statement.span = merge_spans(statement.span, bounded.span);
  bounded.span = merge_spans(statement.value.span, bounded.span);
  bounded.children.insert(bounded.children.begin(), std::move(statement.value));
  statement.value = std::move(bounded);
}

void ProgramBuilder::finish_data_block(Span /*whole*/) { program_->data_block.swap(program_->statements); }

}  // namespace conjux::grammar
