#include "runtime/distributions/families/matrices.hpp"

namespace conjux::families {
namespace {

Expr compute_excess_df(Arguments a) { return a[0] - get_dimension(a.arrays[1]); }

// L (U'U)^-1 L', for the Cholesky factor L of the scale and Bartlett's U.
void draw_inv_wishart(Random& random, Values a, std::span<double> x) {
  const std::size_t size = compute_square_dimension(x.size());
  const std::span<double> factor = draw_bartlett_factor(random, a[0], size);
  const Cholesky& scale = Cholesky::get_cached(a.arrays[1]);
  for (std::size_t j = 0; j < size; ++j) {
    const std::span<double> column = x.subspan(j * size, size);  // of the inverse of U
    for (std::size_t i = size; i-- > 0;) {
      column[i] = i == j ? 1 : 0;
      for (std::size_t k = i + 1; k <= j; ++k) column[i] -= factor[i * size + k] * column[k];
      column[i] /= factor[i * size + i];
    }
    scale.multiply(column);
  }
  std::copy(x.begin(), x.end(), factor.begin());
  transpose_in_place(factor, size);
  multiply_by_transpose(factor, x);
}

}  // namespace

Family inv_wishart() {
  Family family{
      .name = "InvWishart",
      .parameters = {positive("df"), {"scale", Constraint::PositiveDefinite, 2, {}, true}},
      .log_density =
          [](const Array& x, Arguments a) {
            return -0.5 * (a[0] + (get_dimension(x) + 1)) * log_det(x) -
                   0.5 * sum(multiply_elementwise(a.arrays[1], inverse(x))) - wishart_log_normaliser(a);
          },
      .draw = draw_inv_wishart,
      .mean =
          [](Arguments a) {
            const Expr excess_df = compute_excess_df(a);
            return map(make_scalar(less(1, excess_df)), multiply_elementwise(a.arrays[1], 1 / (excess_df - 1)),
                       nan_unless)
                .cells;
          },
      .variance =
          [](Arguments a) {
            const std::vector operands{a.arrays[1], compute_diagonal_products(a.arrays[1]),
                                       make_scalar(compute_excess_df(a))};
            return map(operands,
                       [](std::span<const Expr> e) {
                         const Expr& excess_df = e[2];
                         return nan_unless(less(3, excess_df),
                                           ((excess_df + 1) * square(e[0]) + (excess_df - 1) * e[1]) /
                                               (excess_df * square(excess_df - 1) * (excess_df - 3)));
                       })
                .cells;
          },
      .mode =
          [](Arguments a) {
            return multiply_elementwise(a.arrays[1], 1 / (a[0] + (get_dimension(a.arrays[1]) + 1))).cells;
          },
      .marginal = [](Values a, std::size_t element) -> std::optional<DistributionInstance> {
        const std::size_t size = compute_square_dimension(a.arrays[1].size());
        if (element % (size + 1) != 0) return std::nullopt;
        return DistributionInstance{"InvGamma",
                                    {0.5 * (a[0] + 1 - static_cast<double>(size)), 0.5 * a.arrays[1][element]}};
      },
      .recognition = Recognition{{make_power_statistic(-1), kLogStatistic},
                                 1,
                                 [](const CollectedCoefficients& c) {
                                   return std::vector{make_scalar(-2 * c[1] - (get_dimension(c.coefficients[0]) + 1)),
                                                      make_trace_matrix(c.coefficients[0])};
                                 }},
      .examples = {{{16}, {2, 0.6, 0.6, 0.5}}, {{19.5}, {2, 0.5, -0.3, 0.5, 1, 0.2, -0.3, 0.2, 4}}},
  };
  return apply_wishart_form(std::move(family));
}

}  // namespace conjux::families
