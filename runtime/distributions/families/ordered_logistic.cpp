// The 1-based index of the interval between cutpoints that contains a logistic variable.
#include "runtime/distributions/families/cutpoints.hpp"

namespace conjux::families {

Family ordered_logistic() {
  return {
      .name = "OrderedLogistic",
      .parameters = {{"location"}, {"cuts", Constraint::Real, 1}},
      .domain = Domain::Integer,
      .requirements = require_ascending_cutpoints,
      .support = [](Arguments a) { return Interval{1, count_cutpoints(a) + 1}; },
      .log_density =
          [](const Array& x, Arguments a) {
            const Expr lower_cutpoint = get_cutpoint(a, x.cells - 1);
            const Expr upper_cutpoint = get_cutpoint(a, x.cells);
            return log1m_exp(lower_cutpoint - upper_cutpoint) - softplus(a[0] - upper_cutpoint) -
                   softplus(lower_cutpoint - a[0]);
          },
      .log_cdf = [](const Expr& x, Arguments a,
                    Tail tail) { return -softplus(-compute_tail_offset(tail, get_cutpoint(a, x), a[0])); },
      .draw =
          [](Random& random, Values a, std::span<double> x) {
            const double u = random.uniform();
            const auto cutpoints = a.arrays[1];
            x[0] = static_cast<double>(
                1 + std::lower_bound(cutpoints.begin(), cutpoints.end(), a[0] + std::log(u / (1 - u))) -
                cutpoints.begin());
          },
      .examples = {{{0.5}, {-1, 0.2, 2}}, {{-1}, {0}}},
  };
}

}  // namespace conjux::families
