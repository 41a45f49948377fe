#include "runtime/derivation/derivation_builder.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace conjux::derivation {
namespace {

Formula make_name_sequence(const std::vector<std::string>& names) {
  FormulaList name_formulas;
  for (const std::string& text : names) name_formulas.push_back(make_name(text));
  return join_operands(",", std::move(name_formulas));
}

bool is_discrete(const Model& model, const std::string& variable) {
  return std::ranges::any_of(model.relations, [&](const Relation& relation) {
    return model.variables[relation.variable].name == variable && relation.distribution.get_family().is_discrete();
  });
}

}  // namespace

void add_lines(DerivationLines& lines, std::string caption, const FormulaList& formulas) {
  for (const Formula& formula : formulas) lines.push_back({std::exchange(caption, {}), formula});
}

Formula make_factor_product(FormulaList factors) {
  std::stable_partition(factors.begin(), factors.end(),
                        [](const Formula& factor) { return factor.kind != FormulaNodeKind::Reduction; });
  return factors.empty() ? make_number_literal(1) : join_operands("*", std::move(factors));
}

Formula move_constant_first(Formula f) {
  if (f.kind == FormulaNodeKind::Name || f.kind == FormulaNodeKind::Reduction) return f;
  for (Formula& part : f.parts) part = move_constant_first(std::move(part));
  const bool is_bound = !f.parts.empty() && (f.parts[0].text == "max" || f.parts[0].text == "min");
  if (is_infix(f, "+") && f.parts.back().kind == FormulaNodeKind::Number && !is_bound)
    std::rotate(f.parts.begin(), f.parts.end() - 1, f.parts.end());
  return f;
}

Formula make_array_literal(const Shape& shape, const std::function<double(std::size_t)>& get_element) {
  constexpr std::size_t kMaxListed = 6;
  if (shape.empty()) return make_number_literal(get_element(0));
  const Shape inner_shape(shape.begin() + 1, shape.end());
  FormulaList items;
  for (std::size_t i = 0; i < std::min(shape[0], kMaxListed); ++i) {
    items.push_back(make_array_literal(
        inner_shape, [&](std::size_t j) { return get_element(i * get_shape_size(inner_shape) + j); }));
  }
  if (shape[0] > kMaxListed) items.push_back(make_ellipsis());
  return make_list(std::move(items));
}

Formula make_log_density_equation(Formula density, Formula terms) {
  return make_equation(make_function_call("log", {std::move(density)}),
                       make_infix("+", {std::move(terms), make_text("constant")}));
}

Formula attach_definitions(Formula f, const FormulaList& definitions) {
  return definitions.empty() ? f : make_infix("where", {std::move(f), join_operands(",", definitions)});
}

DerivationBuilder::DerivationBuilder(const Model& model, std::span<const Factor> factors, const Step& step,
                                     const Span& prior)
    : indexed_statements(model), variables_(step.variables) {
  std::vector<Span> locations{prior};
  for (const Factor& factor : factors) locations.push_back(factor.span);
  for (const Relation& relation : model.relations) {
    const bool is_definition = std::ranges::count(variables_, model.variables[relation.variable].name) > 0;
    if (prior.source == nullptr && is_definition && relation.status != ObservationStatus::Observed)
      locations.push_back(relation.span);
  }
  statements = indexed_statements.find_statements_at(locations);
  const std::vector<std::string> read_variables = model.find_variable_names(find_read_elements(factors));
  reads_other_variables_ =
      std::ranges::any_of(read_variables, [&](const auto& text) { return std::ranges::count(variables_, text) == 0; });
  find_marginalised_variables(read_variables);
}

// A marginalised variable has its own statement among the factors, but no factor reads it.
void DerivationBuilder::find_marginalised_variables(const std::vector<std::string>& read_variables) {
  const Model& model = indexed_statements.get_model();
  for (std::size_t k = 0; k < statements.size(); ++k) {
    const Variable& variable = *model.find_variable(convert_to_formula(statements[k]->target).text);
    const auto contains_variable = [&](const auto& names) { return std::ranges::count(names, variable.name) > 0; };
    if (variable.unobserved.empty() || contains_variable(read_variables) || contains_variable(variables_) ||
        contains_variable(marginalised_variables_))
      continue;
    std::vector<const syntax::Statement*> involved;
    bool has_children = false;
    for (const syntax::Statement& other : model.program->statements) {
      const bool is_definition = convert_to_formula(other.target).text == variable.name;
      if (!other.is_stochastic ||
          !(is_definition || indexed_statements.depends_on(convert_to_formula(other.value), variable.name)))
        continue;
      has_children |= !is_definition;
      if (std::ranges::count(statements, &other) == 0) involved.push_back(&other);
    }
    // Missing values with no children are simply omitted.
    if (!has_children) continue;
    marginalised_variables_.push_back(variable.name);
    statements.insert(statements.end(), involved.begin(), involved.end());
  }
  std::ranges::sort(statements);
}

