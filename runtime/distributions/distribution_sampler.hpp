// Draws from a distribution whose arguments are expressions of the state.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "runtime/distributions/constraint.hpp"
#include "runtime/distributions/distribution.hpp"
#include "runtime/expr/program.hpp"

namespace conjux {

// Immutable, and cheap to copy.
struct CompiledDistribution {
  // `row_count` independent values. Censoring is ignored.
  CompiledDistribution(Distribution distribution, std::size_t row_count);

  Distribution distribution;
  std::size_t row_count;
  std::size_t value_size;  // elements in one value
  Program program;         // the arguments, the bounds of the truncation, and whether the requirements hold

  // The approximate cost of running the program and drawing, in nanoseconds.
  [[nodiscard]] double estimate_cost_ns() const;
};

// The mutable sampling state of one chain.
class DistributionSampler {
 public:
  DistributionSampler(const CompiledDistribution& compiled, const State& state);
  DistributionSampler(DistributionSampler&&) noexcept;
  ~DistributionSampler();

  // Evaluates the arguments from the state. Returns the first row whose arguments are invalid, or kInvalidIndex.
  Position prepare();
  // Writes row_count * value_size values, using the prepared arguments. `out` may alias the state.
  void draw(Random& random, std::span<double> out);

  // The prepared arguments of one row, valid until the next call, and its truncation (infinite if there is none).
  Values get_arguments(std::size_t row);
  std::pair<double, double> get_bounds(std::size_t row);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace conjux
