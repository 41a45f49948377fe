// Formats "expected X, found Y" syntax errors.
#include "lang/cursor.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "lang/error.hpp"

namespace conjux::grammar {

Span Cursor::make_span(const char* begin, const char* end) const {
  const char* origin = source_->text.data();
  return {source_, static_cast<std::uint32_t>(begin - origin), static_cast<std::uint32_t>(end - origin)};
}

void Cursor::record_whitespace(Span whitespace) {
  last_whitespace_ =
      whitespace.begin == last_whitespace_.end ? Span{source_, last_whitespace_.begin, whitespace.end} : whitespace;
}

Span Cursor::find_previous_token_end(Span position) const {
  return position.begin == last_whitespace_.end ? Span{source_, last_whitespace_.begin, last_whitespace_.begin}
                                                : position;
}

bool Cursor::has_line_ended(Span position) const {
  const Span skipped = merge_spans(find_previous_token_end(position), peek_token(position));
  return position.begin == source_->text.size() || skipped.get_text().find_first_of("\r\n") != std::string_view::npos;
}

Span Cursor::peek_token(Span position) const {
  const auto is_identifier_byte = [](unsigned char byte) {
    return std::isalnum(byte) != 0 || byte == '_' || byte >= 0x80;
  };
  const std::string_view rest = std::string_view(source_->text).substr(position.begin);
  auto length = static_cast<std::size_t>(std::ranges::find_if_not(rest, is_identifier_byte) - rest.begin());
  if (length == 0 && !rest.empty()) length = 1;
  return make_span(rest.data(), rest.data() + length);
}

void Cursor::throw_expected(Span position, std::string_view expectation, std::string_view hint) const {
  const Span token = peek_token(position);
  const std::string_view token_text = token.get_text();
  if (token_text.empty() || token_text == "\n" || token_text == "\r") {
    throw Error(find_previous_token_end(position),
                fmt::format("expected {} before the end of the {}", expectation, token_text.empty() ? "file" : "line"),
                hint);
  }
  if (std::iscntrl(static_cast<unsigned char>(token_text.front())) != 0) {
    throw Error(token, fmt::format("expected {}, found a control character", expectation),
                "Save the file as plain UTF-8 text.");
  }
  throw Error(token, fmt::format("expected {}, found '{:.40}'", expectation, token_text), hint);
}

std::string_view strip_quotes(Span token) {
  const std::string_view text = token.get_text();
  return text.starts_with('"') || text.starts_with('\'') || text.starts_with('`') ? text.substr(1, text.size() - 2)
                                                                                  : text;
}

}  // namespace conjux::grammar
