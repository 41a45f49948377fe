// Limits that keep the symbolic analysis of a log density close to linear in its size.
#pragma once

#include <cstddef>

namespace conjux {

struct ExpansionTuning {
  // Recent Jacobian blocks searched for a duplicate. In a recurrence the same element appears at every step, and
  // searching only these keeps the cost linear.
  std::size_t max_searched_blocks = 8;
  std::size_t max_random_blocks = 32;  // each is a scan at run time, and their products are quadratic in number
  double scan_setup_ns = 20'000;       // of building one derivative of a scan, counted against the analysis budget ...
  double scan_setup_ns_per_slot = 50;  // ... plus this
  std::size_t max_cached_elements = 24;  // read by one scalar; caching more would take quadratic memory in a recurrence
  std::size_t max_statistic_count = 5;   // in a product; conjugate families have few, and products multiply them
  std::size_t max_piece_count = 64;      // each piece of an expression becomes a separate term
  std::size_t max_case_count = 1024;     // combinations of selector values, which grow exponentially with the selectors
  int max_term_visits = 4000;            // nodes; shared subexpressions would otherwise be visited exponentially often
  int max_combination_visits = 4000;     // the same limit for the linear combination in a squared residual
};

inline constexpr ExpansionTuning kDefaultExpansionTuning;

}  // namespace conjux
