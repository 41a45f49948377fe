// The derivation of a conjugate update, line by line.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "runtime/derivation/derivation.hpp"
#include "runtime/derivation/term_collector.hpp"

namespace conjux::derivation {
namespace {

constexpr std::size_t kMaxListed = 4;

Expr apply_statistic(const Statistic& statistic, const Expr& x) {
  if (statistic.kind == Statistic::Kind::Power) return pow(x, statistic.power);
  if (statistic.kind == Statistic::Kind::Log1m) return log(1 - x);
  return statistic.kind == Statistic::Kind::Log ? log(x) : square(log(x));
}

Formula make_distribution_formula(const Distribution& distribution, FormulaList arguments, const Formula& lower,
                                  const Formula& upper) {
  for (std::size_t k = 0; k < arguments.size(); ++k) {
    const Parameter& parameter = distribution.family->parameters[k];
    const Parameterisation* parameterisation = distribution.get_parameterisation(k);
    if (parameterisation == nullptr && !parameter.must_be_named) continue;
    arguments[k] =
        make_equation(make_text(parameterisation != nullptr ? parameterisation->name : parameter.name), arguments[k]);
  }
  Formula untruncated = make_function_call(distribution.family->name, std::move(arguments));
  if (!distribution.truncation) return untruncated;
  FormulaList parts{std::move(untruncated)};
  if (!distribution.truncation->lower.equals(-kInfinity)) parts.push_back(make_equation(make_text("lower"), lower));
  if (!distribution.truncation->upper.equals(kInfinity)) parts.push_back(make_equation(make_text("upper"), upper));
  return make_function_call("Truncated", std::move(parts));
}

Formula make_row_literal(const Array& array, std::size_t row) {
  const std::size_t start = array.row_count == 1 ? 0 : row * array.size();
  return make_array_literal(array.shape, [&](std::size_t j) { return array.cells.at(start + j); });
}

class ConjugateDerivation {
 public:
  ConjugateDerivation(const Model& model, const LatentVariable& latent, const ConjugateConditional& conditional,
                      const Step& step)
      : model_(model),
        latent_(latent),
        conditional_(conditional),
        distribution_(conditional.distribution),
        value_size_(get_shape_size(latent.shape)),
        named_arguments_(get_user_arguments(distribution_)),
        builder_(model, conditional.factors, step, latent.span),
        collector_(builder_, latent, conditional) {}

  // Returns whether there are formulas for the arguments.
  bool write_derivation(Step& step) {
    Step updated_step = step;
    if (!try_derivation([&] { write_formulas(updated_step); })) return false;
    step = std::move(updated_step);
    return true;
  }

  // The same, for an update that omits the rows with no observed descendant.
  bool write_without_unused_rows(Step& step) {
    return builder_.exclude_unused_rows(conditional_.factors) && write_derivation(step);
  }

  // The fallback for arguments that have no short formula.
  void write_outline(Step& step) {
    builder_.write_product(step);
    const FormulaList constant_distributions = make_constant_distributions();
    const auto is_number = [](const auto& term) { return term.second.cells.get_number().has_value(); };
    if (latent_.elements.size() == 1 && !conditional_.coefficients.empty() &&
        std::ranges::all_of(conditional_.coefficients, is_number)) {
      CollectedTerms collected{make_subject(latent_.elements)};
      for (const auto& [statistic, sum] : conditional_.coefficients)
        collected.coefficients[statistic] = make_polynomial(sum.cells.at(0));
      add_lines(step.derivation, "Take logs, substitute the data, and collect the terms:",
                {make_log_density_equation(make_function_call("p", {builder_.make_conditional(collected.subject)}),
                                           make_collected_formula(collected))});
      try_derivation([&] {
        add_lines(step.derivation, fmt::format("These are the terms of the {} family:", distribution_.family->name),
                  {make_standard_form(collected.subject)});
      });
    } else {
      step.derivation.push_back({step.reason, {}});
    }
    add_lines(step.derivation, "Match the coefficients:", constant_distributions);
    step.formulas.insert(step.formulas.end(), constant_distributions.begin(), constant_distributions.end());
  }

 private:
  [[nodiscard]] IndexList get_row_elements(std::size_t row) const {
    return latent_.elements.take(IndexList::make_strided(row * value_size_, value_size_));
  }

