#include "runtime/distributions/families/common.hpp"

namespace conjux::families {

Family logistic() {
  return {
      .name = "Logistic",
      .parameters = {{"location"}, positive("scale")},
      .log_density =
          [](const Array& x, Arguments a) {
            const Expr z = (x.cells - a[0]) / a[1];
            return z - 2 * softplus(z) - log(a[1]);
          },
      .log_cdf = [](const Expr& x, Arguments a,
                    Tail tail) { return -softplus(-compute_tail_offset(tail, x, a[0]) / a[1]); },
      .draw =
          [](Random& random, Values a, std::span<double> x) {
            const double u = random.uniform();
            x[0] = a[0] + a[1] * std::log(u / (1 - u));
          },
      .mean = get_argument<0>,
      .variance = [](Arguments a) { return square(pi * a[1]) / 3; },
      .mode = get_argument<0>,
      .location_and_scale = [](Arguments a) { return std::pair(a[0], a[1]); },
      .examples = {{{0}, {1}}, {{-40}, {2.5}}},
  };
}

}  // namespace conjux::families
