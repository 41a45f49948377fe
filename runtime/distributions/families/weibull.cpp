#include "runtime/distributions/families/gamma_form.hpp"

namespace conjux::families {
namespace {

// With a large shape, the rate underflows where the power of x overflows. Otherwise they stay separate factors, so that
// a sum over the data is computed once.
Expr weibull_cumulative_hazard(const Expr& x, Arguments a) {
  constexpr double kMaxSafeShape = 10;
  const Expr& log_rate = a[1];
  if (!less_equal(a[0], kMaxSafeShape).equals(1)) return exp(log_rate + a[0] * log(x));
  if (log_rate.is(Op::Log)) return log_rate[0] * pow(x, a[0]);
  const bool is_power = log_rate.is(Op::Mul) && log_rate[0].is_constant() && log_rate[1].is(Op::Log);
  return (is_power ? pow(log_rate[1][0], log_rate[0]) : exp(log_rate)) * pow(x, a[0]);
}

// The rate cannot be the standard parameterisation: it already underflows at a scale of 1000 and a shape of 110.
Parameter make_log_rate_parameter() {
  const Parameterisation scale{"scale", Constraint::Positive,
                               [](Arguments a) { return make_scalar(-a[0] * log(a[1])); },
                               [](Arguments a) { return make_scalar(exp(-a[1] / a[0])); }};
  const Parameterisation rate{"rate", Constraint::Positive, [](Arguments a) { return make_scalar(log(a[1])); },
                              [](Arguments a) { return make_scalar(exp(a[1])); }};
  return {"log_rate", Constraint::Real, 0, {scale, rate}, true};
}

// The time at which the cumulative hazard equals `cumulative_hazard`.
double invert_cumulative_hazard(Values a, double cumulative_hazard) {
  return clamp_to_positive_finite(std::exp((std::log(cumulative_hazard) - a[1]) / a[0]));
}

}  // namespace

Family weibull() {
  Family family{
      .name = "Weibull",
      .parameters = {positive("shape"), make_log_rate_parameter()},
      .log_density =
          [](const Array& x, Arguments a) {
            return log(a[0]) + a[1] + (a[0] - 1) * log(x.cells) - weibull_cumulative_hazard(x.cells, a);
          },
      .log_cdf = [](const Expr& x, Arguments a,
                    Tail tail) { return from_upper_tail(-weibull_cumulative_hazard(x, a), tail); },
      .draw = [](Random& random, Values a,
                 std::span<double> x) { x[0] = invert_cumulative_hazard(a, random.exponential()); },
      .draw_between =
          [](Random& random, Values a, double lower, double upper) {
            const auto cumulative_hazard = [&](double x) { return std::exp(a[1] + a[0] * std::log(std::max(x, 0.0))); };
            return clamp_to_bounds(
                invert_cumulative_hazard(
                    a, draw_truncated_exponential(random, cumulative_hazard(lower), cumulative_hazard(upper))),
                lower, upper);
          },
      .examples = {{{2}, {-1.5}}, {{0.6}, {1}}, {{60}, {-600}}},
  };
  return apply_gamma_form(std::move(family), [](auto a) {
    using std::exp;
    return GammaFormFor<decltype(a)>{1, exp(a[1] / a[0]), a[0]};
  });
}

}  // namespace conjux::families