  // For complete values: a simplex or a matrix is not indexed in its own dimensions.
  Formula make_subject(const IndexList& elements) {
    Formula subject = builder_.indexed_statements.make_subject(elements, latent_.span);
    if (latent_.shape.empty()) return subject;
    if (elements.size() == get_shape_size(model_.find_variable(latent_.name)->shape) && elements.size() == value_size_)
      return make_name(latent_.name);
    const Formula first = builder_.indexed_statements.make_subject(get_row_elements(0), latent_.span);
    for (std::size_t d = 0; d < first.parts.size(); ++d) {
      if (first.parts[d].kind != FormulaNodeKind::Number) subject.parts[d] = make_full_slice();
    }
    return subject;
  }

  Formula make_collected_formula(const CollectedTerms& collected) {
    const Expr x = builder_.symbols.intern_symbol(collected.subject);
    Polynomial sum;
    for (const auto& [statistic, coefficient] : collected.coefficients) {
      sum = std::move(sum) + coefficient * builder_.symbols.convert_to_polynomial(apply_statistic(statistic, x));
    }
    return move_constant_first(conjux::make_formula(sum));
  }

  // The family's log density, up to a constant, in terms of its parameter names.
  Formula make_standard_form(const Formula& subject) {
    SymbolTable& symbols = builder_.symbols;
    std::vector<Array> arguments;
    FormulaList names;
    for (const auto& [text, value] : named_arguments_) {
      names.push_back(make_text(builder_.indexed_statements.make_fresh_name({text.c_str()})));
      arguments.push_back(make_scalar(symbols.intern_symbol(names.back())));
      if (const Parameterisation* parameterisation = distribution_.get_parameterisation(arguments.size() - 1))
        arguments.back() = parameterisation->to_standard({arguments});
    }
    const Expr x = symbols.intern_symbol(subject);
    ElementSet target(x->index);
    CollectedTerms family_terms{subject};
    for (const auto& [statistic, coefficient] : StatisticExpander(
             target, latent_.range.lower >= 0)(distribution_.family->log_density(make_scalar(x), {arguments}))) {
      if (statistic != kOne) family_terms.coefficients[statistic] = symbols.convert_to_polynomial(coefficient);
    }
    return make_log_density_equation(
        StatementRow{subject, make_function_call(distribution_.family->name, names)}.make_density(),
        make_collected_formula(family_terms));
  }

  void add_collected_terms(const CollectedTerms& collected, DerivationLines& lines) {
    const Formula density = make_function_call("p", {builder_.make_conditional(collected.subject)});
    const auto make_line = [&](const Formula& terms) {
      return FormulaList{
          attach_definitions(make_log_density_equation(density, terms), builder_.symbols.find_definitions(terms))};
    };
    if (!collected.coefficients.empty()) {
      const Formula kernel = conjux::make_formula(collected.kernel);
      const Formula simplified = make_collected_formula(collected);
      const bool is_simplified = count_formula_nodes(kernel) == count_formula_nodes(simplified);
      add_lines(lines, fmt::format("Take logs, and drop the terms that do not involve {}:", latent_.name),
                make_line(is_simplified ? simplified : kernel));
      if (!is_simplified)
        add_lines(lines, "Expand, and collect the terms:", {make_log_density_equation(density, simplified)});
    }
    if (collected.inequalities.empty()) return;
    add_lines(lines, "The density is zero unless every one of these holds:", collected.inequalities);
    FormulaList inequality_operands{collected.subject};
    if (!collected.lower.equals(-kInfinity))
      inequality_operands.insert(inequality_operands.begin(), builder_.symbols.make_formula(collected.lower));
    if (!collected.upper.equals(kInfinity))
      inequality_operands.push_back(builder_.symbols.make_formula(collected.upper));
    add_lines(lines, "Together:", {make_infix("<=", std::move(inequality_operands))});
  }

  Formula make_conditional_statement(Formula subject, Formula distribution) const {
    return make_infix("~", {builder_.make_conditional(std::move(subject)), std::move(distribution)});
  }

