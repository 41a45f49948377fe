// The linear algebra of a normal given by its precision matrix, dense or sparse.
#pragma once

#include <memory>

#include "runtime/expr/block_function.hpp"

namespace conjux {

// A fill-reducing order for the upper-triangle entries at `rows` and `columns`: the new index of each element.
IndexList find_elimination_order(std::size_t size, const IndexList& rows, const IndexList& columns);

// The rounding error that a solution x of Qx = b causes in the log density. `min_relative_pivot` is the smallest ratio
// of a pivot to its diagonal entry, and `weighted_norm` is the sum of Q[i, i] x[i]^2.
double estimate_solver_error(double min_relative_pivot, double weighted_norm);

// From the upper-triangle entries of Q, a vector b and standard normals, the function returns a draw from
// Normal(Q^-1 b, Q^-1), then log det Q, then `estimate_solver_error`.
std::shared_ptr<const BlockFunction> make_normal_solver(std::size_t size, const IndexList& rows,
                                                        const IndexList& columns);

// `unwhiten` is that function with a derivative and no error estimate. `whiten` is its inverse: it maps a draw to the
// standard normals. Both are null if the factorisation cost is too high.
struct WhiteningFunctions {
  std::shared_ptr<const BlockFunction> unwhiten;
  std::shared_ptr<const BlockFunction> whiten;
};
WhiteningFunctions make_whitening_functions(std::size_t size, const IndexList& rows, const IndexList& columns);

}  // namespace conjux
