// Limits on what a run stores and explains.
#pragma once

#include <cstddef>

namespace conjux {

struct OutputTuning {
  std::size_t max_default_elements = 100;  // of a variable that is monitored by default; larger ones swamp a summary
  std::size_t max_support_intervals = 12;  // of one variable, besides its tightest; keeps the report short
  double max_stored_values = 1e9;          // over all chains; 8 GB of draws
  std::size_t max_independence_variables = 40;  // in a model whose conditional independences are listed for each step
  std::size_t max_derived_statements = 1500;    // in a program whose steps are derived; each derivation reads all of it
  std::size_t derivations_at_max_statements = 100;  // a shorter program is allowed proportionally more
  std::size_t max_derived_passes = 4;  // updates merged into one step; further ones would only lengthen its formulas
};

inline constexpr OutputTuning kDefaultOutputTuning;

}  // namespace conjux
