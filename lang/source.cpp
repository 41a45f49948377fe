// Reads a text file, and formats source locations and excerpts.
#include "lang/source.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <system_error>

#include "lang/error.hpp"
#include "runtime/platform/unicode.hpp"

namespace conjux {
namespace {

constexpr std::size_t kMaxFileBytes = 1'000'000'000;  // ICU and Span use 32-bit offsets
constexpr std::size_t kExcerptWidth = 110;            // characters
constexpr std::size_t kExcerptLeftContext = 40;       // characters kept before the span of a clipped line

bool is_utf8_lead_byte(char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) != 0x80U; }

std::size_t count_characters(std::string_view text) {
  return static_cast<std::size_t>(std::ranges::count_if(text, is_utf8_lead_byte));
}

std::string_view drop_characters(std::string_view text, std::size_t count) {
  const auto rest = std::ranges::find_if(text, [&](char byte) { return is_utf8_lead_byte(byte) && count-- == 0; });
  return {rest, text.end()};
}

struct SourceLine {
  std::string_view text;
  std::size_t number = 0;
  std::size_t column = 0;  // characters before the span
};

SourceLine find_line(const Span& span) {
  const std::string_view text = span.source->text;
  const std::string_view before = text.substr(0, span.begin);
  const std::size_t start = before.find_last_of("\r\n") + 1;
  std::size_t number = 1;
  for (std::size_t offset = 0; offset < start; ++offset)
    number += text[offset] == '\n' || (text[offset] == '\r' && !text.substr(offset).starts_with("\r\n")) ? 1 : 0;
  return {text.substr(start, text.find_first_of("\r\n", start) - start), number,
          count_characters(before.substr(start))};
}

std::string read_bytes(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  std::string bytes;
  std::string buffer(std::size_t{1} << 16U, '\0');
  std::error_code size_error;  // a pipe has no size
  if (const std::uintmax_t size = std::filesystem::file_size(path, size_error); size <= kMaxFileBytes)
    bytes.reserve(size);
  while (file && bytes.size() <= kMaxFileBytes) {
    file.read(buffer.data(), std::ssize(buffer));
    bytes.append(buffer, 0, static_cast<std::size_t>(file.gcount()));
  }
  if (bytes.size() > kMaxFileBytes) throw Error(fmt::format("'{}' is larger than the limit of 1 GB", path.string()));
  if (!file.eof()) {
    throw Error(fmt::format("cannot read '{}': {}", path.string(), std::generic_category().message(errno)));
  }
  return bytes;
}

}  // namespace

std::string_view Span::get_text() const {
  return source != nullptr ? std::string_view(source->text).substr(begin, end - begin) : std::string_view();
}

std::string Span::format_location() const {
  if (source == nullptr) return {};
  const SourceLine line = find_line(*this);
  return fmt::format("{}:{}:{}", source->name, line.number, line.column + 1);
}

std::string Span::format_excerpt() const {
  if (source == nullptr) return {};
  const SourceLine line = find_line(*this);
  const bool is_too_long = count_characters(line.text) > kExcerptWidth;
  const std::size_t dropped_count = is_too_long ? line.column - std::min(line.column, kExcerptLeftContext) : 0;
  const std::string_view remainder = drop_characters(line.text, dropped_count);
  const std::string_view clipped = drop_characters(remainder, kExcerptWidth);
  std::string visible_text(remainder.substr(0, remainder.size() - clipped.size()));
  // A tab would misalign the carets, and the terminal would interpret other control characters.
  std::ranges::replace_if(visible_text, [](unsigned char byte) { return byte < ' ' || byte == 0x7F; }, ' ');

  const std::string_view ellipsis = dropped_count > 0 ? "..." : "";
  const std::size_t indent = line.column - dropped_count;
  const std::size_t caret_count = std::min(count_characters(get_text()), count_characters(visible_text) - indent);
  return fmt::format("  {}{}{}\n  {}{}", ellipsis, visible_text, clipped.empty() ? "" : "...",
                     std::string(ellipsis.size() + indent, ' '),
                     std::string(std::max<std::size_t>(caret_count, 1), '^'));
}

Source read_source(const std::filesystem::path& path) {
  auto text = platform::convert_to_utf8(read_bytes(path));
  if (!text) throw Error(fmt::format("cannot read '{}' as text: {}", path.string(), text.error()), "Save it as UTF-8.");
  return {path.string(), std::move(*text)};
}

}  // namespace conjux
