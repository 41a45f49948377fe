// The fields of a family of distributions. To define a family, include runtime/distributions/families/common.hpp.
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "runtime/types/data.hpp"

namespace conjux {

class Expr;
class Random;
struct Arguments;
struct Array;
struct CollectedCoefficients;
struct Interval;
struct Requirement;
struct Values;

enum class Constraint : std::uint8_t {
  Any,  // infinities too
  Real,
  Positive,
  NonNegative,
  Probability,
  Integer,
  Count,
  Simplex,
  PositiveDefinite,
};

// An alternative form of a parameter, such as `sd` for `prec`. Both functions receive all the arguments, with this one
// in the parameterisation that they convert from.
struct Parameterisation {
  std::string name;
  Constraint constraint = Constraint::Real;
  std::function<Array(Arguments)> to_standard;
  std::function<Array(Arguments)> from_standard;
};

struct Parameter {
  std::string name;
  Constraint constraint = Constraint::Real;
  int rank = 0;  // 1 for a vector, 2 for a matrix
  std::vector<Parameterisation> parameterisations;
  bool must_be_named = false;  // where conventions differ
};

enum class Domain : std::uint8_t { Real, Integer, Simplex, PositiveDefinite, Correlation };
enum class Tail : std::uint8_t { Lower, Upper };  // P(X <= x), P(X > x)

// A function of the variable x that a log density can be linear in. Of a vector it is elementwise; of a matrix,
// Log is the log determinant and Power -1 the inverse.
struct Statistic {
  enum class Kind : std::uint8_t { Power, Log, Log1m, LogSquared };
  Kind kind = Kind::Power;
  double power = 0;  // NaN in a family's list matches any one power
  friend auto operator<=>(const Statistic&, const Statistic&) = default;
};

// How to recognise the family from the terms of a log density.
struct Recognition {
  std::vector<Statistic> statistics;
  std::size_t required_count = 0;  // this many leading statistics must occur
  std::function<std::vector<Array>(const CollectedCoefficients&)> arguments;
};

// A scalar distribution with numeric arguments, in their standard parameterisation.
struct DistributionInstance {
  std::string family;
  std::vector<double> arguments;
};

struct Family {
  std::string name;
  std::vector<Parameter> parameters;
  Domain domain = Domain::Real;
  int rank = 0;
  bool proper = true;

  // The shape of one value, for a family of rank 1 or 2.
  std::function<Shape(Arguments)> shape;
  // What the arguments must satisfy beyond each one's own constraint.
  std::function<std::vector<Requirement>(Arguments)> requirements;
  // The support of each element. If absent: the real line.
  std::function<Interval(Arguments)> support;
  // The sum of the elements of a vector, if that is fixed.
  std::function<Expr(Arguments)> total;

  // Includes the normalising constant. Defined for x inside the support and valid arguments.
  std::function<Expr(const Array& x, Arguments)> log_density;
  // The same density in a slower form whose terms do not cancel. It is used where one of the first `shape_count`
  // parameters, which are shapes or counts, or a discrete x is large.
  std::function<Expr(const Array& x, Arguments)> stable_log_density;
  std::size_t shape_count = 0;
  // For x inside the support and below its upper bound. If absent: computed by quadrature or summation.
  std::function<Expr(const Expr& x, Arguments, Tail)> log_cdf;
  // If absent: inverse transform sampling.
  std::function<void(Random&, Values, std::span<double> x)> draw;
  // A draw truncated to [lower, upper], where there is a faster method than rejection or inversion.
  std::function<double(Random&, Values, double lower, double upper)> draw_between;

  // Elementwise for a vector or matrix; NaN where undefined. If absent: computed numerically for a scalar.
  std::function<Expr(Arguments)> mean;
  std::function<Expr(Arguments)> variance;
  std::function<Expr(Arguments)> mode;
  // The marginal distribution of one element of a vector or matrix, where that is a named family.
  std::function<std::optional<DistributionInstance>(Values, std::size_t element)> marginal;

  // For a variable, or its logarithm, in a location-scale family.
  std::function<std::pair<Expr, Expr>(Arguments)> location_and_scale;
  std::function<std::pair<Expr, Expr>(Arguments)> location_and_scale_of_log;
  std::optional<Recognition> recognition;
  // Replaces numerically unstable arguments with stable ones that give the same distribution.
  std::function<void(std::vector<Array>&)> steady;

  // For an observable function, which is deterministic where it is not observed: its value, and the constraints that an
  // observation x puts on the arguments.
  std::function<Expr(Arguments)> determined;
  std::function<std::vector<Requirement>(const Expr& x, Arguments)> implies;

  // Valid arguments for the tests and self-checks: each example has the values of every parameter, matrices square.
  std::vector<std::vector<std::vector<double>>> examples;

  [[nodiscard]] bool is_discrete() const { return domain == Domain::Integer; }
  [[nodiscard]] Interval get_support(Arguments arguments) const;
};

}  // namespace conjux
