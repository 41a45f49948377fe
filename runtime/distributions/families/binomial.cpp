#include "runtime/distributions/families/common.hpp"

namespace conjux::families {

Family binomial() {
  return {
      .name = "Binomial",
      .parameters = {{"n", Constraint::Count}, make_probability_parameter(1)},
      .domain = Domain::Integer,
      .support = get_zero_to_first_argument,
      .log_density =
          [](const Array& x, Arguments a) {
            return x.cells * log(a[1]) + (a[0] - x.cells) * log(1 - a[1]) + log_choose(a[0], x.cells);
          },
      .stable_log_density = [](const Array& x,
                               Arguments a) { return log_binomial(x.cells, a[0] - x.cells, a[1], 1 - a[1]); },
      .shape_count = 1,
      .log_cdf = [](const Expr& x, Arguments a,
                    Tail tail) { return log_beta_tail(a[0] - x, x + 1, 1 - a[1], a[1], tail); },
      .draw = [](Random& random, Values a, std::span<double> x) { x[0] = random.binomial(a[0], a[1]); },
      .mean = [](Arguments a) { return a[0] * a[1]; },
      .variance = [](Arguments a) { return a[0] * a[1] * (1 - a[1]); },
      .mode = [](Arguments a) { return compute_discrete_mode((a[0] + 1) * a[1], a[0]); },
      .examples = {{{8}, {0.3}}, {{5000}, {0.9}}},
  };
}

}  // namespace conjux::families
