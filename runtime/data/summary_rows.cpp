#include "runtime/data/summary_rows.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "runtime/data/text.hpp"

namespace conjux::data {
namespace {

struct RowTotal {
  double sum = 0;
  double max_magnitude = 0;
  std::size_t count = 0;
  std::size_t nonzero_count = 0;

  void add_values(std::span<const double> values) {
    for (const double value : values) {
      if (!std::isfinite(value)) continue;
      sum += value;
      max_magnitude = std::max(max_magnitude, std::abs(value));
      ++count;
      nonzero_count += value != 0 ? 1 : 0;
    }
  }

  [[nodiscard]] bool has_sum(double value) const {
    return nonzero_count >= 2 && std::abs(value - sum) < 1e-9 * std::abs(sum);
  }

  // An integer mean is too often a coincidence. A spreadsheet rounds the others.
  [[nodiscard]] bool has_mean(double value) const {
    return nonzero_count >= 2 && value != std::trunc(value) &&
           std::abs(value - sum / static_cast<double>(count)) < 1e-4 * std::abs(value);
  }
};

}  // namespace

bool is_summary_label(std::string_view field, bool is_strict) {
  static constexpr auto kStrictWords =
      std::to_array<std::string_view>({"total", "totals", "grand total", "subtotal", "sum", "mean", "average"});
  static constexpr auto kOtherWords = std::to_array<std::string_view>({"all", "overall", "avg", "combined"});
  if (field.size() < 3 || !std::string_view("tgsmaoc").contains(static_cast<char>(field[0] | 0x20))) return false;
  const auto starts_field = [&](std::string_view word) {
    if (!equals_ignoring_case(field.substr(0, word.size()), word)) return false;
    const std::string_view rest = field.substr(word.size());
    if (!is_strict) return rest.empty() || !is_letter(rest[0]);
    return trim_whitespace(rest.substr(0, rest.find_first_of(":("))).empty();
  };
  return std::ranges::any_of(kStrictWords, starts_field) ||
         (!is_strict && std::ranges::any_of(kOtherWords, starts_field));
}

std::optional<std::size_t> find_labelled_summary(std::span<const double> column,
                                                 std::span<const std::size_t> labelled_rows) {
  if (labelled_rows.empty()) return std::nullopt;
  // The unlabelled rows between labelled rows k - 1 and k.
  const auto get_run = [&](std::size_t k) {
    const std::size_t begin = k == 0 ? 0 : labelled_rows[k - 1] + 1;
    return column.subspan(begin, (k == labelled_rows.size() ? column.size() : labelled_rows[k]) - begin);
  };
  RowTotal overall;
  for (std::size_t k = 0; k <= labelled_rows.size(); ++k) overall.add_values(get_run(k));
  // A label that recurs is a level of a factor, unless the rows that have it are mostly summaries.
  std::optional<std::size_t> first_match;
  std::size_t match_count = 0;
  for (std::size_t k = 0; k < labelled_rows.size(); ++k) {
    std::array totals{overall, RowTotal{}, RowTotal{}};
    totals[1].add_values(get_run(k));
    totals[2].add_values(get_run(k + 1));
    const double value = column[labelled_rows[k]];
    if (std::ranges::none_of(totals, [&](const RowTotal& t) { return t.has_sum(value) || t.has_mean(value); }))
      continue;
    if (match_count++ == 0) first_match = labelled_rows[k];
  }
  return 2 * match_count >= labelled_rows.size() ? first_match : std::nullopt;
}

std::optional<std::size_t> find_unlabelled_total(std::span<const double> column) {
  constexpr double kMinIntegerTotal = 50;
  const std::size_t footer_start = column.size() - std::min(column.size(), kMaxFooterRows);
  RowTotal above;
  above.add_values(column.first(footer_start));
  for (std::size_t row = footer_start; row < column.size(); above.add_values(column.subspan(row++, 1))) {
    const double value = column[row];
    // Round numbers, such as the doses 10, 20, 30, 40 and 100, often add up by chance.
    const bool is_round =
        std::fmod(value, 10) == 0 || (std::abs(value) < kMinIntegerTotal && std::fmod(value, 0.5) == 0);
    if (above.has_sum(value) && above.nonzero_count >= (is_round ? 8 : 4) &&
        std::abs(value) >= (is_round ? 4 : 2) * above.max_magnitude)
      return row;
  }
  return std::nullopt;
}

}  // namespace conjux::data
