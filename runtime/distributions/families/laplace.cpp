#include "runtime/distributions/families/common.hpp"

namespace conjux::families {

Family laplace() {
  return {
      .name = "Laplace",
      .parameters = {{"location"}, positive("scale")},
      .log_density = [](const Array& x, Arguments a) { return -log(a[1]) - abs(x.cells - a[0]) / a[1] - ln2; },
      .log_cdf =
          [](const Expr& x, Arguments a, Tail tail) {
            const Expr z = compute_tail_offset(tail, x, a[0]) / a[1];
            return if_else(less(z, 0), z - ln2, log1m_exp(-z - ln2));
          },
      .draw = [](Random& random, Values a,
                 std::span<double> x) { x[0] = a[0] + (random.uniform() < 0.5 ? -a[1] : a[1]) * random.exponential(); },
      .mean = get_argument<0>,
      .variance = [](Arguments a) { return 2 * square(a[1]); },
      .mode = get_argument<0>,
      .location_and_scale = [](Arguments a) { return std::pair(a[0], a[1]); },
      .examples = {{{0}, {1}}, {{-40}, {2.5}}},
  };
}

}  // namespace conjux::families
