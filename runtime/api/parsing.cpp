// Parses a model, with the distribution library on the import path.
#include "lang/parse.hpp"
#include "runtime/api/conjux.hpp"
#include "runtime/api/shared_program.hpp"

namespace conjux {
namespace {

namespace fs = std::filesystem;

constexpr EmbeddedFile kLibraryFiles[]{
#include "library_files.inc"
};

ParsedModel parse_source(Source source, std::span<const fs::path> import_directories) {
  return make_shared_program([&] { return parse_program(std::move(source), import_directories, kLibraryFiles); });
}

}  // namespace

ParsedModel read_model(const fs::path& path, std::span<const fs::path> import_directories) {
  return parse_source(read_source(path), import_directories);
}

ParsedModel parse_model(std::string text, std::string name, std::span<const fs::path> import_directories) {
  return parse_source({std::move(name), std::move(text)}, import_directories);
}

std::vector<fs::path> files_of(const ParsedModel& model) {
  std::vector<fs::path> files;
  for (const auto& source : model->sources) {
    if (fs::path path = source->name; path.parent_path() != kEmbeddedDirectory) files.push_back(std::move(path));
  }
  return files;
}

}  // namespace conjux
