#include "runtime/distributions/families/gamma_form.hpp"

namespace conjux::families {

Family inv_chi2() {
  Family family{
      .name = "InvChi2",
      .parameters = {positive("df"), positive("s2")},
      .log_density =
          [](const Array& x, Arguments a) {
            const Expr shape = 0.5 * a[0];
            return -(shape + 1) * log(x.cells) - shape * a[1] / x.cells + shape * (log(shape) + log(a[1])) -
                   lgamma(shape);
          },
      .shape_count = 1,
      .recognition = Recognition{{make_power_statistic(-1), kLogStatistic},
                                 1,
                                 [](const CollectedCoefficients& c) {
                                   const Expr shape = -c[1] - 1;
                                   return make_scalars({nan_unless_positive_support(c, 2 * shape), -c[0] / shape});
                                 }},
      .examples = {{{11}, {36}}, {{3}, {0.5}}},
  };
  return apply_gamma_form(std::move(family),
                          [](auto a) { return GammaFormFor<decltype(a)>{0.5 * a[0], 2 / (a[0] * a[1]), -1}; });
}

}  // namespace conjux::families
