// Output files that are complete or absent. Every failure throws std::filesystem::filesystem_error with the path.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace conjux::platform {

// Writes to an unnamed file, which is deleted however the process exits. Devices, pipes and open descriptors such as
// /dev/stdout are written directly.
class AtomicFile {
 public:
  explicit AtomicFile(std::filesystem::path path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(std::string_view bytes);  // unbuffered

  // Gives each file its name. Termination signals to this thread are deferred meanwhile.
  static void commit_all(std::vector<std::unique_ptr<AtomicFile>> files);

 private:
  void open_unnamed();
  void open_temporary();
  void copy_to_temporary();
  void close_as_temporary();
  void replace_target();
  [[noreturn]] void throw_write_error(int error_number) const;

  std::filesystem::path path_;            // as the user gave it
  std::filesystem::path target_path_;     // with symlinks resolved; empty when writing directly
  std::filesystem::path temporary_path_;  // empty while the file has no name
  int descriptor_ = -1;
};

// A key that is equal for all paths to one regular file, which need not exist yet. Nullopt for any other path.
std::optional<std::string> find_file_identity(const std::filesystem::path& path);

}  // namespace conjux::platform