  Formula write_scalars(const IndexList& rows, Step& step) {
    const CollectedTerms collected = collector_.collect_terms(make_subject(latent_.elements.take(rows)));
    const bool holds_at_boundaries = collector_.verify_formulas(collected, rows, 0);
    FormulaList factors;
    for (const StatementRow& row : collected.rows) factors.push_back(row.make_product());
    if (builder_.get_marginalised_variables().empty()) {
      add_lines(step.derivation, builder_.format_caption(),
                {make_infix("∝", {make_function_call("p", {builder_.make_conditional(collected.subject)}),
                                  make_factor_product(std::move(factors))})});
    } else {
      add_lines(step.derivation, builder_.format_caption(), builder_.make_product_lines());
      step.derivation.push_back({fmt::format("The product is Gaussian in {0}, so the integral is its value with {0} at "
                                             "its mean given {1}, times a multiple of its sd.",
                                             builder_.get_marginalised_variables()[0], latent_.name),
                                 {}});
    }
    if (!holds_at_boundaries) {
      step.derivation.push_back({kBoundaryNote, {}});
      step.reason += std::string(" ") + kBoundaryNote;
    }
    add_collected_terms(collected, step.derivation);
    if (!collected.coefficients.empty()) {
      add_lines(step.derivation, fmt::format("These are the terms of the {} family:", distribution_.family->name),
                {make_standard_form(collected.subject)});
    }
    return make_conditional_statement(
        collected.subject,
        make_distribution_formula(distribution_, collected.arguments, builder_.symbols.make_formula(collected.lower),
                                  builder_.symbols.make_formula(collected.upper)));
  }

  Formula write_vectors(const IndexList& rows, Step& step) {
    if (latent_.shape.size() != 1 || named_arguments_.size() != 1) throw FormulaError{};
    add_lines(step.derivation, builder_.format_caption(), builder_.make_product_lines());
    FormulaList items;
    FormulaList terms;
    for (std::size_t j = 0; j < value_size_; ++j) {
      if (value_size_ > kMaxListed && j == 2) {
        items.push_back(make_ellipsis());
        terms.push_back(make_ellipsis());
        j = value_size_ - 1;
      }
      const IndexList elements = latent_.elements.take(
          IndexList::generate(rows.size(), [&](std::size_t i) { return rows[i] * value_size_ + j; }));
      const CollectedTerms collected =
          collector_.collect_terms(builder_.indexed_statements.make_subject(elements, latent_.span));
      if (!collector_.verify_formulas(collected, rows, j)) throw FormulaError{};
      items.push_back(collected.arguments[0]);
      terms.push_back(make_collected_formula(collected));
    }
    const Formula subject = make_subject(latent_.elements.take(rows.expand_blocks(value_size_)));
    add_lines(step.derivation, "Take logs, drop the constant terms, and collect the terms of each element:",
              {make_log_density_equation(make_function_call("p", {builder_.make_conditional(subject)}),
                                         join_operands("+", std::move(terms)))});
    return make_conditional_statement(subject,
                                      make_distribution_formula(distribution_, {make_list(std::move(items))}, {}, {}));
  }

  // Names a long sum that occurs twice, such as a normal's precision.
  Formula abbreviate_repeated_sum(const Formula& result) {
    constexpr std::size_t kMinSumSize = 7;
    FormulaList sums;
    FormulaList definitions = builder_.symbols.find_definitions(result);
    const auto is_repeated_sum = [&](const Formula& part) {
      if (!is_infix(part, "+") || count_formula_nodes(part) < kMinSumSize) return false;
      sums.push_back(part);
      return std::ranges::count(sums, part) > 1;
    };
    if (!has_subformula(result, is_repeated_sum)) return attach_definitions(result, definitions);
    const Formula short_name = make_name(builder_.indexed_statements.make_fresh_name({"q", "r"}, result));
    definitions.insert(definitions.begin(), make_equation(short_name, sums.back()));
    return attach_definitions(apply_replacements(result, {{sums.back(), short_name}}), definitions);
  }

  void write_formulas(Step& step) {
    collector_.initialise_test_point();
    if (!builder_.get_unused_elements().empty())
      step.reason += " Elements with no observed descendant are marginalised, then drawn by forward sampling.";
    const bool is_per_row =
        conditional_.row_count <= kMaxListed && std::ranges::any_of(builder_.statements, [&](const auto* s) {
          return builder_.indexed_statements.reads_constant_index(*s, latent_.name);
        });
    const IndexList all_rows = IndexList::make_identity(conditional_.row_count);
    FormulaList results;
    for (const IndexList& rows : is_per_row ? partition_rows(all_rows) : std::vector{all_rows}) {
      results.push_back(latent_.is_elementwise() ? write_scalars(rows, step) : write_vectors(rows, step));
      step.formulas.push_back(abbreviate_repeated_sum(results.back()));
      add_lines(step.derivation,
                conditional_.coefficients.empty() ? "So:" : "Match the coefficients:", {step.formulas.back()});
    }
    add_numeric_result(results, step);
  }

