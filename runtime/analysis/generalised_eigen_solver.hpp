// Solves with a dense precision matrix that is mostly a linear combination of two constant matrices, as in ridge
// regression. One generalised eigendecomposition diagonalises both, after which no solve needs a factorisation.
#pragma once

#include <memory>
#include <vector>

#include "runtime/expr/block_function.hpp"

namespace conjux {

// `parts` holds the entries of each constant matrix. The function matches that of `make_normal_solver`, but takes the
// coefficient of each part instead of the entries. It calls `fallback` where it would lose accuracy. Null if the
// speed-up is small.
std::shared_ptr<const BlockFunction> make_generalised_eigen_solver(
    std::vector<std::vector<double>> parts, const IndexList& rows, const IndexList& columns,
    const std::shared_ptr<const BlockFunction>& fallback);

}  // namespace conjux
