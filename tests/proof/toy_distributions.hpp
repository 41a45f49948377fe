// Reference densities for the brute-force posteriors.
#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>

#include "tests/proof/brute_force.hpp"

namespace conjux::toy {

inline double log_normal_density(double x, const Arguments& p) {
  const double z = (x - p[0]) / p[1];
  return -0.5 * z * z - std::log(p[1] * std::sqrt(2 * std::numbers::pi));
}
inline double log_beta_function(double a, double b) { return std::lgamma(a) + std::lgamma(b) - std::lgamma(a + b); }
inline double xlogy(double k, double x) { return k == 0 ? 0 : k * std::log(x); }
inline double normal_ccdf(double z) { return 0.5 * std::erfc(z / std::numbers::sqrt2); }

inline Distribution make_point_mass(double value) { return {.centre = value}; }
inline Distribution make_normal(double mean, double sd) {
  return {log_normal_density, {mean, sd}, -kUnbounded, kUnbounded, false, mean, sd};
}

inline Distribution make_truncated_normal(double mean, double sd, double lower, double upper) {
  const double signed_sd = mean > upper ? -sd : sd;  // avoids cancellation in a far tail
  return {log_normal_density,
          {mean, sd},
          lower,
          upper,
          false,
          std::max(lower, mean) + 0.5 * sd,
          1,
          std::log(std::abs(normal_ccdf((lower - mean) / signed_sd) - normal_ccdf((upper - mean) / signed_sd)))};
}

inline Distribution make_censored_normal(double mean, double sd, double upper) {
  Distribution distribution = make_normal(mean, sd);
  distribution.censoring_point = upper;
  distribution.log_censored_mass = std::log(normal_ccdf((upper - mean) / sd));
  return distribution;
}

inline Distribution make_student_t7(double location, double scale) {
  const auto log_density = [](double x, const Arguments& p) {
    return -4 * std::log1p(std::pow((x - p[0]) / p[1], 2) / 7) -
           std::log(p[1] * std::sqrt(7) * 5 * std::numbers::pi / 16);
  };
  return {log_density, {location, scale}, -kUnbounded, kUnbounded, false, location, 1.4 * scale};
}

inline Distribution make_laplace(double location, double scale) {
  const auto log_density = [](double x, const Arguments& p) { return -std::abs(x - p[0]) / p[1] - std::log(2 * p[1]); };
  return {log_density, {location, scale}, -kUnbounded, kUnbounded, false, location, 1.5 * scale};
}

inline Distribution make_uniform(double lower, double upper) {
  return {[](double, const Arguments& p) { return -std::log(p[1] - p[0]); }, {lower, upper}, lower, upper};
}

inline Distribution make_gamma(double shape, double rate) {
  const auto log_density = [](double x, const Arguments& p) {
    return p[0] * std::log(p[1]) + xlogy(p[0] - 1, x) - p[1] * x - std::lgamma(p[0]);
  };
  return {
      log_density, {shape, rate}, 0, kUnbounded, false, 0.8 * shape / rate, std::sqrt(1 / shape + 1 / (shape * shape))};
}

inline Distribution make_inverse_gamma(double shape, double scale) {
  const auto log_density = [](double x, const Arguments& p) {
    return p[0] * std::log(p[1]) - (p[0] + 1) * std::log(x) - p[1] / x - std::lgamma(p[0]);
  };
  return {log_density, {shape, scale}, 0, kUnbounded, false, scale / shape, 1.4 / std::sqrt(shape)};
}

inline Distribution make_log_normal(double mean, double sd) {
  const auto log_density = [](double x, const Arguments& p) {
    return log_normal_density(std::log(x), p) - std::log(x);
  };
  return {log_density, {mean, sd}, 0, kUnbounded, false, std::exp(mean), sd};
}

inline Distribution make_weibull(double shape, double scale) {
  const auto log_density = [](double x, const Arguments& p) {
    return std::log(p[0] / x) + p[0] * std::log(x / p[1]) - std::pow(x / p[1], p[0]);
  };
  return {log_density, {shape, scale}, 0, kUnbounded, false, 0.8 * scale, 1.4 / shape};
}

inline Distribution make_beta(double a, double b) {
  const auto log_density = [](double x, const Arguments& p) {
    return xlogy(p[0] - 1, x) + xlogy(p[1] - 1, 1 - x) - log_beta_function(p[0], p[1]);
  };
  return {log_density, {a, b}, 0, 1};
}

// A beta on (0, width): a Dirichlet's element, given those before it.
inline Distribution make_scaled_beta(double a, double b, double width) {
  const auto log_density = [](double x, const Arguments& p) {
    return make_beta(0, 0).log_density(x / p[2], p) - std::log(p[2]);
  };
  return {log_density, {a, b, width}, 0, width};
}

inline Distribution make_binomial(double n, double probability) {
  const auto log_density = [](double k, const Arguments& p) {
    const double log_coefficient = p[0] == 1 ? 0 : -std::log(p[0] + 1) - log_beta_function(k + 1, p[0] - k + 1);
    return log_coefficient + xlogy(k, p[1]) + xlogy(p[0] - k, 1 - p[1]);
  };
  return {log_density, {n, probability}, 0, n, true};
}

inline Distribution make_poisson(double rate, double lower = 0, double upper = kUnbounded) {
  Distribution distribution{[](double k, const Arguments& p) { return xlogy(k, p[0]) - p[0] - std::lgamma(k + 1); },
                            {rate},
                            lower,
                            upper,
                            true};
  double mass = 0;
  for (double k = lower; k <= upper && upper < kUnbounded; ++k)
    mass += std::exp(distribution.log_density(k, distribution.arguments));
  if (upper < kUnbounded) distribution.log_mass = std::log(mass);
  return distribution;
}

inline Distribution make_negative_binomial(double size, double probability) {
  const auto log_density = [](double k, const Arguments& p) {
    return -log_beta_function(k + 1, p[0]) - std::log(k + p[0]) + p[0] * std::log(p[1]) + xlogy(k, 1 - p[1]);
  };
  return {log_density, {size, probability}, 0, kUnbounded, true};
}

inline Distribution make_categorical(const Arguments& probabilities, double category_count) {
  return {[](double k, const Arguments& p) { return std::log(p[static_cast<std::size_t>(k) - 1]); }, probabilities, 1,
          category_count, true};
}

}  // namespace conjux::toy
