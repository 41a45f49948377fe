#include "runtime/distributions/families/common.hpp"

namespace conjux::families {

Family flat() {
  return {
      .name = "Flat",
      .proper = false,
      .log_density = [](const Array&, Arguments) { return Expr(0); },
      .draw_between =
          [](Random& random, Values, double lower, double upper) {
            return std::isfinite(upper - lower) ? std::lerp(lower, upper, random.uniform()) : kNaN;
          },
      .mean = get_undefined,
      .variance = get_undefined,
      .mode = get_undefined,
  };
}

}  // namespace conjux::families
