#include "runtime/distributions/families/gamma_form.hpp"

namespace conjux::families {

Family gamma() {
  Family family{
      .name = "Gamma",
      .parameters = {positive("shape"), make_rate_parameter(1)},
      .log_density =
          [](const Array& x, Arguments a) {
            return (a[0] - 1) * log(x.cells) - a[1] * x.cells + a[0] * log(a[1]) - lgamma(a[0]);
          },
      .shape_count = 1,
      .recognition = Recognition{{make_power_statistic(1), kLogStatistic},
                                 1,
                                 [](const CollectedCoefficients& c) {
                                   return make_scalars({nan_unless_positive_support(c, c[1] + 1), -c[0]});
                                 }},
      .examples = {{{3}, {2}}, {{0.4}, {0.01}}, {{2500}, {7}}},
  };
  return apply_gamma_form(std::move(family), [](auto a) { return GammaFormFor<decltype(a)>{a[0], a[1], 1}; });
}

}  // namespace conjux::families
