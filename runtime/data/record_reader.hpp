// Splits delimited text into records of fields.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace conjux::data {

// The separator value that represents any run of spaces and tabs.
inline constexpr char kWhitespaceSeparator = ' ';

struct Field {
  std::string_view text;  // without surrounding quotes and whitespace; still escaped
  bool is_quoted = false;
};

using Record = std::vector<Field>;

class RecordReader {
 public:
  RecordReader(std::string_view text, char separator)
      : position_(text.data()), end_(position_ + text.size()), separator_(separator) {}

  // Reads the next non-empty record. Returns false at the end of the text, or at an unclosed quote.
  bool read_record(Record& record);

  [[nodiscard]] std::string_view get_remaining_text() const { return {position_, end_}; }

  // The unclosed quote that stopped `read_record`, or an empty view.
  [[nodiscard]] std::string_view get_unclosed_quote() const { return unclosed_quote_; }

 private:
  [[nodiscard]] bool is_padding(char c) const { return c == ' ' || (c == '\t' && separator_ != '\t'); }
  [[nodiscard]] bool is_field_terminator(char c) const;
  [[nodiscard]] const char* skip_padding(const char* position) const;
  [[nodiscard]] const char* find_closing_quote() const;
  bool read_quoted_field(Record& record);
  void read_unquoted_field(Record& record);

  const char* position_;
  const char* end_;
  char separator_;
  std::string_view unclosed_quote_;
};

// Decodes "" and \" in the text of a field.
std::string unescape_field(std::string_view text);

}  // namespace conjux::data
