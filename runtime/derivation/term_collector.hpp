// Repeats the conjugacy analysis of an update on symbols instead of columns.
#pragma once

#include <map>

#include "runtime/analysis/conjugacy.hpp"
#include "runtime/derivation/derivation_builder.hpp"

namespace conjux::derivation {

// The log density of one scalar, with its terms collected by sufficient statistic.
struct CollectedTerms {
  Formula subject;
  std::vector<StatementRow> rows;
  Polynomial kernel;
  std::map<Statistic, Polynomial> coefficients;
  FormulaList inequalities;
  Expr lower = -kInfinity;
  Expr upper = kInfinity;
  FormulaList arguments;
};

// Member functions throw `FormulaError`.
class TermCollector {
 public:
  TermCollector(DerivationBuilder& builder, const LatentVariable& latent, const ConjugateConditional& conditional);

  CollectedTerms collect_terms(const Formula& subject);

  // Sets the state in which formulas are evaluated. Call after the builder has excluded its unused rows.
  void initialise_test_point();
  double evaluate_formula(const Formula& f) { return evaluator_(f); }

  // Checks that the formulas evaluate to the update's arguments for `element`, at evenly spaced `rows`. Returns whether
  // they also hold for the first and last row.
  bool verify_formulas(const CollectedTerms& collected, const IndexList& rows, std::size_t element);

 private:
  void add_bounds(const StatementRow& row, ElementSet& target, CollectedTerms& collected);
  void add_terms(const StatementRow& row, CollectedTerms& collected, bool is_positive);
  void integrate_out(const Formula& mean, CollectedTerms& collected);
  Distribution recognise_distribution(const CollectedTerms& collected);
  bool matches_update(const CollectedTerms& collected, std::size_t element_index);

  DerivationBuilder& builder_;
  const Model& model_;
  const LatentVariable& latent_;
  const ConjugateConditional& conditional_;
  const Distribution& distribution_;
  std::size_t value_size_;
  std::vector<std::pair<std::string, Array>> named_arguments_;
  State state_;
  FormulaEvaluator evaluator_;
};

}  // namespace conjux::derivation
