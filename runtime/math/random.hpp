// A stream of random numbers, determined by its seed and its stream number.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "runtime/math/instruction_set.hpp"

namespace conjux {

// Parameters outside a distribution's domain give NaN.
class Random {
 public:
  Random(std::uint64_t seed, std::uint64_t stream);

  double uniform() { return take_next(uniforms_); }  // in the open interval (0, 1)
  double normal() { return take_next(normals_); }
  double exponential() { return take_next(exponentials_); }
  std::size_t below(std::size_t n) { return static_cast<std::size_t>(uniform() * static_cast<double>(n)); }

  // The values that repeated single draws would give.
  void fill_uniform(std::span<double> out) { fill_from_buffer(uniforms_, out); }
  void fill_normal(std::span<double> out) { fill_from_buffer(normals_, out); }

  // A draw that would round to the boundary of the support is clamped just inside, where its logarithm is finite.
  double gamma(double shape);
  double beta(double a, double b);

  // The logarithm of a gamma draw, accurate even where the draw itself underflows.
  double log_gamma(double shape);

  double poisson(double rate);
  double binomial(double n, double p);

  // A standard normal truncated to [lower, upper]; either may be infinite.
  double truncated_normal(double lower, double upper);

 private:
  static constexpr std::size_t kBufferSize = 128;

  struct Buffer {
    alignas(64) std::array<double, kBufferSize> values{};
    Generator generate = nullptr;
    std::size_t used_count = kBufferSize;
  };

  double take_next(Buffer& buffer) {
    if (buffer.used_count == kBufferSize) [[unlikely]] {
      buffer.generate(state_, buffer.values.data(), kBufferSize);
      buffer.used_count = 0;
    }
    return buffer.values[buffer.used_count++];
  }

  void fill_from_buffer(Buffer& buffer, std::span<double> out);

  alignas(64) GeneratorState state_{};
  Buffer uniforms_;
  Buffer normals_;
  Buffer exponentials_;
};

}  // namespace conjux
