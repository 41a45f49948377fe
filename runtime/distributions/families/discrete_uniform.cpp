#include "runtime/distributions/families/common.hpp"

namespace conjux::families {
namespace {

double draw_uniform_integer(Random& random, double first, double last) {
  return first + std::floor(random.uniform() * (last - first + 1));
}

}  // namespace

Family discrete_uniform() {
  return {
      .name = "DiscreteUniform",
      .parameters = {{"lower", Constraint::Integer}, {"upper", Constraint::Integer}},
      .domain = Domain::Integer,
      .requirements =
          [](Arguments a) {
            return std::vector<Requirement>{{make_scalar(a[0]), make_scalar(a[1]), "lower must not be above upper"}};
          },
      .support = get_first_to_second_argument,
      .log_density = [](const Array&, Arguments a) { return -log(a[1] - a[0] + 1); },
      .log_cdf = [](const Expr& x, Arguments a,
                    Tail tail) { return log((tail == Tail::Lower ? x - a[0] + 1 : a[1] - x) / (a[1] - a[0] + 1)); },
      .draw = [](Random& random, Values a, std::span<double> x) { x[0] = draw_uniform_integer(random, a[0], a[1]); },
      .draw_between =
          [](Random& random, Values a, double lower, double upper) {
            return draw_uniform_integer(random, std::max(a[0], std::ceil(lower)), std::min(a[1], std::floor(upper)));
          },
      .mean = [](Arguments a) { return 0.5 * (a[0] + a[1]); },
      .variance = [](Arguments a) { return (square(a[1] - a[0] + 1) - 1) / 12; },
      .mode = [](Arguments a) { return nan_unless(equal(a[0], a[1]), a[0]); },
      .examples = {{{1}, {6}}, {{-3000}, {9000}}},
  };
}

}  // namespace conjux::families
