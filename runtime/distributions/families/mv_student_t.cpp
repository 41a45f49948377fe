#include "runtime/distributions/families/matrices.hpp"

namespace conjux::families {

Family mv_student_t() {
  return {
      .name = "MvStudentT",
      .parameters = {positive("df"), {"location", Constraint::Real, 1}, make_matrix_parameter("prec", "scale", 2)},
      .rank = 1,
      .shape = get_argument_shape<1>,
      .requirements =
          [](Arguments a) {
            require_same_length(a.arrays[1], "the location of MvStudentT", a.arrays[2], "its matrix");
            return std::vector<Requirement>{};
          },
      .log_density =
          [](const Array& x, Arguments a) {
            const double size = get_dimension(a.arrays[1]);
            return 0.5 * log_det(a.arrays[2]) -
                   0.5 * (a[0] + size) * log1p(squared_mahalanobis_distance(x, a.arrays[1], a.arrays[2]) / a[0]) +
                   log_gamma_ratio_remainder(0.5 * a[0], 0.5 * size) - size * kLogSqrtTwoPi;
          },
      .draw =
          [](Random& random, Values a, std::span<double> x) {
            draw_normal_with_precision(random, a.arrays[2], x);
            const double multiplier = draw_student_t_multiplier(random, a[0]);
            for (std::size_t i = 0; i < x.size(); ++i) x[i] = a.arrays[1][i] + multiplier * x[i];
          },
      .mean =
          [](Arguments a) { return broadcast_to_rows(map(make_scalar(less(1, a[0])), a.arrays[1], nan_unless), a); },
      .variance =
          [](Arguments a) {
            return broadcast_to_rows(
                multiply_elementwise(diagonal(inverse(a.arrays[2])), nan_unless(less(2, a[0]), a[0] / (a[0] - 2))), a);
          },
      .mode = [](Arguments a) { return broadcast_to_rows(a.arrays[1], a); },
      .marginal = [](Values a, std::size_t element) -> std::optional<DistributionInstance> {
        return DistributionInstance{"StudentT",
                                    {a[0], a.arrays[1][element],
                                     std::sqrt(Cholesky::get_cached(a.arrays[2]).compute_inverse_diagonal(element))}};
      },
      .examples = {{{9}, {1, -2}, {2, 0.6, 0.6, 0.5}}, {{14}, {0, 5, -1}, {2, 0.5, -0.3, 0.5, 1, 0.2, -0.3, 0.2, 4}}},
  };
}

}  // namespace conjux::families
