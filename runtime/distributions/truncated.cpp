#include "runtime/distributions/truncated.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "runtime/expr/expr.hpp"
#include "runtime/math/special.hpp"

namespace conjux {
namespace {

constexpr double kMinPositive = std::numeric_limits<double>::min();

// Untruncated draws to try before building a rejection envelope, which costs more but works on any interval.
constexpr int kMaxDirectAttempts = 3;

// One side of a rejection envelope over a log-concave density: constant up to `flat_width`, then along the chord.
struct EnvelopeSide {
  double flat_width;
  double log_density_drop;  // at `flat_width`
  double tail_area;         // beyond `flat_width`
};

template <class Potential>
EnvelopeSide make_envelope_side(Potential potential, double initial_width, double max_width) {
  double flat_width = std::min(initial_width, max_width);
  double log_density_drop = potential(flat_width);
  while (log_density_drop > 2 && flat_width > kMinPositive) log_density_drop = potential(flat_width /= 2);
  while (log_density_drop < 0.5 && flat_width < max_width)
    log_density_drop = potential(flat_width = std::min(2 * flat_width, max_width));
  return {flat_width, log_density_drop,
          flat_width < max_width ? std::exp(-log_density_drop) * flat_width / log_density_drop : 0};
}

// A draw from [lower, upper] with density exp(-potential), where `potential` is convex and has its minimum, 0, at 0
// (after Devroye 1986, VII.2).
template <class Potential>
double draw_log_concave(Random& random, Potential potential, double initial_width, double lower, double upper) {
  const EnvelopeSide left = make_envelope_side([&](double t) { return potential(-t); }, initial_width, -lower);
  const EnvelopeSide right = make_envelope_side(potential, initial_width, upper);
  const double total_flat_width = left.flat_width + right.flat_width;
  while (true) {
    const double u = random.uniform() * (total_flat_width + left.tail_area + right.tail_area);
    double t = u - left.flat_width;
    double envelope = 0;
    if (u > total_flat_width) {
      const bool is_left_tail = u < total_flat_width + left.tail_area;
      const EnvelopeSide& side = is_left_tail ? left : right;
      envelope = side.log_density_drop + random.exponential();
      t = (is_left_tail ? -side.flat_width : side.flat_width) * envelope / side.log_density_drop;
    }
    if (!(t < lower || t > upper || potential(t) - envelope > random.exponential())) return t;
  }
}

double logit(double p) { return std::log(p) - std::log1p(-p); }

}  // namespace

double draw_truncated_exponential(Random& random, double lower, double upper) {
  lower = std::max(lower, 0.0);
  if (!(lower <= upper)) return kNaN;
  return lower + (std::isinf(upper) ? random.exponential() : -std::log1p(random.uniform() * std::expm1(lower - upper)));
}

// The logarithm of a gamma variable has a log-concave density, whatever the shape.
double draw_truncated_gamma(Random& random, double shape, double lower, double upper) {
  lower = std::max(lower, 0.0);
  if (!(lower < upper)) return lower == upper ? lower : kNaN;
  for (int i = 0; i < kMaxDirectAttempts; ++i) {
    const double x = random.gamma(shape);
    if (!(x < lower || x > upper)) return x;
  }
  const double mode = std::clamp(shape, lower, upper);
  const auto potential = [=](double t) { return mode * std::expm1(t) - shape * t; };
  const double initial_width = 1 / (std::abs(shape - mode) + std::sqrt(mode));
  const double t = draw_log_concave(random, potential, initial_width, std::log(lower / mode), std::log(upper / mode));
  return std::clamp(std::max(mode * std::exp(t), kMinPositive), lower, upper);
}

// The logit of a beta variable has a log-concave density, whatever the shapes.
double draw_truncated_beta(Random& random, double a, double b, double lower, double upper) {
  lower = std::max(lower, 0.0);
  upper = std::min(upper, 1.0);
  if (!(lower < upper)) return lower == upper ? lower : kNaN;
  for (int i = 0; i < kMaxDirectAttempts; ++i) {
    const double x = random.beta(a, b);
    if (!(x < lower || x > upper)) return x;
  }
  const double first = logit(lower);
  const double last = logit(upper);
  const double mode = std::clamp(std::log(a / b), first, last);
  const auto negative_log_density = [=](double y) { return a * special::softplus(-y) + b * special::softplus(y); };
  const auto potential = [&, minimum = negative_log_density(mode)](double t) {
    return negative_log_density(mode + t) - minimum;
  };
  const double p = special::inv_logit(mode);
  const double initial_width = 1 / (std::abs(a - (a + b) * p) + std::sqrt((a + b) * p * special::inv_logit(-mode)));
  const double x =
      special::inv_logit(mode + draw_log_concave(random, potential, initial_width, first - mode, last - mode));
  return std::clamp(std::clamp(x, kMinPositive, 1 - 0x1p-53), lower, upper);
}

}  // namespace conjux
