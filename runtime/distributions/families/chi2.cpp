#include "runtime/distributions/families/gamma_form.hpp"

namespace conjux::families {

Family chi2() {
  Family family{
      .name = "Chi2",
      .parameters = {positive("df")},
      .log_density =
          [](const Array& x, Arguments a) {
            return (0.5 * a[0] - 1) * log(x.cells) - 0.5 * x.cells - 0.5 * ln2 * a[0] - lgamma(0.5 * a[0]);
          },
      .shape_count = 1,
      .examples = {{{1}}, {{7.5}}},
  };
  return apply_gamma_form(std::move(family), [](auto a) { return GammaFormFor<decltype(a)>{0.5 * a[0], 0.5, 1}; });
}

}  // namespace conjux::families
