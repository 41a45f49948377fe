#include "runtime/distributions/families/gamma_form.hpp"

namespace conjux::families {

Family half_normal() {
  Family family{
      .name = "HalfNormal",
      .parameters = {positive("scale")},
      .log_density =
          [](const Array& x, Arguments a) {
            return -log(a[0]) - 0.5 * square(x.cells) / square(a[0]) + (ln2 - kLogSqrtTwoPi);
          },
      .draw = [](Random& random, Values a, std::span<double> x) { x[0] = a[0] * std::abs(random.normal()); },
      .draw_between =
          [](Random& random, Values a, double lower, double upper) {
            return clamp_to_bounds(a[0] * random.truncated_normal(std::max(lower, 0.0) / a[0], upper / a[0]), lower,
                                   upper);
          },
      .location_and_scale = [](Arguments a) { return std::pair(Expr(0), a[0]); },
      .examples = {{{1}}, {{25}}},
  };
  return apply_gamma_form(std::move(family),
                          [](auto a) { return GammaFormFor<decltype(a)>{0.5, std::sqrt(0.5) / a[0], 2}; });
}

}  // namespace conjux::families
