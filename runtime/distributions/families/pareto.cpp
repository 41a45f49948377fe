#include "runtime/distributions/families/common.hpp"
#include "runtime/distributions/truncated.hpp"

namespace conjux::families {

Family pareto() {
  return {
      .name = "Pareto",
      .parameters = {positive("minimum"), positive("shape")},
      .support = [](Arguments a) { return Interval{.lower = a[0]}; },
      .log_density = [](const Array& x,
                        Arguments a) { return log(a[1]) + a[1] * log(a[0]) - (a[1] + 1) * log(x.cells); },
      .log_cdf = [](const Expr& x, Arguments a,
                    Tail tail) { return from_upper_tail(a[1] * (log(a[0]) - log(x)), tail); },
      .draw =
          [](Random& random, Values a, std::span<double> x) {
            x[0] = clamp_to_positive_finite(a[0] * std::exp(random.exponential() / a[1]));
          },
      .draw_between =
          [](Random& random, Values a, double lower, double upper) {
            const double start = std::max(a[0], lower);
            const double excess = draw_truncated_exponential(random, 0, a[1] * std::log(upper / start));
            return clamp_to_bounds(clamp_to_positive_finite(start * std::exp(excess / a[1])), start, upper);
          },
      .mean = [](Arguments a) { return nan_unless(less(1, a[1]), a[0] * a[1] / (a[1] - 1)); },
      .variance = [](Arguments a) { return nan_unless(less(2, a[1]), square(a[0] / (a[1] - 1)) * a[1] / (a[1] - 2)); },
      .mode = get_argument<0>,
      .recognition =
          Recognition{{kLogStatistic},
                      1,
                      [](const CollectedCoefficients& c) { return make_scalars({c.support.lower, -c[0] - 1}); }},
      .examples = {{{2}, {6}}, {{0.1}, {0.8}}},
  };
}

}  // namespace conjux::families
