// Column type inference: a field is a number, a missing value or a factor level.
#include "runtime/data/column_types.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "lang/error.hpp"
#include "runtime/data/text.hpp"

namespace conjux::data {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kMinusSign = "−";
constexpr std::string_view kNoBreakSpace = "\u00A0";

// from_chars rejects 1e-999 as out of range; it is read as zero.
bool is_underflow(std::string_view field) {
  double value = 0;
  const char* const end = field.data() + field.size();
  const auto [parsed_end, error] = std::from_chars(field.data(), end, value);
  const std::size_t minus = field.rfind('-');
  return error == std::errc::result_out_of_range && parsed_end == end && minus != 0 && minus != std::string_view::npos;
}

// Whether `field` is a number with display formatting: 1,234.5, $12, 7%, (3.2) or 5-.
bool is_formatted_number(std::string_view field) {
  if (field.empty() || is_letter(field.front())) return false;
  constexpr std::array kAffixes{"$"sv, "€"sv, "£"sv,      "¥"sv, "%"sv,        "("sv,
                                ")"sv, "-"sv, kMinusSign, " "sv, kNoBreakSpace};
  constexpr std::array kDigitSeparators{","sv, "."sv, " "sv, "'"sv, kNoBreakSpace, "\u202F"sv};
  for (std::size_t previous_size = 0; previous_size != field.size();) {
    previous_size = field.size();
    for (const std::string_view symbol : kAffixes) {
      if (field.starts_with(symbol)) field.remove_prefix(symbol.size());
      if (field.ends_with(symbol)) field.remove_suffix(symbol.size());
    }
  }
  bool is_past_decimal_point = false;
  for (std::size_t offset = 0; offset < field.size(); ++offset) {
    if (is_digit(field[offset])) continue;
    const auto* symbol = std::ranges::find_if(
        kDigitSeparators, [&](auto separator) { return field.substr(offset).starts_with(separator); });
    if (symbol == kDigitSeparators.end() || is_past_decimal_point) return false;
    offset += symbol->size() - 1;
    is_past_decimal_point = !has_thousands_group(field, offset);
    if (is_past_decimal_point && *symbol != "," && *symbol != ".") return false;
  }
  return !field.empty() && is_digit(field.back());
}

}  // namespace

std::optional<double> parse_nonstandard_number(std::string_view field) {
  const std::size_t untrimmed_size = field.size();
  while (field.starts_with(kNoBreakSpace)) field = trim_whitespace(field.substr(kNoBreakSpace.size()));
  while (field.ends_with(kNoBreakSpace)) field = trim_whitespace(field.substr(0, field.size() - kNoBreakSpace.size()));
  if (field.size() < untrimmed_size) return parse_number(field);
  constexpr std::array kMissingMarkers{""sv, "na"sv, "n/a"sv, "#n/a"sv, "null"sv, "."sv};
  if (std::ranges::any_of(kMissingMarkers, [&](auto symbol) { return equals_ignoring_case(field, symbol); }))
    return kMissing;
  if (equals_ignoring_case(field, "true")) return 1;
  if (equals_ignoring_case(field, "false")) return 0;
  for (const auto& [sign, factor] : {std::pair{"+"sv, 1.0}, std::pair{kMinusSign, -1.0}, std::pair{"–"sv, -1.0}}) {
    if (!field.starts_with(sign)) continue;
    const std::string_view digits = field.substr(sign.size());
    if (digits.empty() || !(is_digit(digits[0]) || digits[0] == '.' || equals_ignoring_case(digits, "inf")))
      return std::nullopt;
    const std::optional<double> magnitude = parse_number(digits);
    return magnitude ? std::optional(factor * *magnitude) : std::nullopt;
  }
  return is_underflow(field) ? std::optional(0.0) : std::nullopt;
}

bool has_thousands_group(std::string_view field, std::size_t position) {
  const std::string_view after = field.substr(position + 1);
  return std::ranges::find_if_not(after, is_digit) - after.begin() == 3;
}

