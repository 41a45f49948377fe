#include "runtime/distributions/families/common.hpp"

namespace conjux::families {

Family student_t() {
  return {
      .name = "StudentT",
      .parameters = {positive("df"), {"location"}, positive("scale")},
      .log_density =
          [](const Array& x, Arguments a) {
            return -0.5 * (a[0] + 1) * log1p(square(x.cells - a[1]) / (a[0] * square(a[2]))) - log(a[2]) +
                   log_gamma_ratio_remainder(0.5 * a[0], 0.5) - kLogSqrtTwoPi;
          },
      .log_cdf =
          [](const Expr& x, Arguments a, Tail tail) {
            // (1 + z / sqrt(df + z^2)) / 2 is Beta(df / 2, df / 2).
            const Expr df = min(a[0], 1e11);  // numerically normal; a larger df rounds z away beside 1/2
            const Expr z = max(min(compute_tail_offset(tail, x, a[1]) / a[2], 1e150), -1e150);
            const Expr root = sqrt(df + square(z));
            const Expr beta_argument = if_else(less(z, 0), 0.5 * df / (root * (root - z)), 0.5 + 0.5 * z / root);
            return apply(Op::LogBetaI, {0.5 * df, 0.5 * df, beta_argument});
          },
      .draw =
          [](Random& random, Values a, std::span<double> x) {
            const double z = random.normal();
            x[0] = a[1] + a[2] * z * draw_student_t_multiplier(random, a[0]);
          },
      .mean = [](Arguments a) { return nan_unless(less(1, a[0]), a[1]); },
      .variance = [](Arguments a) { return nan_unless(less(2, a[0]), square(a[2]) * a[0] / (a[0] - 2)); },
      .mode = get_argument<1>,
      .location_and_scale = [](Arguments a) { return std::pair(a[1], a[2]); },
      .examples = {{{7}, {0}, {1}}, {{1.5}, {20}, {3}}, {{5000}, {-1}, {0.1}}},
  };
}

}  // namespace conjux::families
