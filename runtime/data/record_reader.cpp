// Splits delimited text into records of fields.
#include "runtime/data/record_reader.hpp"

#include <algorithm>

#include "runtime/data/text.hpp"

namespace conjux::data {

inline bool RecordReader::is_field_terminator(char c) const {
  return c == separator_ || (c <= '\r' && (is_line_end(c) || (c == '\t' && separator_ == kWhitespaceSeparator)));
}

inline const char* RecordReader::skip_padding(const char* position) const {
  while (position != end_ && is_padding(*position)) ++position;
  return position;
}

// Spreadsheets write an inner quote as "", and R's write.table as \".
const char* RecordReader::find_closing_quote() const {
  for (const char* position = position_ + 1; position != end_; ++position) {
    if (*position != '"') continue;
    if (position + 1 == end_) return position;
    const bool is_escaped =
        position[-1] == '\\' && (separator_ == kWhitespaceSeparator || !is_field_terminator(position[1]));
    if (position[1] == '"' && !(is_escaped && (position + 2 == end_ || is_field_terminator(position[2])))) {
      ++position;
    } else if (!is_escaped) {
      return position;
    }
  }
  return end_;
}

// Returns false if the quotes do not enclose the entire field.
bool RecordReader::read_quoted_field(Record& record) {
  const char* const closing = find_closing_quote();
  if (closing != end_) {
    const char* const after = separator_ == kWhitespaceSeparator ? closing + 1 : skip_padding(closing + 1);
    if (after == end_ || is_field_terminator(*after)) {
      record.push_back({trim_whitespace({position_ + 1, closing}), true});
      position_ = after;
      return true;
    }
  }
  if (closing == end_ || std::any_of(position_, closing, is_line_end)) unclosed_quote_ = {position_, 1};
  return false;
}

inline void RecordReader::read_unquoted_field(Record& record) {
  const char* const begin = position_;
  const char* end = position_;
  while (end != end_ && !is_field_terminator(*end)) ++end;
  position_ = end;
  while (end != begin && is_padding(end[-1])) --end;
  record.emplace_back().text = {begin, end};
}

bool RecordReader::read_record(Record& record) {
  while (position_ != end_) {
    record.clear();
    for (bool has_more_fields = true; has_more_fields;) {
      position_ = skip_padding(position_);
      if (position_ == end_ || *position_ != '"' || !read_quoted_field(record)) {
        if (!unclosed_quote_.empty()) return false;
        read_unquoted_field(record);
      }
      if (separator_ == kWhitespaceSeparator) {
        position_ = skip_padding(position_);
        has_more_fields = position_ != end_ && !is_line_end(*position_);
      } else {
        has_more_fields = position_ != end_ && *position_ == separator_;
        if (has_more_fields) ++position_;
      }
    }
    while (position_ != end_ && is_line_end(*position_)) ++position_;
    // A lone "" is how a table of one column writes a missing value.
    if (record.size() == 1 && record[0].is_quoted) return true;
    if (std::ranges::any_of(record, [](const Field& field) { return !field.text.empty(); })) return true;
  }
  return false;
}

std::string unescape_field(std::string_view text) {
  std::string unescaped_text;
  for (std::size_t position = 0; position < text.size(); ++position) {
    if ((text[position] == '"' || text[position] == '\\') && text.substr(position + 1).starts_with('"')) ++position;
    unescaped_text += text[position];
  }
  return unescaped_text;
}

}  // namespace conjux::data
