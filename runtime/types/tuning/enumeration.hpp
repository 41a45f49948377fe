// Tuning constants for enumerating discrete variables.
#pragma once

#include <cstddef>

namespace conjux {

struct EnumerationTuning {
  // On a longer ordered range, the six or so evaluations of slice sampling are cheaper than one per value.
  double max_ordered_value_count = 32;
  // A scalar may be multimodal, as a change point is, and enumerating it may give an exact posterior.
  double max_scalar_value_count = 5000;
  // Values over all the elements of a label; their weights take 400 MB.
  double max_total_value_count = 5e7;
  // With fewer values, one column per value is cheaper than gathering them into a table.
  std::size_t min_table_value_count = 12;
  // Rows of one table, at 20 bytes each; above this, the values are evaluated one at a time.
  std::size_t max_table_row_count = 20'000'000;
  // Of the variables that a constraint couples. Each combination is an expression, and the update only supplements
  // others.
  double max_joint_combination_count = 500;
  // Such updates in one sweep; each takes a marginalisation to build.
  std::size_t max_joint_update_count = 50;
};

inline constexpr EnumerationTuning kDefaultEnumerationTuning;

}  // namespace conjux
