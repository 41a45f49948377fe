// (rate * x)^power is Gamma(shape, rate = 1).
#include "runtime/distributions/families/gamma_form.hpp"

namespace conjux::families {

Family gen_gamma() {
  Family family{
      .name = "GenGamma",
      .parameters = {positive("shape"), positive("rate"), {"power"}},
      .requirements =
          [](Arguments a) {
            return std::vector<Requirement>{
                {make_scalar(0), make_scalar(abs(a[2])), "the power must not be zero", true}};
          },
      .log_density =
          [](const Array& x, Arguments a) {
            return (a[0] * a[2] - 1) * log(x.cells) - pow(a[1] * x.cells, a[2]) + a[0] * a[2] * log(a[1]) +
                   log(abs(a[2])) - lgamma(a[0]);
          },
      .shape_count = 1,
      .recognition =
          Recognition{{make_power_statistic(kNaN), kLogStatistic},
                      1,
                      [](const CollectedCoefficients& c) {
                        // An integer power could hide the sign of a coefficient that makes the density
                        // improper.
                        const Expr rate = std::abs(c.power) >= 1 ? pow(-c[0], 1 / c.power) : exp(log(-c[0]) / c.power);
                        return make_scalars({nan_unless_positive_support(c, (c[1] + 1) / c.power), rate, c.power});
                      }},
      .examples = {{{2}, {0.5}, {3}}, {{4.5}, {2}, {-2}}, {{0.6}, {1.5}, {0.5}}},
  };
  return apply_gamma_form(std::move(family), [](auto a) { return GammaFormFor<decltype(a)>{a[0], a[1], a[2]}; });
}

}  // namespace conjux::families
