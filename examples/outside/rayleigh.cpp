// The length of a vector of two independent normals, each of variance s2.
#include "runtime/distributions/families/common.hpp"

namespace conjux::families {

Family rayleigh() {
  return {
      .name = "Rayleigh",
      .parameters = {positive("s2")},
      .support = from_zero,
      .log_density = [](const Array& x,
                        Arguments a) { return log(x.cells) - log(a[0]) - square(x.cells) / (2 * a[0]); },
      .log_cdf = [](const Expr& x, Arguments a, Tail tail) { return from_upper_tail(-square(x) / (2 * a[0]), tail); },
      .draw = [](Random& random, Values a, std::span<double> x) { x[0] = std::sqrt(2 * a[0] * random.exponential()); },
      .mean = [](Arguments a) { return sqrt(pi / 2 * a[0]); },
      .variance = [](Arguments a) { return (2 - pi / 2) * a[0]; },
      .mode = [](Arguments a) { return sqrt(a[0]); },
      .examples = {{{1}}, {{40}}},
  };
}

}  // namespace conjux::families
