// The number of failures before `size` successes.
#include <optional>

#include "runtime/distributions/families/common.hpp"

namespace conjux::families {
namespace {

// (1 - p) / p, if `p` has the form size / (size + mean), which rounds to 1 when the size is large.
std::optional<Expr> match_failure_odds(const Expr& p) {
  if (!p.is(Op::Div) || !p[1].is(Op::Add) || (p[1][0] != p[0] && p[1][1] != p[0])) return std::nullopt;
  return p[1][p[1][0] == p[0] ? 1 : 0] / p[0];
}

Expr compute_failure_probability(const Expr& p) {
  const std::optional<Expr> odds = match_failure_odds(p);
  return odds ? *odds * p : 1 - p;
}

Expr compute_neg_binomial_mean(Arguments a) { return a[0] * match_failure_odds(a[1]).value_or((1 - a[1]) / a[1]); }

// Like a size of 0, this minimum gives no failures, but a mean can be divided by it.
Expr clamp_to_positive(const Expr& size) { return max(size, 1e-100); }

// Above kMaxSize the distribution is numerically Poisson, and rounding in p would lose the mean.
void limit_size(std::vector<Array>& arguments) {
  constexpr double kMaxSize = 1e9;
  const Expr size = arguments[0].cells;
  const Expr& p = arguments[1].cells;
  const std::optional<Expr> odds = match_failure_odds(p);
  if (!odds || less_equal(size, kMaxSize).equals(1)) return;
  const Expr mean = p[0] == size ? p[1][p[1][0] == size ? 1 : 0] : size * *odds;
  const Expr limited_size = clamp_to_positive(min(size, kMaxSize));
  arguments = make_scalars({limited_size, limited_size / (limited_size + mean)});
}

Parameterisation make_mean_parameterisation() {
  return {"mean", Constraint::NonNegative, [](Arguments a) { return make_scalar(a[0] / (a[0] + a[1])); },
          [](Arguments a) { return make_scalar(compute_neg_binomial_mean(a)); }};
}

}  // namespace

Family neg_binomial() {
  return {
      .name = "NegBinomial",
      .parameters = {{"size", Constraint::NonNegative},
                     {"p", Constraint::Probability, 0, {make_mean_parameterisation()}, true}},
      .domain = Domain::Integer,
      .requirements =
          [](Arguments a) {
            return std::vector<Requirement>{{make_scalar(0), make_scalar(a[1]), "p must be above 0", true}};
          },
      .support = from_zero,
      .log_density =
          [](const Array& x, Arguments a) {
            const std::optional<Expr> odds = match_failure_odds(a[1]);
            const Expr log_kernel = odds ? x.cells * log(*odds) - (a[0] + x.cells) * log1p(*odds)
                                         : a[0] * log(a[1]) + x.cells * log(1 - a[1]);
            return log_kernel + log_gamma_ratio_remainder(clamp_to_positive(a[0]), x.cells) + x.cells * log(a[0]) -
                   lgamma(x.cells + 1);
          },
      .stable_log_density =
          [](const Array& x, Arguments a) {
            const Expr size = clamp_to_positive(a[0]);
            return log_binomial(size, x.cells, a[1], compute_failure_probability(a[1])) - log1p(x.cells / size);
          },
      .log_cdf =
          [](const Expr& x, Arguments a, Tail tail) {
            return log_beta_tail(clamp_to_positive(a[0]), x + 1, a[1], compute_failure_probability(a[1]), tail);
          },
      .draw =
          [](Random& random, Values a, std::span<double> x) {
            x[0] = a[0] == 0 ? 0 : random.poisson(random.gamma(a[0]) * (1 - a[1]) / a[1]);
          },
      .mean = compute_neg_binomial_mean,
      .variance = [](Arguments a) { return compute_neg_binomial_mean(a) / a[1]; },
      .mode = [](Arguments a) { return compute_discrete_mode((a[0] - 1) * (1 - a[1]) / a[1]); },
      .steady = limit_size,
      .examples = {{{4}, {0.35}}, {{0.5}, {0.05}}},
  };
}

}  // namespace conjux::families
