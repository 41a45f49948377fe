// Parses source text into a syntax tree. Throws Error on invalid input.
#pragma once

#include <filesystem>
#include <span>
#include <string_view>

#include "lang/syntax.hpp"

namespace conjux {

// A file that is compiled into the library. Its source is named as if it were in `kEmbeddedDirectory`.
struct EmbeddedFile {
  std::string_view name;
  std::string_view text;
};
inline constexpr std::string_view kEmbeddedDirectory = "<library>";

// A source is parsed as BUGS if it is named *.bug or *.jags, or contains a `model { }` block and is not named *.cjx. An
// import is resolved relative to the importing file, then in `library_directories`, then among `embedded_files`.
syntax::Program parse_program(Source source, std::span<const std::filesystem::path> library_directories = {},
                              std::span<const EmbeddedFile> embedded_files = {});

}  // namespace conjux
