// An observable function: t rounded to `digits` decimal places, with ties to even.
#include "runtime/distributions/families/common.hpp"
#include "runtime/expr/rounding.hpp"

namespace conjux::families {
namespace {

Expr is_odd(const Expr& integer) { return integer - 2 * floor(0.5 * integer); }

}  // namespace

Family round() {
  return {
      .name = "Round",
      .parameters = {{"t"}, {"digits", Constraint::Integer}},
      .log_density = [](const Array&, Arguments) { return Expr(0); },
      .determined = [](Arguments a) { return round_to_digits(a[0], a[1]); },
      .implies =
          [](const Expr& x, Arguments a) {
            const Expr scale = pow(10, a[1]);
            const Expr units = floor(x * scale + 0.5);
            // A tie never rounds to an odd digit, so the interval of an odd digit excludes its endpoints.
            const Expr half_width = 0.5 - 1e-9 * is_odd(units);
            return std::vector<Requirement>{
                {make_scalar((units - half_width) / scale), make_scalar(a[0]), "t is too small to round to it"},
                {make_scalar(a[0]), make_scalar((units + half_width) / scale), "t is too large to round to it"},
                {make_scalar(abs(x * scale - units)), make_scalar(1e-6 + 1e-14 * abs(units)),
                 "it has more digits than the rounding leaves"}};
          },
      .examples = {{{2.5}, {0}}, {{-1.237}, {2}}, {{135}, {-1}}},
  };
}

}  // namespace conjux::families
