// Detects the rows of a table that hold totals or means of other rows.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string_view>

namespace conjux::data {

inline constexpr std::size_t kMaxFooterRows = 4;

// Whether `field` starts with a word such as "Total" or "Mean". With `is_strict`, it must be that word alone, and one
// that is unlikely to name an observation.
bool is_summary_label(std::string_view field, bool is_strict);

// The first of `labelled_rows` whose value is the sum or the mean of the rows next to it, or of all the other rows.
std::optional<std::size_t> find_labelled_summary(std::span<const double> column,
                                                 std::span<const std::size_t> labelled_rows);

// One of the last `kMaxFooterRows` rows, if its value is the sum of those above it, and too large for that to be a
// coincidence.
std::optional<std::size_t> find_unlabelled_total(std::span<const double> column);

}  // namespace conjux::data