  // Substitutes numeric values for names and reductions, and records each in `substitutions`.
  Formula substitute_values(Formula f, FormulaList& substitutions) {
    if (f.kind == FormulaNodeKind::Name || f.kind == FormulaNodeKind::Reduction ||
        (f.kind == FormulaNodeKind::Call && !builder_.indexed_statements.is_elementwise(f) &&
         builder_.indexed_statements.get_definitions().find_distribution_family(f.text) == nullptr)) {
      const auto existing =
          std::ranges::find_if(substitutions, [&](const Formula& line) { return line.parts[0] == f; });
      if (existing != substitutions.end()) return existing->parts[1];
      const double value = builder_.indexed_statements.evaluate_on_data(builder_.symbols.expand_abbreviations(f));
      return std::isnan(value) ? f : substitutions.emplace_back(make_equation(f, make_number_literal(value))).parts[1];
    }
    for (Formula& part : f.parts) part = substitute_values(std::move(part), substitutions);
    const auto is_number = [](const Formula& part) { return part.kind == FormulaNodeKind::Number; };
    const double value = !f.parts.empty() && std::ranges::all_of(f.parts, is_number) && !is_infix(f, ",")
                             ? collector_.evaluate_formula(f)
                             : kNaN;
    return std::isnan(value) ? f : make_number_literal(value);
  }

  // The first few rows of the full conditional, if its arguments are constant.
  FormulaList make_constant_distributions() {
    const auto [lower, upper] = distribution_.truncation.value_or(Interval{});
    const auto is_constant = [](const auto& argument) { return argument.second.cells.is_constant(); };
    if (!std::ranges::all_of(named_arguments_, is_constant) || !lower.is_constant() || !upper.is_constant()) return {};
    FormulaList distributions;
    for (std::size_t row = 0; row < std::min(conditional_.row_count, kMaxListed); ++row) {
      FormulaList arguments;
      for (const auto& [text, argument] : named_arguments_) arguments.push_back(make_row_literal(argument, row));
      distributions.push_back(make_conditional_statement(
          make_subject(get_row_elements(row)),
          make_distribution_formula(distribution_, std::move(arguments), make_number_literal(lower.at(row)),
                                    make_number_literal(upper.at(row)))));
    }
    if (conditional_.row_count > kMaxListed) distributions.push_back(make_ellipsis());
    return distributions;
  }

  void add_numeric_result(FormulaList results, Step& step) {
    FormulaList substitutions;
    for (Formula& line : results) {
      line.parts[1] = substitute_values(line.parts[1], substitutions);
      for (Formula& argument : line.parts[1].parts) {
        Formula& value = is_infix(argument, "=") ? argument.parts[1] : argument;
        if (distribution_.truncation || !latent_.is_elementwise()) break;
        try_derivation([&] {
          value = move_constant_first(builder_.symbols.make_formula(builder_.symbols.make_expression(value)));
        });
      }
    }
    if (const FormulaList constant_distributions = make_constant_distributions(); !constant_distributions.empty()) {
      if (constant_distributions == step.formulas) return;
      results = constant_distributions;
      if (conditional_.row_count == 1) step.formulas.push_back(constant_distributions[0]);
    } else if (substitutions.empty()) {
      return;
    }
    if (!substitutions.empty()) results.insert(results.begin(), join_operands(",", std::move(substitutions)));
    add_lines(step.derivation, "Substitute the data:", results);
  }

  const Model& model_;
  const LatentVariable& latent_;
  const ConjugateConditional& conditional_;
  const Distribution& distribution_;
  std::size_t value_size_;
  std::vector<std::pair<std::string, Array>> named_arguments_;
  DerivationBuilder builder_;
  TermCollector collector_;
};

}  // namespace
}  // namespace conjux::derivation

namespace conjux {

void derive_conjugate(const Model& model, const LatentVariable& latent, const ConjugateConditional& conditional,
                      Step& step) {
  const auto make_derivation = [&] { return derivation::ConjugateDerivation(model, latent, conditional, step); };
  if (!make_derivation().write_derivation(step) && !make_derivation().write_without_unused_rows(step))
    make_derivation().write_outline(step);
}

}  // namespace conjux
