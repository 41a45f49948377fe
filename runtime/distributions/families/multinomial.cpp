#include "runtime/distributions/families/common.hpp"

namespace conjux::families {

Family multinomial() {
  return {
      .name = "Multinomial",
      .parameters = {{"n", Constraint::Count}, {"p", Constraint::Simplex, 1}},
      .domain = Domain::Integer,
      .rank = 1,
      .shape = get_argument_shape<1>,
      .support = get_zero_to_first_argument,
      .total = get_argument<0>,
      .log_density =
          [](const Array& x, Arguments a) {
            return sum(multiply_elementwise(x, log_elementwise(a.arrays[1]))) + lgamma(a[0] + 1) -
                   sum(x.with_values(lgamma(x.cells + 1)));
          },
      .stable_log_density =
          [](const Array& x, Arguments a) {
            return sum(map(x, multiply_elementwise(a.arrays[1], a[0]), log_poisson)) - log_poisson(a[0], a[0]);
          },
      .shape_count = 1,
      .draw =
          [](Random& random, Values a, std::span<double> x) {
            // x first holds the suffix sums of p, accumulated from the end to avoid cancellation.
            const auto p = a.arrays[1];
            double suffix_sum = 0;
            for (std::size_t k = p.size(); k-- > 0;) x[k] = suffix_sum += p[k];
            double remaining_trials = a[0];
            for (std::size_t k = 0; k < p.size(); ++k) {
              x[k] = remaining_trials > 0 ? random.binomial(remaining_trials, p[k] / x[k]) : 0;
              remaining_trials -= x[k];
            }
          },
      .mean = [](Arguments a) { return multiply_elementwise(a.arrays[1], a[0]).cells; },
      .variance =
          [](Arguments a) { return multiply_elementwise(a.arrays[1].with_values(a[1] * (1 - a[1])), a[0]).cells; },
      .marginal = [](Values a, std::size_t element) -> std::optional<DistributionInstance> {
        return DistributionInstance{"Binomial", {a[0], a.arrays[1][element]}};
      },
      .examples = {{{6}, {0.2, 0.5, 0.3}}, {{3}, {0.1, 0.2, 0.3, 0.15, 0.25}}},
  };
}

}  // namespace conjux::families
