// scale * (Z + ncp) / sqrt(Chi2(df) / df), for a standard normal Z.
#include "runtime/distributions/families/common.hpp"
#include "runtime/expr/block_function.hpp"

namespace conjux::families {
namespace {

// The logarithm of the integral of u^df exp(tilt u - u^2 / 2) over u > 0, by the trapezoidal rule in log u.
double log_tilted_moment(std::span<const double> operands) {
  const double order = operands[0] + 1;
  const double tilt = operands[1];
  if (!(order > 1)) return kNaN;
  const double root = std::sqrt(tilt * tilt + 4 * order);
  const double mode = tilt > 0 ? 0.5 * (root + tilt) : 2 * order / (root - tilt);
  const double step = 0.25 / std::sqrt(mode * mode + order);
  const auto term = [=](double log_u) {
    const double u = std::exp(log_u);
    return order * log_u + u * (tilt - 0.5 * u);
  };
  return std::log(step) + log_sum_series(std::log(mode), step, -kInfinity, kInfinity, term);
}

Expr compute_noncentral_t_mean(Arguments a) {
  return nan_unless(less(1, a[0]), a[2] * a[1] * exp(log_gamma_ratio_remainder(0.5 * a[0], -0.5)));
}

}  // namespace

Family noncentral_t() {
  return {
      .name = "NoncentralT",
      .parameters = {positive("df"), {"ncp"}, positive("scale")},
      .log_density =
          [](const Array& x, Arguments a) {
            const Expr z = x.cells / a[2];
            const Expr df_plus_z_squared = a[0] + square(z);
            const Expr log_moment = make_scalar_call("log_tilted_moment", nullptr, log_tilted_moment,
                                                     {a[0], a[1] * z / sqrt(df_plus_z_squared)});
            return log_moment - 0.5 * (a[0] + 1) * log(df_plus_z_squared) - 0.5 * square(a[1]) +
                   0.5 * a[0] * log(0.5 * a[0]) - lgamma(0.5 * a[0]) - log(a[2]) + (ln2 - kLogSqrtTwoPi);
          },
      .draw =
          [](Random& random, Values a, std::span<double> x) {
            const double z = random.normal();
            x[0] = a[2] * (z + a[1]) * draw_student_t_multiplier(random, a[0]);
          },
      .mean = compute_noncentral_t_mean,
      .variance =
          [](Arguments a) {
            return nan_unless(less(2, a[0]), square(a[2]) * (1 + square(a[1])) * a[0] / (a[0] - 2) -
                                                 square(compute_noncentral_t_mean(a)));
          },
      .location_and_scale = [](Arguments a) { return std::pair(Expr(0), a[2]); },
      .examples = {{{8}, {1.5}, {1}}, {{1.5}, {-4}, {0.3}}},
  };
}

}  // namespace conjux::families
