#include "runtime/distributions/families/common.hpp"

namespace conjux::families {

Family bernoulli() {
  return {
      .name = "Bernoulli",
      .parameters = {make_probability_parameter(0)},
      .domain = Domain::Integer,
      .support = get_unit_interval,
      .log_density = [](const Array& x, Arguments a) { return select(x.cells, 0, {log(1 - a[0]), log(a[0])}); },
      .log_cdf = [](const Expr&, Arguments a, Tail tail) { return log(tail == Tail::Lower ? 1 - a[0] : a[0]); },
      .draw = [](Random& random, Values a, std::span<double> x) { x[0] = random.uniform() < a[0] ? 1 : 0; },
      .mean = get_argument<0>,
      .variance = [](Arguments a) { return a[0] * (1 - a[0]); },
      .mode = [](Arguments a) { return compute_discrete_mode(2 * a[0], 1); },
      .examples = {{{0.3}}, {{0.95}}},
  };
}

}  // namespace conjux::families
