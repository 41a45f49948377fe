// Text layout for a terminal.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace conjux {

// Replaces control characters other than line feeds with spaces, to prevent terminal escape injection.
std::string replace_control_characters(std::string_view text);

inline constexpr std::size_t kLineWidth = 100;

// In terminal columns.
std::size_t compute_display_width(std::string_view text);

std::string repeat_text(std::string_view text, std::size_t count);
std::string join_strings(std::span<const std::string> parts, std::string_view separator = ", ");
// "a, b, c and 20 more", or "nothing".
std::string format_name_list(std::span<const std::string> names);

// Wraps the first line of `text` at spaces, with `prefix` and a hanging indent. Later lines (a source excerpt) are only
// indented. The result ends with a line feed.
std::string format_paragraph(std::string_view prefix, std::string_view text);
std::string format_paragraphs(std::string_view prefix, std::span<const std::string> texts);

// DecimalPoint aligns numbers on their decimal points.
enum class Align : std::uint8_t { Left, DecimalPoint };

struct TextColumn {
  std::string header;
  Align align = Align::DecimalPoint;
  std::vector<std::string> entries;
};

void remove_empty_columns(std::vector<TextColumn>& columns);

// Omits columns whose entries are all empty, and the header line if all headers are empty.
std::string format_text_table(std::vector<TextColumn> columns, std::string_view indent = {});

}  // namespace conjux
