#include "runtime/derivation/symbol_table.hpp"

#include <algorithm>

#include "runtime/analysis/terms.hpp"
#include "runtime/expr/printing.hpp"

namespace conjux::derivation {

Expr SymbolTable::intern_symbol(const Polynomial& definition) {
  const Formula f = conjux::make_formula(definition);
  if (f.kind == FormulaNodeKind::Number) return f.number;
  const auto symbol_index = static_cast<std::size_t>(std::ranges::find(formulas_, f) - formulas_.begin());
  if (symbol_index == formulas_.size()) {
    formulas_.push_back(f);
    definitions_.push_back(definition);
  }
  return make_load(IndexList::make_single(statements_.get_model().element_count + symbol_index));
}

syntax::Expression SymbolTable::substitute_symbols(const Formula& f, Scope& scope) {
  const auto is_text = [](const Formula& part) {
    return part.kind == FormulaNodeKind::Text && part.text.starts_with('"');
  };
  return convert_to_syntax(f, [&](const Formula& part) -> std::optional<std::string> {
    const bool is_distribution = part.kind == FormulaNodeKind::Call &&
                                 statements_.get_definitions().find_distribution_family(part.text) != nullptr;
    const bool is_infinite = (part == make_name("inf") || part == make_name("∞")) &&
                             statements_.get_model().find_variable(part.text) == nullptr;
    if (is_distribution || is_infinite || part.kind == FormulaNodeKind::Number || is_infix(part, "="))
      return std::nullopt;
    Array value;
    if (part.text != "ifelse" && statements_.compute_rank(part) > 0) {
      std::vector<Expr> elements;
      for (const Formula& element : statements_.expand_elements(part)) elements.push_back(make_expression(element));
      value = make_vector(elements);
    } else if (statements_.is_elementwise(part) && std::ranges::none_of(part.parts, is_text)) {
      return std::nullopt;
    } else {
      value = make_scalar(intern_symbol(part));
    }
    return scope.locals.emplace_back("#" + std::to_string(scope.locals.size()), Value{value}).first;
  });
}

Expr SymbolTable::make_expression(const Formula& f) {
  Scope scope;
  const syntax::Expression e = substitute_symbols(f, scope);
  return Interpreter(statements_.get_definitions(), nullptr).evaluate_numeric(e, scope).cells;
}

Relation SymbolTable::make_relation(const StatementRow& row) {
  Scope scope;
  const syntax::Expression value = substitute_symbols(row.value, scope);
  const syntax::Expression distribution = substitute_symbols(row.distribution, scope);
  Interpreter interpreter(statements_.get_definitions(), nullptr);
  const Array x = interpreter.evaluate_numeric(value, scope);
  const DistributionCall distribution_call = interpreter.evaluate_distribution(distribution, scope, &x.shape);
  if (get_shape_size(distribution_call.batch_shape) != 1) throw FormulaError{};
  return {.row_count = 1, .value = x, .distribution = distribution_call.distribution};
}

std::vector<Expr> SymbolTable::find_terms(const StatementRow& row, ElementSet& target) {
  const Factor factor(make_relation(row).build_log_density(), 1, {});
  std::vector<Expr> result;
  for (const Term& term : expand_terms({&factor, 1}, target)) {
    for (std::size_t i = 0; i < term.row_count; ++i)
      result.push_back(take(term.weight * term.value, IndexList::make_single(i)));
  }
  return result;
}

Polynomial SymbolTable::convert_to_polynomial(const Expr& e) const {
  const auto resolve_symbol = [this](const Expr& node) -> std::optional<Polynomial> {
    if (node->kind == Kind::Reduce && node->op == Op::Add && node.is_uniform()) {
      Polynomial total;
      for (std::size_t i = 0; i < node->index.size(); ++i)
        total = total + convert_to_polynomial(take(node[0], IndexList::make_single(i)));
      return total;
    }
    if (!node.is_uniform() || node->kind == Kind::Block || node->kind == Kind::Reduce) throw FormulaError{};
    if (node->kind != Kind::Load) return std::nullopt;
    return definitions_[node->index[0] - statements_.get_model().element_count];
  };
  return make_polynomial(e, {.inline_constants = true, .print_override = resolve_symbol});
}

Formula SymbolTable::define_abbreviation(Formula abbreviation, const Formula& definition) {
  const auto existing = std::ranges::find(abbreviations_, abbreviation, &Replacements::value_type::first);
  if (existing == abbreviations_.end()) return abbreviations_.emplace_back(std::move(abbreviation), definition).first;
  return existing->second == definition ? abbreviation : definition;
}

Polynomial SymbolTable::make_iteration_count(const Loop& loop) {
  if (!is_infix(loop.values, ":")) {
    return make_polynomial(define_abbreviation(make_name(statements_.make_fresh_name({"n", "count"})),
                                               make_reduction("sum", loop, make_number_literal(1))),
                           0);
  }
  Formula last = loop.values.parts[1];
  if (last.text == "length" && last.parts[0].parts.empty() && statements_.get_model().find_variable("n") == nullptr) {
    last = define_abbreviation(make_name("n"), last);
  }
  return convert_to_polynomial(make_expression(last) - make_expression(loop.values.parts[0])) + make_polynomial(1);
}

Formula SymbolTable::abbreviate_count(const Loop& loop, const Formula& body) {
  Formula full_sum = make_reduction("sum", loop, body);
  if (body.kind == FormulaNodeKind::Indicator && body.parts[0].kind == FormulaNodeKind::Call)
    return define_abbreviation(make_name(statements_.make_fresh_name({"n", "count"})), full_sum);
  if (body.kind != FormulaNodeKind::Indicator || !is_infix(body.parts[0], "==")) return full_sum;
  const FormulaList& operands = body.parts[0].parts;
  const bool is_simple =
      std::ranges::all_of(operands[0].parts, [&](const Formula& f) { return f == make_name(loop.index); });
  if (!is_simple || contains_name(operands[1], loop.index)) return full_sum;
  if (!counted_variable_) counted_variable_.emplace(loop, operands[0]);
  if (*counted_variable_ != std::pair(loop, operands[0])) return full_sum;
  return define_abbreviation(make_name(statements_.make_fresh_name({"n", "count"}), {operands[1]}), full_sum);
}

Polynomial SymbolTable::make_sum(const Loop& loop, const Polynomial& terms) {
  Polynomial total;
  for (const Summand& term : terms.terms) {
    Summand varying_part;
    Summand invariant_part{term.coefficient};
    for (const Multiplicand& factor : term.factors) {
      (contains_name(factor.base, loop.index) ? varying_part : invariant_part).factors.push_back(factor);
    }
    const Polynomial varying = varying_part.factors.empty()
                                   ? make_iteration_count(loop)
                                   : make_polynomial(abbreviate_count(loop, conjux::make_formula({{varying_part}})), 0);
    total = std::move(total) + varying * Polynomial{{invariant_part}};
  }
  return total;
}

Polynomial SymbolTable::make_sum(const StatementRow& row, const Expr& e) {
  Polynomial indicator = make_polynomial(1);
  for (const Formula& condition : row.conditions)
    indicator = indicator * make_polynomial({FormulaNodeKind::Indicator, "", 0, {condition}}, 0);
  Polynomial total;
  for (const Summand& term : convert_to_polynomial(e).terms) total = std::move(total) + indicator * Polynomial{{term}};
  for (std::size_t k = row.loops.size(); k-- > 0;) total = make_sum(row.loops[k], total);
  return total;
}

Polynomial SymbolTable::make_extremum(const char* function_name, const StatementRow& row, const Expr& e) {
  if (!row.conditions.empty()) throw FormulaError{};
  Polynomial total = convert_to_polynomial(e);
  for (std::size_t k = row.loops.size(); k-- > 0;) {
    Polynomial varying;
    std::erase_if(total.terms, [&](const Summand& term) {
      const bool varies = contains_name(conjux::make_formula({{term}}), row.loops[k].index);
      if (varies) varying.terms.push_back(term);
      return varies;
    });
    if (!varying.terms.empty())
      total = make_polynomial(make_reduction(function_name, row.loops[k], conjux::make_formula(varying)), 0) + total;
  }
  return total;
}

FormulaList SymbolTable::find_definitions(const Formula& f) const {
  FormulaList result;
  for (const auto& [short_name, meaning] : abbreviations_) {
    if (!has_subformula(f, [&expected = short_name](const Formula& part) { return part == expected; })) continue;
    Formula definition = make_equation(short_name, meaning);
    if (!short_name.parts.empty() && short_name.parts[0].kind == FormulaNodeKind::Number) {
      const Formula generic_index = make_name(statements_.make_fresh_name({"k", "c"}, meaning));
      definition.parts[0].parts[0] = definition.parts[1].parts[0].parts[0].parts[1] = generic_index;
    }
    if (std::ranges::count(result, definition) == 0) result.push_back(std::move(definition));
  }
  return result;
}

}  // namespace conjux::derivation
