#include "runtime/distributions/distribution.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "runtime/distributions/univariate.hpp"
#include "runtime/expr/traverse.hpp"

namespace conjux {
namespace {

Distribution remove_bounds(Distribution distribution) {
  distribution.truncation.reset();
  distribution.censoring.reset();
  return distribution;
}

// The point at which the CDF equals P(X < x).
Expr get_exclusive_bound(const Distribution& distribution, const Expr& x) {
  return distribution.family->is_discrete() ? ceil(x) - 1 : x;
}

// log(exp(larger) - exp(smaller))
Expr log_diff_exp(const Expr& larger, const Expr& smaller) { return larger + log1m_exp(min(smaller - larger, 0)); }

Interval intersect_intervals(const Interval& a, const Interval& b) {
  return {max(a.lower, b.lower), min(a.upper, b.upper)};
}

// Whether `e` is a large constant, or a short sum with one, as a conjugate posterior's shape is.
bool has_large_constant_term(const Expr& e, int max_depth = 4) {
  if (e.is_constant()) return std::ranges::any_of(e->values, [](double x) { return x > kLargeShape && x < kInfinity; });
  return e.is(Op::Add) && max_depth > 0 &&
         std::ranges::any_of(e->args, [=](const Expr& term) { return has_large_constant_term(term, max_depth - 1); });
}

bool needs_stable_form(const Distribution& distribution, const Array& x) {
  const Family& family = *distribution.family;
  return family.stable_log_density &&
         (distribution.has_large_latent_shape || (family.is_discrete() && has_large_constant_term(x.cells)) ||
          std::ranges::any_of(std::span(distribution.arguments).first(family.shape_count),
                              [](const Array& shape) { return has_large_constant_term(shape.cells); }));
}

}  // namespace

Distribution transform_expressions(Distribution distribution, const std::function<Expr(const Expr&)>& transform) {
  for (Array& argument : distribution.arguments) argument.cells = transform(argument.cells);
  for (auto* interval : {&distribution.truncation, &distribution.censoring}) {
    if (*interval) *interval = Interval{transform((*interval)->lower), transform((*interval)->upper)};
  }
  return distribution;
}

Distribution take_rows(Distribution distribution, const IndexList& rows) {
  std::vector<Array> arguments = std::exchange(distribution.arguments, {});
  distribution = transform_expressions(std::move(distribution), [&](const Expr& e) { return take(e, rows); });
  for (const Array& argument : arguments) distribution.arguments.push_back(take_rows(argument, rows));
  return distribution;
}

Interval compute_support(const Distribution& distribution) {
  Interval family_support = distribution.family->get_support(distribution.get_arguments());
  if (!distribution.truncation) return family_support;
  const auto [lower, upper] = *distribution.truncation;
  return intersect_intervals(family_support, distribution.family->is_discrete() ? Interval{ceil(lower), floor(upper)}
                                                                                : Interval{lower, upper});
}

Expr log_density(const Distribution& distribution, const Array& x) {
  const Family& family = *distribution.family;
  Expr density = (needs_stable_form(distribution, x) ? family.stable_log_density : family.log_density)(
      x, distribution.get_arguments());
  if (distribution.truncation && distribution.renormalised)
    density -= log_probability(remove_bounds(distribution), *distribution.truncation);
  if (!distribution.censoring) return density;
  const auto [lower, upper] = *distribution.censoring;
  density = if_else(less_equal(x.cells, lower), log_cdf(distribution, lower, Tail::Lower), density);
  return if_else(less_equal(upper, x.cells),
                 log_cdf(distribution, get_exclusive_bound(distribution, upper), Tail::Upper), density);
}

std::vector<Requirement> make_value_requirements(const Distribution& distribution, const Array& x) {
  if (distribution.family->implies) return distribution.family->implies(x.cells, distribution.get_arguments());
  Interval bounds = distribution.family->get_support(distribution.get_arguments());
  std::vector<Requirement> result;
  const auto require_within = [&](Interval interval, const std::string& description) {
    if (distribution.censoring) {
      const Expr censored =
          max(less_equal(x.cells, distribution.censoring->lower), less_equal(distribution.censoring->upper, x.cells));
      interval = {if_else(censored, x.cells, interval.lower), if_else(censored, x.cells, interval.upper)};
    }
    result.push_back({make_scalar(interval.lower), x, "it is below " + description});
    result.push_back({x, make_scalar(interval.upper), "it is above " + description});
  };
  require_within(bounds, "the support of " + distribution.family->name);
  if (distribution.truncation) require_within(*distribution.truncation, "the bound of its truncation");
  return result;
}

Expr log_cdf(const Distribution& distribution, const Expr& x, Tail tail) {
  const bool is_lower_tail = tail == Tail::Lower;
  if (distribution.truncation && distribution.renormalised) {
    const Expr exclusive_lower = distribution.family->is_discrete() ? floor(x) + 1 : x;
    const Interval subinterval = intersect_intervals(
        *distribution.truncation, is_lower_tail ? Interval{.upper = x} : Interval{.lower = exclusive_lower});
    return log_probability(remove_bounds(distribution), subinterval) -
           log_probability(remove_bounds(distribution), *distribution.truncation);
  }
  const Family& family = *distribution.family;
  const auto [first, last] = family.get_support(distribution.get_arguments());
  const Expr below_support_value = is_lower_tail ? -kInfinity : 0;
  const Expr above_support_value = is_lower_tail ? 0 : -kInfinity;
  if (x.equals(kInfinity) || x.equals(-kInfinity))
    return x.equals(kInfinity) ? above_support_value : below_support_value;
  const Expr point = family.is_discrete() ? floor(x) : x;
  const Expr interior_value = family.log_cdf ? family.log_cdf(point, distribution.get_arguments(), tail)
                                             : numerical_log_cdf(distribution, point, tail);
  const Expr is_below_support = family.is_discrete() ? less(point, first) : less_equal(point, first);
  // Handles bounds that are infinite in only some rows, which the comparisons above do not detect.
  const auto equals_infinity = [&](double infinity) {
    return has_non_finite_constant(x) ? equal(x, infinity) : Expr(0);
  };
  return if_else(
      max(is_below_support, equals_infinity(-kInfinity)), below_support_value,
      if_else(max(less_equal(last, point), equals_infinity(kInfinity)), above_support_value, interior_value));
}

Expr log_probability(const Distribution& distribution, const Interval& interval) {
  const Expr start = get_exclusive_bound(distribution, interval.lower);
  const Expr log_cdf_start = log_cdf(distribution, start, Tail::Lower);
  Expr log_cdf_end = log_cdf(distribution, interval.upper, Tail::Lower);
  if (log_cdf_start.equals(-kInfinity)) return log_cdf_end;
  Expr log_survival_start = log_cdf(distribution, start, Tail::Upper);
  const Expr log_survival_end = log_cdf(distribution, interval.upper, Tail::Upper);
  if (log_survival_end.equals(-kInfinity)) return log_survival_start;
  return if_else(less(log_cdf_start, std::log(0.5)), log_diff_exp(log_cdf_end, log_cdf_start),
                 log_diff_exp(log_survival_start, log_survival_end));
}

std::vector<std::pair<std::string, Array>> get_user_arguments(const Distribution& distribution) {
  std::vector<std::pair<std::string, Array>> user_arguments;
  for (std::size_t k = 0; k < distribution.arguments.size(); ++k) {
    const Parameterisation* parameterisation = distribution.get_parameterisation(k);
    user_arguments.emplace_back(
        parameterisation != nullptr ? parameterisation->name : distribution.family->parameters[k].name,
        parameterisation != nullptr ? parameterisation->from_standard(distribution.get_arguments())
                                    : distribution.arguments[k]);
  }
  return user_arguments;
}

}  // namespace conjux
