// The right side of `~`: matches arguments to parameters, and broadcasts them to one row per draw.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "lang/error.hpp"
#include "runtime/distributions/registry.hpp"
#include "runtime/distributions/univariate.hpp"
#include "runtime/expr/traverse.hpp"
#include "runtime/model/functions.hpp"
#include "runtime/model/interpreter.hpp"

namespace conjux {

using syntax::Expression;

// A distribution as the user wrote it, with its arguments evaluated but not yet broadcast.
struct Interpreter::UnbroadcastCall {
  struct Argument {
    Value value;
    int rank = 0;
    Span span;
  };
  const Expression* call = nullptr;
  const Family* family = nullptr;  // null for `if`, Truncated and the like
  std::vector<Argument> arguments;
  Parameterisations parameterisations;
  std::vector<UnbroadcastCall> inner;
  bool is_bugs = false;

  [[nodiscard]] int get_rank() const { return family != nullptr ? family->rank : inner[0].get_rank(); }
  void broadcast_batch_shape(Shape& batch_shape, std::size_t& row_count) const;
  void align_arguments(const Shape& batch_shape, Axes& batch_axes, Axis& event_axis);
  [[nodiscard]] DistributionSwitch make_switch(std::size_t row_count, const Shape& batch_shape) const;
};

namespace {

bool is_wrapper(const std::string& name) { return name == "Truncated" || name == "Restricted" || name == "Censored"; }

std::vector<std::string> list_parameter_names(const Parameter& parameter) {
  std::vector<std::string> names;
  for (const Parameterisation& parameterisation : parameter.parameterisations) names.push_back(parameterisation.name);
  names.push_back(parameter.name);
  return names;
}

std::string format_usage(const Family& family) {
  std::vector<std::string> parts;
  for (const Parameter& parameter : family.parameters) {
    parts.push_back(parameter.must_be_named ? fmt::format("{} =", fmt::join(list_parameter_names(parameter), " = | "))
                                            : parameter.name);
  }
  return fmt::format("Write {}({}).", family.name, fmt::join(parts, ", "));
}

// For each parameter, its argument and the parameterisation that the argument uses.
std::vector<std::pair<const Expression*, const Parameterisation*>> match_arguments(const Family& family,
                                                                                   const Expression& call) {
  const auto& parameters = family.parameters;
  std::vector<std::pair<const Expression*, const Parameterisation*>> matched(parameters.size());
  for (const Expression& argument : call.children) {
    if (argument.keyword.empty()) continue;
    const auto matches_keyword = [&](const Parameterisation& parameterisation) {
      return parameterisation.name == argument.keyword;
    };
    const auto parameter = std::find_if(parameters.begin(), parameters.end(), [&](const Parameter& p) {
      return p.name == argument.keyword ||
             std::any_of(p.parameterisations.begin(), p.parameterisations.end(), matches_keyword);
    });
    if (parameter == parameters.end()) {
      throw Error(argument.span, fmt::format("{} has no parameter '{}'", family.name, argument.keyword),
                  format_usage(family));
    }
    auto& slot = matched[parameter - parameters.begin()];
    if (slot.first != nullptr) {
      throw Error(argument.span,
                  fmt::format("'{}' gives what '{}' already gave", argument.keyword, slot.first->keyword),
                  format_usage(family));
    }
    const auto parameterisation =
        std::find_if(parameter->parameterisations.begin(), parameter->parameterisations.end(), matches_keyword);
    slot = {&argument, parameterisation == parameter->parameterisations.end() ? nullptr : &*parameterisation};
  }
  std::size_t next = 0;
  for (const Expression& argument : call.children) {
    if (!argument.keyword.empty()) continue;
    while (next < matched.size() && matched[next].first != nullptr) ++next;
    if (next == matched.size())
      throw Error(argument.span, fmt::format("{} has too many arguments", family.name), format_usage(family));
    if (parameters[next].must_be_named) {
      throw Error(argument.span,
                  fmt::format("say whether this is {}: parameterisations differ between sources",
                              fmt::join(list_parameter_names(parameters[next]), " or ")),
                  format_usage(family));
    }
    matched[next].first = &argument;
  }
  for (std::size_t k = 0; k < matched.size(); ++k) {
    if (matched[k].first != nullptr) continue;
    throw Error(call.span,
                fmt::format("{} needs its {}", family.name, fmt::join(list_parameter_names(parameters[k]), " or ")),
                format_usage(family));
  }
  return matched;
}

// Gives an argument at least `rank` dimensions, and drops leading ones of size one.
Value coerce_to_rank(Value a, int rank, const std::string& subject, const Span& location) {
  const auto expected_rank = static_cast<std::size_t>(rank);
  if (a.size() == 1) a.shape.assign(expected_rank, 1);
  if (!a.axes.empty()) a.axes.resize(a.shape.size());
  while (a.shape.size() > expected_rank && std::count(a.shape.begin(), a.shape.end(), 1) > 0) {
    const auto unit_extent = std::find(a.shape.begin(), a.shape.end(), 1);
    if (!a.axes.empty()) a.axes.erase(a.axes.begin() + (unit_extent - a.shape.begin()));
    a.shape.erase(unit_extent);
  }
  if (a.shape.size() < expected_rank || (rank > 0 && a.size() == 0) ||
      (rank == 2 && a.shape.back() != a.shape[a.shape.size() - 2])) {
    throw Error(location, fmt::format("{} must be a {}, not {}", subject, rank == 1 ? "vector" : "square matrix",
                                      describe_shape(a.shape)));
  }
  return a;
}

void add_constraints(DistributionSwitch& distribution, const Array& value, Constraint constraint,
                     const std::string& subject, const Span& location) {
  distribution.domain_constraints.push_back({value, constraint, subject, location});
  if (value.cells.is_constant()) return;
  const bool is_probability = constraint == Constraint::Probability;
  if (is_probability || constraint == Constraint::Positive || constraint == Constraint::NonNegative ||
      constraint == Constraint::Count || constraint == Constraint::Simplex) {
    distribution.bound_constraints.push_back({{make_scalar(0), value, subject + " is negative"}, location});
  }
  if (is_probability)
    distribution.bound_constraints.push_back({{value, make_scalar(1), subject + " is above 1"}, location});
}

DistributionSwitch combine_branches(const Expr& condition, DistributionSwitch if_true, DistributionSwitch if_false,
                                    const Span& location) {
  if (if_true.get_family().domain != if_false.get_family().domain ||
      if_true.get_family().rank != if_false.get_family().rank) {
    throw Error(
        location,
        fmt::format("{} and {} give different kinds of value", if_true.get_family().name, if_false.get_family().name),
        "Both branches must be continuous, or both discrete. To switch a value off, multiply it by an indicator.");
  }
  for (const auto& [distribution, guard] : {std::pair(&if_true, condition), std::pair(&if_false, 1 - condition)}) {
    for (DomainConstraint& domain_constraint : distribution->domain_constraints)
      domain_constraint.is_active = guard * domain_constraint.is_active;
    for (BoundConstraint& bound_constraint : distribution->bound_constraints) {
      bound_constraint.requirement.strict = false;
      for (Array* side : {&bound_constraint.requirement.low, &bound_constraint.requirement.high})
        *side = map(make_scalar(guard), *side, std::multiplies<>());
    }
  }
  const auto branch_offset = static_cast<double>(if_false.branches.size());
  if_false.selector = if_true.branches.size() + if_false.branches.size() == 2
                          ? condition
                          : if_else(condition, branch_offset + if_true.selector, if_false.selector);
  if_false.branches.insert(if_false.branches.end(), if_true.branches.begin(), if_true.branches.end());
  if_false.bound_constraints.insert(if_false.bound_constraints.end(), if_true.bound_constraints.begin(),
                                    if_true.bound_constraints.end());
  if_false.domain_constraints.insert(if_false.domain_constraints.end(), if_true.domain_constraints.begin(),
                                     if_true.domain_constraints.end());
  return if_false;
}

DistributionSwitch apply_bounds(DistributionSwitch distribution, const Expression& call, const Interval& bounds,
                                bool is_bugs) {
  for (Distribution& branch : distribution.branches) {
    if (branch.family->rank > 0 || branch.family->implies)
      throw Error(call.span, fmt::format("{} cannot be bounded", branch.family->name));
    if (branch.censoring) throw Error(call.span, "censoring must come last", "Write Censored(Truncated(...), ...).");
    if (call.name == "Censored") {
      branch.censoring = bounds;
      continue;
    }
    const Interval previous_bounds = branch.truncation.value_or(Interval{});
    branch.truncation = {max(previous_bounds.lower, bounds.lower), min(previous_bounds.upper, bounds.upper)};
    // JAGS accepts I(,) only with fixed parameters, and then reads it as T(,).
    const bool follows_jags =
        is_bugs && std::ranges::all_of(branch.arguments, [](const Array& a) { return a.cells.is_constant(); });
    branch.renormalised = (call.name == "Truncated" || follows_jags) && branch.family->proper;
  }
  const Requirement ordered{make_scalar(bounds.lower), make_scalar(bounds.upper),
                            "the lower bound is not below the upper one", !distribution.get_family().is_discrete()};
  distribution.bound_constraints.push_back({ordered, call.span});
  return distribution;
}

// Adds `location` to an Error thrown by a family, which has no source location.
template <class Function>
auto call_with_location(const Span& location, Function function) {
  try {
    return function();
  } catch (const Error& error) {
    throw Error(location, error.get_cause());
  }
}

}  // namespace

void Interpreter::UnbroadcastCall::broadcast_batch_shape(Shape& batch_shape, std::size_t& row_count) const {
  for (const auto& [value, rank, span] : arguments) {
    const Shape argument_batch_shape(value.shape.begin(), value.shape.end() - rank);
    row_count = std::max(row_count, value.row_count);
    if (get_shape_size(argument_batch_shape) == 1) continue;
    if (get_shape_size(batch_shape) != 1 && !is_same_shape(batch_shape, argument_batch_shape)) {
      throw Error(span,
                  fmt::format("this is for {}, but the statement is for {}", describe_shape(argument_batch_shape),
                              describe_shape(batch_shape)),
                  "Arrays are paired element by element, and never recycled.");
    }
    if (get_shape_size(batch_shape) == 1) batch_shape = argument_batch_shape;
  }
  for (const UnbroadcastCall& part : inner) part.broadcast_batch_shape(batch_shape, row_count);
}

// The vector and matrix parameters of a family share one axis, that of its components or categories.
void Interpreter::UnbroadcastCall::align_arguments(const Shape& batch_shape, Axes& batch_axes, Axis& event_axis) {
  for (auto& [value, rank, span] : arguments) {
    const std::size_t batch_rank = value.shape.size() - rank;
    align_axes(batch_axes, batch_shape, value, batch_rank, span);
    for (std::size_t d = batch_rank; d < value.shape.size(); ++d) align_axis(event_axis, value, d, span);
  }
  for (UnbroadcastCall& part : inner) part.align_arguments(batch_shape, batch_axes, event_axis);
}

DistributionSwitch Interpreter::UnbroadcastCall::make_switch(std::size_t row_count, const Shape& batch_shape) const {
  std::vector<Array> flattened;
  for (const auto& [value, rank, span] : arguments) {
    const Shape event_shape(value.shape.end() - rank, value.shape.end());
    const std::size_t draw_count = get_shape_size(batch_shape);
    if (value.size() == get_shape_size(event_shape)) {
      flattened.push_back(
          take_rows({value.cells, event_shape, value.row_count}, IndexList::repeat_each(value.row_count, draw_count)));
    } else {
      flattened.push_back({broadcast_array(value, row_count, value.shape), event_shape, row_count * draw_count});
    }
  }
  if (call->kind == syntax::Kind::If) {
    return combine_branches(to_boolean(flattened[0].cells), inner[0].make_switch(row_count, batch_shape),
                            inner[1].make_switch(row_count, batch_shape), call->span);
  }
  if (family == nullptr)
    return apply_bounds(inner[0].make_switch(row_count, batch_shape), *call, {flattened[0].cells, flattened[1].cells},
                        is_bugs);

  DistributionSwitch distribution;
  for (std::size_t k = 0; k < flattened.size(); ++k) {
    const Parameter& parameter = family->parameters[k];
    const Parameterisation* parameterisation = parameterisations[k];
    add_constraints(distribution, flattened[k],
                    parameterisation != nullptr ? parameterisation->constraint : parameter.constraint,
                    fmt::format("the {} of {}", parameterisation != nullptr ? parameterisation->name : parameter.name,
                                family->name),
                    arguments[k].span);
    if (parameterisation != nullptr) flattened[k] = parameterisation->to_standard({flattened});
  }
  if (family->steady) family->steady(flattened);
  if (family->requirements) {
    for (Requirement& requirement : call_with_location(call->span, [&] { return family->requirements({flattened}); })) {
      distribution.bound_constraints.push_back({std::move(requirement), call->span});
    }
  }
  distribution.branches.push_back(
      {.family = family, .arguments = std::move(flattened), .parameterisations = parameterisations});
  return distribution;
}

Interpreter::UnbroadcastCall Interpreter::resolve_distribution(const Expression& e, const Scope& scope) {
  UnbroadcastCall result{.call = &e, .is_bugs = !is_native()};
  if (e.kind == syntax::Kind::If) {
    const Value condition = evaluate_operand(e.children[0], scope);
    if (condition.size() == 1 && condition.cells.is_constant()) {
      const Expr is_satisfied = to_boolean(condition.cells);
      if (!is_satisfied.is_uniform())
        throw RaggedShapes{IndexList::generate(scope.row_count, [&](std::size_t i) { return is_satisfied.at(i); })};
      return resolve_distribution(e.children[is_satisfied.equals(1) ? 1 : 2], scope);
    }
    result.arguments = {{condition, 0, e.children[0].span}};
    result.inner = {resolve_distribution(e.children[1], scope), resolve_distribution(e.children[2], scope)};
    return result;
  }
  if (e.kind == syntax::Kind::Call && is_wrapper(e.name)) {
    const std::string hint =
        fmt::format("Write {}(Dist(...), lower = a, upper = b); either bound may be left out.", e.name);
    if (e.children.size() < 2 || e.children.size() > 3)
      throw Error(e.span, e.name + " needs a distribution and a bound", hint);
    result.inner = {resolve_distribution(e.children[0], scope)};
    result.arguments = {{Value{make_scalar(-kInfinity)}}, {Value{make_scalar(kInfinity)}}};
    for (const Expression& bound : std::span(e.children).subspan(1)) {
      auto& slot = result.arguments[bound.keyword == "upper" ? 1 : 0];
      if ((bound.keyword != "lower" && bound.keyword != "upper") || slot.span.source != nullptr) {
        throw Error(bound.span, "a bound must be named lower or upper, once", hint);
      }
      slot = {evaluate_operand(bound, scope), 0, bound.span};
    }
    return result;
  }
  result.family = e.kind == syntax::Kind::Call ? definitions_.find_distribution_family(e.name) : nullptr;
  if (result.family == nullptr) {
    std::vector<std::string> known_names{"Truncated", "Censored"};
    for (const Family* family : get_all_families()) known_names.push_back(family->name);
    for (const Family* family : definitions_.families) known_names.push_back(family->name);
    if (e.kind != syntax::Kind::Call || is_builtin(e.name)) {
      throw Error(e.span, "this is not a distribution",
                  "Write a call such as Normal(0, sd = 1), or use = for a formula.");
    }
    throw Error(e.span, fmt::format("there is no distribution '{}'", e.name), suggest_spelling(e.name, known_names));
  }
  const auto matched = match_arguments(*result.family, e);
  for (std::size_t k = 0; k < matched.size(); ++k) {
    const auto& [argument, parameterisation] = matched[k];
    const Parameter& parameter = result.family->parameters[k];
    const std::string subject =
        fmt::format("the {} of {}", parameterisation != nullptr ? parameterisation->name : parameter.name, e.name);
    result.arguments.push_back(
        {coerce_to_rank(evaluate_operand(*argument, scope), parameter.rank, subject, argument->span), parameter.rank,
         argument->span});
    result.parameterisations.push_back(parameterisation);
  }
  return result;
}

DistributionCall Interpreter::evaluate_distribution(const Expression& e, const Scope& scope, const Shape* target,
                                                    const Axes& target_axes, const Labels& target_levels) {
  UnbroadcastCall call = resolve_distribution(e, scope);
  DistributionCall result;
  std::size_t row_count = scope.row_count;
  if (target != nullptr) {
    result.batch_shape = *target;
    std::erase(result.batch_shape, 1);
    result.batch_shape.resize(result.batch_shape.size() -
                              std::min<std::size_t>(result.batch_shape.size(), call.get_rank()));
  }
  call.broadcast_batch_shape(result.batch_shape, row_count);
  check_size(static_cast<double>(row_count) * static_cast<double>(get_shape_size(result.batch_shape)), e.span);
  if (get_shape_size(result.batch_shape) == 0) return result;
  Axis event_axis{target_levels};
  for (std::size_t d = 0; target != nullptr && d < target_axes.size(); ++d) {
    if ((*target)[d] == 1) continue;
    if (result.axes.size() < result.batch_shape.size()) {
      result.axes.push_back(target_axes[d]);
    } else if (!event_axis.labels) {
      event_axis = target_axes[d];
    }
  }
  call.align_arguments(result.batch_shape, result.axes, event_axis);
  result.distribution = call.make_switch(row_count, result.batch_shape);
  Shape full_shape;
  for (const Distribution& branch : result.distribution.branches) {
    if (branch.family->rank > 0)
      result.event_shape = call_with_location(e.span, [&] { return branch.family->shape(branch.get_arguments()); });
    full_shape = result.batch_shape;
    full_shape.insert(full_shape.end(), result.event_shape.begin(), result.event_shape.end());
    if (target != nullptr && !is_same_shape(full_shape, *target)) {
      throw Error(e.span,
                  fmt::format("this gives {}, but it is for {}", describe_shape(full_shape), describe_shape(*target)),
                  "Make the two sides the same size.");
    }
  }
  if (!result.axes.empty() || event_axis.labels) {
    result.axes.resize(result.batch_shape.size());
    result.axes.resize(full_shape.size(), event_axis);
  }
  return result;
}

Value Interpreter::evaluate_distribution_function(const Expression& e, const Scope& scope) {
  Value point = evaluate_operand(e.children[1], scope);
  const DistributionCall rhs =
      evaluate_distribution(e.children[0], scope, point.size() == 1 ? nullptr : &point.shape, point.axes);
  const std::size_t row_count = scope.row_count * get_shape_size(rhs.batch_shape);
  if (row_count == 0) return point;
  if (point.size() == 1 && get_shape_size(rhs.event_shape) != 1)
    throw Error(e.children[1].span, "this must be " + describe_shape(rhs.event_shape));
  const Array x{broadcast_array(point, scope.row_count, point.size() == 1 ? rhs.batch_shape : point.shape),
                rhs.event_shape, row_count};
  const Relation relation{.row_count = row_count, .value = x, .distribution = rhs.distribution};
  if (e.name != "logpdf" && (!rhs.event_shape.empty() || !rhs.distribution.get_family().proper)) {
    throw Error(e.span, fmt::format("{} has no {}", rhs.distribution.get_family().name, e.name));
  }
  Expr result;
  if (e.name == "logpdf") {
    result = relation.build_log_density();
    if (rhs.distribution.get_family().is_discrete() && rhs.event_shape.empty())
      result = if_else(equal(x.cells, floor(x.cells)), result, -kInfinity);
    if (!rhs.distribution.get_family().is_discrete() && rhs.event_shape.empty() &&
        (environment_ != nullptr || x.cells.is_constant())) {
      // At the lower end of the support, inf - inf arises where a density such as LogNormal's tends to zero.
      const Expr lower = relation.get_support().lower;
      if (!lower.equals(-kInfinity)) result = if_else(equal(x.cells, lower), replace_nan_with_log_zero(result), result);
    }
  } else if (e.name == "cdf") {
    result = exp(rhs.distribution.select_by_branch(
        [&](const Distribution& branch) { return log_cdf(branch, x.cells, Tail::Lower); }));
  } else {
    result = rhs.distribution.select_by_branch(
        [&](const Distribution& branch) { return numerical_quantile(branch, x.cells); });
  }
  for (const BoundConstraint& bound_constraint : relation.collect_bound_constraints()) {
    if (bound_constraint.is_on_value && e.name != "logpdf") continue;
    const Expr is_satisfied =
        reduce(Op::Min, map(bound_constraint.requirement.low, bound_constraint.requirement.high, less_equal));
    result = if_else(is_satisfied, result, bound_constraint.is_on_value ? -kInfinity : kNaN);
  }
  Axes axes = rhs.axes;
  if (!axes.empty()) axes.resize(rhs.batch_shape.size());
  return {{result, rhs.batch_shape, result.is_uniform() ? 1 : scope.row_count}, nullptr, axes};
}

}  // namespace conjux
