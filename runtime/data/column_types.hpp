// Column type inference: a field is a number, a missing value or a factor level.
#pragma once

#include <charconv>
#include <cstddef>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "runtime/types/data.hpp"

namespace conjux::data {

inline constexpr double kMissing = std::numeric_limits<double>::quiet_NaN();

std::optional<double> parse_nonstandard_number(std::string_view field);

// Parses a number, TRUE or FALSE, or a missing-value marker.
inline std::optional<double> parse_number(std::string_view field) {
  double value = 0;
  const char* const end = field.data() + field.size();
  const auto [parsed_end, error] = std::from_chars(field.data(), end, value);
  if (error == std::errc() && parsed_end == end) return value;
  return parse_nonstandard_number(field);
}

// Whether exactly three digits follow `position` in `field`, as after a thousands separator.
bool has_thousands_group(std::string_view field, std::size_t position);

// Distinguishes a text column from a numeric column that contains an invalid field.
class ColumnTypeCounts {
 public:
  struct InvalidField {
    std::size_t index = 0;
    std::string_view field;
    bool is_formatted = false;  // has thousands separators, a currency sign or similar

    [[nodiscard]] std::string format_cause() const;
    [[nodiscard]] std::string_view get_hint() const;
  };

  void record_number(double value);
  void record_text(std::size_t index, std::string_view field);
  void require_numeric() { must_be_numeric_ = true; }

  [[nodiscard]] bool has_text() const { return text_count_ > 0; }
  [[nodiscard]] std::optional<InvalidField> find_invalid_field() const;

 private:
  std::size_t number_count_ = 0;
  std::size_t text_count_ = 0;
  bool must_be_numeric_ = false;  // some field cannot be a label
  InvalidField first_invalid_;
};

// Encodes labels in order of first appearance. The labels must outlive the builder.
class FactorBuilder {
 public:
  // Unless `is_known_factor`, the levels F and T alone are logicals.
  explicit FactorBuilder(bool is_known_factor) : is_known_factor_(is_known_factor) {}

  double encode_label(std::string_view label);

  // Sets the sorted levels of `array`, which contains those codes. `unescape` decodes the file's escape sequences.
  void assign_levels(DataArray& array, std::string (*unescape)(std::string_view) = nullptr) const;

 private:
  std::unordered_map<std::string_view, std::size_t> codes_;
  bool is_known_factor_;
};

// The elements of an array from a format that quotes strings.
struct ElementList {
  std::vector<double> values;
  std::vector<std::pair<std::size_t, std::string>> texts;  // by position in `values`

  void add_text(std::string text);

  // Returns numbers or a factor, with no shape yet. Throws Error, whose cause begins with `error_prefix`.
  DataArray build_array(std::string_view error_prefix, bool is_known_factor) &&;
};

}  // namespace conjux::data
