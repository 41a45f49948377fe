#include "runtime/distributions/families/cauchy_tail.hpp"

namespace conjux::families {

Family cauchy() {
  return {
      .name = "Cauchy",
      .parameters = {{"location"}, positive("scale")},
      .log_density = [](const Array& x,
                        Arguments a) { return -log(a[1]) - log1p(square((x.cells - a[0]) / a[1])) - std::log(pi); },
      .log_cdf = [](const Expr& x, Arguments a,
                    Tail tail) { return cauchy_log_cdf(compute_tail_offset(tail, x, a[0]) / a[1]); },
      .draw = [](Random& random, Values a, std::span<double> x) { x[0] = a[0] + a[1] * draw_cauchy(random); },
      .mean = get_undefined,
      .variance = get_undefined,
      .mode = get_argument<0>,
      .location_and_scale = [](Arguments a) { return std::pair(a[0], a[1]); },
      .examples = {{{0}, {1}}, {{-40}, {2.5}}},
  };
}

}  // namespace conjux::families
