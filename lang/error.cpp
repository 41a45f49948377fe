// Error formatting and spelling suggestions.
#include "lang/error.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <numeric>
#include <vector>

namespace conjux {
namespace {

std::string format_error(const Span& location, std::string_view cause, std::string_view hint) {
  std::string message = location.source != nullptr ? fmt::format("{}: error: {}\n{}", location.format_location(), cause,
                                                                 location.format_excerpt())
                                                   : fmt::format("error: {}", cause);
  if (!hint.empty()) message += fmt::format("\nhelp: {}", hint);
  return message;
}

bool is_same_letter(unsigned char a, unsigned char b) { return std::tolower(a) == std::tolower(b); }

// Case-insensitive optimal string alignment distance: insertions, deletions, substitutions and adjacent transpositions.
std::size_t compute_edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> second_previous_row(b.size() + 1);
  std::vector<std::size_t> previous_row(b.size() + 1);
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (std::size_t i = 1; i <= a.size(); ++i) {
    second_previous_row.swap(previous_row);
    previous_row.swap(row);
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min(
          {previous_row[j] + 1, row[j - 1] + 1, previous_row[j - 1] + (is_same_letter(a[i - 1], b[j - 1]) ? 0 : 1)});
      if (i > 1 && j > 1 && is_same_letter(a[i - 1], b[j - 2]) && is_same_letter(a[i - 2], b[j - 1])) {
        row[j] = std::min(row[j], second_previous_row[j - 2] + 1);
      }
    }
  }
  return row.back();
}

}  // namespace

Error::Error(const Span& location, std::string_view cause, std::string_view hint)
    : std::runtime_error(format_error(location, cause, hint)), cause_(cause) {}

std::string suggest_spelling(std::string_view name, std::span<const std::string> candidates) {
  constexpr std::size_t kMaxNameLength = 100;  // the comparison is quadratic
  if (name.size() > kMaxNameLength) return {};
  const std::string* closest = nullptr;
  std::size_t min_distance = (name.size() + 1) / 3 + 1;
  for (const std::string& candidate : candidates) {
    if (candidate == name || candidate.size() > kMaxNameLength) continue;
    if (const std::size_t distance = compute_edit_distance(name, candidate); distance < min_distance) {
      min_distance = distance;
      closest = &candidate;
    }
  }
  return closest != nullptr ? fmt::format("Did you mean '{}'?", *closest) : std::string();
}

}  // namespace conjux
