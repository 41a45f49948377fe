#include "runtime/distributions/families/common.hpp"

namespace conjux::families {

Family beta_binomial() {
  return {
      .name = "BetaBinomial",
      .parameters = {{"n", Constraint::Count}, positive("a"), positive("b")},
      .domain = Domain::Integer,
      .support = get_zero_to_first_argument,
      .log_density =
          [](const Array& x, Arguments a) {
            return log_rising_factorial(a[1], x.cells) + log_rising_factorial(a[2], a[0] - x.cells) -
                   log_rising_factorial(a[1] + a[2], a[0]) + log_choose(a[0], x.cells);
          },
      .stable_log_density =
          [](const Array& x, Arguments a) {
            // Likelihood times prior over posterior, at the posterior mean of the probability.
            const Expr failures = a[0] - x.cells;
            const Expr p = (a[1] + x.cells) / (a[0] + a[1] + a[2]);
            const Expr q = (a[2] + failures) / (a[0] + a[1] + a[2]);
            return log_binomial(x.cells, failures, p, q) + log_beta_kernel(a[1], a[2], p, q) -
                   log_beta_kernel(a[1] + x.cells, a[2] + failures, p, q);
          },
      .shape_count = 1,
      .draw = [](Random& random, Values a,
                 std::span<double> x) { x[0] = random.binomial(a[0], random.beta(a[1], a[2])); },
      .mean = [](Arguments a) { return a[0] * a[1] / (a[1] + a[2]); },
      .variance =
          [](Arguments a) {
            const Expr concentration = a[1] + a[2];
            return a[0] * a[1] * a[2] * (concentration + a[0]) / (square(concentration) * (concentration + 1));
          },
      .examples = {{{10}, {2}, {3.5}}, {{200}, {0.5}, {0.7}}},
  };
}

}  // namespace conjux::families
