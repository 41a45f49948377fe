// Each generator against its distribution function.
#include "runtime/math/random.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <limits>
#include <numeric>
#include <vector>

#include "runtime/math/special.hpp"
#include "tests/catch.hpp"

namespace conjux {
namespace {

constexpr double kUnbounded = std::numeric_limits<double>::infinity();
constexpr std::size_t kDrawCount = 40000;

// The Kolmogorov-Smirnov statistic exceeds this about once in 8,000 samples.
constexpr double kCriticalValue = 2.2;

// `step` is 1 for counts, whose distribution function jumps.
double compute_ks_statistic(const std::function<double()>& draw, const std::function<double(double)>& cdf,
                            double step = 0) {
  std::vector<double> sample(kDrawCount);
  std::generate(sample.begin(), sample.end(), draw);
  std::sort(sample.data(), sample.data() + kDrawCount);
  double distance = 0;
  for (std::size_t i = 0; i < kDrawCount; i += 20) {
    const auto [first, last] = std::equal_range(sample.data(), sample.data() + kDrawCount, sample[i]);
    const double ecdf_before = static_cast<double>(first - sample.data()) / kDrawCount;
    const double ecdf_after = static_cast<double>(last - sample.data()) / kDrawCount;
    const double deviation =
        std::max(std::abs(cdf(sample[i] - step) - ecdf_before), std::abs(cdf(sample[i]) - ecdf_after));
    if (std::isnan(deviation)) return kUnbounded;
    distance = std::max(distance, deviation);
  }
  return distance * std::sqrt(kDrawCount);
}

}  // namespace

TEST_CASE("every instruction set implements xoshiro256++ and draws the same values") {
  GeneratorState start{};
  std::iota(start.begin(), start.end(), 0x123456789abcdefULL);
  constexpr std::size_t kCount = 64;
  std::vector<double> expected(kCount);
  for (std::size_t lane = 0; lane < kLanes; ++lane) {
    std::array s{start[lane], start[lane + kLanes], start[lane + 2 * kLanes], start[lane + 3 * kLanes]};
    for (std::size_t i = lane; i < kCount; i += kLanes) {
      expected[i] = (static_cast<double>((std::rotl(s[0] + s[3], 23) + s[0]) >> 12) + 0.5) * 0x1p-52;
      s = {s[0] ^ s[1] ^ s[3], s[0] ^ s[1] ^ s[2], s[0] ^ s[2] ^ (s[1] << 17), std::rotl(s[1] ^ s[3], 45)};
    }
  }
  for (const InstructionSet& set : get_supported_instruction_sets()) {
    const auto generate_in_two_calls = [&](Generator generate) {
      GeneratorState state = start;
      std::vector<double> out(kCount);
      generate(state, out.data(), kCount / 2);
      generate(state, out.data() + kCount / 2, kCount / 2);
      return out;
    };
    CHECK(generate_in_two_calls(set.generate_uniforms) == expected);
    const std::vector<double> normals = generate_in_two_calls(set.generate_normals);
    const std::vector<double> exponentials = generate_in_two_calls(set.generate_exponentials);
    for (std::size_t i = 0; i < kCount; ++i) {
      const double radius = std::sqrt(-2 * std::log(expected[i & ~kLanes]));
      const double angle = 2 * std::acos(-1.0) * (expected[i | kLanes] - 0.5);
      CHECK(std::abs(normals[i] - radius * ((i & kLanes) == 0 ? std::cos(angle) : std::sin(angle))) < 2e-14);
      CHECK(std::abs(exponentials[i] / std::log(expected[i]) + 1) < 1e-14);
    }
  }
}

TEST_CASE("the seed and the stream number determine the draws, whether single or in bulk") {
  Random single(1, 2);
  Random bulk(1, 2);
  for (const std::size_t count : {0, 3, 125, 128, 1000, 7}) {
    std::vector<double> expected(count);
    std::vector<double> actual(count);
    std::generate(expected.begin(), expected.end(), [&] { return single.uniform(); });
    bulk.fill_uniform(actual);
    CHECK(actual == expected);
    std::generate(expected.begin(), expected.end(), [&] { return single.normal(); });
    bulk.fill_normal(actual);
    CHECK(actual == expected);
  }
  CHECK(Random(1, 2).uniform() != Random(2, 1).uniform());
  CHECK(Random(1, 2).uniform() != Random(1, 3).uniform());
}

TEST_CASE("continuous draws follow their distributions") {
  Random random(3, 0);
  CHECK(compute_ks_statistic([&] { return random.uniform(); }, [](double x) { return x; }) < kCriticalValue);
  CHECK(compute_ks_statistic([&] { return random.normal(); }, special::phi) < kCriticalValue);
  CHECK(compute_ks_statistic([&] { return random.exponential(); }, [](double x) { return -std::expm1(-x); }) <
        kCriticalValue);
  for (const double shape : {0.05, 0.9, 1.0, 2.5, 100.0, 1e8}) {
    CAPTURE(shape);
    CHECK(compute_ks_statistic([&] { return random.gamma(shape); },
                               [=](double x) { return std::exp(special::log_gamma_p(shape, x)); }) < kCriticalValue);
  }
  for (const auto& [a, b] : {std::pair{0.5, 0.5}, {2, 7}, {0.02, 3}, {1e4, 1}}) {
    CAPTURE(a, b);
    CHECK(compute_ks_statistic([&, a = a, b = b] { return random.beta(a, b); },
                               [a = a, b = b](double x) { return std::exp(special::log_beta_i(a, b, x)); }) <
          kCriticalValue);
  }
}

TEST_CASE("tiny shapes neither underflow nor leave the support") {
  Random random(4, 0);
  // As the shape tends to 0, shape * log(draw) tends to minus an exponential, and a beta to a Bernoulli.
  CHECK(compute_ks_statistic([&] { return 1e-6 * random.log_gamma(1e-6); }, [](double x) { return std::exp(x); }) <
        kCriticalValue);
  CHECK(compute_ks_statistic([&] { return std::round(random.beta(1e-6, 3e-6)); },
                             [](double k) { return std::clamp(0.75 * (k + 1), 0.0, 1.0); }, 1) < kCriticalValue);
  for (int i = 0; i < 20; ++i) {
    const double p = random.beta(1e-6, 1e-6);
    CHECK(std::isfinite(std::log(random.gamma(1e-6)) + std::log(p) + std::log(1 - p)));
  }
}

TEST_CASE("counts follow their distributions") {
  Random random(5, 0);
  CHECK(compute_ks_statistic([&] { return static_cast<double>(random.below(7)); }, [](double k) { return (k + 1) / 7; },
                             1) < kCriticalValue);
  for (const double rate : {0.1, 9.9, 10.0, 47.3, 1e6}) {
    CAPTURE(rate);
    CHECK(compute_ks_statistic([&] { return random.poisson(rate); },
                               [=](double k) { return k < 0 ? 0 : std::exp(special::log_gamma_q(k + 1, rate)); },
                               1) < kCriticalValue);
  }
  for (const auto& parameters : {std::pair{1.0, 0.3}, {19, 0.5}, {20, 0.5}, {100, 0.87}, {1e6, 2e-6}, {1e6, 0.2}}) {
    const double n = parameters.first;
    const double p = parameters.second;
    CAPTURE(n, p);
    const auto cdf = [=](double k) -> double {
      if (k < 0) return 0;
      return k < n ? std::exp(special::log_beta_i(n - k, k + 1, 1 - p)) : 1;
    };
    CHECK(compute_ks_statistic([&] { return random.binomial(n, p); }, cdf, 1) < kCriticalValue);
  }
  CHECK(compute_ks_statistic([&] { return (random.poisson(1e14) - 1e14) / 1e7; }, special::phi) < kCriticalValue);
  CHECK(compute_ks_statistic([&] { return (random.binomial(4e14, 0.5) - 2e14) / 1e7; }, special::phi) < kCriticalValue);
}

TEST_CASE("truncated normals follow their distribution, far out and on narrow intervals") {
  Random random(6, 0);
  for (const auto& bounds : {std::pair{-kUnbounded, kUnbounded},
                             {-1, 1.2},
                             {-0.1, kUnbounded},
                             {0.2, 3},
                             {0.6, 2},
                             {40, kUnbounded},
                             {40, 40.01},
                             {40, 40.1},
                             {-kUnbounded, -3},
                             {-2, 0.5},
                             {1, 1 + 1e-6}}) {
    const double lower = bounds.first;
    const double upper = bounds.second;
    CAPTURE(lower, upper);
    const auto compute_mass_below = [=](double x) {
      return -std::expm1(special::log_phi(-x) - special::log_phi(-lower));
    };
    CHECK(compute_ks_statistic([&] { return random.truncated_normal(lower, upper); },
                               [=](double x) { return compute_mass_below(x) / compute_mass_below(upper); }) <
          kCriticalValue);
  }
}

TEST_CASE("degenerate parameters give the one possible value, and invalid ones NaN") {
  Random random(7, 0);
  CHECK(random.poisson(0) == 0);
  CHECK(random.binomial(0, 0.3) == 0);
  CHECK(random.binomial(5, 0) == 0);
  CHECK(random.binomial(5, 1) == 5);
  CHECK(random.truncated_normal(2, 2) == 2);
  CHECK(random.truncated_normal(1e200, kUnbounded) == 1e200);
  for (const double invalid : {-1.0, kUnbounded, std::nan("")}) {
    CHECK(std::isnan(random.gamma(invalid)));
    CHECK(std::isnan(random.beta(1, invalid)));
    CHECK(std::isnan(random.poisson(invalid)));
    CHECK(std::isnan(random.binomial(invalid, 0.5)));
    CHECK(std::isnan(random.binomial(3, invalid)));
    CHECK(std::isnan(random.truncated_normal(invalid, -2)));
  }
}

}  // namespace conjux
