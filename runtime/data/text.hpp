// String utilities for data files.
#pragma once

#include <string>
#include <string_view>

#include "lang/source.hpp"

namespace conjux::data {

inline constexpr std::string_view kWhitespace = " \t\r\n";

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
constexpr bool is_line_end(char c) { return c == '\n' || c == '\r'; }

// The result always points into `text`, so that an error can report its location.
std::string_view trim_whitespace(std::string_view text);

// `substring` must be a view into the source text.
Span make_span(const Source& source, std::string_view substring);

// Case-insensitive comparison with a lower-case ASCII word.
bool equals_ignoring_case(std::string_view text, std::string_view lower_case_word);

// Unicode NFC normalisation, with surrounding whitespace removed.
std::string normalise_text(std::string_view text);
std::string fold_case(std::string_view text);

// Quotes `text` for an error message, truncating it and replacing control characters.
std::string quote_for_message(std::string_view text);

}  // namespace conjux::data
