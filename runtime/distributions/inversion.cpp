#include "runtime/distributions/inversion.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <numeric>

namespace conjux {
namespace {

constexpr double kMaxDouble = std::numeric_limits<double>::max();

// The midpoint in the ordering of doubles, so that 64 bisections resolve any bracket.
double bitwise_midpoint(double a, double b) {
  const auto to_ordinal = [](double x) { return std::bit_cast<std::int64_t>(std::abs(x)) * (x < 0 ? -1 : 1); };
  const std::int64_t middle = std::midpoint(to_ordinal(a), to_ordinal(b));
  return std::bit_cast<double>(std::abs(middle)) * (middle < 0 ? -1 : 1);
}

template <class Predicate>
double find_first_integer(Predicate has_reached, double lower, double upper, double initial_guess) {
  double last_unreached = lower - 1;
  double result = upper;
  double x = std::floor(initial_guess);
  for (double step = 1; x > last_unreached && x < result; step *= 2) {
    const bool is_reached = has_reached(x);
    (is_reached ? result : last_unreached) = x;
    step = std::max(step, std::abs(x) * 1e-15);
    x += is_reached ? -step : step;
    if (!(x > last_unreached && x < result)) x = std::floor(std::midpoint(last_unreached, result));
  }
  return result;
}

}  // namespace

double invert_cdf(const UnivariateDensity& density, const std::function<double(double)>& log_cdf, Tail tail,
                  double target, double initial_guess) {
  constexpr int kMaxPureNewtonSteps = 8;
  const double sign = tail == Tail::Lower ? 1 : -1;
  double low = std::max(density.lower, -kMaxDouble);
  double high = std::min(density.upper, kMaxDouble);
  if (density.is_discrete) {
    const auto has_reached = [&](double x) { return sign * (log_cdf(x) - target) > -1e-12; };
    const double start = std::isfinite(initial_guess) ? initial_guess : 0;
    return find_first_integer(has_reached, low, high, std::max(low, std::min(start, high - 1)));
  }
  // Newton's method on the log CDF, from the best point so far; if it converges slowly, every other step is a
  // bisection.
  double x = initial_guess > low && initial_guess < high ? initial_guess : bitwise_midpoint(low, high);
  double min_residual = kInfinity;
  double proposal = kNaN;
  for (int step = 0; x > low && x < high; ++step) {
    const double log_probability = log_cdf(x);
    if (std::isnan(log_probability)) return kNaN;
    const double residual = sign * (log_probability - target);
    if (residual == 0) return x;
    (residual > 0 ? high : low) = x;
    if (std::abs(residual) < min_residual) {
      min_residual = std::abs(residual);
      proposal = x - residual * std::exp(log_probability - density.log_density(x));
      if (min_residual < 1e-8 && proposal >= low && proposal <= high) return proposal;
    }
    const bool use_newton = (step < kMaxPureNewtonSteps || step % 2 == 0) && proposal > low && proposal < high;
    x = use_newton ? proposal : bitwise_midpoint(low, high);
  }
  return high;
}

}  // namespace conjux
