// Converts statement rows to symbolic expressions, so that the families' densities and the analysis apply unchanged.
#pragma once

#include <optional>
#include <vector>

#include "runtime/derivation/indexed_statements.hpp"

namespace conjux::derivation {

// Member functions throw `FormulaError`.
class SymbolTable {
 public:
  explicit SymbolTable(IndexedStatements& statements) : statements_(statements) {}

  // A symbol is a load from an address beyond the end of the state.
  Expr intern_symbol(const Formula& f) { return intern_symbol(make_polynomial(f, 0)); }
  Expr intern_symbol(const Polynomial& definition);
  Expr make_expression(const Formula& f);
  Relation make_relation(const StatementRow& row);
  // The terms of the row's log density that read the target, as one expression each.
  std::vector<Expr> find_terms(const StatementRow& row, ElementSet& target);

  [[nodiscard]] Polynomial convert_to_polynomial(const Expr& e) const;
  [[nodiscard]] Formula make_formula(const Expr& e) const { return conjux::make_formula(convert_to_polynomial(e)); }
  // Sums over the row's loops, where its conditions hold. Loop-invariant factors are moved outside the sum.
  Polynomial make_sum(const StatementRow& row, const Expr& e);
  // The largest or smallest value over the row's loops.
  Polynomial make_extremum(const char* function_name, const StatementRow& row, const Expr& e);

  // Counts have abbreviations, such as n[k].
  Formula define_abbreviation(Formula abbreviation, const Formula& definition);
  [[nodiscard]] FormulaList find_definitions(const Formula& f) const;
  [[nodiscard]] Formula expand_abbreviations(const Formula& f) const {
    return apply_replacements(apply_replacements(f, abbreviations_), abbreviations_);
  }

 private:
  syntax::Expression substitute_symbols(const Formula& f, Scope& scope);
  Polynomial make_sum(const Loop& loop, const Polynomial& terms);
  Polynomial make_iteration_count(const Loop& loop);
  Formula abbreviate_count(const Loop& loop, const Formula& body);

  IndexedStatements& statements_;
  std::vector<Polynomial> definitions_;
  FormulaList formulas_;  // one per definition
  Replacements abbreviations_;
  std::optional<std::pair<Loop, Formula>> counted_variable_;  // what n[k] counts
};

}  // namespace conjux::derivation
