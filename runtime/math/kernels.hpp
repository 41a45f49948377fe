// SIMD loops over batches of doubles, chosen for the processor at run time.
#pragma once

#include <cstddef>
#include <cstdint>

#include "runtime/math/operation.hpp"

namespace conjux {

// A kernel may read and write its columns up to the next multiple of this many values. No alignment is needed.
inline constexpr std::size_t kLanes = 8;
constexpr std::size_t pad_to_lanes(std::size_t count) { return (count + kLanes - 1) / kLanes * kLanes; }

// out[i] = apply(op, a[i], b[i], c[i]); `out` may be one of the operands.
using Kernel = void (*)(double* out, const double* a, const double* b, const double* c, std::size_t count);

// Bit k of `scalar_operands` says that operand k is one value for all rows. At least one operand is a column.
Kernel get_kernel(Op op, unsigned scalar_operands);

// out += the sum of weights[k] times column k. The columns, and `out`, have pad_to_lanes(row_count) values each.
void add_combination(double* out, const double* columns, const double* weights, std::size_t row_count,
                     std::size_t count);

// These access exactly `count` values. `dot` multiplies as Op::Mul does.
double sum(const double* values, std::size_t count);
double dot(const double* a, const double* b, std::size_t count);
void gather(double* out, const double* values, const std::int32_t* indices, std::size_t count);

}  // namespace conjux
