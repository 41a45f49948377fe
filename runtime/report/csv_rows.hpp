// Fast CSV formatting of numeric rows.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace conjux {

// The .chain, .iteration and .draw of a row.
struct RowLabel {
  std::size_t chain = 1;
  std::size_t iteration = 1;
  std::size_t draw = 1;
};

// The number of rows to format at a time, so that their text fits in the CPU cache.
std::size_t compute_rows_per_block(std::size_t column_count);

// `rows` is row-major. If `first_label` is given, every row starts with its label. The result points into `buffer`.
std::string_view format_rows(std::string& buffer, std::span<const double> rows, std::size_t column_count,
                             std::optional<RowLabel> first_label);

}  // namespace conjux
