#include "runtime/distributions/families/matrices.hpp"

namespace conjux::families {

Family mv_normal() {
  return {
      .name = "MvNormal",
      .parameters = {{"mean", Constraint::Real, 1}, make_matrix_parameter("prec", "cov", 1)},
      .rank = 1,
      .shape = get_argument_shape<0>,
      .requirements =
          [](Arguments a) {
            require_same_length(a.arrays[0], "the mean of MvNormal", a.arrays[1], "its matrix");
            return std::vector<Requirement>{};
          },
      .log_density =
          [](const Array& x, Arguments a) {
            return 0.5 * log_det(a.arrays[1]) - 0.5 * squared_mahalanobis_distance(x, a.arrays[0], a.arrays[1]) -
                   get_dimension(a.arrays[0]) * kLogSqrtTwoPi;
          },
      .draw =
          [](Random& random, Values a, std::span<double> x) {
            draw_normal_with_precision(random, a.arrays[1], x);
            for (std::size_t i = 0; i < x.size(); ++i) x[i] += a.arrays[0][i];
          },
      .mean = [](Arguments a) { return broadcast_to_rows(a.arrays[0], a); },
      .variance = [](Arguments a) { return broadcast_to_rows(diagonal(inverse(a.arrays[1])), a); },
      .mode = [](Arguments a) { return broadcast_to_rows(a.arrays[0], a); },
      .marginal = [](Values a, std::size_t element) -> std::optional<DistributionInstance> {
        return DistributionInstance{
            "Normal", {a.arrays[0][element], 1 / Cholesky::get_cached(a.arrays[1]).compute_inverse_diagonal(element)}};
      },
      .examples = {{{1, -2}, {2, 0.6, 0.6, 0.5}}, {{0, 5, -1}, {2, 0.5, -0.3, 0.5, 1, 0.2, -0.3, 0.2, 4}}},
  };
}

}  // namespace conjux::families
