// Correlation matrices, with density proportional to det^(eta - 1) (Lewandowski, Kurowicka and Joe 2009).
#include "runtime/distributions/families/matrices.hpp"

namespace conjux::families {
namespace {

Shape get_lkj_shape(Arguments a) {
  constexpr double kMaxDimension = 10000;
  const double size = a[0].get_number().value_or(kNaN);
  if (!(size >= 1 && size <= kMaxDimension && size == std::floor(size))) {
    throw Error("the dim of LKJ must be one fixed integer, from 1 to 10000", "Give it as a number or as data.");
  }
  return Shape(2, static_cast<std::size_t>(size));
}

Array make_lkj_identity(Arguments a) {
  const Shape shape = get_lkj_shape(a);
  return {
      make_constant(IndexList::generate(get_shape_size(shape), [&](std::size_t i) { return i % (shape[0] + 1) == 0; })),
      shape};
}

Expr lkj_log_density(const Array& x, Arguments a) {
  Expr density = (a[1] - 1) * log_det(x);
  for (double count = 1; count < get_dimension(x); ++count) {
    const Expr shape = a[1] + 0.5 * (count - 1);
    density -= count * ((2 * shape - 1) * ln2 + log_beta(shape, shape));
  }
  // Only an observed matrix can have a non-unit diagonal.
  return x.cells.is_constant() ? density + log(less(1 - 1e-6, reduce(Op::Min, diagonal(x)))) : density;
}

// The partial correlations are independent, and give the Cholesky factor row by row.
void draw_lkj(Random& random, Values a, std::span<double> x) {
  const std::size_t size = compute_square_dimension(x.size());
  const std::span<double> factor = get_zeroed_buffer(x.size());
  for (std::size_t i = 0; i < size; ++i) {
    double remaining_variance = 1;
    for (std::size_t j = 0; j < i; ++j) {
      const double shape = a[1] + 0.5 * static_cast<double>(size - 2 - j);
      const double beta_draw = random.beta(shape, shape);
      factor[i * size + j] = (2 * beta_draw - 1) * std::sqrt(remaining_variance);
      remaining_variance *= 4 * beta_draw * (1 - beta_draw);
    }
    factor[i * size + i] = std::sqrt(remaining_variance);
  }
  multiply_by_transpose(factor, x);
  for (std::size_t i = 0; i < size; ++i) x[i * size + i] = 1;
}

}  // namespace

Family lkj() {
  return {
      .name = "LKJ",
      .parameters = {{"dim", Constraint::Count}, positive("eta")},
      .domain = Domain::Correlation,
      .rank = 2,
      .shape = get_lkj_shape,
      .support = [](Arguments) { return Interval{-1, 1}; },
      .log_density = lkj_log_density,
      .draw = draw_lkj,
      .mean = [](Arguments a) { return broadcast_to_rows(make_lkj_identity(a), a); },
      .variance =
          [](Arguments a) {
            const Array identity = make_lkj_identity(a);
            return broadcast_to_rows(
                multiply_elementwise(identity.with_values(1 - identity.cells), 1 / (2 * a[1] + a[0] - 1)), a);
          },
      .examples = {{{2}, {1.5}}, {{4}, {2}}},
  };
}

}  // namespace conjux::families
