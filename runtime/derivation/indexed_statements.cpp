#include "runtime/derivation/indexed_statements.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/model/functions.hpp"
#include "runtime/platform/stack.hpp"

namespace conjux::derivation {
namespace {

bool is_call(const Formula& f, std::string_view text) { return f.kind == FormulaNodeKind::Call && f.text == text; }

Formula make_density_formula(const Formula& value, Formula distribution) {
  if (is_call(distribution, "ifelse")) {
    for (const std::size_t k : {1, 2}) distribution.parts[k] = make_density_formula(value, distribution.parts[k]);
  } else if (distribution.parts.empty()) {
    distribution.parts = {value};
  } else {
    distribution.parts[0] = make_infix("|", {value, distribution.parts[0]});
  }
  return distribution;
}

StatementRow make_unexpanded_row(const syntax::Statement& statement) {
  StatementRow row{convert_to_formula(statement.target), convert_to_formula(statement.value)};
  for (const auto& loop : statement.loops) row.loops.push_back({loop->variable, convert_to_formula(loop->values)});
  return row;
}

Formula list_loop_indices(const StatementRow& row) {
  FormulaList indices;
  for (const Loop& loop : row.loops) indices.push_back(make_name(loop.index));
  return make_list(std::move(indices));
}

void substitute_in_row(StatementRow& row, const Replacements& replacements) {
  for (Formula* f : {&row.value, &row.distribution}) *f = apply_replacements(*f, replacements);
  for (Loop& loop : row.loops) loop.values = apply_replacements(loop.values, replacements);
  for (Formula& condition : row.conditions) condition = apply_replacements(condition, replacements);
}

void add_uses(const Formula& f, const std::string& variable, FormulaList& uses) {
  if (f.kind == FormulaNodeKind::Name && f.text == variable && std::ranges::count(uses, f) == 0) uses.push_back(f);
  for (const Formula& part : f.parts) add_uses(part, variable, uses);
}

FormulaList find_uses(const StatementRow& row, const std::string& variable) {
  FormulaList uses;
  for (const Formula* f : {&row.value, &row.distribution}) add_uses(*f, variable, uses);
  return uses;
}

// The value at a 1-based position of a range that starts at `first`.
Formula make_range_element(const Formula& first, const Formula& position) {
  if (first.kind == FormulaNodeKind::Number) return add_offset(position, first.number - 1);
  return position.kind == FormulaNodeKind::Number ? add_offset(first, position.number - 1)
                                                  : add_offset(make_infix("+", {first, position}), -1);
}

}  // namespace

Formula StatementRow::make_density() const { return make_density_formula(value, distribution); }

Formula StatementRow::make_product() const {
  Formula result = make_density();
  if (loops.empty() && !conditions.empty()) {
    return make_infix("^",
                      {std::move(result), {FormulaNodeKind::Indicator, "", 0, {join_operands("and", conditions)}}});
  }
  for (std::size_t k = loops.size(); k-- > 0;) {
    result = make_reduction("product", loops[k], std::move(result), k + 1 == loops.size() ? conditions : FormulaList{});
  }
  return result;
}

std::vector<double> compute_subscripts(const Variable& variable, Position address) {
  std::vector<double> result(variable.shape.size());
  std::size_t element = address - variable.address;
  for (std::size_t d = result.size(); d-- > 0; element /= variable.shape[d]) {
    result[d] = static_cast<double>(element % variable.shape[d] + 1);
  }
  return result;
}

IndexedStatements::IndexedStatements(const Model& model)
    : model_(model),
      definitions_(make_definitions(model)),
      empty_state_(model.element_count),
      data_evaluator_(model, empty_state_) {
  for (const syntax::Statement& statement : model.program->statements) {
    if (!statement.is_stochastic)
      deterministic_statements_.emplace(convert_to_formula(statement.target).text, &statement);
  }
}

std::vector<const syntax::Statement*> IndexedStatements::find_statements_at(std::span<const Span> locations) const {
  std::vector<const syntax::Statement*> result;
  for (const syntax::Statement& statement : model_.program->statements) {
    const auto is_inside = [&outer = statement.span](const Span& location) {
      return location.source == outer.source && location.begin >= outer.begin && location.end <= outer.end;
    };
    if (statement.is_stochastic && std::ranges::any_of(locations, is_inside)) result.push_back(&statement);
  }
  return result;
}

std::vector<const syntax::Statement*> IndexedStatements::find_linking_definitions(
    const Formula& f, std::span<const std::string> variables) const {
  std::vector<const syntax::Statement*> result;
  for (const auto& [text, statement] : deterministic_statements_) {
    const auto depends_on_variable = [&, &text = text](const std::string& variable) {
      return depends_on(make_name(text), variable);
    };
    if (depends_on(f, text) && std::ranges::any_of(variables, depends_on_variable)) result.push_back(statement);
  }
  std::ranges::sort(result);
  return result;
}

double IndexedStatements::evaluate_on_data(const Formula& f) {
  const auto is_latent = [&](const Formula& part) {
    const Variable* variable = part.kind == FormulaNodeKind::Name ? model_.find_variable(part.text) : nullptr;
    return variable != nullptr && !variable->defined.values.is_constant();
  };
  // The length of a latent array is known.
  const bool is_length = is_call(f, "length");
  return !is_length && has_subformula(f, is_latent) ? kNaN : data_evaluator_(f);
}

std::string IndexedStatements::make_fresh_name(std::initializer_list<const char*> candidates,
                                               const Formula& reserved) const {
  for (std::string primes;; primes += '\'') {
    for (const char* candidate : candidates) {
      if (model_.find_variable(candidate + primes) == nullptr && !contains_name(reserved, candidate + primes))
        return candidate + primes;
    }
  }
}

bool IndexedStatements::is_elementwise(const Formula& f) const {
  if (f.kind == FormulaNodeKind::Negation || is_infix(f, "=") || is_call(f, "ifelse")) return true;
  if (f.kind != FormulaNodeKind::Infix && f.kind != FormulaNodeKind::Call) return false;
  return is_elementwise_builtin(f.text) ||
         (f.kind == FormulaNodeKind::Call && f.text != "length" &&
          std::ranges::all_of(f.parts, [&](const Formula& part) { return compute_rank(part) == 0; }));
}

FormulaList IndexedStatements::get_subscripts(const Formula& f) const {
  const Variable* variable = model_.find_variable(f.text);
  if (!f.parts.empty() || variable == nullptr || get_shape_size(variable->shape) == 1) return f.parts;
  FormulaList full_slices(variable->shape.size(), make_full_slice());
  return full_slices;
}

int IndexedStatements::compute_rank(const Formula& f) const {
  if (f.kind == FormulaNodeKind::Reduction) return 0;
  if (f == make_full_slice() || is_infix(f, ":")) return 1;
  if (is_list(f)) return 1 + (f.parts[0].parts.empty() ? 0 : compute_rank(f.parts[0].parts[0]));
  int rank_sum = 0;
  int max_rank = 0;
  for (const Formula& part : f.kind == FormulaNodeKind::Name ? get_subscripts(f) : f.parts) {
    const int part_rank = compute_rank(part);
    rank_sum += part_rank;
    max_rank = std::max(max_rank, part_rank);
  }
  if (f.kind == FormulaNodeKind::Name) return rank_sum;
  if (is_infix(f, "@")) return std::max(rank_sum - 2, 0);
  if (f.kind != FormulaNodeKind::Call) return max_rank;
  static const std::set<std::string_view> kReductions{"sum",    "prod",   "min",    "max",        "mean",
                                                      "var",    "sd",     "median", "midrange",   "inprod",
                                                      "logdet", "length", "size",   "log_sum_exp"};
  if (kReductions.contains(f.text)) return 0;
  return f.text == "rep" || f.text == "concat" ? 1 : max_rank;
}

std::size_t IndexedStatements::compute_length(const Formula& f) {
  if (is_list(f)) return f.parts[0].parts.size();
  if (is_infix(f, ":")) {
    const double element_count = data_evaluator_(f.parts[1]) - data_evaluator_(f.parts[0]) + 1;
    if (!(element_count >= 1)) throw FormulaError{};
    return static_cast<std::size_t>(element_count);
  }
  if (f.kind != FormulaNodeKind::Name && !is_elementwise(f)) throw FormulaError{};
  const FormulaList parts = f.kind == FormulaNodeKind::Name ? get_subscripts(f) : f.parts;
  for (std::size_t d = 0; d < parts.size(); ++d) {
    if (parts[d] != make_full_slice()) {
      if (compute_rank(parts[d]) > 0) return compute_length(parts[d]);
    } else if (const Variable* variable = model_.find_variable(f.text);
               variable != nullptr && d < variable->shape.size()) {
      return variable->shape[d];
    }
  }
  throw FormulaError{};
}

// `positions` index the leading free dimensions.
Formula IndexedStatements::select_element(const Formula& f, std::span<const Formula> positions) const {
  if (positions.empty() || compute_rank(f) == 0) return f;
  if (f == make_full_slice()) return positions[0];
  if (is_infix(f, ":")) return make_range_element(f.parts[0], positions[0]);
  if (is_list(f) && positions[0].kind == FormulaNodeKind::Number) {
    const auto position = static_cast<std::size_t>(positions[0].number);
    if (position > f.parts[0].parts.size()) throw FormulaError{};
    return select_element(f.parts[0].parts[position - 1], positions.subspan(1));
  }
  Formula result = f;
  if (f.kind == FormulaNodeKind::Name) {
    result.parts = get_subscripts(f);
    for (Formula& part : result.parts) {
      const std::size_t used_count = std::min<std::size_t>(compute_rank(part), positions.size());
      part = select_element(part, positions.first(used_count));
      positions = positions.subspan(used_count);
    }
  } else if (is_infix(f, "@") && compute_rank(f.parts[0]) == 2 && compute_rank(f.parts[1]) == 1) {
    result.parts[0] = select_element(f.parts[0], positions);
  } else if (is_elementwise(f)) {
    for (Formula& part : result.parts) part = select_element(part, positions);
  } else {
    throw FormulaError{};
  }
  return result;
}

FormulaList IndexedStatements::expand_elements(const Formula& f) {
  constexpr std::size_t kMaxLength = 200;
  if (is_call(f, "normalise")) return expand_elements(f.parts[0]);
  const std::size_t element_count = compute_length(f);
  if (compute_rank(f) != 1 || element_count > kMaxLength) throw FormulaError{};
  FormulaList result;
  for (std::size_t j = 1; j <= element_count; ++j)
    result.push_back(select_element(f, FormulaList{make_number_literal(static_cast<double>(j))}));
  return result;
}

int IndexedStatements::get_variate_rank(const Formula& distribution) const {
  if (const Family* family = definitions_.find_distribution_family(distribution.text)) return family->rank;
  return is_call(distribution, "ifelse") ? get_variate_rank(distribution.parts[1]) : 0;
}

Formula IndexedStatements::select_distribution(const Formula& distribution, std::span<const Formula> positions) const {
  const Family* family = definitions_.find_distribution_family(distribution.text);
  Formula result = distribution;
  for (std::size_t k = 0; k < distribution.parts.size(); ++k) {
    const Formula& part = distribution.parts[k];
    if (family == nullptr && (k > 0) == is_call(distribution, "ifelse")) {
      result.parts[k] = select_distribution(part, positions);
    } else if (compute_rank(part) > (family != nullptr ? family->parameters[k].rank : 0)) {
      result.parts[k] = select_element(part, positions);
    }
  }
  return result;
}

StatementRow IndexedStatements::scalarise_statement(const syntax::Statement& statement) {
  StatementRow row = make_unexpanded_row(statement);
  const Variable& variable = *model_.find_variable(row.value.text);
  const auto free_dimension_count = static_cast<std::size_t>(
      std::max(compute_rank(row.value) - (statement.is_stochastic ? get_variate_rank(row.distribution) : 0), 0));
  if (free_dimension_count == 0) return row;
  const bool is_parameter =
      statement.is_stochastic && variable.unobserved.size() == variable.defined.indices.size() &&
      std::ranges::count(model_.program->data, variable.name, &syntax::DataDeclaration::name) == 0;
  const bool is_full_vector = row.value.parts.empty() && variable.shape.size() == 1;
  FormulaList positions;
  row.value.parts = get_subscripts(row.value);
  for (std::size_t d = 0; d < row.value.parts.size() && positions.size() < free_dimension_count; ++d) {
    Formula& part = row.value.parts[d];
    if (compute_rank(part) == 0) continue;
    const Formula extent = is_full_vector ? make_function_call("length", {make_name(variable.name)})
                                          : make_number_literal(static_cast<double>(variable.shape.at(d)));
    const Formula values = part == make_full_slice() ? make_index_range(make_number_literal(1), extent) : part;
    if (!is_infix(values, ":") || values.parts[0].kind != FormulaNodeKind::Number) throw FormulaError{};
    part = make_name(is_parameter ? make_fresh_name({"j", "k", "l"}, list_loop_indices(row))
                                  : make_fresh_name({"i", "j", "l"}, list_loop_indices(row)));
    positions.push_back(add_offset(part, 1 - values.parts[0].number));
    row.loops.push_back({part.text, values});
  }
  row.distribution = statement.is_stochastic ? select_distribution(row.distribution, positions)
                                             : select_element(row.distribution, positions);
  return row;
}

StatementRow IndexedStatements::make_row(const syntax::Statement& statement) {
  try {
    return scalarise_statement(statement);
  } catch (const FormulaError&) {
    return make_unexpanded_row(statement);
  }
}

Formula IndexedStatements::make_subject(const IndexList& elements, const Span& statement) {
  const Variable& variable = model_.get_variable_at(elements[0]);
  const auto definitions = find_statements_at({&statement, 1});
  const StatementRow row = definitions.empty() ? StatementRow{} : make_row(*definitions[0]);
  const std::vector<double> first = compute_subscripts(variable, elements[0]);
  Formula subject = make_name(variable.name);
  std::size_t stride = get_shape_size(variable.shape);
  for (std::size_t d = 0; d < first.size(); ++d) {
    stride /= variable.shape[d];
    const auto compute_subscript = [&](std::size_t i) {
      return (elements[i] - variable.address) / stride % variable.shape[d];
    };
    const bool is_index =
        d < row.value.parts.size() &&
        has_subformula(
            list_loop_indices(row),
            [&](const Formula& index) { return index == row.value.parts[d] && !contains_name(subject, index.text); });
    subject.parts.push_back(IndexList::generate(elements.size(), compute_subscript).is_uniform()
                                ? make_number_literal(first[d])
                            : is_index ? row.value.parts[d]
                                       : make_name(make_fresh_name({"j", "k", "l"}, make_list({subject, row.value}))));
  }
  return subject;
}

bool IndexedStatements::depends_on(const Formula& f, const std::string& variable) const {
  if (platform::is_stack_low()) return platform::call_on_new_stack([&] { return depends_on(f, variable); });
  return has_subformula(f, [&](const Formula& part) {
    if (part.kind != FormulaNodeKind::Name) return false;
    if (part.text == variable) return true;
    const auto [cached, is_new] = dependency_cache_.try_emplace({part.text, variable}, false);
    for (auto [next, end] = deterministic_statements_.equal_range(part.text); is_new && next != end && !cached->second;
         ++next) {
      cached->second = depends_on(convert_to_formula(next->second->value), variable);
    }
    return cached->second;
  });
}

// The definition of one element of a derived quantity.
Formula IndexedStatements::find_definition(const Formula& use) {
  std::optional<Formula> result;
  for (auto [next, end] = deterministic_statements_.equal_range(use.text); next != end; ++next) {
    const StatementRow row = scalarise_statement(*next->second);
    if (row.value.parts.size() != use.parts.size()) throw FormulaError{};
    Replacements indices;
    bool applies = true;
    for (std::size_t d = 0; d < use.parts.size(); ++d) {
      const auto [base, offset] = split_offset(row.value.parts[d]);
      if (base.kind == FormulaNodeKind::Name && contains_name(list_loop_indices(row), base.text)) {
        indices.emplace_back(base, add_offset(use.parts[d], -offset));
      } else if (row.value.parts[d] != use.parts[d]) {
        if (base.kind != FormulaNodeKind::Number || use.parts[d].kind != FormulaNodeKind::Number) throw FormulaError{};
        applies = false;
      }
    }
    if (applies && result) throw FormulaError{};
    if (applies) result = apply_replacements(row.distribution, indices);
  }
  if (!result) throw FormulaError{};
  return *result;
}

// Inlines definitions and expands vectors until every use of `variable` is an explicit scalar element.
Formula IndexedStatements::inline_uses(const Formula& f, const std::string& variable, int depth) {
  if (platform::is_stack_low()) return platform::call_on_new_stack([&] { return inline_uses(f, variable, depth); });
  constexpr int kMaxDepth = 8;
  constexpr std::size_t kMaxExpandedTerms = 4;
  constexpr std::size_t kMaxFormulaSize = 5000;
  if (!depends_on(f, variable)) return f;
  if (depth > kMaxDepth) throw FormulaError{};
  const bool is_distribution = f.kind == FormulaNodeKind::Call &&
                               (definitions_.find_distribution_family(f.text) != nullptr || f.text == "ifelse");
  const bool is_vector = !is_distribution && f.kind != FormulaNodeKind::Indicator && !is_infix(f, ",") &&
                         !is_infix(f, "=") && compute_rank(f) > 0;
  if (is_vector && (f.kind != FormulaNodeKind::Name || f.text == variable || depends_on(make_name(f.text), variable))) {
    return inline_uses(make_list(expand_elements(f)), variable, depth);
  }
  if ((is_infix(f, "@") || is_call(f, "inprod") || is_call(f, "sum")) && compute_rank(f.parts[0]) == 1) {
    FormulaList terms = expand_elements(f.parts[0]);
    const FormulaList right_operands = f.parts.size() > 1 ? expand_elements(f.parts[1]) : FormulaList{};
    if (terms.size() > kMaxExpandedTerms || f.parts.size() > 2 || (f.text == "sum" && !right_operands.empty()))
      throw FormulaError{};
    for (std::size_t j = 0; j < right_operands.size(); ++j)
      terms.at(j) = make_infix("*", {terms.at(j), right_operands[j]});
    return inline_uses(join_operands("+", std::move(terms)), variable, depth);
  }
  if (f.kind == FormulaNodeKind::Name && f.text != variable && depends_on(make_name(f.text), variable)) {
    return inline_uses(find_definition(f), variable, depth + 1);
  }
  Formula result = f;
  for (Formula& part : result.parts) part = inline_uses(part, variable, depth);
  if (count_formula_nodes(result) > kMaxFormulaSize) throw FormulaError{};
  return result;
}

StatementRow IndexedStatements::make_inlined_row(const syntax::Statement& statement, const std::string& variable) {
  StatementRow row = scalarise_statement(statement);
  row.value = inline_uses(row.value, variable);
  row.distribution = inline_uses(row.distribution, variable);
  return row;
}

bool IndexedStatements::reads_constant_index(const syntax::Statement& statement, const std::string& variable) {
  return std::ranges::any_of(find_uses(make_inlined_row(statement, variable), variable), [](const Formula& use) {
    return !use.parts.empty() &&
           std::ranges::all_of(use.parts, [](const Formula& part) { return part.kind == FormulaNodeKind::Number; });
  });
}

bool IndexedStatements::may_contain(const Loop& loop, const Formula& value) {
  if (value.kind != FormulaNodeKind::Number || !is_infix(loop.values, ":")) return true;
  return !(value.number < data_evaluator_(loop.values.parts[0]) ||
           value.number > data_evaluator_(loop.values.parts[1]));
}

// Restricts `row` to the iterations in which `use` is `subject`.
std::optional<StatementRow> IndexedStatements::match_use(StatementRow row, Formula use, const Formula& subject) {
  if (use.parts.empty() &&
      std::ranges::all_of(subject.parts, [](const Formula& part) { return part == make_number_literal(1); })) {
    substitute_in_row(row, {{use, subject}});
    return row;
  }
  if (use.parts.size() != subject.parts.size()) throw FormulaError{};
  for (std::size_t d = 0; d < use.parts.size(); ++d) {
    const Formula actual = use.parts[d];
    const Formula& expected = subject.parts[d];
    if (actual == expected) continue;
    if (actual.kind == FormulaNodeKind::Number && expected.kind == FormulaNodeKind::Number) return std::nullopt;
    const auto [base, offset] = split_offset(actual);
    const auto loop = std::ranges::find(row.loops, base.text, &Loop::index);
    if (base.kind == FormulaNodeKind::Name && loop != row.loops.end()) {
      const Replacements binding{{base, add_offset(expected, -offset)}};
      if (!may_contain(*loop, binding[0].second)) return std::nullopt;
      row.has_offset |= offset != 0 && expected.kind != FormulaNodeKind::Number;
      row.loops.erase(loop);
      substitute_in_row(row, binding);
      use = apply_replacements(use, binding);
      continue;
    }
    if (actual.kind == FormulaNodeKind::Number) throw FormulaError{};
    for (Formula* f : {&row.value, &row.distribution, &use}) *f = apply_replacements(*f, {{actual, expected}});
    row.conditions.push_back(make_infix("==", {actual, expected}));
  }
  return row;
}

std::vector<StatementRow> IndexedStatements::find_rows_reading(const syntax::Statement& statement,
                                                               const Formula& subject) {
  StatementRow row = make_inlined_row(statement, subject.text);
  for (Loop& loop : row.loops) {
    if (!contains_name(subject, loop.index)) continue;
    const std::string fresh_index = make_fresh_name({"i", "j", "l", "m"}, make_list({subject, list_loop_indices(row)}));
    substitute_in_row(row, {{make_name(std::exchange(loop.index, fresh_index)), make_name(fresh_index)}});
  }
  std::vector<StatementRow> rows;
  for (const Formula& use : find_uses(row, subject.text)) {
    const std::optional<StatementRow> result = match_use(row, use, subject);
    if (result && std::ranges::count(rows, *result) == 0) rows.push_back(*result);
  }
  return rows;
}

}  // namespace conjux::derivation
