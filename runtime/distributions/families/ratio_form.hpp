// A family in which x / scale is the ratio of two standard gamma variables.
#pragma once

#include "runtime/distributions/families/gamma_form.hpp"

namespace conjux::families {

template <class Number>
struct RatioForm {
  Number numerator_shape;
  Number denominator_shape;
  Number scale;
};
template <class ArgumentList>
using RatioFormFor = RatioForm<NumberType<ArgumentList>>;

// `form` takes Arguments or Values.
template <class Form>
Family apply_ratio_form(Family family, Form form) {
  family.support = from_zero;
  family.log_density = [form](const Array& x, Arguments a) {
    const auto [numerator_shape, denominator_shape, scale] = form(a);
    return (numerator_shape - 1) * log(x.cells) - (numerator_shape + denominator_shape) * log1p(x.cells / scale) -
           numerator_shape * log(scale) - log_beta(numerator_shape, denominator_shape);
  };
  family.stable_log_density = [form](const Array& x, Arguments a) {
    const auto [numerator_shape, denominator_shape, scale] = form(a);
    const Expr total = x.cells + scale;
    return log_beta_kernel(numerator_shape, denominator_shape, x.cells / total, scale / total) - log(x.cells);
  };
  family.shape_count = family.parameters.size();
  family.log_cdf = [form](const Expr& x, Arguments a, Tail tail) {
    const auto [numerator_shape, denominator_shape, scale] = form(a);
    return log_beta_cdf(numerator_shape, denominator_shape, x / (x + scale), scale / (x + scale), tail);
  };
  family.draw = [form](Random& random, Values a, std::span<double> x) {
    const auto [numerator_shape, denominator_shape, scale] = form(a);
    const double log_numerator = random.log_gamma(numerator_shape);
    x[0] = clamp_to_positive_finite(scale * std::exp(log_numerator - random.log_gamma(denominator_shape)));
  };
  family.mean = [form](Arguments a) {
    const auto [numerator_shape, denominator_shape, scale] = form(a);
    return nan_unless(less(1, denominator_shape), scale * numerator_shape / (denominator_shape - 1));
  };
  family.variance = [form](Arguments a) {
    const auto [numerator_shape, denominator_shape, scale] = form(a);
    return nan_unless(less(2, denominator_shape), square(scale / (denominator_shape - 1)) * numerator_shape *
                                                      (numerator_shape + denominator_shape - 1) /
                                                      (denominator_shape - 2));
  };
  family.mode = [form](Arguments a) {
    const auto [numerator_shape, denominator_shape, scale] = form(a);
    return scale * max(numerator_shape - 1, 0) / (denominator_shape + 1);
  };
  return family;
}

}  // namespace conjux::families
