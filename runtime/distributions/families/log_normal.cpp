#include "runtime/distributions/families/common.hpp"

namespace conjux::families {

Family log_normal() {
  return {
      .name = "LogNormal",
      .parameters = {{"meanlog"}, make_precision_parameter(1)},
      .support = from_zero,
      .log_density =
          [](const Array& x, Arguments a) {
            return 0.5 * log(a[1]) - 0.5 * a[1] * square(log(x.cells) - a[0]) - log(x.cells) - kLogSqrtTwoPi;
          },
      .log_cdf = [](const Expr& x, Arguments a,
                    Tail tail) { return log_normal_cdf(compute_tail_offset(tail, log(x), a[0]) * sqrt(a[1])); },
      .draw =
          [](Random& random, Values a, std::span<double> x) {
            x[0] = clamp_to_positive_finite(std::exp(a[0] + random.normal() / std::sqrt(a[1])));
          },
      .draw_between =
          [](Random& random, Values a, double lower, double upper) {
            const double sqrt_precision = std::sqrt(a[1]);
            const auto standardise = [&](double x) { return (std::log(std::max(x, 0.0)) - a[0]) * sqrt_precision; };
            const double z = random.truncated_normal(standardise(lower), standardise(upper));
            return clamp_to_bounds(clamp_to_positive_finite(std::exp(a[0] + z / sqrt_precision)), lower, upper);
          },
      .mean = [](Arguments a) { return exp(a[0] + 0.5 / a[1]); },
      .variance = [](Arguments a) { return expm1(1 / a[1]) * exp(2 * a[0] + 1 / a[1]); },
      .mode = [](Arguments a) { return exp(a[0] - 1 / a[1]); },
      .location_and_scale_of_log = [](Arguments a) { return std::pair(a[0], 1 / sqrt(a[1])); },
      .recognition = Recognition{{{Statistic::Kind::LogSquared}, kLogStatistic},
                                 1,
                                 [](const CollectedCoefficients& c) {
                                   const Expr precision = -2 * c[0];
                                   return make_scalars({(c[1] + 1) / precision, precision});
                                 }},
      .examples = {{{0}, {4}}, {{5}, {0.8}}},
  };
}

}  // namespace conjux::families
