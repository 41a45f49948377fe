#include "runtime/distributions/families/common.hpp"

namespace conjux::families {
namespace {

template <class Component>
Expr log_mixture(const Expr& x, Arguments a, Component component) {
  const std::vector operands{a.arrays[0], make_scalar(x), a.arrays[1], a.arrays[2]};
  return log_sum_exp(map(operands, [&](std::span<const Expr> e) { return log(e[0]) + component(e[1], e[2], e[3]); }));
}

Expr compute_mixture_mean(Arguments a) { return sum(multiply_elementwise(a.arrays[0], a.arrays[1])); }

}  // namespace

Family normal_mixture() {
  return {
      .name = "NormalMixture",
      .parameters = {{"p", Constraint::Simplex, 1}, {"mean", Constraint::Real, 1}, {"sd", Constraint::Positive, 1}},
      .requirements =
          [](Arguments a) {
            require_same_length(a.arrays[0], "the p of NormalMixture", a.arrays[1], "its mean");
            require_same_length(a.arrays[0], "the p of NormalMixture", a.arrays[2], "its sd");
            return std::vector<Requirement>{};
          },
      .log_density =
          [](const Array& x, Arguments a) {
            return log_mixture(x.cells, a,
                               [](const Expr& value, const Expr& mean, const Expr& sd) {
                                 return -log(sd) - 0.5 * square((value - mean) / sd);
                               }) -
                   kLogSqrtTwoPi;
          },
      .log_cdf =
          [](const Expr& x, Arguments a, Tail tail) {
            return log_mixture(x, a, [tail](const Expr& value, const Expr& mean, const Expr& sd) {
              return log_normal_cdf(compute_tail_offset(tail, value, mean) / sd);
            });
          },
      .draw =
          [](Random& random, Values a, std::span<double> x) {
            const std::size_t k = draw_categorical_index(random, a.arrays[0]);
            x[0] = a.arrays[1][k] + a.arrays[2][k] * random.normal();
          },
      .mean = compute_mixture_mean,
      .variance =
          [](Arguments a) {
            const std::vector operands{a.arrays[0], a.arrays[1], a.arrays[2], make_scalar(compute_mixture_mean(a))};
            return sum(
                map(operands, [](std::span<const Expr> e) { return e[0] * (square(e[1] - e[3]) + square(e[2])); }));
          },
      .examples = {{{0.3, 0.7}, {-2, 1}, {1, 0.5}}, {{0.2, 0.5, 0.3}, {0, 50, 1000}, {1, 10, 0.1}}},
  };
}

}  // namespace conjux::families
