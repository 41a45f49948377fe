#include "runtime/derivation/formula_evaluator.hpp"

#include <algorithm>

namespace conjux::derivation {

Definitions make_definitions(const Model& model) {
  Definitions definitions{model.program.get()};
  for (const auto& family : model.families) definitions.families.push_back(family.get());
  return definitions;
}

Variable* FormulaEvaluator::find_variable(const std::string& text) {
  const Variable* model_variable = model_.find_variable(text);
  return model_variable == nullptr ? nullptr
                                   : &cache_.try_emplace(text, CachedVariable{*model_variable}).first->second.variable;
}

Expr FormulaEvaluator::read_elements(const Variable& variable, const IndexList& elements,
                                     const syntax::Expression& /*where*/, bool /*lenient*/) {
  std::vector<double>& values = cache_.at(variable.name).values;
  if (values.empty()) {
    const auto& [defined, indices] = variable.defined;
    const std::vector<double> defined_values = evaluate(Column{defined, indices.size()}, state_);
    values.assign(get_shape_size(variable.shape), kNaN);
    for (std::size_t i = 0; i < indices.size(); ++i) values[indices[i]] = defined_values[i];
  }
  std::vector<double> selected(elements.is_uniform() ? std::min<std::size_t>(elements.size(), 1) : elements.size());
  for (std::size_t i = 0; i < selected.size(); ++i) selected[i] = values[elements[i]];
  return make_constant(std::move(selected));
}

Expr FormulaEvaluator::evaluate_reduction(const Formula& f, const Scope& scope) {
  if (f.parts.size() < 3 || f.text == "product") throw FormulaError{};
  const Formula& index = f.parts[2].parts[0];
  const auto is_referenced = [&](const auto& local) {
    return local.first != index.text && contains_name(f, local.first);
  };
  if (!scope.locals.empty() && std::ranges::none_of(scope.locals, is_referenced)) return evaluate_reduction(f, {});
  Formula values = f.parts[2].parts[1];
  if (values.kind == FormulaNodeKind::Call && values.text == "levels")
    values = make_index_range(make_number_literal(1), make_function_call("max", values.parts));
  const Array loop_values = evaluate_formula(values, scope);
  const IndexList outer_rows = IndexList::repeat_each(scope.row_count, loop_values.size());
  Scope inner_scope = scope.select_rows(outer_rows);
  inner_scope.locals.insert(
      inner_scope.locals.begin(),
      {index.text, {make_scalar(broadcast_array(loop_values, scope.row_count, loop_values.shape))}});
  const Op op = f.text == "sum" ? Op::Add : f.text == "max" ? Op::Max : Op::Min;
  return reduce(op, evaluate_formula(f.parts[0], inner_scope).cells, outer_rows, scope.row_count);
}

Array FormulaEvaluator::evaluate_formula(const Formula& f, Scope scope) {
  const syntax::Expression e = convert_to_syntax(f, [&](const Formula& part) -> std::optional<std::string> {
    const bool is_predicate =
        part.kind == FormulaNodeKind::Call && (part.text == kObservedPredicate || part.text == kInformedPredicate);
    if (part.kind != FormulaNodeKind::Reduction && !is_predicate) return std::nullopt;
    Expr result = is_predicate ? evaluate_formula(part.parts[0], scope).cells : evaluate_reduction(part, scope);
    if (is_predicate) result = equal(result, result);
    return scope.locals.emplace_back("#" + std::to_string(scope.locals.size()), Value{make_scalar(result)}).first;
  });
  return Interpreter(definitions_, this).evaluate_numeric(e, scope);
}

double FormulaEvaluator::operator()(const Formula& f) {
  double result = kNaN;
  try_derivation([&] {
    const Array array = evaluate_formula(f, {});
    if (array.size() == 1) result = array.cells.get_number().value_or(kNaN);
  });
  return result;
}

}  // namespace conjux::derivation
