// A Poisson mixture of chi-squared distributions.
#include "runtime/distributions/families/common.hpp"
#include "runtime/expr/block_function.hpp"

namespace conjux::families {
namespace {

// The Poisson count that contributes most to the density. Here and below, `operands` holds x, df and ncp.
double find_dominant_count(std::span<const double> operands) {
  return 0.25 * (std::hypot(operands[1], 2 * std::sqrt(operands[0]) * std::sqrt(operands[2])) - operands[1]);
}

// The logarithm of the mixture of exp(term(shape, x / 2)).
template <class Term>
double log_poisson_mixture(std::span<const double> operands, double dominant_count, Term term) {
  const double half_x = 0.5 * operands[0];
  const double shape = 0.5 * operands[1];
  const double rate = 0.5 * operands[2];
  if (!(half_x >= 0 && shape > 0 && rate >= 0)) return kNaN;
  if (rate == 0) return term(shape, half_x);
  // Slowly varying terms can be subsampled: the error decays exponentially with their width.
  const double step = std::max(1.0, std::floor(0.25 * std::sqrt(dominant_count)));
  const auto log_weighted_term = [&](double count) {
    return special::log_poisson(count, rate) + term(shape + count, half_x);
  };
  return std::log(step) + log_sum_series(std::floor(dominant_count), step, 0, kInfinity, log_weighted_term);
}

double noncentral_chi2_log_density(std::span<const double> operands) {
  return log_poisson_mixture(operands, find_dominant_count(operands), [](double shape, double half_x) {
    return (shape == 1 ? -half_x : special::log_poisson(shape - 1, half_x)) - ln2;
  });
}

double noncentral_chi2_log_cdf(std::span<const double> operands, Tail tail) {
  if (tail == Tail::Lower)
    return log_poisson_mixture(operands, std::min(find_dominant_count(operands), 0.5 * operands[2]),
                               special::log_gamma_p);
  return log_poisson_mixture(operands, std::max(find_dominant_count(operands), 0.5 * operands[2]),
                             special::log_gamma_q);
}

}  // namespace

Family noncentral_chi2() {
  return {
      .name = "NoncentralChi2",
      .parameters = {positive("df"), {"ncp", Constraint::NonNegative}},
      .support = from_zero,
      .log_density =
          [](const Array& x, Arguments a) {
            return make_scalar_call("NoncentralChi2.logpdf", nullptr, noncentral_chi2_log_density,
                                    {x.cells, a[0], a[1]});
          },
      .log_cdf =
          [](const Expr& x, Arguments a, Tail tail) {
            const auto function = [tail](std::span<const double> operands) {
              return noncentral_chi2_log_cdf(operands, tail);
            };
            return make_scalar_call(tail == Tail::Lower ? "NoncentralChi2.log_cdf" : "NoncentralChi2.log_survival",
                                    nullptr, function, {x, a[0], a[1]});
          },
      .draw = [](Random& random, Values a,
                 std::span<double> x) { x[0] = 2 * random.gamma(0.5 * a[0] + random.poisson(0.5 * a[1])); },
      .mean = [](Arguments a) { return a[0] + a[1]; },
      .variance = [](Arguments a) { return 2 * a[0] + 4 * a[1]; },
      .examples = {{{4}, {2.5}}, {{1}, {300}}},
  };
}

}  // namespace conjux::families
