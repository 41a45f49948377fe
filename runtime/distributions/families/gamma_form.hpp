// CDF, moments and draws of any family in which (rate * x)^power is a standard gamma variable.
#pragma once

#include "runtime/distributions/families/common.hpp"
#include "runtime/distributions/truncated.hpp"

namespace conjux::families {

template <class Number>
struct GammaForm {
  Number shape;
  Number rate;
  Number power;
};

// Expr for Arguments, double for Values.
template <class ArgumentList>
using NumberType = std::remove_cvref_t<decltype(std::declval<ArgumentList>()[0])>;
template <class ArgumentList>
using GammaFormFor = GammaForm<NumberType<ArgumentList>>;

inline double raise_to_power(double x, double exponent) {
  if (exponent == 1 || exponent == -1) return exponent == 1 ? x : 1 / x;
  if (exponent == 2 || exponent == -2) return exponent == 2 ? x * x : 1 / (x * x);
  if (exponent == 0.5 || exponent == -0.5) return exponent == 0.5 ? std::sqrt(x) : 1 / std::sqrt(x);
  return std::pow(x, exponent);
}

inline Expr gamma_log_cdf(const GammaForm<Expr>& form, const Expr& x, Tail tail) {
  const Expr standardised = pow(form.rate * x, form.power);
  const Expr is_increasing = less(0, form.power);
  const auto log_tail = [&](bool is_lower_tail) {
    return apply(is_lower_tail ? Op::LogGammaP : Op::LogGammaQ, {form.shape, standardised});
  };
  return if_else(is_increasing, log_tail(tail == Tail::Lower), log_tail(tail != Tail::Lower));
}

inline Expr compute_gamma_mean(const GammaForm<Expr>& form) {
  const auto& [shape, rate, exponent] = form;
  if (exponent.equals(1)) return shape / rate;
  const Expr step = 1 / exponent;
  const Expr standardised =
      exponent.equals(-1) ? 1 / (shape - 1) : exp(log_gamma_ratio_remainder(shape, step) + step * log(shape));
  return nan_unless(less(0, shape + step), standardised / rate);
}

inline Expr compute_gamma_variance(const GammaForm<Expr>& form) {
  const auto& [shape, rate, exponent] = form;
  if (exponent.equals(1)) return shape / square(rate);
  const Expr step = 1 / exponent;
  const Expr relative_variance =
      exponent.equals(-1)
          ? 1 / (shape - 2)
          : expm1(log_gamma_ratio_remainder(shape, 2 * step) - 2 * log_gamma_ratio_remainder(shape, step));
  return nan_unless(less(0, shape + 2 * step), square(compute_gamma_mean(form)) * relative_variance);
}

inline Expr compute_gamma_mode(const GammaForm<Expr>& form) {
  return pow(max(form.shape - 1 / form.power, 0), 1 / form.power) / form.rate;
}

inline double draw_gamma_form(Random& random, const GammaForm<double>& form) {
  const auto [shape, rate, exponent] = form;
  if (shape < 1) return clamp_to_positive_finite(std::exp(random.log_gamma(shape) / exponent - std::log(rate)));
  return clamp_to_positive_finite(raise_to_power(random.gamma(shape), 1 / exponent) / rate);
}

inline double draw_truncated_gamma_form(Random& random, const GammaForm<double>& form, double lower, double upper) {
  const auto [shape, rate, exponent] = form;
  double first = raise_to_power(rate * (lower > 0 ? lower : 0), exponent);
  double last = raise_to_power(rate * upper, exponent);
  if (exponent < 0) std::swap(first, last);
  return clamp_to_bounds(
      clamp_to_positive_finite(raise_to_power(draw_truncated_gamma(random, shape, first, last), 1 / exponent) / rate),
      lower, upper);
}

// Sets the fields that `family` leaves empty. `form` takes Arguments or Values.
template <class Form>
Family apply_gamma_form(Family family, Form form) {
  family.support = from_zero;
  if (family.shape_count > 0) {
    family.stable_log_density = [form](const Array& x, Arguments a) {
      const auto [shape, rate, exponent] = form(a);
      return log_poisson(shape, pow(rate * x.cells, exponent)) + log(shape * abs(exponent)) - log(x.cells);
    };
  }
  if (!family.log_cdf)
    family.log_cdf = [form](const Expr& x, Arguments a, Tail tail) { return gamma_log_cdf(form(a), x, tail); };
  if (!family.draw)
    family.draw = [form](Random& random, Values a, std::span<double> x) { x[0] = draw_gamma_form(random, form(a)); };
  if (!family.draw_between) {
    family.draw_between = [form](Random& random, Values a, double lower, double upper) {
      return draw_truncated_gamma_form(random, form(a), lower, upper);
    };
  }
  family.mean = [form](Arguments a) { return compute_gamma_mean(form(a)); };
  family.variance = [form](Arguments a) { return compute_gamma_variance(form(a)); };
  family.mode = [form](Arguments a) { return compute_gamma_mode(form(a)); };
  return family;
}

}  // namespace conjux::families
