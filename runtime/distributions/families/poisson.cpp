#include "runtime/distributions/families/common.hpp"

namespace conjux::families {

Family poisson() {
  return {
      .name = "Poisson",
      .parameters = {{"rate", Constraint::NonNegative}},
      .domain = Domain::Integer,
      .support = from_zero,
      .log_density = [](const Array& x, Arguments a) { return x.cells * log(a[0]) - a[0] - lgamma(x.cells + 1); },
      .stable_log_density = [](const Array& x, Arguments a) { return log_poisson(x.cells, a[0]); },
      .log_cdf = [](const Expr& x, Arguments a,
                    Tail tail) { return apply(tail == Tail::Lower ? Op::LogGammaQ : Op::LogGammaP, {x + 1, a[0]}); },
      .draw = [](Random& random, Values a, std::span<double> x) { x[0] = random.poisson(a[0]); },
      .mean = get_argument<0>,
      .variance = get_argument<0>,
      .mode = [](Arguments a) { return compute_discrete_mode(a[0]); },
      .examples = {{{2.5}}, {{3000.5}}},
  };
}

}  // namespace conjux::families
