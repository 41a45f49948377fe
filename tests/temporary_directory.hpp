// A temporary directory for a test's files.
#pragma once

#include <filesystem>
#include <fstream>
#include <random>
#include <set>
#include <sstream>
#include <string>
#include <string_view>

class TemporaryDirectory {
 public:
  TemporaryDirectory() { std::filesystem::create_directories(path_); }
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;
  ~TemporaryDirectory() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  [[nodiscard]] const std::filesystem::path& get_path() const { return path_; }
  [[nodiscard]] std::filesystem::path resolve_path(const std::string& name) const { return path_ / name; }
  [[nodiscard]] bool has_file(const std::string& name) const { return std::filesystem::exists(resolve_path(name)); }

  [[nodiscard]] std::set<std::string> list_file_names() const {
    std::set<std::string> file_names;
    for (const auto& entry : std::filesystem::directory_iterator(path_))
      file_names.insert(entry.path().filename().string());
    return file_names;
  }

  [[nodiscard]] std::string read_file(const std::string& name) const {
    std::ostringstream text;
    text << std::ifstream(resolve_path(name), std::ios::binary).rdbuf();
    return text.str();
  }

  std::filesystem::path write_file(const std::string& name, std::string_view bytes) {
    std::filesystem::create_directories(resolve_path(name).parent_path());
    std::ofstream(resolve_path(name), std::ios::binary) << bytes;
    return resolve_path(name);
  }

 private:
  std::filesystem::path path_ =
      std::filesystem::temp_directory_path() / ("conjux-test-" + std::to_string(std::random_device()()));
};
