// String utilities for data files.
#include "runtime/data/text.hpp"

#include <algorithm>
#include <cstdint>

#include "runtime/platform/unicode.hpp"

namespace conjux::data {
namespace {

// Fixed-width exports pad text with null bytes.
std::string_view remove_padding(std::string_view text) { return text.substr(0, text.find_last_not_of('\0') + 1); }

}  // namespace

std::string_view trim_whitespace(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kWhitespace), text.size()));
  return text.substr(0, text.find_last_not_of(kWhitespace) + 1);
}

Span make_span(const Source& source, std::string_view substring) {
  const auto begin = static_cast<std::uint32_t>(substring.data() - source.text.data());
  return {&source, begin, begin + static_cast<std::uint32_t>(substring.size())};
}

bool equals_ignoring_case(std::string_view text, std::string_view lower_case_word) {
  return std::ranges::equal(text, lower_case_word, [](char a, char b) { return (is_letter(a) ? (a | 0x20) : a) == b; });
}

std::string normalise_text(std::string_view text) { return platform::normalise_nfc(remove_padding(text)); }

std::string fold_case(std::string_view text) { return platform::normalise_nfkc_casefold(remove_padding(text)); }

std::string quote_for_message(std::string_view text) {
  constexpr std::size_t kMaxLength = 40;
  const std::u32string characters = platform::decode_utf8(text.substr(0, 8 * kMaxLength));
  const bool is_truncated = characters.size() > kMaxLength;
  std::string display_text = platform::encode_utf8(characters.substr(0, kMaxLength));
  std::ranges::replace_if(display_text, [](unsigned char byte) { return byte < ' '; }, ' ');
  return "'" + display_text + (is_truncated ? "...'" : "'");
}

}  // namespace conjux::data
