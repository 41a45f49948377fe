// Derivations of a normal distribution by differentiation: a Gaussian block, and the Laplace approximation.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "runtime/analysis/test_point.hpp"
#include "runtime/derivation/derivation.hpp"
#include "runtime/derivation/derivation_builder.hpp"
#include "runtime/expr/derivative.hpp"

namespace conjux {
namespace {

using namespace derivation;  // NOLINT(google-build-using-namespace): this file uses the formula constructors throughout

constexpr std::size_t kMaxExpandedSize = 4;

// The names of the first few elements.
FormulaList make_subjects(DerivationBuilder& builder, const IndexList& elements) {
  constexpr std::size_t kMaxNamed = 12;
  FormulaList subjects;
  for (std::size_t i = 0; i < std::min(elements.size(), kMaxNamed); ++i) {
    subjects.push_back(builder.indexed_statements.make_subject(IndexList::make_single(elements[i]), {}));
  }
  if (elements.size() > kMaxNamed) subjects.push_back(make_ellipsis());
  return subjects;
}

// Rewrites -(s - n) as (n - s), if that also makes the first term of the sum positive.
Summand normalise_signs(Summand term) {
  for (Multiplicand& factor : term.factors) {
    if (term.coefficient > 0 || factor.power != 1 || factor.terms.empty() || factor.terms[0].coefficient > 0) continue;
    const Polynomial negated = Polynomial() - Polynomial{factor.terms};
    factor = {conjux::make_formula(negated), 0, 1, negated.terms};
    term.coefficient = -term.coefficient;
  }
  return term;
}

// Symbolic derivatives of the log density with respect to a few elements.
class SymbolicDerivatives {
 public:
  SymbolicDerivatives(DerivationBuilder& builder, FormulaList subjects, const State& state)
      : builder_(builder), subjects_(std::move(subjects)), evaluator_(builder.indexed_statements.get_model(), state) {
    if (subjects_.size() > kMaxExpandedSize || !builder.get_marginalised_variables().empty()) throw FormulaError{};
    for (const Formula& subject : subjects_) elements_.push_back(builder.symbols.intern_symbol(subject)->index);
  }

  // Applies `function` to each term of the partial derivative with respect to element `i`.
  Formula map_gradient(std::size_t i, const std::function<Expr(const Expr&)>& function) {
    constexpr std::size_t kMaxFormulaSize = 200;
    ElementSet target(elements_[i]);
    Polynomial sum;
    for (const StatementRow& row : builder_.find_rows_reading(subjects_[i])) {
      for (const Expr& term : builder_.symbols.find_terms(row, target)) {
        sum = std::move(sum) + builder_.symbols.make_sum(row, function(make_gradient(term, elements_[i])));
      }
    }
    for (Summand& term : sum.terms) term = normalise_signs(term);
    Formula result = move_constant_first(conjux::make_formula(sum));
    if (count_formula_nodes(result) > kMaxFormulaSize) throw FormulaError{};
    return result;
  }

  // Each throws `FormulaError` unless its formula evaluates to `expected`.
  Formula derive_negative_hessian(std::size_t i, std::size_t j, double expected) {
    return verify_formula(
        map_gradient(i, [&](const Expr& derivative) { return -make_gradient(derivative, elements_[j]); }), expected);
  }
  Formula derive_gradient_at_zero(std::size_t i, double expected) {
    return verify_formula(map_gradient(i, make_substitution({{0, concatenate(elements_)}})), expected);
  }

 private:
  Formula verify_formula(Formula f, double expected) {
    if (!(std::abs(evaluator_(builder_.symbols.expand_abbreviations(f)) - expected) <=
          1e-5 * std::abs(expected) + 1e-12))
      throw FormulaError{};
    return f;
  }

