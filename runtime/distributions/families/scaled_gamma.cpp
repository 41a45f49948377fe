// A precision whose standard deviation is `scale` times the absolute value of a Student t variable.
#include "runtime/distributions/families/ratio_form.hpp"

namespace conjux::families {

Family scaled_gamma() {
  Family family{
      .name = "ScaledGamma",
      .parameters = {positive("scale"), positive("df")},
      .examples = {{{2}, {3}}, {{0.5}, {1}}},
  };
  return apply_ratio_form(std::move(family),
                          [](auto a) { return RatioFormFor<decltype(a)>{0.5 * a[1], 0.5, 1 / (a[1] * a[0] * a[0])}; });
}

}  // namespace conjux::families
