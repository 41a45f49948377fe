// Interval arithmetic with forward-mode differentiation. Bounds are not rounded outwards.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "runtime/math/operation.hpp"

namespace conjux {

struct Bounds {
  double lower = -std::numeric_limits<double>::infinity();
  double upper = std::numeric_limits<double>::infinity();

  [[nodiscard]] bool is_empty() const { return !(lower <= upper); }
  [[nodiscard]] bool is_point() const { return lower == upper; }
  [[nodiscard]] bool contains(double x) const { return lower <= x && x <= upper; }
  [[nodiscard]] double get_min_magnitude() const { return std::max({lower, -upper, 0.0}); }
  [[nodiscard]] double get_max_magnitude() const { return std::max(-lower, upper); }
  // The smallest bounds that contain both. NaN is ignored.
  friend Bounds operator|(const Bounds& a, const Bounds& b) {
    return a.is_empty() ? b : b.is_empty() ? a : Bounds{std::min(a.lower, b.lower), std::max(a.upper, b.upper)};
  }
};

// Bounds on a function of one variable, and on its derivative, over an interval of that variable.
struct Enclosure {
  Bounds value;  // empty if the function is NaN throughout
  Bounds slope;  // unbounded if it may be discontinuous
  // The largest factor by which the argument of a transcendental operation varies; infinite unless all are smooth.
  double variation = 1;
  bool may_be_nan = false;
  bool is_estimated = false;  // whether an operation without bounds was sampled instead
  // The values at the ends of the interval; NaN if unknown.
  double left = std::numeric_limits<double>::quiet_NaN();
  double right = std::numeric_limits<double>::quiet_NaN();

  static Enclosure make_constant(double x) { return {{x, x}, {0, 0}, 1, std::isnan(x), false, x, x}; }
  static Enclosure make_variable(const Bounds& x) { return {x, {1, 1}, 1, false, false, x.lower, x.upper}; }

  // Narrows `value` by the mean value theorem, which helps where the variable occurs in several operands.
  void tighten(double interval_width);
};

// Operands past the arity of `op` must repeat an earlier one.
Enclosure enclose_operation(Op op, const Enclosure& a, const Enclosure& b, const Enclosure& c);
// A function that may switch between `a` and `b`.
Enclosure enclose_either(const Enclosure& a, const Enclosure& b);

}  // namespace conjux
