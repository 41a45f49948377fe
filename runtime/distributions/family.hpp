// A family of distributions: its log density as an expression, and its optional closed forms.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/expr/array.hpp"
#include "runtime/math/random.hpp"
#include "runtime/types/family.hpp"

namespace conjux {

// A family's arguments as expressions, each in its standard parameterisation.
struct Arguments {
  std::span<const Array> arrays;
  const Expr& operator[](std::size_t k) const { return arrays[k].cells; }
};

// The numeric values of the arguments, for one row.
struct Values {
  std::span<const std::span<const double>> arrays;
  double operator[](std::size_t k) const { return arrays[k][0]; }
};

struct Interval {
  Expr lower = -kInfinity;
  Expr upper = kInfinity;
};

// low <= high, in each element.
struct Requirement {
  Array low;
  Array high;
  std::string text;  // "lower must be below upper"
  bool strict = false;
};

// The result of conjugacy analysis: log density = sum of coefficient * statistic, on `support`.
struct CollectedCoefficients {
  std::span<const Array> coefficients;  // in the family's order; zero for a statistic that did not occur
  Interval support;
  double power = 0;  // the exponent that matched a NaN power
  const Expr& operator[](std::size_t k) const { return coefficients[k].cells; }
};

}  // namespace conjux
