#include "runtime/derivation/sampling_moments.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "runtime/derivation/derivation_builder.hpp"
#include "runtime/expr/printing.hpp"

namespace conjux {
namespace {

using namespace derivation;  // NOLINT(google-build-using-namespace): this file uses the formula constructors throughout

void add_parameters(const Estimator& estimator, DerivationLines& lines) {
  constexpr std::size_t kMaxListed = 12;
  FormulaList values;
  for (const auto& [text, value] : estimator.evaluated_at) {
    values.push_back(values.size() < kMaxListed ? make_equation(parse_label(text), make_number_literal(value))
                                                : make_ellipsis());
    if (values.size() > kMaxListed) break;
  }
  if (!values.empty())
    add_lines(lines, "Fix the parameters at their posterior means:", {join_operands(",", std::move(values))});
}

struct MomentFormulas {
  FormulaList row_moments;
  FormulaList weights;  // the definitions of the named weights
  Polynomial statistic;
  Polynomial mean;
  Polynomial variance;
};

// 1 / n for a mean, a number for equal weights, and otherwise a name.
Expr make_weight(const LinearStatistic::Part& part, const StatementRow& row, SymbolTable& symbols,
                 IndexedStatements& statements, FormulaList& weight_definitions) {
  const Polynomial symbolic_count = symbols.make_sum(row, 1);
  const auto row_count = static_cast<double>(part.relation.row_count);
  if (statements.evaluate_on_data(symbols.expand_abbreviations(conjux::make_formula(symbolic_count))) != row_count)
    throw FormulaError{};
  if (const std::optional<double> weight = part.weights.get_number()) {
    return std::abs(*weight * row_count - 1) < 1e-14 && row_count > 1 ? 1 / symbols.intern_symbol(symbolic_count)
                                                                      : *weight;
  }
  const std::string text = statements.make_fresh_name({"c", "d", "w"}, make_list(weight_definitions));
  weight_definitions.push_back(
      make_equation(make_name(text),
                    make_array_literal({part.relation.row_count}, [&](std::size_t i) { return part.weights.at(i); })));
  return symbols.intern_symbol(make_name(text, row.value.parts));
}

void write_moments(const Model& model, const LinearStatistic& statistic, const Formula& t, Estimator& estimator,
                   FormulaList& expectation, FormulaList& variance) {
  IndexedStatements statements(model);
  SymbolTable symbols(statements);
  MomentFormulas result{.statistic = make_polynomial(statistic.offset), .mean = make_polynomial(statistic.offset)};
  for (const LinearStatistic::Part& part : statistic.parts) {
    const StatementRow row = statements.make_row(*statements.find_statements_at({&part.relation.span, 1}).at(0));
    const Relation relation = symbols.make_relation(row);
    const Expr weight = make_weight(part, row, symbols, statements, result.weights);
    const Expr mean = make_mean_expression(relation.distribution);
    const Expr row_variance = make_variance_expression(relation.distribution);
    result.row_moments.push_back(make_infix(
        "⇒", {make_infix("~", {row.value, row.distribution}),
              make_infix(
                  ",", {make_equation(make_function_call("E", {row.value}), symbols.make_formula(mean)),
                        make_equation(make_function_call("Var", {row.value}), symbols.make_formula(row_variance))})}));
    result.statistic = result.statistic + symbols.make_sum(row, weight * relation.value.cells);
    result.mean = result.mean + symbols.make_sum(row, weight * mean);
    result.variance = result.variance + symbols.make_sum(row, square(weight) * row_variance);
  }
  const Formula linear = conjux::make_formula(result.statistic);
  for (const Formula& definition : symbols.find_definitions(linear)) result.weights.push_back(definition);
  add_lines(estimator.derivation, "The statistic is linear in the data:",
            {attach_definitions(make_infix("=", {t, make_text(estimator.statistic), linear}), result.weights)});
  add_lines(estimator.derivation, "The moments of one observation, from its family:", result.row_moments);
  expectation.push_back(conjux::make_formula(result.mean));
  variance.push_back(conjux::make_formula(result.variance));
}

}  // namespace

Expr make_mean_expression(const DistributionSwitch& distribution_switch) {
  return distribution_switch.select_by_branch(
      [](const Distribution& distribution) { return distribution.family->mean(distribution.get_arguments()); });
}

Expr make_variance_expression(const DistributionSwitch& distribution_switch) {
  return distribution_switch.select_by_branch(
      [](const Distribution& distribution) { return distribution.family->variance(distribution.get_arguments()); });
}

void derive_linear_estimator(const Model& model, const LinearStatistic& statistic, Estimator& estimator) {
  const Formula t = make_name(IndexedStatements(model).make_fresh_name({"T", "S"}));
  FormulaList expectation{make_function_call("E", {t})};
  FormulaList variance{make_function_call("Var", {t})};
  DerivationLines& lines = estimator.derivation;
  if (try_derivation([&] { write_moments(model, statistic, t, estimator, expectation, variance); })) {
    add_lines(lines, "Expectation is linear, and the variances add because the observations are independent:",
              {join_operands("=", expectation), join_operands("=", variance)});
  } else {
    add_lines(lines, "The statistic is linear in independent data, so their means and variances add:",
              {make_equation(t, make_text(estimator.statistic))});
  }
  add_parameters(estimator, lines);
  add_lines(lines, "Substitute the data:",
            {make_equation(t, make_number_literal(estimator.value)),
             make_infix("=", {make_text("bias"), make_infix("-", {expectation[0], parse_label(estimator.target)}),
                              make_number_literal(estimator.bias)}),
             make_equation(variance[0], make_number_literal(estimator.variance))});
}

void derive_simulated_estimator(std::size_t simulation_count, Estimator& estimator) {
  const Formula t = make_text(estimator.statistic);
  add_parameters(estimator, estimator.derivation);
  add_lines(
      estimator.derivation,
      fmt::format("The families' moments do not give those of this statistic. So simulate {} data sets, and compute it "
                  "for each. The bias has a Monte Carlo standard error of {:.2g}.",
                  simulation_count, estimator.mcse),
      {make_infix("≈", {make_equation(make_text("bias"),
                                      make_infix("-", {make_function_call("E", {t}), parse_label(estimator.target)})),
                        make_number_literal(estimator.bias)}),
       make_infix("≈", {make_function_call("Var", {t}), make_number_literal(estimator.variance)})});
}

}  // namespace conjux
