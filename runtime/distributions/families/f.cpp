#include "runtime/distributions/families/ratio_form.hpp"

namespace conjux::families {

Family f() {
  Family family{
      .name = "F",
      .parameters = {positive("df1"), positive("df2")},
      .examples = {{{5}, {12}}, {{1}, {3}}},
  };
  return apply_ratio_form(std::move(family),
                          [](auto a) { return RatioFormFor<decltype(a)>{0.5 * a[0], 0.5 * a[1], a[1] / a[0]}; });
}

}  // namespace conjux::families
