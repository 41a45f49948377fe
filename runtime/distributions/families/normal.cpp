#include "runtime/distributions/families/common.hpp"

namespace conjux::families {

Family normal() {
  return {
      .name = "Normal",
      .parameters = {{"mean"}, make_precision_parameter(1)},
      .log_density = [](const Array& x,
                        Arguments a) { return 0.5 * log(a[1]) - 0.5 * a[1] * square(x.cells - a[0]) - kLogSqrtTwoPi; },
      .log_cdf = [](const Expr& x, Arguments a,
                    Tail tail) { return log_normal_cdf(compute_tail_offset(tail, x, a[0]) * sqrt(a[1])); },
      .draw = [](Random& random, Values a, std::span<double> x) { x[0] = a[0] + random.normal() / std::sqrt(a[1]); },
      .draw_between =
          [](Random& random, Values a, double lower, double upper) {
            const double sqrt_precision = std::sqrt(a[1]);
            const double z = random.truncated_normal((lower - a[0]) * sqrt_precision, (upper - a[0]) * sqrt_precision);
            return clamp_to_bounds(a[0] + z / sqrt_precision, lower, upper);
          },
      .mean = get_argument<0>,
      .variance = [](Arguments a) { return 1 / a[1]; },
      .mode = get_argument<0>,
      .location_and_scale = [](Arguments a) { return std::pair(a[0], 1 / sqrt(a[1])); },
      .recognition = Recognition{{make_power_statistic(2), make_power_statistic(1)},
                                 1,
                                 [](const CollectedCoefficients& c) {
                                   const Expr precision = -2 * c[0];
                                   return make_scalars({c[1] / precision, precision});
                                 }},
      .examples = {{{0}, {1}}, {{-3}, {0.04}}},
  };
}

}  // namespace conjux::families
