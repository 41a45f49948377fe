// Compiles the SIMD code for each instruction set, and picks one for this processor.
#include "runtime/math/kernels.hpp"

#include "runtime/math/instruction_set.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/math/kernels.cpp"
#include <hwy/foreach_target.h>

#include "runtime/math/generators-inl.hpp"
#include "runtime/math/loops-inl.hpp"

namespace conjux::HWY_NAMESPACE {
namespace {

InstructionSet make_instruction_set() {
  return {hwy::TargetName(HWY_TARGET), find_kernel,      sum_values,           sum_products, add_combination,
          generate_uniforms,           generate_normals, generate_exponentials};
}

}  // namespace
}  // namespace conjux::HWY_NAMESPACE

#if HWY_ONCE
namespace conjux {

// Highway's own dispatch needs libhwy, which calibrates a timer for over 3 ms whenever it is loaded.
std::vector<InstructionSet> get_supported_instruction_sets() {
  std::vector<InstructionSet> sets;
#if HWY_TARGETS & HWY_AVX3
  if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw")) {
    sets.push_back(N_AVX3::make_instruction_set());
  }
#endif
#if HWY_TARGETS & HWY_AVX2
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2")) {
    sets.push_back(N_AVX2::make_instruction_set());
  }
#endif
  sets.push_back(HWY_STATIC_DISPATCH(make_instruction_set)());
  return sets;
}

const InstructionSet& get_best_instruction_set() {
  static const InstructionSet best = get_supported_instruction_sets().front();
  return best;
}

Kernel get_kernel(Op op, unsigned scalar_operands) {
  return get_best_instruction_set().find_kernel(op, scalar_operands);
}

double sum(const double* values, std::size_t count) { return get_best_instruction_set().sum(values, count); }

double dot(const double* a, const double* b, std::size_t count) { return get_best_instruction_set().dot(a, b, count); }

void add_combination(double* out, const double* columns, const double* weights, std::size_t row_count,
                     std::size_t count) {
  get_best_instruction_set().add_combination(out, columns, weights, row_count, count);
}

// Plain loads: gather instructions are no faster on AMD, nor on Intel with current microcode.
void gather(double* out, const double* values, const std::int32_t* indices, std::size_t count) {
#pragma GCC unroll 4
  for (std::size_t i = 0; i < count; ++i) out[i] = values[indices[i]];
}

}  // namespace conjux
#endif
