// Source text and source locations.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace conjux {

struct Source {
  std::string name;  // as the user typed it
  std::string text;  // UTF-8
};

// Bytes [begin, end) of a source, which must outlive the span. An empty span has no source.
struct Span {
  const Source* source = nullptr;
  std::uint32_t begin = 0;
  std::uint32_t end = 0;

  [[nodiscard]] std::string_view get_text() const;
  [[nodiscard]] std::string format_location() const;  // "file:line:column"
  [[nodiscard]] std::string format_excerpt() const;   // the line, with carets under the span
};

// Reads UTF-8, Windows-1252, or Unicode with a byte-order mark. Throws Error.
Source read_source(const std::filesystem::path& path);

}  // namespace conjux
