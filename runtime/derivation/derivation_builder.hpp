// Shared by all derivations: the factors that they start from, and helpers that build their lines.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "runtime/analysis/terms.hpp"
#include "runtime/derivation/symbol_table.hpp"
#include "runtime/types/posterior.hpp"

namespace conjux::derivation {

using DerivationLines = std::vector<DerivationLine>;

// Attaches `caption` to the first of `formulas`.
void add_lines(DerivationLines& lines, std::string caption, const FormulaList& formulas);
// The products over an index come last, where they need no brackets.
Formula make_factor_product(FormulaList factors);
// Moves the prior's constant to the front of each sum, as in 2 + n.
Formula move_constant_first(Formula f);
// A number, or the leading elements of a vector or of a list of rows.
Formula make_array_literal(const Shape& shape, const std::function<double(std::size_t)>& get_element);
// log density = terms + constant
Formula make_log_density_equation(Formula density, Formula terms);
// "f, where a = b, c = d"
Formula attach_definitions(Formula f, const FormulaList& definitions);

// Builds a derivation from the statements that generate the factors of a step's variables.
class DerivationBuilder {
 public:
  // A constant density has no factor, so priors are added: the one at `prior`, or else those of all the variables.
  DerivationBuilder(const Model& model, std::span<const Factor> factors, const Step& step, const Span& prior = {});

  // "x | rest", or "x | data" if the factors read no other latent variable.
  [[nodiscard]] Formula make_conditional(Formula x) const;
  [[nodiscard]] Formula make_variable_list() const;
  // p(x | rest) ∝ the product of the statements, followed by the definitions through which they depend on x.
  FormulaList make_product_lines();
  // Writes the product as the step's formula and as the start of its derivation.
  void write_product(Step& step);
  // Writes its logarithm, without the terms that involve none of the variables, if the result is short.
  void write_log_kernel(Step& step);
  // One row for each use of `subject` in a statement. Throws `FormulaError`.
  std::vector<StatementRow> find_rows_reading(const Formula& subject);
  // Excludes from later results the rows of latent values that `factors` do not read, by a predicate such as
  // observed(y[i]). Returns whether there are any.
  bool exclude_unused_rows(std::span<const Factor> factors);
  [[nodiscard]] const std::vector<Position>& get_unused_elements() const { return unused_elements_; }
  // The variables that have been integrated out of the factors.
  [[nodiscard]] const std::vector<std::string>& get_marginalised_variables() const { return marginalised_variables_; }
  [[nodiscard]] std::string format_caption() const;

  IndexedStatements indexed_statements;
  SymbolTable symbols{indexed_statements};
  std::vector<const syntax::Statement*> statements;

 private:
  Formula make_log_kernel();
  void find_marginalised_variables(const std::vector<std::string>& read_variables);

  std::vector<std::string> variables_;
  std::vector<std::string> marginalised_variables_;
  std::vector<Position> unused_elements_;
  std::map<std::string, std::string> row_predicates_;  // by variable: selects the rows that are used
  bool reads_other_variables_ = false;
};

inline constexpr const char* kBoundaryNote = "At the boundaries, a term whose index is out of range is omitted.";

}  // namespace conjux::derivation
