#include "runtime/distributions/families/common.hpp"

namespace conjux::families {
namespace {

// The expectation of function(category, operand).
Expr compute_expectation(Arguments a, const Expr& operand,
                         const std::function<Expr(const Expr&, const Expr&)>& function) {
  const Array& p = a.arrays[0];
  return sum(multiply_elementwise(
      p, map({make_constant(IndexList::make_strided(1, p.size())), p.shape}, make_scalar(operand), function)));
}

Expr compute_categorical_mean(Arguments a) { return compute_expectation(a, 0, std::plus<>()); }

}  // namespace

Family categorical() {
  return {
      .name = "Categorical",
      .parameters = {{"p", Constraint::Simplex, 1}},
      .domain = Domain::Integer,
      .support = [](Arguments a) { return Interval{1, static_cast<double>(a.arrays[0].size())}; },
      .log_density = [](const Array& x,
                        Arguments a) { return select_element(log_elementwise(a.arrays[0]), x.cells - 1); },
      .log_cdf =
          [](const Expr& x, Arguments a, Tail tail) {
            return log(compute_expectation(a, x, [tail](const Expr& k, const Expr& bound) {
              return tail == Tail::Lower ? less_equal(k, bound) : less(bound, k);
            }));
          },
      .draw = [](Random& random, Values a,
                 std::span<double> x) { x[0] = static_cast<double>(draw_categorical_index(random, a.arrays[0]) + 1); },
      .mean = compute_categorical_mean,
      .variance =
          [](Arguments a) {
            return compute_expectation(a, compute_categorical_mean(a),
                                       [](const Expr& k, const Expr& mean) { return square(k - mean); });
          },
      .examples = {{{0.25, 0.75}}, {{0.1, 0.3, 0.05, 0.35, 0.15, 0.05}}},
  };
}

}  // namespace conjux::families
