// An observable function: the number of cutpoints below t.
#include "runtime/distributions/families/cutpoints.hpp"

namespace conjux::families {

Family interval() {
  return {
      .name = "Interval",
      .parameters = {{"t"}, {"cuts", Constraint::Any, 1}},
      .domain = Domain::Integer,
      .requirements = require_ascending_cutpoints,
      .support = [](Arguments a) { return Interval{0, count_cutpoints(a)}; },
      .log_density = [](const Array&, Arguments) { return Expr(0); },
      .determined = [](Arguments a) { return sum(map(a.arrays[1], make_scalar(a[0]), less)); },
      .implies =
          [](const Expr& x, Arguments a) {
            return std::vector<Requirement>{
                {make_scalar(get_cutpoint(a, x)), make_scalar(a[0]), "t is not above the cut before that interval",
                 true},
                {make_scalar(a[0]), make_scalar(get_cutpoint(a, x + 1)), "t is above the cut after that interval"}};
          },
      .examples = {{{1.5}, {0, 1, 2}}, {{3}, {3}}},
  };
}

}  // namespace conjux::families
