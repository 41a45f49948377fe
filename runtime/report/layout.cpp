// Text layout for a terminal.
#include "runtime/report/layout.hpp"

#include <algorithm>

#include "runtime/platform/unicode.hpp"

namespace conjux {
namespace {

std::size_t get_integer_part_length(const std::string& number) {
  return std::min(number.find_first_of(".e%"), number.size());
}

// Pads the header and the entries to the same width.
void justify_column(TextColumn& column) {
  std::size_t integer_part_width = 0;
  std::size_t width = 0;
  if (column.align == Align::DecimalPoint) {
    for (const std::string& entry : column.entries)
      integer_part_width = std::max(integer_part_width, get_integer_part_length(entry));
    for (std::string& entry : column.entries) entry.insert(0, integer_part_width - get_integer_part_length(entry), ' ');
  }
  for (const std::string& entry : column.entries) width = std::max(width, compute_display_width(entry));
  for (std::string& entry : column.entries) entry.append(width - compute_display_width(entry), ' ');

  column.entries.insert(column.entries.begin(), column.header);
  width = std::max(width, compute_display_width(column.header));
  for (std::string& entry : column.entries) {
    entry.insert(column.align == Align::DecimalPoint ? 0 : entry.size(), width - compute_display_width(entry), ' ');
  }
}

}  // namespace

std::string replace_control_characters(std::string_view text) {
  std::string result(text);
  std::ranges::replace_if(result, [](unsigned char byte) { return (byte < ' ' && byte != '\n') || byte == 0x7F; }, ' ');
  return result;
}

std::size_t compute_display_width(std::string_view text) {
  std::size_t width = 0;
  for (const char32_t character : platform::decode_utf8(text)) width += platform::get_character_width(character);
  return width;
}

std::string repeat_text(std::string_view text, std::size_t count) {
  std::string result;
  for (std::size_t i = 0; i < count; ++i) result += text;
  return result;
}

std::string join_strings(std::span<const std::string> parts, std::string_view separator) {
  std::string result;
  for (const std::string& part : parts) result.append(&part == parts.data() ? "" : separator) += part;
  return result;
}

std::string format_name_list(std::span<const std::string> names) {
  constexpr std::size_t kMaxListed = 12;
  if (names.empty()) return "nothing";
  if (names.size() <= kMaxListed) return join_strings(names);
  return join_strings(names.first(kMaxListed)) + " and " + std::to_string(names.size() - kMaxListed) + " more";
}

std::string format_paragraph(std::string_view prefix, std::string_view text) {
  const std::size_t indent = compute_display_width(prefix);
  const std::string new_line = '\n' + std::string(indent, ' ');
  const std::string_view excerpt = text.substr(std::min(text.find('\n'), text.size()));
  text.remove_suffix(excerpt.size());

  std::string result(prefix);
  for (std::size_t column = indent; !text.empty();) {
    std::string_view word = text.substr(0, text.find(' ', 1));  // with the space before it
    text.remove_prefix(word.size());
    if (column > indent && column + compute_display_width(word) > kLineWidth) {
      result += new_line;
      column = indent;
      word.remove_prefix(1);
    }
    result += word;
    column += compute_display_width(word);
  }
  for (const char c : excerpt) result += c == '\n' ? new_line : std::string(1, c);
  return replace_control_characters(result) + '\n';
}

std::string format_paragraphs(std::string_view prefix, std::span<const std::string> texts) {
  std::string result;
  for (const std::string& text : texts) result += format_paragraph(prefix, text);
  return result;
}

void remove_empty_columns(std::vector<TextColumn>& columns) {
  std::erase_if(columns,
                [](const TextColumn& column) { return std::ranges::all_of(column.entries, &std::string::empty); });
}

std::string format_text_table(std::vector<TextColumn> columns, std::string_view indent) {
  remove_empty_columns(columns);
  if (columns.empty()) return {};
  for (TextColumn& column : columns) {
    for (std::string& entry : column.entries) {
      entry = replace_control_characters(entry);
      std::ranges::replace(entry, '\n', ' ');
    }
    justify_column(column);
  }
  std::string text;
  for (std::size_t row = 0; row < columns[0].entries.size(); ++row) {
    std::string line(indent);
    for (const TextColumn& column : columns) line += column.entries.at(row) + "  ";
    line.resize(line.find_last_not_of(' ') + 1);
    if (!line.empty()) text += line + '\n';
  }
  return text;
}

}  // namespace conjux
