// Text encodings and Unicode properties. Text is UTF-8, and an invalid byte reads as U+FFFD.
#pragma once

#include <cstddef>
#include <expected>
#include <string>
#include <string_view>

namespace conjux::platform {

// Reads UTF-8, Windows-1252, or Unicode with a byte-order mark, from fewer than 2^31 bytes. The error is the cause.
std::expected<std::string, std::string> convert_to_utf8(std::string bytes);

std::u32string decode_utf8(std::string_view text);
std::string encode_utf8(std::u32string_view code_points);

// Both also replace no-break spaces with spaces, and remove the surrounding whitespace.
std::string normalise_nfc(std::string_view text);
std::string normalise_nfkc_casefold(std::string_view text);

// Decodes C-style escape sequences, including those of code points. Empty if one is malformed.
std::string decode_escapes(std::string_view text);

// In terminal columns: 0, 1 or 2.
std::size_t get_character_width(char32_t code_point);

}  // namespace conjux::platform
