// An observable function: its argument, which is a sum of other variables.
#include "runtime/distributions/families/common.hpp"

namespace conjux::families {

Family sum() {
  return {
      .name = "Sum",
      .parameters = {{"total"}},
      .log_density = [](const Array&, Arguments) { return Expr(0); },
      .determined = get_argument<0>,
      .implies =
          [](const Expr& x, Arguments a) {
            const Expr tolerance = 1e-8 + 1e-13 * abs(x);
            return std::vector<Requirement>{
                {make_scalar(x - tolerance), make_scalar(a[0]), "the terms add up to less"},
                {make_scalar(a[0]), make_scalar(x + tolerance), "the terms add up to more"}};
          },
      .examples = {{{7}}},
  };
}

}  // namespace conjux::families
