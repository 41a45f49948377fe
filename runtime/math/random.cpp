// Seeding, and the generators that are built on uniform, normal and exponential draws.
#include "runtime/math/random.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "runtime/math/special.hpp"

namespace conjux {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr double kMinPositive = std::numeric_limits<double>::min();

// Below this mean a count is drawn by inversion; at or above it, Hörmann's envelopes are valid.
constexpr double kInversionLimit = 10;

std::uint64_t next_split_mix(std::uint64_t& state) {
  std::uint64_t bits = state += 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

// Marsaglia and Tsang (2000), for shape >= 1.
double draw_marsaglia_tsang(Random& random, double shape) {
  const double centre = shape - 1.0 / 3;
  const double scale = 1 / std::sqrt(9 * centre);
  while (true) {
    const double x = random.normal();
    const double t = scale * x;
    if (t <= -1) continue;
    const double square = x * x;
    const double threshold = random.exponential();
    const double clamped = 1 + 0.5 * (t - std::abs(t));  // min(1, 1 + t), without an unpredictable branch
    // Squeeze: the log acceptance ratio is at least -x^4 / (108 centre clamped), which avoids nearly every logarithm.
    if (threshold * 108 * centre * clamped > square * square ||
        -threshold < 0.5 * square + centre * (3 * std::log1p(t) - t * (3 + t * (3 + t)))) {
      return centre * (1 + t) * (1 + t) * (1 + t);
    }
  }
}

// A count with P(0) = `mass_at_zero` and P(k) / P(k - 1) = ratio(k).
template <class Ratio>
double draw_count_by_inversion(Random& random, double mass_at_zero, Ratio ratio) {
  while (true) {  // repeats only if rounding left the draw above the total mass
    double remaining = random.uniform();
    double mass = mass_at_zero;
    for (int k = 0; mass > 0; mass *= ratio(++k)) {
      remaining -= mass;
      if (remaining <= 0) return k;
    }
  }
}

// The hat of Hörmann's transformed rejection (1993): count = floor((2 a / (1/2 - |u|) + b) u + mean + shift).
struct Envelope {
  double a;
  double b;
  double mean;
  double shift;
  double scale;
  double squeeze_threshold;
  double max_count;
};

template <class LogMass>
double draw_count_by_rejection(Random& random, const Envelope& envelope, LogMass log_mass) {
  const double integer_part = std::floor(envelope.mean);
  const double offset = envelope.mean - integer_part + envelope.shift;
  while (true) {
    const double u = random.uniform() - 0.5;
    const double v = random.uniform();
    const double margin = 0.5 - std::abs(u);
    const double count = integer_part + std::floor((2 * envelope.a / margin + envelope.b) * u + offset);
    if (count < 0 || count > envelope.max_count) continue;
    if (margin >= 0.07 && v <= envelope.squeeze_threshold) return count;
    if (std::log(v * envelope.scale / (envelope.a / (margin * margin) + envelope.b)) <= log_mass(count)) return count;
  }
}

// For p <= 1/2.
double draw_binomial_small_p(Random& random, double n, double p) {
  const double mean = n * p;
  const double q = 1 - p;
  if (mean < kInversionLimit) {
    return draw_count_by_inversion(random, std::exp(n * std::log1p(-p)),
                                   [=, odds = p / q](int k) { return (n - k + 1) / k * odds; });
  }
  const double sd = std::sqrt(mean * q);
  const double b = 1.15 + 2.53 * sd;
  const Envelope envelope{.a = -0.0873 + 0.0248 * b + 0.01 * p,
                          .b = b,
                          .mean = mean,
                          .shift = 0.5,
                          .scale = (2.83 + 5.1 / b) * sd,
                          .squeeze_threshold = 0.92 - 4.2 / b,
                          .max_count = n};
  const auto log_weight = [=](double k) { return special::log_poisson(k, mean) + special::log_poisson(n - k, n * q); };
  return draw_count_by_rejection(random, envelope,
                                 [&](double k) { return log_weight(k) - log_weight(std::floor(mean + p)); });
}

// Robert (1995), for lower < upper and |lower| <= upper. Each proposal is accepted over a third of the time.
double draw_reflected_truncated_normal(Random& random, double lower, double upper) {
  const double mode = std::max(lower, 0.0);
  if ((upper - mode) * (upper + mode) <= 2) {
    while (true) {
      const double x = std::min(lower + (upper - lower) * random.uniform(), upper);
      if ((x - mode) * (x + mode) <= 2 * random.exponential()) return x;
    }
  }
  if (lower < 0.5) {
    while (true) {
      const double x = lower < 0 ? random.normal() : std::abs(random.normal());
      if (x >= lower && x <= upper) return x;
    }
  }
  const double scale = 2 / (lower + std::sqrt(lower * lower + 4));
  while (true) {
    const double excess = scale * random.exponential();
    if (lower + excess <= upper && (excess - scale) * (excess - scale) <= 2 * random.exponential())
      return lower + excess;
  }
}

}  // namespace

Random::Random(std::uint64_t seed, std::uint64_t stream) {
  std::uint64_t key = next_split_mix(seed) ^ stream;
  std::uint64_t source = next_split_mix(key);
  for (std::uint64_t& word : state_) word = next_split_mix(source);
  const InstructionSet& simd = get_best_instruction_set();
  uniforms_.generate = simd.generate_uniforms;
  normals_.generate = simd.generate_normals;
  exponentials_.generate = simd.generate_exponentials;
}

void Random::fill_from_buffer(Buffer& buffer, std::span<double> out) {
  while (!out.empty()) {
    if (buffer.used_count == kBufferSize) {
      const std::size_t direct_count = (out.size() - 1) / kBufferSize * kBufferSize;
      if (direct_count > 0) buffer.generate(state_, out.data(), direct_count);
      out = out.subspan(direct_count);
      buffer.generate(state_, buffer.values.data(), kBufferSize);
      buffer.used_count = 0;
    }
    const std::size_t copy_count = std::min(out.size(), kBufferSize - buffer.used_count);
    std::copy_n(buffer.values.data() + buffer.used_count, copy_count, out.data());
    buffer.used_count += copy_count;
    out = out.subspan(copy_count);
  }
}

double Random::gamma(double shape) {
  if (shape >= 1 && std::isfinite(shape)) return draw_marsaglia_tsang(*this, shape);
  return std::max(std::exp(log_gamma(shape)), kMinPositive);
}

double Random::log_gamma(double shape) {
  if (!(shape > 0 && std::isfinite(shape))) return kNan;
  if (shape >= 1) return std::log(draw_marsaglia_tsang(*this, shape));
  const double log_shifted_draw = std::log(draw_marsaglia_tsang(*this, shape + 1));
  return log_shifted_draw - exponential() / shape;
}

double Random::beta(double a, double b) {
  const bool use_log_scale = a < 1 || b < 1;
  const double x = use_log_scale ? log_gamma(a) : gamma(a);
  const double y = use_log_scale ? log_gamma(b) : gamma(b);
  return std::clamp(use_log_scale ? special::inv_logit(x - y) : x / (x + y), kMinPositive, 1 - 0x1p-53);
}

double Random::poisson(double rate) {
  if (!(rate >= 0 && std::isfinite(rate))) return kNan;
  if (rate < kInversionLimit) return draw_count_by_inversion(*this, std::exp(-rate), [=](int k) { return rate / k; });
  const double b = 0.931 + 2.53 * std::sqrt(rate);
  const Envelope envelope{.a = -0.059 + 0.02483 * b,
                          .b = b,
                          .mean = rate,
                          .shift = 0.43,
                          .scale = 1.1239 + 1.1328 / (b - 3.4),
                          .squeeze_threshold = 0.9277 - 3.6224 / (b - 2),
                          .max_count = std::numeric_limits<double>::max()};
  return draw_count_by_rejection(*this, envelope, [=](double k) { return special::log_poisson(k, rate); });
}

double Random::binomial(double n, double p) {
  if (!(n >= 0 && std::isfinite(n) && n == std::floor(n) && p >= 0 && p <= 1)) return kNan;
  return p <= 0.5 ? draw_binomial_small_p(*this, n, p) : n - draw_binomial_small_p(*this, n, 1 - p);
}

double Random::truncated_normal(double lower, double upper) {
  if (!(lower < upper)) return lower == upper ? lower : kNan;
  return -lower > upper ? -draw_reflected_truncated_normal(*this, -upper, -lower)
                        : draw_reflected_truncated_normal(*this, lower, upper);
}

}  // namespace conjux
