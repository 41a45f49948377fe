// Evaluates names, lists, conditionals and calls.
#include "runtime/model/interpreter.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <initializer_list>
#include <map>
#include <numbers>
#include <ranges>

#include "lang/error.hpp"
#include "runtime/distributions/registry.hpp"
#include "runtime/expr/dynamic_gather.hpp"
#include "runtime/expr/traverse.hpp"
#include "runtime/model/functions.hpp"
#include "runtime/platform/stack.hpp"

namespace conjux {
namespace {

using syntax::Expression;

// Whether a sum of weights is identically one. A rational identity that holds at a random test point holds everywhere,
// so every other function is first replaced by a pseudo-random one.
bool is_identically_one(const Expr& total, const Environment& environment) {
  const auto pseudo_random = [](const Expr& x, double salt) { return 0.5 + 0.4 * sin(salt + 997 * x); };
  Rewriter test_point_rewriter([&](const Expr& e, Rewriter& rewrite) -> std::optional<Expr> {
    if (e->kind == Kind::Load) {
      std::vector<double> values(e->row_count);
      for (std::size_t i = 0; i < values.size(); ++i) values[i] = environment.get_test_point(e->index[i]);
      return make_constant(std::move(values));
    }
    if (e->kind == Kind::Select) {
      Expr mixed = 0;
      Expr weight_sum = 0;
      for (std::size_t k = 1; k < e->args.size(); ++k) {
        const Expr weight = pseudo_random(rewrite(e[0]), static_cast<double>(k));
        mixed += weight * rewrite(e[k]);
        weight_sum += weight;
      }
      return mixed / weight_sum;
    }
    constexpr std::array kPreservedOps{Op::Add, Op::Sub, Op::Mul, Op::Div, Op::Neg, Op::Square, Op::InvLogit, Op::Phi};
    if (e->kind == Kind::Apply && std::find(kPreservedOps.begin(), kPreservedOps.end(), e->op) == kPreservedOps.end()) {
      return pseudo_random(rewrite(e[0]) + 3 * rewrite(e->args.back()), static_cast<double>(e->op));
    }
    if (e->kind == Kind::DynamicGather) return rewrite(expand_dynamic_index(e));
    if (e->kind == Kind::Lookup || e->kind == Kind::Block || e->kind == Kind::Scan ||
        (e->kind == Kind::Reduce && e->op != Op::Add))
      return kNaN;
    return std::nullopt;
  });
  const Expr test_value = test_point_rewriter(total);
  const auto is_one = [](double x) { return std::abs(x - 1) < 1e-12; };
  return test_value.is_constant() && std::all_of(test_value->values.begin(), test_value->values.end(), is_one);
}

// BUGS functions of vectors read an array in column-major order.
Array flatten_column_major(const Array& a) {
  if (a.shape.size() < 2) return a;
  const auto get_source_index = [&](std::size_t i) {
    std::size_t source_index = 0;
    for (const std::size_t extent : a.shape) {
      source_index = source_index * extent + i % extent;
      i /= extent;
    }
    return source_index;
  };
  return take_elements(a, IndexList::generate(a.size(), get_source_index), {a.size()});
}

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

void flatten_bugs_arguments(std::string_view function, std::span<Value> arguments) {
  if (function == "interpolate") {
    arguments = arguments.subspan(1);
  } else if (function == "inprod" ? arguments[0].shape == arguments[1].shape
                                  : !is_one_of(function, {"concat", "rep", "sort", "order", "rank"})) {
    return;
  }
  for (Value& argument : arguments) argument = {flatten_column_major(argument)};
}

void recode_compared_factors(const Expression& e, Value& a, const Value& b) {
  for (const std::size_t k : {0, 1}) {
    const Expression& side = e.children[k];
    const auto& other_levels = *(k == 0 ? b : a).levels;
    if (side.kind == syntax::Kind::String &&
        std::find(other_levels.begin(), other_levels.end(), side.name) == other_levels.end()) {
      throw Error(side.span, fmt::format("no value is \"{}\"", side.name), suggest_spelling(side.name, other_levels));
    }
  }
  a.cells = recode_factor(a, b.levels);
}

}  // namespace

void check_size(double element_count, const Span& location) {
  if (element_count <= static_cast<double>(kMaxElements)) return;
  throw Error(location, fmt::format("this needs {:g} elements, and the limit is {}", element_count, kMaxElements),
              "Check the bounds and indices here.");
}

std::string describe_shape(const Shape& shape) {
  if (shape.empty()) return "a number";
  if (shape.size() == 1) return fmt::format("a vector of {}", shape[0]);
  return fmt::format("a {} {}", fmt::join(shape, " x "), shape.size() == 2 ? "matrix" : "array");
}

bool is_same_shape(const Shape& a, const Shape& b) {
  std::array squeezed{a, b};
  for (Shape& shape : squeezed) std::erase(shape, 1);
  return squeezed[0] == squeezed[1];
}

Expr to_boolean(const Expr& e) {
  const auto is_comparison = [](const Expr& x) { return x.is(Op::Less) || x.is(Op::LessEqual) || x.is(Op::Equal); };
  return is_comparison(e) ? e : less(0, abs(e));
}

const Value* Scope::find_local(std::string_view name) const {
  const auto match = std::find_if(locals.begin(), locals.end(), [&](const auto& local) { return local.first == name; });
  return match == locals.end() ? nullptr : &match->second;
}

Scope Scope::select_rows(const IndexList& rows) const {
  Scope result{rows.size(), locals};
  for (auto& [name, value] : result.locals) {
    static_cast<Array&>(value) = take_rows(value, rows);
    if (value.shape.empty()) value.row_count = value.cells->row_count;
  }
  return result;
}

void for_each_uniform_partition(const Scope& scope, const std::function<void(const Scope&, const IndexList&)>& visit) {
  std::vector<IndexList> pending{IndexList::make_identity(scope.row_count)};
  while (scope.row_count > 0 && !pending.empty()) {
    const IndexList rows = std::move(pending.back());
    pending.pop_back();
    try {
      visit(scope.select_rows(rows), rows);
    } catch (const RaggedShapes& ragged) {
      const std::vector<IndexList> parts = partition_rows(ragged.classes);
      for (const auto& part : parts | std::views::reverse) pending.push_back(rows.take(part));
    }
  }
}

const Family* Definitions::find_distribution_family(std::string_view name) const {
  const auto user_family =
      std::find_if(families.begin(), families.end(), [&](const Family* f) { return f->name == name; });
  return user_family != families.end() ? *user_family : find_family(name);
}

Value Interpreter::evaluate_value(const Expression& e, const Scope& scope) {
  if (platform::is_stack_low()) return platform::call_on_new_stack([&] { return evaluate_value(e, scope); });
  switch (e.kind) {
    case syntax::Kind::Number:
      return {make_scalar(e.number)};
    case syntax::Kind::String:
      return {make_scalar(1), std::make_shared<const std::vector<std::string>>(1, e.name)};
    case syntax::Kind::Name:
      return evaluate_name(e, scope);
    case syntax::Kind::Call:
      return evaluate_call(e, scope);
    case syntax::Kind::Index:
      return evaluate_index(e, scope);
    case syntax::Kind::Range:
      return evaluate_range(e, scope);
    case syntax::Kind::List:
      return evaluate_list(e, scope);
    case syntax::Kind::If:
      return evaluate_conditional(e, scope);
    default:
      throw Error(e.span, "an empty index can only appear inside brackets");
  }
}

Array Interpreter::evaluate_numeric(const Expression& e, const Scope& scope) {
  Value result = evaluate_operand(e, scope);
  return {std::move(result.cells), std::move(result.shape), result.row_count};
}

Value Interpreter::evaluate_operand(const Expression& e, const Scope& scope) {
  Value result = evaluate_value(e, scope);
  if (result.levels) {
    throw Error(e.span, fmt::format("this is text (such as \"{}\"), not a number", result.levels->front()),
                "Use it as an index, as in a[group], or compare it, as in group == \"label\".");
  }
  return result;
}

Expr Interpreter::evaluate_integer(const Expression& e, const Scope& scope, std::string_view role) {
  const Array array = evaluate_numeric(e, scope);
  if (array.size() != 1)
    throw Error(e.span, fmt::format("{} must be one number, not {}", role, describe_shape(array.shape)));
  if (!array.cells.is_constant()) {
    throw Error(e.span, fmt::format("{} must be known from the data, but this is random", role),
                "Use a fixed largest value, and switch terms off with `if`.");
  }
  for (const double x : array.cells->values) {
    if (!(std::abs(x - std::round(x)) <= 1e-9))
      throw Error(e.span, fmt::format("{} must be an integer, not {}", role, x));
  }
  return floor(array.cells + 0.5);
}

Variable* Interpreter::resolve_variable(const Expression& e, const Scope& scope) {
  if (e.kind != syntax::Kind::Name || scope.find_local(e.name) != nullptr || environment_ == nullptr) return nullptr;
  return environment_->find_variable(e.name);
}

const Variable* Interpreter::resolve_variable_metadata(const Expression& e, const Scope& scope) {
  if (e.kind != syntax::Kind::Name || scope.find_local(e.name) != nullptr || environment_ == nullptr) return nullptr;
  return environment_->find_variable_metadata(e.name);
}

// Reads no element of a variable or of its slice, so that length(y) can bound the loop that defines y.
Shape Interpreter::evaluate_shape(const Expression& e, const Scope& scope) {
  if (const Variable* variable = resolve_variable_metadata(e, scope)) return variable->shape;
  const Variable* sliced = e.kind == syntax::Kind::Index ? resolve_variable_metadata(e.children[0], scope) : nullptr;
  if (sliced != nullptr && sliced->shape.size() + 1 == e.children.size()) {
    const IndexSelection selection = evaluate_selection(e, scope, sliced->shape);
    if (is_native()) return selection.shape;
    Shape extents;  // JAGS keeps the dimensions of extent one
    for (const Value& index : selection.indices) extents.push_back(index.size());
    return extents;
  }
  return evaluate_value(e, scope).shape;
}

Value Interpreter::evaluate_name(const Expression& e, const Scope& scope) {
  if (const Value* local = scope.find_local(e.name)) return *local;
  if (const Variable* variable = resolve_variable(e, scope)) {
    const IndexList all_elements = IndexList::make_identity(get_shape_size(variable->shape));
    return {{environment_->read_elements(*variable, all_elements, e, false), variable->shape},
            environment_->get_levels(*variable),
            is_native() ? environment_->get_axes(*variable) : Axes{},
            environment_->is_logical(*variable)};
  }
  static const std::map<std::string, double> kConstants{{"pi", std::numbers::pi},
                                                        {"π", std::numbers::pi},
                                                        {"inf", kInfinity},
                                                        {"∞", kInfinity},
                                                        {"true", 1},
                                                        {"false", 0}};
  if (const auto match = kConstants.find(e.name); match != kConstants.end() && is_native())
    return {make_scalar(match->second)};
  std::vector<std::string> known_names =
      environment_ != nullptr ? environment_->list_names() : std::vector<std::string>{};
  for (const auto& local : scope.locals) known_names.push_back(local.first);
  const std::string hint = environment_ == nullptr ? "A definition sees only its own parameters."
                           : is_native()
                               ? fmt::format("Give it a distribution or a value, or declare it: data {}", e.name)
                               : "Supply it with --data, or give it a distribution.";
  const std::string suggestion = suggest_spelling(e.name, known_names);
  throw Error(e.span, fmt::format("'{}' is not defined", e.name), suggestion.empty() ? hint : suggestion + " " + hint);
}

Value Interpreter::evaluate_range(const Expression& e, const Scope& scope) {
  const Expr first = evaluate_integer(e.children[0], scope, "the start of a range");
  const Expr count = max(evaluate_integer(e.children[1], scope, "the end of a range") - first + 1, 0);
  check_size(*std::max_element(count->values.begin(), count->values.end()) * static_cast<double>(first->row_count),
             e.span);
  if (!count.is_uniform())
    throw RaggedShapes{IndexList::generate(count->row_count, [&](std::size_t i) { return count.at(i); })};
  const auto size = static_cast<std::size_t>(count.at(0));
  return {map(make_scalar(first), {make_constant(IndexList::make_identity(size)), {size}}, std::plus<>())};
}

Value Interpreter::evaluate_list(const Expression& e, const Scope& scope) {
  const auto are_all_of_kind = [&](syntax::Kind kind) {
    return std::all_of(e.children.begin(), e.children.end(), [&](const Expression& c) { return c.kind == kind; });
  };
  std::vector<double> literals;
  if (are_all_of_kind(syntax::Kind::Number)) {
    for (const Expression& child : e.children) literals.push_back(child.number);
    return {{make_constant(literals), {literals.size()}}};
  }
  if (are_all_of_kind(syntax::Kind::String)) {
    std::map<std::string, double> codes;
    std::vector<std::string> levels;
    for (const Expression& child : e.children) codes[child.name];
    for (auto& [label, code] : codes) {
      levels.push_back(label);
      code = static_cast<double>(levels.size());
    }
    for (const Expression& child : e.children) literals.push_back(codes[child.name]);
    return {{make_constant(literals), {literals.size()}}, std::make_shared<const std::vector<std::string>>(levels)};
  }
  std::vector<Value> parts;
  for (const Expression& child : e.children) {
    parts.push_back(evaluate_operand(child, scope));
    if (parts.back().shape != parts[0].shape) {
      throw Error(child.span,
                  fmt::format("this is {}, but the first item is {}", describe_shape(parts.back().shape),
                              describe_shape(parts[0].shape)),
                  "The rows of a matrix must be equally long. To join vectors end to end, use concat.");
    }
  }
  Axes axes = align_operands(parts, e.span);
  if (!axes.empty()) axes.insert(axes.begin(), Axis{});
  Array joined = concatenate_arrays(std::vector<Array>(parts.begin(), parts.end()));
  joined.shape = parts[0].shape;
  joined.shape.insert(joined.shape.begin(), parts.size());
  return {joined, nullptr, axes, std::ranges::all_of(parts, &Value::is_logical)};
}

Value Interpreter::evaluate_conditional(const Expression& e, const Scope& scope) {
  Value condition = evaluate_operand(e.children[0], scope);
  condition.cells = to_boolean(condition.cells);
  if (condition.size() != 1 || !condition.cells.is_constant()) {
    std::array values{condition, evaluate_operand(e.children[1], scope), evaluate_operand(e.children[2], scope)};
    const Axes axes = align_operands(values, e.span);
    const std::vector<Array> operands(values.begin(), values.end());
    check_broadcast(operands, e.span);
    return {map(operands, [](std::span<const Expr> c) { return if_else(c[0], c[1], c[2]); }), nullptr, axes,
            values[1].is_logical && values[2].is_logical};
  }
  if (const auto constant_condition = condition.cells.get_number())
    return evaluate_value(e.children[*constant_condition != 0 ? 1 : 2], scope);
  // Each branch is evaluated only on its rows, so that `if t == 1 then 0 else x[t - 1]` never reads x[0].
  const IndexList branch =
      IndexList::generate(scope.row_count, [&](std::size_t i) { return 2 - condition.cells.at(i); });
  std::vector<IndexedValues> pieces;
  std::optional<Shape> shape;
  Axes axes;
  bool is_logical = true;
  for (const IndexList& rows : partition_rows(branch)) {
    try {
      Value part = evaluate_operand(e.children[branch[rows[0]]], scope.select_rows(rows));
      if (shape && *shape != part.shape) throw RaggedShapes{};
      shape = part.shape;
      align_axes(axes, *shape, part, shape->size(), e.span);
      is_logical &= part.is_logical;
      pieces.push_back({broadcast_array(part, rows.size(), part.shape), rows.expand_blocks(part.size())});
    } catch (const RaggedShapes&) {
      throw RaggedShapes{branch};
    }
  }
  return {{merge_rows(pieces, scope.row_count * get_shape_size(*shape)), *shape, scope.row_count},
          nullptr,
          axes,
          is_logical};
}

Value Interpreter::call_user_function(const syntax::Function& function, const Expression& e, const Scope& scope) {
  constexpr std::size_t kMaxCallDepth = 100;
  if (call_stack_.size() >= kMaxCallDepth ||
      std::find(call_stack_.begin(), call_stack_.end(), &function) != call_stack_.end()) {
    throw Error(e.span, fmt::format("{} calls itself, or calls nest more than {} deep", e.name, kMaxCallDepth),
                "Write a recurrence as a loop over an array.");
  }
  if (e.children.size() != function.parameters.size()) {
    throw Error(e.span,
                fmt::format("{} takes {} arguments, not {}", e.name, function.parameters.size(), e.children.size()),
                fmt::format("It is {}({}).", e.name, fmt::join(function.parameters, ", ")));
  }
  Scope inner{scope.row_count, {}};
  for (std::size_t k = 0; k < e.children.size(); ++k)
    inner.locals.emplace_back(function.parameters[k], evaluate_value(e.children[k], scope));
  Interpreter body(definitions_, nullptr, make_variate_);
  body.call_stack_ = call_stack_;
  body.call_stack_.push_back(&function);
  body.expansion_count_ = call_stack_.empty() ? 1 : expansion_count_ + 1;
  // Functions that each call the previous one twice would take exponential time to inline.
  constexpr std::size_t kMaxExpansions = 100'000;
  if (body.expansion_count_ > kMaxExpansions) {
    throw Error(e.span, fmt::format("one call of {} leads to more than {} calls", call_stack_[0]->name, kMaxExpansions),
                "Write a recurrence as a loop over an array.");
  }
  Value result = body.evaluate_value(function.body, inner);
  expansion_count_ = body.expansion_count_;
  return result;
}

// The functions that need more than their arguments' values.
std::optional<Value> Interpreter::call_special_form(const Expression& e, const Scope& scope) {
  const std::size_t count = e.children.size();
  const auto get_argument_shape = [&] { return evaluate_shape(e.children[0], scope); };
  const auto make_labelled_constant = [&](double x) { return make_constant({x}, std::string(e.span.get_text())); };
  if (e.name == "length" && count == 1)
    return Value{make_scalar(make_labelled_constant(static_cast<double>(get_shape_size(get_argument_shape()))))};
  if ((e.name == "dim" && count == 1) || (e.name == "size" && count == 2)) {
    Shape shape = get_argument_shape();
    if (shape.empty()) shape = {1};
    const Array extents{make_constant(std::vector<double>(shape.begin(), shape.end())), {shape.size()}};
    if (count == 1) return Value{extents};
    const double dimension = evaluate_integer(e.children[1], scope, "the dimension").get_number().value_or(0);
    if (dimension < 1 || dimension > static_cast<double>(shape.size())) {
      throw Error(e.children[1].span, fmt::format("{} has no such dimension", describe_shape(shape)));
    }
    return Value{make_scalar(make_labelled_constant(extents.cells.at(static_cast<std::size_t>(dimension) - 1)))};
  }
  if (e.name == "levels" && count == 1) {
    const Variable* variable = resolve_variable_metadata(e.children[0], scope);
    Labels levels = variable != nullptr ? environment_->get_levels(*variable) : nullptr;
    if (!levels && (variable == nullptr || !variable->is_stochastic))
      levels = evaluate_value(e.children[0], scope).levels;
    if (!levels)
      throw Error(e.span, "levels needs a text column, and this holds numbers", "For codes from 1, write 1:max(x).");
    return Value{{make_constant(IndexList::make_strided(1, levels->size())), {levels->size()}}, levels, {Axis{levels}}};
  }
  if (e.name == "normalise" && count == 1) {
    const Value weights = evaluate_operand(e.children[0], scope);
    const Expr total = sum(weights);
    if (environment_ != nullptr && is_identically_one(total, *environment_))
      return Value{weights, nullptr, weights.axes};
    return Value{map(weights, make_scalar(total), std::divides<>()), nullptr, weights.axes};
  }
  if ((e.name == "logpdf" || e.name == "cdf" || e.name == "quantile") && count == 2)
    return evaluate_distribution_function(e, scope);
  if ((e.name == "uniform" || e.name == "normal") && count == 0 && make_variate_)
    return Value{make_scalar(make_variate_(e.name))};
  return std::nullopt;
}

// mean(mu) reads like the posterior mean of mu, but would equal mu in every draw.
void Interpreter::reject_summary_of_scalar(const Expression& call, std::span<const Value> arguments) const {
  if (arguments.size() != 1 || !arguments[0].shape.empty() || arguments[0].cells.is_constant() || !is_native() ||
      environment_ == nullptr || environment_->is_prior_mode() ||
      !is_one_of(call.name, {"mean", "median", "midrange", "var", "sd", "min", "max"}))
    return;
  throw Error(call.span,
              fmt::format("{} summarises the elements of an array in each draw, but {} is one random number", call.name,
                          call.children[0].span.get_text()),
              "A model cannot read its own posterior. Take posterior summaries from the output, or from --output.");
}

Value Interpreter::evaluate_call(const Expression& e, const Scope& scope) {
  const auto& functions = definitions_.program->functions;
  const auto user_function =
      std::find_if(functions.begin(), functions.end(), [&](const auto& f) { return f.name == e.name; });
  if (user_function == functions.end() && definitions_.find_distribution_family(e.name) != nullptr) {
    throw Error(e.span, fmt::format("{} is a distribution, not a value", e.name), "Use ~ instead of =.");
  }
  for (const Expression& argument : e.children) {
    if (!argument.keyword.empty()) throw Error(argument.span, fmt::format("the arguments of {} have no names", e.name));
  }
  if (user_function != functions.end()) return call_user_function(*user_function, e, scope);
  if (auto special = call_special_form(e, scope)) return *special;
  if (!is_builtin(e.name)) {
    std::vector<std::string> known_names{"length", "dim", "size", "levels", "normalise", "logpdf", "cdf", "quantile"};
    if (std::find(known_names.begin(), known_names.end(), e.name) != known_names.end()) {
      throw Error(e.span, fmt::format("{} cannot take {} arguments", e.name, e.children.size()));
    }
    for (std::string& name : list_builtin_names()) known_names.push_back(std::move(name));
    for (const auto& function : functions) known_names.push_back(function.name);
    throw Error(e.span, fmt::format("there is no function '{}'", e.name), suggest_spelling(e.name, known_names));
  }
  std::vector<Value> arguments;
  if (e.name == "==" || e.name == "!=") {
    arguments = {evaluate_value(e.children[0], scope), evaluate_value(e.children[1], scope)};
    if (arguments[0].levels && arguments[1].levels) recode_compared_factors(e, arguments[0], arguments[1]);
    if (!arguments[0].levels == !arguments[1].levels) return call_builtin_with_labels(e, arguments);
    arguments.clear();
  }
  for (const Expression& argument : e.children) arguments.push_back(evaluate_operand(argument, scope));
  if (!is_native()) flatten_bugs_arguments(e.name, arguments);
  reject_summary_of_scalar(e, arguments);
  return call_builtin_with_labels(e, arguments);
}

}  // namespace conjux
