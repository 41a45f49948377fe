// Derivations of updates that enumerate values, sample forward or only evaluate the density.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "runtime/derivation/derivation.hpp"
#include "runtime/derivation/derivation_builder.hpp"
#include "runtime/expr/printing.hpp"

namespace conjux {
namespace {

using namespace derivation;  // NOLINT(google-build-using-namespace): this file uses the formula constructors throughout

constexpr std::size_t kMaxListed = 3;

// Simplifies Categorical(1 | [pi, 1 - pi]) to pi.
Formula make_probability_formula(const StatementRow& row, SymbolTable& symbols) {
  Formula result = row.make_product();
  if (row.value.kind != FormulaNodeKind::Number || !row.loops.empty()) return result;
  try_derivation([&] {
    const Expr log_density = symbols.make_relation(row).build_log_density();
    if (log_density.is_constant()) result = make_number_literal(std::exp(log_density.at(0)));
    if (log_density.is(Op::Log)) result = symbols.make_formula(log_density[0]);
    if (log_density.is(Op::Log1p)) result = symbols.make_formula(1 + log_density[0]);
  });
  return result;
}

Formula make_mass_formula(const std::vector<StatementRow>& rows, const Formula& subject, const Formula& value,
                          SymbolTable& symbols) {
  FormulaList factors;
  for (StatementRow row : rows) {
    for (Formula* f : {&row.value, &row.distribution}) *f = apply_replacements(*f, {{subject, value}});
    factors.push_back(make_probability_formula(row, symbols));
  }
  return make_factor_product(std::move(factors));
}

void write_enumeration(DerivationBuilder& builder, const LatentVariable& latent, const FiniteSupport& values,
                       std::span<const Factor> factors, Step& step) {
  const Formula subject = builder.indexed_statements.make_subject(latent.elements, latent.span);
  if (!builder.get_marginalised_variables().empty()) throw FormulaError{};
  const std::vector<StatementRow> rows = builder.find_rows_reading(subject);
  FormulaList products;
  for (const StatementRow& row : rows) {
    if (!row.conditions.empty() || !values.first.is_uniform()) throw FormulaError{};
    products.push_back(row.make_product());
  }
  const Formula joint_product = make_factor_product(std::move(products));
  const std::string mass_name = builder.indexed_statements.make_fresh_name({"w", "W"}, joint_product);
  const Formula generic_value = make_name(builder.indexed_statements.make_fresh_name({"k", "c", "v"}, joint_product));
  const double first = values.first.at(0);
  FormulaList masses;
  FormulaList terms;
  for (std::size_t k = 0; k < values.count && values.count <= kMaxListed; ++k) {
    terms.push_back(make_name(mass_name, {make_number_literal(first + static_cast<double>(k))}));
    masses.push_back(
        make_equation(terms.back(), make_mass_formula(rows, subject, terms.back().parts[0], builder.symbols)));
  }
  if (terms.empty()) {
    const std::string sum_index = builder.indexed_statements.make_fresh_name({"l", "m"}, joint_product);
    const Formula support = make_index_range(make_number_literal(first),
                                             make_number_literal(first + static_cast<double>(values.count) - 1));
    terms = {{FormulaNodeKind::Reduction,
              "sum",
              0,
              {make_name(mass_name, {make_name(sum_index)}), make_infix("∈", {make_name(sum_index), support})}}};
    masses = {make_equation(make_name(mass_name, {generic_value}),
                            make_mass_formula(rows, subject, generic_value, builder.symbols))};
  }
  const Formula probability =
      make_equation(make_function_call("P", {builder.make_conditional(make_infix("==", {subject, generic_value}))}),
                    make_infix("/", {make_name(mass_name, {generic_value}), join_operands("+", std::move(terms))}));
  add_lines(step.derivation, builder.format_caption(),
            {make_infix("∝", {make_function_call("p", {builder.make_conditional(subject)}), joint_product})});
  const auto has_uneven_rows = [&](const Factor& factor) { return factor.row_count % latent.elements.size() != 0; };
  if (std::ranges::any_of(rows, &StatementRow::has_offset) || std::ranges::any_of(factors, has_uneven_rows)) {
    step.derivation.push_back({"A factor is omitted for the elements that its statement does not involve.", {}});
  }
  add_lines(step.derivation, "The unnormalised posterior mass of each value:", masses);
  add_lines(step.derivation, "Divide by the normalising constant, which is their sum:", {probability});
  step.formulas = {probability};
  step.formulas.insert(step.formulas.end(), masses.begin(), masses.end());
}

void add_probabilities(DerivationBuilder& builder, const LatentVariable& latent, const EnumerationWeights& alternatives,
                       Step& step) {
  const FiniteSupport& values = alternatives.get_support();
  const auto is_constant = [](const Expr& branch) { return branch.is_constant(); };
  if (values.count > kMaxListed || !std::ranges::all_of(alternatives.get_branches(), is_constant)) return;
  const Expr log_total = alternatives.make_log_normaliser();
  FormulaList lines;
  for (std::size_t i = 0; i < std::min(latent.elements.size(), kMaxListed); ++i) {
    const Formula subject =
        builder.indexed_statements.make_subject(IndexList::make_single(latent.elements[i]), latent.span);
    FormulaList probabilities;
    for (const Expr& branch : alternatives.get_branches()) {
      const Formula value = make_number_literal(values.first.at(i) + static_cast<double>(probabilities.size()));
      probabilities.push_back(
          make_equation(make_function_call("P", {builder.make_conditional(make_infix("==", {subject, value}))}),
                        make_number_literal(std::exp(branch.at(i) - log_total.at(i)))));
    }
    lines.push_back(join_operands(",", std::move(probabilities)));
  }
  if (latent.elements.size() > kMaxListed) lines.push_back(make_ellipsis());
  add_lines(step.derivation, "Substitute the data:", lines);
}

}  // namespace

void derive_enumeration(const Model& model, const LatentVariable& latent, const EnumerationWeights& weights,
                        std::span<const Factor> factors, Step& step) {
  DerivationBuilder builder(model, factors, step, latent.span);
  if (!try_derivation([&] { write_enumeration(builder, latent, weights.get_support(), factors, step); })) {
    builder.write_product(step);
    step.derivation.push_back({"Evaluate this for each value, and divide by the sum.", {}});
  }
  add_probabilities(builder, latent, weights, step);
}

void derive_forward(const Model& model, const Relation& relation, Step& step) {
  IndexedStatements statements(model);
  for (const syntax::Statement* statement : statements.find_statements_at({&relation.span, 1})) {
    const StatementRow row = statements.make_row(*statement);
    step.formulas.push_back(make_infix("~", {row.value, row.distribution}));
  }
}

std::optional<Formula> make_short_formula(const Expr& e) {
  constexpr std::size_t kMaxFormulaSize = 40;
  const Formula formula = conjux::make_formula(e, {.max_nodes = 2 * kMaxFormulaSize});
  const auto is_unnamed = [](const Formula& part) {
    return part == make_ellipsis() || (part.kind == FormulaNodeKind::Call && part.text == "c");
  };
  return count_formula_nodes(formula) > kMaxFormulaSize || has_subformula(formula, is_unnamed) ? std::nullopt
                                                                                               : std::optional(formula);
}

void derive_density(const Model& model, std::span<const Factor> factors, Step& step) {
  DerivationBuilder builder(model, factors, step);
  builder.write_product(step);
  builder.write_log_kernel(step);
  step.derivation.push_back({step.reason, {}});
}

}  // namespace conjux
