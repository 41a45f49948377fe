#include "runtime/distributions/families/common.hpp"
#include "runtime/distributions/truncated.hpp"

namespace conjux::families {

Family beta() {
  return {
      .name = "Beta",
      .parameters = {positive("a"), positive("b")},
      .support = get_unit_interval,
      .log_density =
          [](const Array& x, Arguments a) {
            return (a[0] - 1) * log(x.cells) + (a[1] - 1) * log(1 - x.cells) - log_beta(a[0], a[1]);
          },
      .stable_log_density =
          [](const Array& x, Arguments a) {
            return log_beta_kernel(a[0], a[1], x.cells, 1 - x.cells) - log(x.cells) - log(1 - x.cells);
          },
      .shape_count = 2,
      .log_cdf = [](const Expr& x, Arguments a, Tail tail) { return log_beta_cdf(a[0], a[1], x, 1 - x, tail); },
      .draw = [](Random& random, Values a, std::span<double> x) { x[0] = random.beta(a[0], a[1]); },
      .draw_between = [](Random& random, Values a, double lower,
                         double upper) { return draw_truncated_beta(random, a[0], a[1], lower, upper); },
      .mean = [](Arguments a) { return a[0] / (a[0] + a[1]); },
      .variance = [](Arguments a) { return a[0] * a[1] / (square(a[0] + a[1]) * (a[0] + a[1] + 1)); },
      .mode =
          [](Arguments a) {
            const Expr interior_mode = (a[0] - 1) / (a[0] + a[1] - 2);
            const Expr boundary_mode =
                nan_unless(less_equal(1, max(a[0], a[1])) * (1 - equal(a[0], a[1])), less(a[1], a[0]));
            return if_else(less(1, min(a[0], a[1])), interior_mode, boundary_mode);
          },
      .recognition = Recognition{{kLogStatistic, {Statistic::Kind::Log1m}},
                                 0,
                                 [](const CollectedCoefficients& c) {
                                   return make_scalars({nan_unless_positive_support(c, c[0] + 1),
                                                        nan_unless(is_ordered(c.support.upper, 1), c[1] + 1)});
                                 }},
      .examples = {{{3}, {7}}, {{0.5}, {0.5}}, {{1}, {4}}},
  };
}

}  // namespace conjux::families
