#include "runtime/distributions/families/cauchy_tail.hpp"

namespace conjux::families {

Family half_cauchy() {
  return {
      .name = "HalfCauchy",
      .parameters = {positive("scale")},
      .support = from_zero,
      .log_density = [](const Array& x,
                        Arguments a) { return -log(a[0]) - log1p(square(x.cells / a[0])) + std::log(2 / pi); },
      .log_cdf =
          [](const Expr& x, Arguments a, Tail tail) {
            return tail == Tail::Lower ? log(2 / pi * atan(x / a[0])) : ln2 + cauchy_log_cdf(-x / a[0]);
          },
      .draw = [](Random& random, Values a, std::span<double> x) { x[0] = a[0] * std::abs(draw_cauchy(random)); },
      .mean = get_undefined,
      .variance = get_undefined,
      .mode = [](Arguments) { return Expr(0); },
      .location_and_scale = [](Arguments a) { return std::pair(Expr(0), a[0]); },
      .examples = {{{1}}, {{25}}},
  };
}

}  // namespace conjux::families
