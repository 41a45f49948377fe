// The product A' W B of two constant design matrices.
#pragma once

#include <vector>

#include "runtime/analysis/affine.hpp"

namespace conjux {

// The structurally non-zero entries, indexed by the columns of the two Jacobian blocks.
struct CrossProducts {
  std::vector<Position> left;
  std::vector<Position> right;
  std::vector<double> values;
};

// The coefficients of both blocks, and the `weights` of their `row_count` rows, must be constant.
CrossProducts compute_cross_products(const JacobianBlock& a, const Expr& weights, const JacobianBlock& b,
                                     std::size_t row_count, bool upper_only);

}  // namespace conjux
