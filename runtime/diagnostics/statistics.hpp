// Basic sample statistics, on the SIMD kernels.
#pragma once

#include <span>

#include "runtime/math/operation.hpp"

namespace conjux {

// out[i] = apply(op, values[i], operand). Needs no padding; `out` may be `values`.
void apply_to_each(Op op, std::span<const double> values, double operand, double* out);

struct SampleMoments {
  double mean;
  double variance;  // with divisor n - 1
};

// Also writes each value's deviation from the mean, which may overwrite the values.
SampleMoments centre_values(std::span<const double> values, double* deviations);
SampleMoments compute_sample_moments(std::span<const double> values);

// R's default quantile (type 7) of values in ascending order.
double compute_sorted_quantile(std::span<const double> sorted, double probability);

double log_sum_exp(std::span<const double> values);

}  // namespace conjux
