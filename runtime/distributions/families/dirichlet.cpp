#include "runtime/distributions/families/common.hpp"

namespace conjux::families {
namespace {

// Lower bound on a drawn proportion, so that its logarithm is finite. It also represents the zero for alpha = 0.
constexpr double kMinProportion = 1e-300;

Expr dirichlet_log_density(const Array& x, Arguments a) {
  const Array& alpha = a.arrays[0];
  const Array zero_alpha = alpha.with_values(equal(alpha.cells, 0));
  const auto to_stored_value = [](const Expr& proportion, const Expr& is_zero_alpha) {
    return if_else(is_zero_alpha, if_else(less_equal(proportion, kMinProportion), kMinProportion, kInfinity),
                   proportion);
  };
  // A component with alpha = 0 keeps its term, so that a conjugate update leaves it zero; a constant cancels the term's
  // value.
  const Array proportions = x.cells.is_constant() ? map(x, zero_alpha, to_stored_value) : x;
  const Expr constants =
      sum(alpha.with_values(std::log(kMinProportion) * zero_alpha.cells - lgamma(alpha.cells + zero_alpha.cells)));
  return sum(multiply_elementwise(alpha.with_values(alpha.cells - 1), log_elementwise(proportions))) + constants +
         lgamma(sum(alpha));
}

Expr dirichlet_stable_log_density(const Array& x, Arguments a) {
  const Expr total = sum(a.arrays[0]);
  const std::vector operands{a.arrays[0], x, make_scalar(total)};
  const Array terms = map(operands, [](std::span<const Expr> e) {
    return log_poisson(e[0], e[2] * e[1]) + log(if_else(equal(e[0], 0), kMinProportion, e[0])) - log(e[1]);
  });
  return sum(terms) - log_poisson(total, total) - log(total);
}

// The stable forms are also linear in the proportions, with equal coefficients, which sum to a constant.
std::vector<Array> recognise_dirichlet(const CollectedCoefficients& c) {
  const Array& linear = c.coefficients[1];
  const bool is_constant_sum = c[1].is_constant() && equal(reduce(Op::Min, linear), reduce(Op::Max, linear)).equals(1);
  return {c.coefficients[0].with_values(is_constant_sum ? c[0] + 1 : kNaN)};
}

void draw_dirichlet(Random& random, Values a, std::span<double> x) {
  const auto alpha = a.arrays[0];
  // Gamma draws can all underflow only if every shape is small.
  if (*std::max_element(alpha.begin(), alpha.end()) >= 1) {
    for (std::size_t k = 0; k < x.size(); ++k) x[k] = alpha[k] == 0 ? 0 : random.gamma(alpha[k]);
  } else {
    for (std::size_t k = 0; k < x.size(); ++k) x[k] = alpha[k] == 0 ? -kInfinity : random.log_gamma(alpha[k]);
    const double largest = *std::max_element(x.begin(), x.end());
    for (double& proportion : x) proportion = std::exp(proportion - largest);
  }
  double total = 0;
  for (const double proportion : x) total += proportion;
  for (double& proportion : x) proportion = std::max(proportion / total, kMinProportion);
}

Array compute_dirichlet_mean(Arguments a) { return multiply_elementwise(a.arrays[0], 1 / sum(a.arrays[0])); }

}  // namespace

Family dirichlet() {
  return {
      .name = "Dirichlet",
      .parameters = {{"alpha", Constraint::NonNegative, 1}},
      .domain = Domain::Simplex,
      .rank = 1,
      .shape = get_argument_shape<0>,
      .requirements =
          [](Arguments a) {
            return std::vector<Requirement>{
                {make_scalar(0), make_scalar(sum(a.arrays[0])), "some alpha must be above 0", true}};
          },
      .support = get_unit_interval,
      .total = [](Arguments) { return Expr(1); },
      .log_density = dirichlet_log_density,
      .stable_log_density = dirichlet_stable_log_density,
      .shape_count = 1,
      .draw = draw_dirichlet,
      .mean = [](Arguments a) { return compute_dirichlet_mean(a).cells; },
      .variance =
          [](Arguments a) {
            const Array mean = compute_dirichlet_mean(a);
            return multiply_elementwise(mean.with_values(mean.cells * (1 - mean.cells)), 1 / (sum(a.arrays[0]) + 1))
                .cells;
          },
      .marginal = [](Values a, std::size_t element) -> std::optional<DistributionInstance> {
        double other_alpha_sum = 0;
        for (std::size_t k = 0; k < a.arrays[0].size(); ++k) other_alpha_sum += k == element ? 0 : a.arrays[0][k];
        if (a.arrays[0][element] == 0 || other_alpha_sum == 0) return std::nullopt;
        return DistributionInstance{"Beta", {a.arrays[0][element], other_alpha_sum}};
      },
      .recognition = Recognition{{kLogStatistic, make_power_statistic(1)}, 0, recognise_dirichlet},
      .examples = {{{2, 3, 1.5}}, {{0.7, 1.2}}, {{1, 4, 0.5, 2, 9, 3}}},
  };
}

}  // namespace conjux::families
