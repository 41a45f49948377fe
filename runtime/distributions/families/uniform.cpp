#include "runtime/distributions/families/common.hpp"

namespace conjux::families {

Family uniform() {
  return {
      .name = "Uniform",
      .parameters = {{"lower"}, {"upper"}},
      .requirements =
          [](Arguments a) {
            return std::vector<Requirement>{{make_scalar(a[0]), make_scalar(a[1]), "lower must be below upper", true}};
          },
      .support = get_first_to_second_argument,
      .log_density = [](const Array&, Arguments a) { return -log(a[1] - a[0]); },
      .log_cdf = [](const Expr& x, Arguments a,
                    Tail tail) { return log((tail == Tail::Lower ? x - a[0] : a[1] - x) / (a[1] - a[0])); },
      .draw = [](Random& random, Values a, std::span<double> x) { x[0] = a[0] + (a[1] - a[0]) * random.uniform(); },
      .draw_between =
          [](Random& random, Values a, double lower, double upper) {
            return std::lerp(std::max(a[0], lower), std::min(a[1], upper), random.uniform());
          },
      .mean = [](Arguments a) { return 0.5 * (a[0] + a[1]); },
      .variance = [](Arguments a) { return square(a[1] - a[0]) / 12; },
      .mode = get_undefined,
      .location_and_scale = [](Arguments a) { return std::pair(a[0], a[1] - a[0]); },
      .recognition =
          Recognition{
              {}, 0, [](const CollectedCoefficients& c) { return make_scalars({c.support.lower, c.support.upper}); }},
      .examples = {{{0}, {1}}, {{-7}, {2.5}}},
  };
}

}  // namespace conjux::families
