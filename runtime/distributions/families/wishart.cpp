#include "runtime/distributions/families/matrices.hpp"

namespace conjux::families {

Family wishart() {
  Family family{
      .name = "Wishart",
      .parameters = {positive("df"), make_matrix_parameter("rate", "scale", 1)},
      .log_density =
          [](const Array& x, Arguments a) {
            return 0.5 * (a[0] - (get_dimension(x) + 1)) * log_det(x) -
                   0.5 * sum(multiply_elementwise(a.arrays[1], x)) - wishart_log_normaliser(a);
          },
      .draw =
          [](Random& random, Values a, std::span<double> x) {
            const std::size_t size = compute_square_dimension(x.size());
            const std::span<double> factor = draw_bartlett_factor(random, a[0], size);
            const Cholesky& rate = Cholesky::get_cached(a.arrays[1]);
            for (std::size_t i = 0; i < size; ++i) rate.solve_transposed(factor.subspan(i * size, size));
            transpose_in_place(factor, size);
            multiply_by_transpose(factor, x);
          },
      .mean = [](Arguments a) { return multiply_elementwise(inverse(a.arrays[1]), a[0]).cells; },
      .variance =
          [](Arguments a) {
            const Array scale = inverse(a.arrays[1]);
            return multiply_elementwise(scale.with_values(square(scale.cells) + compute_diagonal_products(scale).cells),
                                        a[0])
                .cells;
          },
      .mode =
          [](Arguments a) {
            const Expr excess_df = a[0] - (get_dimension(a.arrays[1]) + 1);
            return map(make_scalar(less_equal(0, excess_df)), multiply_elementwise(inverse(a.arrays[1]), excess_df),
                       nan_unless)
                .cells;
          },
      .marginal = [](Values a, std::size_t element) -> std::optional<DistributionInstance> {
        const std::size_t stride = compute_square_dimension(a.arrays[1].size()) + 1;
        if (element % stride != 0) return std::nullopt;
        return DistributionInstance{
            "Gamma", {0.5 * a[0], 0.5 / Cholesky::get_cached(a.arrays[1]).compute_inverse_diagonal(element / stride)}};
      },
      .recognition = Recognition{{make_power_statistic(1), kLogStatistic},
                                 1,
                                 [](const CollectedCoefficients& c) {
                                   return std::vector{make_scalar(2 * c[1] + (get_dimension(c.coefficients[0]) + 1)),
                                                      make_trace_matrix(c.coefficients[0])};
                                 }},
      .examples = {{{4}, {2, 0.6, 0.6, 0.5}}, {{7.5}, {2, 0.5, -0.3, 0.5, 1, 0.2, -0.3, 0.2, 4}}},
  };
  return apply_wishart_form(std::move(family));
}

}  // namespace conjux::families
