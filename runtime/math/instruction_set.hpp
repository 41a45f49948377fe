// The SIMD code compiled for each instruction set, and the choice among them.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "runtime/math/kernels.hpp"

namespace conjux {

// kLanes interleaved xoshiro256++ generators: word w of generator g is at [w * kLanes + g].
using GeneratorState = std::array<std::uint64_t, 4 * kLanes>;

// Writes `count` draws, a multiple of 2 * kLanes.
using Generator = void (*)(GeneratorState& state, double* out, std::size_t count);

struct InstructionSet {
  std::string_view name;
  Kernel (*find_kernel)(Op op, unsigned scalar_operands);
  double (*sum)(const double* values, std::size_t count);
  double (*dot)(const double* a, const double* b, std::size_t count);
  void (*add_combination)(double*, const double*, const double*, std::size_t, std::size_t);
  Generator generate_uniforms;
  Generator generate_normals;
  Generator generate_exponentials;
};

// The instruction sets that this processor supports, the fastest first.
std::vector<InstructionSet> get_supported_instruction_sets();

const InstructionSet& get_best_instruction_set();

}  // namespace conjux
