// Atomic output files: each is complete or absent. Every failure throws Error.
#pragma once

#include <deque>
#include <filesystem>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace conjux {

namespace platform {
class AtomicFile;
}

// Devices, pipes and open descriptors such as /dev/stdout are written directly.
class OutputFile {
 public:
  explicit OutputFile(const std::filesystem::path& path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void write(std::string_view bytes);  // unbuffered

 private:
  friend class Outputs;

  std::unique_ptr<platform::AtomicFile> file_;
};

// The output files of one run, committed together. Uncommitted files are discarded.
class Outputs {
 public:
  explicit Outputs(std::span<const std::filesystem::path> inputs = {});

  // Call before a long computation, to report a bad path early. `path` must not alias an input or another output.
  OutputFile& open(const std::filesystem::path& path);
  void commit();

 private:
  // Returns the previously registered path to the same file, or null.
  const std::filesystem::path* register_path(const std::filesystem::path& path);

  std::map<std::string, std::filesystem::path> paths_by_identity_;
  std::deque<OutputFile> files_;
};

}  // namespace conjux
