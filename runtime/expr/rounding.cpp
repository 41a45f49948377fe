#include "runtime/expr/rounding.hpp"

#include <algorithm>
#include <cmath>
#include <memory>

#include "runtime/expr/block_function.hpp"

namespace conjux {
namespace {

double round_number_to_digits(double x, double digits) {
  const double scale = std::pow(10, std::abs(digits));
  if (digits <= 0) return std::nearbyint(x / scale) * scale;
  const double integer_part = std::trunc(x);
  const double scaled_fraction = (x - integer_part) * scale;
  return std::abs(scaled_fraction) < 0x1p52 ? integer_part + std::nearbyint(scaled_fraction) / scale : x;
}

}  // namespace

Expr round_to_digits(const Expr& x, const Expr& digits) {
  BlockFunction block_function{"round_to", nullptr, {1, 1}, 1};
  block_function.run = [](std::span<const double* const> inputs, double* output) {
    *output = round_number_to_digits(*inputs[0], *inputs[1]);
  };
  block_function.adjoint = [](const Expr&, const Expr&, std::size_t) { return Expr(0); };
  return apply_blockwise(std::make_shared<const BlockFunction>(std::move(block_function)), {x, digits},
                         std::max(x->row_count, digits->row_count));
}

}  // namespace conjux
