// One scalar distribution with numeric arguments. What its family lacks in closed form is computed numerically.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "runtime/distributions/distribution.hpp"

namespace conjux {

// Not thread-safe. Construction compiles the family's expressions; `set_arguments` is cheap.
class Univariate {
 public:
  // `sizes` has the number of values in each argument; without it, all are scalars.
  explicit Univariate(const Family& family, std::vector<std::size_t> sizes = {});
  Univariate(Univariate&&) noexcept;
  Univariate& operator=(Univariate&&) noexcept;
  ~Univariate();

  // The arguments, and the interval to which the distribution is truncated and renormalised.
  void set_arguments(Values arguments, double lower = -kInfinity, double upper = kInfinity);
  void set_arguments(std::span<const double> scalars, double lower = -kInfinity, double upper = kInfinity);

  // Whether the arguments meet the family's constraints and requirements, and the interval has some mass.
  [[nodiscard]] bool is_valid();
  [[nodiscard]] bool is_truncated();       // whether the interval excludes part of the family's support
  [[nodiscard]] double get_lower_bound();  // of the support, after truncation
  [[nodiscard]] double get_upper_bound();

  double log_density(double x);  // -inf outside the support
  double log_cdf(double x, Tail tail = Tail::Lower);
  double quantile(double p);
  double draw(Random& random);

  // NaN where they do not exist, or a mode is not unique.
  double compute_mean();
  double compute_variance();
  double compute_mode();

  // The integral or sum of the density as the family gives it, without truncation: 1 if it is normalised.
  double compute_total_mass();
  // Whether the quadrature of the density can have missed no mode.
  [[nodiscard]] bool is_quadrature_verified();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

// As expressions, row by row, for what has no closed form. The first ignores truncation.
Expr numerical_log_cdf(const Distribution& distribution, const Expr& x, Tail tail);
Expr numerical_quantile(const Distribution& distribution, const Expr& p);

}  // namespace conjux
