// The number of failures before the first success.
#include "runtime/distributions/families/common.hpp"

namespace conjux::families {
namespace {

// For a constant, 1 - p would be rounded before its logarithm was taken.
Expr log_failure_probability(const Expr& p) { return p.is_constant() ? log1p(-p) : log(1 - p); }

}  // namespace

Family geometric() {
  return {
      .name = "Geometric",
      .parameters = {{"p", Constraint::Probability}},
      .domain = Domain::Integer,
      .requirements =
          [](Arguments a) {
            return std::vector<Requirement>{{make_scalar(0), make_scalar(a[0]), "p must be above 0", true}};
          },
      .support = from_zero,
      .log_density = [](const Array& x, Arguments a) { return log(a[0]) + x.cells * log_failure_probability(a[0]); },
      .log_cdf = [](const Expr& x, Arguments a,
                    Tail tail) { return from_upper_tail((x + 1) * log_failure_probability(a[0]), tail); },
      .draw = [](Random& random, Values a,
                 std::span<double> x) { x[0] = std::floor(random.exponential() / -std::log1p(-a[0])); },
      .mean = [](Arguments a) { return (1 - a[0]) / a[0]; },
      .variance = [](Arguments a) { return (1 - a[0]) / square(a[0]); },
      .mode = [](Arguments) { return Expr(0); },
      .examples = {{{0.4}}, {{0.002}}},
  };
}

}  // namespace conjux::families
