// Helpers shared by several families.
#pragma once

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <numbers>
#include <string>
#include <vector>

#include "lang/error.hpp"
#include "runtime/distributions/family.hpp"
#include "runtime/expr/gamma_functions.hpp"
#include "runtime/math/special.hpp"

namespace conjux::families {

using special::kLogSqrtTwoPi;
using std::numbers::ln2;
using std::numbers::pi;

inline constexpr Statistic kLogStatistic{Statistic::Kind::Log};
inline Statistic make_power_statistic(double exponent) { return {Statistic::Kind::Power, exponent}; }

inline std::vector<Array> make_scalars(std::initializer_list<Expr> values) {
  std::vector<Array> arrays;
  for (const Expr& value : values) arrays.push_back(make_scalar(value));
  return arrays;
}

inline Parameter positive(std::string name) { return {std::move(name), Constraint::Positive}; }

inline Parameterisation make_reciprocal_parameterisation(std::string name, std::size_t k) {
  const auto reciprocal = [k](Arguments a) { return make_scalar(1 / a[k]); };
  return {std::move(name), Constraint::Positive, reciprocal, reciprocal};
}

// Parameter k as `rate` or `scale`, which the user must name.
inline Parameter make_rate_parameter(std::size_t k) {
  return {"rate", Constraint::Positive, 0, {make_reciprocal_parameterisation("scale", k)}, true};
}

// Parameter k as `p`, or else `logit`.
inline Parameter make_probability_parameter(std::size_t k) {
  const Parameterisation log_odds{"logit", Constraint::Any, [k](Arguments a) { return make_scalar(inv_logit(a[k])); },
                                  [k](Arguments a) { return make_scalar(logit(a[k])); }};
  return {"p", Constraint::Probability, 0, {log_odds}};
}

// Parameter k as `prec`, `sd` or `var`, which the user must name.
inline Parameter make_precision_parameter(std::size_t k) {
  const Parameterisation sd{"sd", Constraint::Positive, [k](Arguments a) { return make_scalar(1 / square(a[k])); },
                            [k](Arguments a) { return make_scalar(1 / sqrt(a[k])); }};
  return {"prec", Constraint::Positive, 0, {sd, make_reciprocal_parameterisation("var", k)}, true};
}

inline Interval from_zero(Arguments /*unused*/) { return {.lower = 0}; }
inline Interval get_unit_interval(Arguments /*unused*/) { return {0, 1}; }
inline Interval get_zero_to_first_argument(Arguments a) { return {0, a[0]}; }
inline Interval get_first_to_second_argument(Arguments a) { return {a[0], a[1]}; }

template <std::size_t k>
Expr get_argument(Arguments a) {
  return a[k];
}
inline Expr get_undefined(Arguments /*unused*/) { return kNaN; }
inline Expr nan_unless(const Expr& condition, const Expr& value) { return if_else(condition, value, kNaN); }

// For a distribution symmetric about `centre`: the offset from `centre` whose lower tail probability equals the
// requested `tail` probability of `x`.
inline Expr compute_tail_offset(Tail tail, const Expr& x, const Expr& centre) {
  return tail == Tail::Lower ? x - centre : centre - x;
}
// As one operation, since a constant Phi(z) would underflow before its logarithm was taken.
inline Expr log_normal_cdf(const Expr& z) { return apply(Op::LogPhi, {z}); }
// The log probability of `tail`, given that of the upper tail.
inline Expr from_upper_tail(const Expr& log_survival, Tail tail) {
  return tail == Tail::Upper ? log_survival : log1m_exp(log_survival);
}
// Either tail of Beta(a, b) at x, given 1 - x too.
inline Expr log_beta_tail(const Expr& a, const Expr& b, const Expr& x, const Expr& one_minus_x, Tail tail) {
  return tail == Tail::Lower ? apply(Op::LogBetaI, {a, b, x}) : apply(Op::LogBetaI, {b, a, one_minus_x});
}

// As `log_beta_tail`, where `x` is the variable itself. A small shape puts mass so near one boundary that the distance
// from the other rounds to 1.
inline Expr log_beta_cdf(const Expr& a, const Expr& b, const Expr& x, const Expr& one_minus_x, Tail tail) {
  if (tail == Tail::Upper) return log_beta_cdf(b, a, one_minus_x, x, Tail::Lower);
  const Expr use_complement = less(one_minus_x, 1e-10);
  const Expr result = apply(Op::LogBetaI, {if_else(use_complement, b, a), if_else(use_complement, a, b),
                                           if_else(use_complement, one_minus_x, x)});
  return if_else(use_complement, log1m_exp(result), result);
}

// The mode of a discrete distribution whose mass increases while k < `turning_point`. An integer `turning_point` ties
// with the preceding count, which gives NaN.
inline Expr compute_discrete_mode(const Expr& turning_point, const Expr& max_count = kInfinity) {
  const Expr is_tie =
      equal(turning_point, floor(turning_point)) * less(0, turning_point) * less_equal(turning_point, max_count);
  return if_else(is_tie, kNaN, min(max(floor(turning_point), 0), max_count));
}

// 1 where low <= high. Folds to a constant if a bound narrowed by `min` or `max` proves the inequality.
inline Expr is_ordered(const Expr& low, const Expr& high) {
  for (const std::size_t k : {0, 1}) {
    if (high.is(Op::Max) && is_ordered(low, high[k]).equals(1)) return 1;
    if (low.is(Op::Min) && is_ordered(low[k], high).equals(1)) return 1;
  }
  return less_equal(low, high);
}

// For recognising a family with positive support: `value`, or NaN if the collected support extends below zero.
inline Expr nan_unless_positive_support(const CollectedCoefficients& c, const Expr& value) {
  return nan_unless(is_ordered(0, c.support.lower), value);
}

// Clamps a positive draw so that both it and its logarithm are finite.
inline double clamp_to_positive_finite(double x) {
  return std::clamp(x, std::numeric_limits<double>::min(), std::numeric_limits<double>::max());
}

// The random factor that turns a standard normal draw into a Student t draw.
inline double draw_student_t_multiplier(Random& random, double df) {
  return std::sqrt(0.5 * df) / std::sqrt(random.gamma(0.5 * df));
}

// Rounding must not move a truncated draw outside its bounds.
inline double clamp_to_bounds(double x, double lower, double upper) { return std::min(std::max(x, lower), upper); }

inline Array multiply_elementwise(const Array& a, const Array& b) { return map(a, b, std::multiplies<>()); }
inline Array multiply_elementwise(const Array& a, const Expr& factor) {
  return multiply_elementwise(a, make_scalar(factor));
}
inline Array log_elementwise(const Array& a) { return a.with_values(log(a.cells)); }

// The elements of `value`, broadcast to the row count of the arguments.
inline Expr broadcast_to_rows(const Array& value, Arguments a) {
  std::size_t row_count = 1;
  for (const Array& array : a.arrays) row_count = std::max(row_count, array.row_count);
  return broadcast_array(value, row_count, value.shape);
}

template <std::size_t k>
Shape get_argument_shape(Arguments a) {
  return a.arrays[k].shape;
}

inline void require_same_length(const Array& a, const std::string& a_name, const Array& b, const std::string& b_name) {
  if (a.shape[0] == b.shape[0]) return;
  throw Error(a_name + " has size " + std::to_string(a.shape[0]) + ", but " + b_name + " has size " +
                  std::to_string(b.shape[0]),
              "Make the two the same size.");
}

// A 0-based index drawn in proportion to `weights`, which need not sum to exactly one.
inline std::size_t draw_categorical_index(Random& random, std::span<const double> weights) {
  double total = 0;
  for (const double weight : weights) total += weight;
  const double target = random.uniform() * total;
  std::size_t index = 0;
  double cumulative_weight = 0;
  for (const double weight : weights.first(weights.size() - 1)) index += (cumulative_weight += weight) < target ? 1 : 0;
  return index;
}

// The logarithm of the sum of exp(term(x)) over x = start + k * step in [first, last], for a unimodal `term`.
template <class Term>
double log_sum_series(double start, double step, double first, double last, Term term) {
  double total = term(start);
  if (!(std::abs(total) < 1e15)) return total;  // the other terms could not change it
  for (const double increment : {-step, step}) {
    for (double x = start + increment; x >= first && x <= last && x != start; x += increment) {
      const double next = term(x);
      if (!(next > total - 38)) break;
      total = special::log_add_exp(total, next);
    }
  }
  return total;
}

}  // namespace conjux::families
