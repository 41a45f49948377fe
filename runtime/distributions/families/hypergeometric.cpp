// Fisher's noncentral distribution: how many of m1 items come from n1 rather than n2, with odds ratio psi.
#include "runtime/distributions/families/common.hpp"
#include "runtime/expr/block_function.hpp"

namespace conjux::families {
namespace {

// Each binomial coefficient is written with Poisson probabilities, which keep their precision for large counts. They
// differ from it by a factor that cancels, whatever `fraction` is.
double hypergeometric_log_normaliser(std::span<const double> operands) {
  const double n1 = operands[0];
  const double n2 = operands[1];
  const double m1 = operands[2];
  const double first = std::max(0.0, m1 - n2);
  const double last = std::min(n1, m1);
  if (!(first <= last)) return kNaN;
  const double fraction = (m1 + 0.5) / (n1 + n2 + 1);
  const auto log_weight = [=](double n, double k) {
    return special::log_poisson(k, n * fraction) + special::log_poisson(n - k, n * (1 - fraction));
  };
  const auto term = [&, log_odds = std::log(operands[3])](double x) {
    return x * log_odds + log_weight(n1, x) + log_weight(n2, m1 - x);
  };
  return log_sum_series(std::clamp(std::floor(m1 * n1 / (n1 + n2 + 1)), first, last), 1, first, last, term);
}

}  // namespace

Family hypergeometric() {
  return {
      .name = "Hypergeometric",
      .parameters = {{"n1", Constraint::Count}, {"n2", Constraint::Count}, {"m1", Constraint::Count}, positive("psi")},
      .domain = Domain::Integer,
      .requirements =
          [](Arguments a) {
            return std::vector<Requirement>{
                {make_scalar(a[2]), make_scalar(a[0] + a[1]), "m1 must not be above n1 + n2"}};
          },
      .support = [](Arguments a) { return Interval{max(0, a[2] - a[1]), min(a[0], a[2])}; },
      .log_density =
          [](const Array& x, Arguments a) {
            const Expr log_normaliser = make_scalar_call("Hypergeometric.log_normaliser", nullptr,
                                                         hypergeometric_log_normaliser, {a[0], a[1], a[2], a[3]});
            const Expr fraction = (a[2] + 0.5) / (a[0] + a[1] + 1);
            const auto log_weight = [&](const Expr& n, const Expr& k) {
              return log_poisson(k, n * fraction) + log_poisson(n - k, n * (1 - fraction));
            };
            return x.cells * log(a[3]) + log_weight(a[0], x.cells) + log_weight(a[1], a[2] - x.cells) - log_normaliser;
          },
      .examples = {{{10}, {7}, {8}, {1}}, {{300}, {500}, {600}, {2.5}}},
  };
}

}  // namespace conjux::families
