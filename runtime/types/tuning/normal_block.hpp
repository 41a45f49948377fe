// Tuning constants for deriving and factorising the precision matrix of a normal block.
#pragma once

#include <cstddef>

namespace conjux {

struct NormalBlockTuning {
  // Counted costs of expanding a quadratic form.
  double block_pair_product_count = 500;  // the overhead of one pair of Jacobian blocks, in products
  double product_memory_bytes = 100;      // a product that is evaluated in every sweep: its indices, value and copies
  double constant_product_ns = 3;         // a product of data, which is summed once by a sparse multiplication
  double entry_memory_bytes = 200;        // an entry of that sum, while it is sorted and ordered for elimination

  std::size_t max_separate_block_count = 6;     // more constant Jacobian blocks are faster to multiply as one
  std::size_t max_scalar_factor_count = 12;     // of precomputed matrices in a precision; each costs a pass per sweep
  std::size_t max_greedy_candidate_count = 60;  // testing each variable against a growing block has quadratic cost

  // A sparse factor with shorter columns is recomputed from a list of its operations, which needs memory for each.
  double max_scheduled_column_length = 12;

  // Whitening factorises for every gradient, some 10,000 times in a pilot run alone. Its budget for one factorisation
  // is a fixed time plus a multiple of the cost of evaluating the entries.
  double whitening_budget_ns = 1e7;
  double whitening_budget_ns_per_entry = 200;
};

inline constexpr NormalBlockTuning kDefaultNormalBlockTuning;

}  // namespace conjux
