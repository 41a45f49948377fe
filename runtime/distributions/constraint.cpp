#include "runtime/distributions/constraint.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/distributions/cholesky.hpp"

namespace conjux {
namespace {

bool is_integer(double x) { return std::isfinite(x) && x == std::floor(x); }

bool is_simplex(std::span<const double> values) {
  return std::all_of(values.begin(), values.end(), [](double x) { return x >= 0; }) &&
         std::abs(std::accumulate(values.begin(), values.end(), 0.0) - 1) <= 1e-6;
}

}  // namespace

Position find_first_violation(Constraint constraint, std::span<const double> values, std::size_t row_size) {
  const auto check_elements = [&](auto predicate) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (!predicate(values[i])) return static_cast<Position>(i / row_size);
    }
    return kInvalidIndex;
  };
  const auto check_rows = [&](auto predicate) {
    for (std::size_t row = 0; row * row_size < values.size(); ++row) {
      if (!predicate(values.subspan(row * row_size, row_size))) return static_cast<Position>(row);
    }
    return kInvalidIndex;
  };
  switch (constraint) {
    case Constraint::Any:
      return check_elements([](double x) { return !std::isnan(x); });
    case Constraint::Real:
      return check_elements([](double x) { return std::isfinite(x); });
    case Constraint::Positive:
      return check_elements([](double x) { return x > 0 && x < kInfinity; });
    case Constraint::NonNegative:
      return check_elements([](double x) { return x >= 0 && x < kInfinity; });
    case Constraint::Probability:
      return check_elements([](double x) { return x >= 0 && x <= 1; });
    case Constraint::Integer:
      return check_elements([](double x) { return is_integer(x); });
    case Constraint::Count:
      return check_elements([](double x) { return x >= 0 && is_integer(x); });
    case Constraint::Simplex:
      return check_rows(is_simplex);
    case Constraint::PositiveDefinite:
      break;
  }
  return check_rows([](std::span<const double> matrix) { return Cholesky::get_cached(matrix).is_valid(); });
}

bool satisfies_constraint(Constraint constraint, std::span<const double> values) {
  return find_first_violation(constraint, values, values.size()) == kInvalidIndex;
}

Expr meets_requirements(const Family& family, Arguments arguments) {
  Expr all_satisfied = 1;
  if (!family.requirements) return all_satisfied;
  for (const Requirement& requirement : family.requirements(arguments)) {
    all_satisfied =
        all_satisfied * reduce(Op::Min, map(requirement.low, requirement.high, requirement.strict ? less : less_equal));
  }
  return all_satisfied;
}

}  // namespace conjux
