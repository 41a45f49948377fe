#include "runtime/report/outputs.hpp"

#include <fmt/format.h>

#include <optional>
#include <system_error>
#include <utility>
#include <vector>

#include "lang/error.hpp"
#include "runtime/platform/atomic_file.hpp"

namespace conjux {
namespace {

namespace fs = std::filesystem;

auto translate_write_errors(const auto& operation) {
  try {
    return operation();
  } catch (const fs::filesystem_error& error) {
    const bool is_missing = error.code() == std::errc::no_such_file_or_directory;
    throw Error(fmt::format("cannot write '{}': {}", error.path1().string(), error.code().message()),
                is_missing ? "Create the directory, or choose another path." : "");
  }
}

}  // namespace

OutputFile::OutputFile(const fs::path& path)
    : file_(translate_write_errors([&] { return std::make_unique<platform::AtomicFile>(path); })) {}

OutputFile::~OutputFile() = default;

void OutputFile::write(std::string_view bytes) {
  translate_write_errors([&] { file_->write(bytes); });
}

Outputs::Outputs(std::span<const fs::path> inputs) {
  for (const fs::path& input : inputs) register_path(input);
}

const fs::path* Outputs::register_path(const fs::path& path) {
  const std::optional<std::string> identity = platform::find_file_identity(path);
  if (!identity) return nullptr;
  const auto [existing, is_new] = paths_by_identity_.emplace(*identity, path);
  return is_new ? nullptr : &existing->second;
}

OutputFile& Outputs::open(const fs::path& path) {
  if (const fs::path* conflicting_path = register_path(path)) {
    throw Error(fmt::format("writing '{}' would overwrite '{}', which this run uses", path.string(),
                            conflicting_path->string()),
                "Choose another name for the output.");
  }
  return files_.emplace_back(path);
}

void Outputs::commit() {
  std::vector<std::unique_ptr<platform::AtomicFile>> files;
  for (OutputFile& output : files_) files.push_back(std::move(output.file_));
  files_.clear();
  translate_write_errors([&] { platform::AtomicFile::commit_all(std::move(files)); });
}

}  // namespace conjux
