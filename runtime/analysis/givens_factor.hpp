// Sparse weighted least squares that is accurate for any ratio of the weights.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "runtime/expr/index_list.hpp"

namespace conjux {

// Its exponent range holds the precision of a normal whose log sd is in the thousands.
using Extended = long double;

// The term weight * (a'x - target)^2, where `entries` are the non-zeros of a.
struct WeightedRow {
  struct Entry {
    Position column = 0;
    Extended value = 0;
    Extended magnitude = 0;  // of the largest operand that `value` was computed from
  };

  Extended weight = 0;
  Extended target = 0;
  std::vector<Entry> entries;

  // Sorts the entries by column, and sums those of one column.
  void merge_entries();
};

// Writes a sum of weighted rows as (Rx - t)'D(Rx - t) + the residual sum of squares, with R unit upper triangular, by
// Givens rotations without square roots. Unlike the normal equations, it never adds a small weight to a large one and
// then subtracts the large one.
class GivensFactor {
 public:
  // Columns are eliminated in ascending order. The entries of each row must be merged.
  GivensFactor(std::size_t column_count, std::vector<WeightedRow> rows);

  // Subtracts 2 shift'x from the sum.
  void add_shift(std::vector<Extended> shift);

  [[nodiscard]] bool has_full_rank() const;
  [[nodiscard]] Extended get_minimum() const { return minimum_; }
  [[nodiscard]] Extended compute_log_determinant() const;
  // A draw from the normal whose log density is -1/2 times the sum.
  [[nodiscard]] std::vector<Extended> compute_draw(std::span<const double> standard_normals) const;
  [[nodiscard]] Extended compute_variance(std::size_t column) const;

 private:
  void add_row(WeightedRow& row);
  void solve_transposed(std::vector<Extended>& values) const;

  std::vector<WeightedRow> pivot_rows_;  // D, t and R without its diagonal
  std::vector<WeightedRow::Entry> next_pivot_entries_;
  std::vector<WeightedRow::Entry> next_row_entries_;
  Extended minimum_ = 0;
};

}  // namespace conjux