bool DerivationBuilder::exclude_unused_rows(std::span<const Factor> factors) {
  const IndexLookup read_lookup(find_read_elements(factors));
  for (const syntax::Statement* statement : statements) {
    const Variable& variable =
        *indexed_statements.get_model().find_variable(convert_to_formula(statement->target).text);
    if (std::ranges::count(variables_, variable.name) > 0 || row_predicates_.contains(variable.name)) continue;
    const IndexList latent_elements = variable.unobserved.add_offset(variable.address);
    const IndexList unused = latent_elements.take(IndexList::find_all(
        latent_elements.size(), [&](std::size_t i) { return read_lookup(latent_elements[i]) == kInvalidIndex; }));
    for (std::size_t i = 0; i < unused.size(); ++i) unused_elements_.push_back(unused[i]);
    if (!unused.empty())
      row_predicates_[variable.name] =
          unused.size() == latent_elements.size() ? kObservedPredicate : kInformedPredicate;
  }
  return !unused_elements_.empty();
}

Formula DerivationBuilder::make_conditional(Formula x) const {
  return make_infix("|", {std::move(x), make_text(reads_other_variables_ ? "rest" : "data")});
}

Formula DerivationBuilder::make_variable_list() const {
  constexpr std::size_t kMaxNamed = 12;
  if (variables_.size() <= kMaxNamed) return make_name_sequence(variables_);
  return make_infix(",", {make_name(variables_.front()), make_ellipsis(), make_name(variables_.back())});
}

FormulaList DerivationBuilder::make_product_lines() {
  constexpr std::size_t kMaxFactors = 16;
  FormulaList factors;
  for (const syntax::Statement* statement : statements) {
    factors.push_back(factors.size() < kMaxFactors ? indexed_statements.make_row(*statement).make_product()
                                                   : make_ellipsis());
    if (factors.size() > kMaxFactors) break;
  }
  Formula joint_product = make_factor_product(std::move(factors));
  for (const bool is_sum : {true, false}) {
    std::vector<std::string> names = marginalised_variables_;
    std::erase_if(names,
                  [&](const std::string& text) { return is_discrete(indexed_statements.get_model(), text) != is_sum; });
    if (!names.empty())
      joint_product = {FormulaNodeKind::Reduction,
                       is_sum ? "sum" : "integral",
                       0,
                       {std::move(joint_product), make_name_sequence(names)}};
  }
  std::vector<std::string> latent_names = variables_;
  latent_names.insert(latent_names.end(), marginalised_variables_.begin(), marginalised_variables_.end());
  FormulaList lines{
      make_infix("∝", {make_function_call("p", {make_conditional(make_variable_list())}), joint_product})};
  for (const syntax::Statement* definition : indexed_statements.find_linking_definitions(joint_product, latent_names)) {
    const StatementRow row = indexed_statements.make_row(*definition);
    lines.push_back(lines.size() <= kMaxFactors ? make_equation(row.value, row.distribution) : make_ellipsis());
    if (lines.back() == make_ellipsis()) break;
  }
  return lines;
}

std::string DerivationBuilder::format_caption() const {
  return fmt::format("The factors that involve {}{}:", variables_.size() == 1 ? variables_[0] : "them",
                     marginalised_variables_.empty()
                         ? ""
                         : fmt::format(", with {} integrated out", fmt::join(marginalised_variables_, ", ")));
}

void DerivationBuilder::write_product(Step& step) {
  step.formulas = make_product_lines();
  add_lines(step.derivation, format_caption(), step.formulas);
}

Formula DerivationBuilder::make_log_kernel() {
  if (!get_marginalised_variables().empty()) throw FormulaError{};
  Polynomial kernel;
  for (const syntax::Statement* statement : statements) {
    const StatementRow row = indexed_statements.make_row(*statement);
    for (const Summand& term : symbols.make_sum(row, symbols.make_relation(row).build_log_density()).terms) {
      const Formula term_formula = conjux::make_formula({{term}});
      const auto involves_variable = [&](const std::string& variable) {
        return indexed_statements.depends_on(term_formula, variable);
      };
      if (std::ranges::any_of(variables_, involves_variable)) kernel = std::move(kernel) + Polynomial{{term}};
    }
  }
  return conjux::make_formula(kernel);
}

void DerivationBuilder::write_log_kernel(Step& step) {
  constexpr std::size_t kMaxFormulaSize = 300;
  try_derivation([&] {
    const Formula kernel = make_log_kernel();
    if (count_formula_nodes(kernel) > kMaxFormulaSize || kernel == make_number_literal(0) || has_inner_infinity(kernel))
      return;
    const Formula line =
        make_log_density_equation(make_function_call("p", {make_conditional(make_variable_list())}), kernel);
    add_lines(step.derivation,
              "Take logs, and drop the constant terms:", {attach_definitions(line, symbols.find_definitions(kernel))});
  });
}

std::vector<StatementRow> DerivationBuilder::find_rows_reading(const Formula& subject) {
  constexpr std::size_t kMaxRows = 16;
  if (statements.size() > kMaxRows) throw FormulaError{};
  std::vector<StatementRow> rows;
  for (const syntax::Statement* statement : statements) {
    for (StatementRow& row : indexed_statements.find_rows_reading(*statement, subject)) {
      if (const auto predicate = row_predicates_.find(row.value.text); predicate != row_predicates_.end()) {
        row.conditions.push_back(make_function_call(predicate->second, {row.value}));
      }
      rows.push_back(std::move(row));
    }
  }
  if (rows.empty() || rows.size() > kMaxRows) throw FormulaError{};
  return rows;
}

}  // namespace conjux::derivation
