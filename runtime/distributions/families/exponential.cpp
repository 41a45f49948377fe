#include "runtime/distributions/families/gamma_form.hpp"

namespace conjux::families {

Family exponential() {
  Family family{
      .name = "Exponential",
      .parameters = {make_rate_parameter(0)},
      .log_density = [](const Array& x, Arguments a) { return log(a[0]) - a[0] * x.cells; },
      .log_cdf = [](const Expr& x, Arguments a, Tail tail) { return from_upper_tail(-(a[0] * x), tail); },
      .draw = [](Random& random, Values a, std::span<double> x) { x[0] = random.exponential() / a[0]; },
      .draw_between =
          [](Random& random, Values a, double lower, double upper) {
            return clamp_to_bounds(draw_truncated_exponential(random, a[0] * lower, a[0] * upper) / a[0], lower, upper);
          },
      .location_and_scale = [](Arguments a) { return std::pair(Expr(0), 1 / a[0]); },
      .examples = {{{1}}, {{0.02}}},
  };
  return apply_gamma_form(std::move(family), [](auto a) { return GammaFormFor<decltype(a)>{1, a[0], 1}; });
}

}  // namespace conjux::families
