#include "runtime/derivation/term_collector.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/analysis/test_point.hpp"

namespace conjux::derivation {
namespace {

std::size_t compute_state_size(const Model& model, const ConjugateConditional& conditional) {
  std::vector<Expr> expressions{conditional.bounds.lower, conditional.bounds.upper};
  for (const Array& argument : conditional.distribution.arguments) expressions.push_back(argument.cells);
  return std::max<std::size_t>(model.element_count, find_read_elements(expressions).get_max() + 1);
}

}  // namespace

TermCollector::TermCollector(DerivationBuilder& builder, const LatentVariable& latent,
                             const ConjugateConditional& conditional)
    : builder_(builder),
      model_(builder.indexed_statements.get_model()),
      latent_(latent),
      conditional_(conditional),
      distribution_(conditional.distribution),
      value_size_(get_shape_size(latent.shape)),
      named_arguments_(get_user_arguments(distribution_)),
      state_(compute_state_size(model_, conditional)),
      evaluator_(model_, state_) {}

void TermCollector::initialise_test_point() {
  Random random(1, 0);
  draw_test_point(model_, random, 1, state_);
  for (const Position address : builder_.get_unused_elements()) state_[address] = kNaN;
}

void TermCollector::add_bounds(const StatementRow& row, ElementSet& target, CollectedTerms& collected) {
  SymbolTable& symbols = builder_.symbols;
  for (const BoundConstraint& check : symbols.make_relation(row).collect_bound_constraints()) {
    const auto& [low, high, text, is_strict] = check.requirement;
    if (!check.is_on_value || !(target.is_read_by(low.cells) || target.is_read_by(high.cells))) continue;
    const Term condition{1, log(less_equal(low.cells, high.cells))};
    const auto [lower, upper] = derive_bounds(condition, target, latent_.is_discrete());
    const bool is_lower = !lower.equals(-kInfinity);
    if (is_lower && !upper.equals(kInfinity)) throw FormulaError{};
    if (has_inner_infinity(symbols.make_formula(is_lower ? lower : upper))) throw FormulaError{};
    const Expr bound =
        symbols.intern_symbol(symbols.make_extremum(is_lower ? "max" : "min", row, is_lower ? lower : upper));
    is_lower ? collected.lower = max(collected.lower, bound) : collected.upper = min(collected.upper, bound);
    if (row.value == collected.subject && bound.is_constant()) continue;
    const Formula original = make_infix("<=", {symbols.make_formula(low.cells), symbols.make_formula(high.cells)});
    const Formula solved = is_lower ? make_infix("<=", {symbols.make_formula(lower), collected.subject})
                                    : make_infix("<=", {collected.subject, symbols.make_formula(upper)});
    collected.inequalities.push_back(original == solved ? solved : make_infix("⇒", {original, solved}));
  }
}

void TermCollector::add_terms(const StatementRow& row, CollectedTerms& collected, bool is_positive) {
  SymbolTable& symbols = builder_.symbols;
  ElementSet target(symbols.intern_symbol(collected.subject)->index);
  StatisticExpander expansion(target, is_positive);
  for (const Expr& term : symbols.find_terms(row, target)) {
    collected.kernel = collected.kernel + symbols.make_sum(row, term);
    for (const auto& [statistic, coefficient] : expansion(term)) {
      if (statistic != kOne)
        collected.coefficients[statistic] = collected.coefficients[statistic] + symbols.make_sum(row, coefficient);
    }
  }
  std::erase_if(collected.coefficients, [](const auto& entry) { return entry.second.terms.empty(); });
}

// Integrates out a normal mean whose precision is a power of the subject: substitutes its conditional mean, and
// multiplies by its sd.
void TermCollector::integrate_out(const Formula& mean, CollectedTerms& collected) {
  CollectedTerms mean_terms{mean};
  for (StatementRow row : builder_.find_rows_reading(mean)) {
    row.distribution = apply_replacements(row.distribution, {{collected.subject, make_number_literal(1)}});
    add_terms(row, mean_terms, false);
  }
  const Polynomial precision = make_polynomial(-2) * mean_terms.coefficients[{.power = 2}];
  const Formula centre = builder_.symbols.define_abbreviation(
      make_name(builder_.indexed_statements.make_fresh_name({"m", "c"})),
      move_constant_first(conjux::make_formula(mean_terms.coefficients[kIdentity] / precision)));
  for (StatementRow row : collected.rows) {
    for (Formula* f : {&row.value, &row.distribution}) *f = apply_replacements(*f, {{mean, centre}});
    add_terms(row, collected, true);
  }
  if (collected.coefficients.empty()) throw FormulaError{};
  const Polynomial exponent = make_polynomial(-0.5 * collected.coefficients.begin()->first.power);
  collected.coefficients[kLog] = collected.coefficients[kLog] + exponent;
  collected.kernel = collected.kernel + exponent * make_polynomial(make_function_call("log", {collected.subject}), 0);
}

CollectedTerms TermCollector::collect_terms(const Formula& subject) {
  SymbolTable& symbols = builder_.symbols;
  const std::vector<std::string>& integrated = builder_.get_marginalised_variables();
  if (integrated.size() > 1 || (integrated.size() == 1 && !model_.find_variable(integrated[0])->shape.empty()))
    throw FormulaError{};
  CollectedTerms result{subject, builder_.find_rows_reading(subject)};
  ElementSet target(symbols.intern_symbol(subject)->index);
  for (const StatementRow& row : result.rows) {
    if (latent_.is_elementwise()) add_bounds(row, target, result);
    if (integrated.empty() && !conditional_.coefficients.empty()) add_terms(row, result, latent_.range.lower >= 0);
  }
  if (!integrated.empty()) integrate_out(make_name(integrated[0]), result);
  for (const auto& [text, argument] : get_user_arguments(recognise_distribution(result))) {
    result.arguments.push_back(move_constant_first(symbols.make_formula(argument.cells)));
  }
  return result;
}

Distribution TermCollector::recognise_distribution(const CollectedTerms& collected) {
  const auto& recognition = distribution_.family->recognition;
  if (conditional_.is_truncated_prior) {
    const auto prior_row = std::ranges::find(collected.rows, collected.subject, &StatementRow::value);
    if (prior_row == collected.rows.end()) throw FormulaError{};
    return builder_.symbols.make_relation(*prior_row).distribution.branches[0];
  }
  std::vector<std::pair<Statistic, Array>> terms;
  const Shape unit_shape(latent_.shape.size(), 1);
  for (const auto& [statistic, sum] : collected.coefficients)
    terms.emplace_back(statistic, Array{builder_.symbols.intern_symbol(sum), unit_shape});
  auto arguments = recognition ? match_family_arguments(*distribution_.family, terms,
                                                        {collected.lower, collected.upper}, {0, unit_shape})
                               : std::nullopt;
  if (!arguments) throw FormulaError{};
  return {distribution_.family, std::move(*arguments), distribution_.parameterisations};
}

// Whether the formulas evaluate to the update's arguments for the element at `element_index`.
bool TermCollector::matches_update(const CollectedTerms& collected, std::size_t element_index) {
  const Position address = latent_.elements[element_index];
  const std::vector<double> subscripts = compute_subscripts(model_.get_variable_at(address), address);
  Replacements indices;
  for (std::size_t d = 0; d < subscripts.size(); ++d) {
    if (collected.subject.parts[d].kind == FormulaNodeKind::Name)
      indices.emplace_back(collected.subject.parts[d], make_number_literal(subscripts[d]));
  }
  const auto has_same_value = [&](const Formula& printed_formula, const Expr& sampler_expression) {
    const double actual =
        evaluator_(apply_replacements(builder_.symbols.expand_abbreviations(printed_formula), indices));
    const double expected =
        evaluate(take(sampler_expression,
                      IndexList::make_single(sampler_expression->row_count == value_size_ ? element_index % value_size_
                                                                                          : element_index)),
                 state_);
    return actual == expected || std::abs(actual - expected) <= 1e-8 * std::abs(expected) + 1e-12;
  };
  for (std::size_t k = 0; k < named_arguments_.size(); ++k) {
    if (!has_same_value(collected.arguments[k], named_arguments_[k].second.cells)) return false;
  }
  const auto [lower, upper] = distribution_.truncation.value_or(Interval{});
  return (lower.equals(-kInfinity) || has_same_value(builder_.symbols.make_formula(collected.lower), lower)) &&
         (upper.equals(kInfinity) || has_same_value(builder_.symbols.make_formula(collected.upper), upper));
}

bool TermCollector::verify_formulas(const CollectedTerms& collected, const IndexList& rows, std::size_t element) {
  constexpr std::size_t kMaxFormulaSize = 400;
  constexpr std::size_t kMaxTestedElements = 7;
  if (count_formula_nodes(make_list(collected.arguments)) > kMaxFormulaSize) throw FormulaError{};
  const std::size_t test_count = std::min(rows.size(), kMaxTestedElements);
  const bool has_offset = test_count > 2 && std::ranges::any_of(collected.rows, &StatementRow::has_offset);
  bool holds_at_boundaries = true;
  for (std::size_t i = 0; i < test_count; ++i) {
    const Position row = rows[i * (rows.size() - 1) / std::max<std::size_t>(test_count - 1, 1)];
    if (matches_update(collected, row * value_size_ + element)) continue;
    if (!has_offset || (i > 0 && i + 1 < test_count)) throw FormulaError{};
    holds_at_boundaries = false;
  }
  return holds_at_boundaries;
}

}  // namespace conjux::derivation