std::string ColumnTypeCounts::InvalidField::format_cause() const {
  return fmt::format("{} is not a {}number", quote_for_message(field), is_formatted ? "plain " : "");
}

std::string_view ColumnTypeCounts::InvalidField::get_hint() const {
  return is_formatted
             ? "Write numbers like -1234.5, without thousands separators, brackets, currency or percent signs."
             : "Correct it, or write NA if the value is missing. If these are labels, start each with a letter.";
}

void ColumnTypeCounts::record_number(double value) {
  if (!std::isfinite(value)) return;
  ++number_count_;
  if (!must_be_numeric_) must_be_numeric_ = value != std::trunc(value);
}

void ColumnTypeCounts::record_text(std::size_t index, std::string_view field) {
  if (text_count_++ == 0) first_invalid_ = {index, field, false};
  if (!first_invalid_.is_formatted && is_formatted_number(field)) first_invalid_ = {index, field, true};
}

std::optional<ColumnTypeCounts::InvalidField> ColumnTypeCounts::find_invalid_field() const {
  // A minority of integers is allowed among labels, as in "0", "1-2", "3+".
  const bool is_factor = text_count_ > number_count_ && !must_be_numeric_ && !first_invalid_.is_formatted;
  return text_count_ == 0 || is_factor ? std::nullopt : std::optional(first_invalid_);
}

double FactorBuilder::encode_label(std::string_view label) {
  if (label.empty() || label == "NA") return kMissing;
  return static_cast<double>(codes_.try_emplace(label, codes_.size()).first->second);
}

void FactorBuilder::assign_levels(DataArray& array, std::string (*unescape)(std::string_view)) const {
  std::multimap<std::string, std::size_t> sorted;
  for (const auto& [label, code] : codes_) {
    sorted.emplace(unescape != nullptr ? normalise_text(unescape(label)) : normalise_text(label), code);
  }
  std::vector<double> recoded(codes_.size());
  for (const auto& [label, code] : sorted) {
    if (array.levels.empty() || array.levels.back() != label) array.levels.push_back(label);
    recoded[code] = static_cast<double>(array.levels.size());
  }
  if (!is_known_factor_ && array.levels == std::vector<std::string>{"F", "T"}) {  // R's short logicals
    array.levels.clear();
    for (double& code : recoded) code -= 1;
  }
  for (double& value : array.values) {
    if (!std::isnan(value)) value = recoded[static_cast<std::size_t>(value)];
  }
}

void ElementList::add_text(std::string text) {
  texts.emplace_back(values.size(), std::move(text));
  values.push_back(kMissing);
}

DataArray ElementList::build_array(std::string_view error_prefix, bool is_known_factor) && {
  DataArray array{.values = std::move(values)};
  if (texts.empty()) return array;
  ColumnTypeCounts type_counts;
  // An unquoted number is never a label.
  const bool has_numbers = std::ranges::any_of(array.values, [](double value) { return !std::isnan(value); });
  if (has_numbers) type_counts.require_numeric();
  for (const auto& [index, text] : texts) {
    if (const std::optional<double> number = is_known_factor ? std::nullopt : parse_number(trim_whitespace(text))) {
      type_counts.record_number(array.values[index] = *number);
    } else {
      type_counts.record_text(index, trim_whitespace(text));
    }
  }
  if (const auto invalid = type_counts.find_invalid_field(); invalid && (has_numbers || !is_known_factor)) {
    throw Error(fmt::format("{}, element {}: {}", error_prefix, invalid->index + 1, invalid->format_cause()),
                invalid->get_hint());
  }
  if (type_counts.has_text()) {
    FactorBuilder factor(is_known_factor);
    for (const auto& [index, text] : texts) array.values[index] = factor.encode_label(trim_whitespace(text));
    factor.assign_levels(array);
  }
  return array;
}

}  // namespace conjux::data