  DerivationBuilder& builder_;
  FormulaList subjects_;
  FormulaEvaluator evaluator_;
  std::vector<IndexList> elements_;
};

double get_precision_entry(const GaussianBlock& block, std::span<const double> precision, std::size_t i,
                           std::size_t j) {
  for (std::size_t e = 0; e < block.row.size(); ++e) {
    const auto row = static_cast<std::size_t>(block.row[e]);
    const auto column = static_cast<std::size_t>(block.column[e]);
    if (row == std::min(i, j) && column == std::max(i, j)) return precision[e];
  }
  return 0;
}

// The entries of Q and b. Throws `FormulaError` if the block has more than `kMaxExpandedSize` elements.
FormulaList derive_entries(DerivationBuilder& builder, const GaussianBlock& block, const Formula& q, const Formula& b) {
  const Model& model = builder.indexed_statements.get_model();
  const std::size_t size = block.elements.size();
  if (size > kMaxExpandedSize) throw FormulaError{};
  State state(std::max<std::size_t>(model.element_count, find_read_elements(block.factors).get_max() + 1));
  Random random(1, 0);
  draw_test_point(model, random, 1, state);
  const std::vector<double> precision = evaluate(Column{block.precision, block.row.size()}, state);
  const std::vector<double> shift = evaluate(Column{block.shift, size}, state);
  SymbolicDerivatives derivatives(builder, make_subjects(builder, block.elements), state);
  const auto make_subscript = [](std::size_t i) { return make_number_literal(static_cast<double>(i + 1)); };
  FormulaList entries;
  for (std::size_t i = 0; i < size; ++i) {
    for (std::size_t j = i; j < size; ++j) {
      entries.push_back(
          make_equation(make_name(q.text, {make_subscript(i), make_subscript(j)}),
                        derivatives.derive_negative_hessian(i, j, get_precision_entry(block, precision, i, j))));
    }
  }
  for (std::size_t i = 0; i < size; ++i)
    entries.push_back(
        make_equation(make_name(b.text, {make_subscript(i)}), derivatives.derive_gradient_at_zero(i, shift[i])));
  const FormulaList definitions = builder.symbols.find_definitions(make_list(entries));
  entries.insert(entries.end(), definitions.begin(), definitions.end());
  return entries;
}

struct ModeEquations {
  FormulaList first_derivatives;
  FormulaList second_derivatives;
};

ModeEquations derive_mode_equations(DerivationBuilder& builder, const LaplaceApproximation& posterior_mode,
                                    const FormulaList& subjects, const Formula& log_density) {
  State state(builder.indexed_statements.get_model().element_count);
  store_elements(posterior_mode.mode, posterior_mode.elements, state);
  SymbolicDerivatives derivatives(builder, subjects, state);
  ModeEquations result;
  for (std::size_t i = 0; i < subjects.size(); ++i) {
    const Formula differential = make_function_call("∂", {subjects[i]});
    const Formula derivative = derivatives.map_gradient(i, std::identity());
    result.first_derivatives.push_back(
        attach_definitions(make_infix("=", {make_infix("/", {make_function_call("∂", {log_density}), differential}),
                                            derivative, make_number_literal(0)}),
                           builder.symbols.find_definitions(derivative)));
    const Formula second_derivative =
        make_infix("/", {make_function_call("∂²", {log_density}),
                         make_function_call("∂", {make_infix("^", {subjects[i], make_number_literal(2)})})});
    result.second_derivatives.push_back(make_equation(
        {FormulaNodeKind::Negation, "", 0, {second_derivative}},
        derivatives.derive_negative_hessian(i, i, posterior_mode.negative_hessian[i * subjects.size() + i])));
  }
  return result;
}

}  // namespace

void derive_gaussian(const Model& model, const GaussianBlock& block, Step& step) {
  DerivationBuilder builder(model, block.factors, step);
  builder.write_product(step);
  builder.write_log_kernel(step);
  const std::size_t size = block.elements.size();
  const Formula all_formulas = make_list(step.formulas);
  const Formula v = make_name(builder.indexed_statements.make_fresh_name({"v", "u"}, all_formulas));
  const Formula q = make_name(builder.indexed_statements.make_fresh_name({"Q", "A"}, all_formulas));
  const Formula b = make_name(builder.indexed_statements.make_fresh_name({"h", "g"}, all_formulas));
  const Formula v_transpose = make_function_call("transpose", {v});
  const Formula quadratic =
      make_infix("-", {make_infix("@", {v_transpose, b}),
                       make_infix("/", {make_infix("@", {v_transpose, q, v}), make_number_literal(2)})});
  const Formula values = make_list(make_subjects(builder, block.elements));
  add_lines(
      step.derivation, fmt::format("This is quadratic in the {} values:", size),
      {attach_definitions(make_log_density_equation(make_function_call("p", {builder.make_conditional(v)}), quadratic),
                          {make_equation(v, values)})});
  const Formula distribution = make_function_call(
      "MvNormal", {make_infix("@", {make_function_call("inverse", {q}), b}), make_equation(make_text("prec"), q)});
  const Formula result = make_infix("~", {builder.make_conditional(values), distribution});
  FormulaList entries;
  if (try_derivation([&] { entries = derive_entries(builder, block, q, b); })) {
    add_lines(step.derivation, fmt::format("Collect the terms. {} is symmetric:", q.text), entries);
    step.formulas = {result};
    step.formulas.insert(step.formulas.end(), entries.begin(), entries.end());
  } else {
    step.derivation.push_back(
        {fmt::format("Collect the terms: {} is the negative Hessian, and {} is the gradient at {} = 0.", q.text, b.text,
                     v.text),
         {}});
  }
  add_lines(step.derivation, "Complete the square:", {make_infix("~", {builder.make_conditional(v), distribution})});
  if (!block.precision.is_constant() || !block.shift.is_constant()) return;
  const std::vector<double> precision = evaluate(Column{block.precision, block.row.size()}, State());
  const std::vector<double> mean = evaluate(Column{block.make_mean(), size}, State());
  add_lines(step.derivation, "Substitute the data:",
            {make_equation(q, make_array_literal({size, size},
                                                 [&](std::size_t j) {
                                                   return get_precision_entry(block, precision, j / size, j % size);
                                                 })),
             make_equation(b, make_array_literal({size}, [&](std::size_t j) { return block.shift.at(j); })),
             make_equation(distribution.parts[0], make_array_literal({size}, [&](std::size_t j) { return mean[j]; }))});
}

void derive_laplace(const Model& model, std::span<const Factor> factors, const LaplaceApproximation& approximation,
                    Step& step) {
  DerivationBuilder builder(model, factors, step);
  builder.write_product(step);
  builder.write_log_kernel(step);
  const std::size_t size = approximation.elements.size();
  const FormulaList subjects = make_subjects(builder, approximation.elements);
  FormulaList mode;
  for (const Formula& subject : subjects) {
    mode.push_back(subject == make_ellipsis()
                       ? subject
                       : make_equation(subject, make_number_literal(approximation.mode[mode.size()])));
  }
  const Formula log_density = make_name(builder.indexed_statements.make_fresh_name({"L", "G"}));
  ModeEquations equations;
  if (!approximation.negative_hessian.empty())
    try_derivation([&] { equations = derive_mode_equations(builder, approximation, subjects, log_density); });
  add_lines(step.derivation,
            fmt::format("Call the log density {}. At the mode, its gradient is zero:", log_density.text),
            equations.first_derivatives);
  add_lines(step.derivation,
            equations.first_derivatives.empty() ? "The mode, where the gradient of the log density is zero:"
                                                : "Solved numerically:",
            {join_operands(",", mode)});
  if (approximation.negative_hessian.empty()) return;
  const Formula negative_hessian = make_array_literal(size == 1 ? Shape{} : Shape{size, size},
                                                      [&](std::size_t j) { return approximation.negative_hessian[j]; });
  if (size == 1 && !equations.second_derivatives.empty()) {
    equations.second_derivatives[0].parts.push_back(negative_hessian);
  } else {
    equations.second_derivatives.push_back(
        make_equation(make_name(builder.indexed_statements.make_fresh_name({"H", "Q"})), negative_hessian));
  }
  add_lines(step.derivation, "The negative Hessian at the mode:", equations.second_derivatives);
  const Formula distribution =
      size == 1
          ? make_function_call(
                "Normal", {make_number_literal(approximation.mode[0]),
                           make_equation(make_text("var"), make_number_literal(1 / approximation.negative_hessian[0]))})
          : make_function_call("MvNormal",
                               {make_array_literal({size}, [&](std::size_t j) { return approximation.mode[j]; }),
                                make_equation(make_text("prec"), equations.second_derivatives.back().parts[0])});
  const Formula result = make_infix("≈", {builder.make_conditional(builder.make_variable_list()), distribution});
  add_lines(step.derivation,
            "The normal with that mode, whose covariance is the inverse of the negative Hessian:", {result});
  if (size == 1) step.formulas.push_back(result);
}

}  // namespace conjux
