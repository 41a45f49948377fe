// The parsed command-line options.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

#include "runtime/api/conjux.hpp"

namespace conjux::cli {

enum class ExitStatus : std::uint8_t { Success = 0, BadInput = 1, UsageError = 2, DiagnosticsFailed = 3 };

struct Options {
  std::vector<std::filesystem::path> files;  // the model, the script, or the files of draws
  DataSources data;
  std::vector<std::filesystem::path> init_paths;
  Settings settings;
  // Their defaults depend on the machine, the time or other options.
  std::optional<std::uint64_t> seed;
  std::optional<std::size_t> thread_count;
  DrawPaths draw_paths;
  std::optional<std::filesystem::path> report_path;
  std::optional<std::filesystem::path> prediction_data_path;
  bool posterior_predictive = false;
  bool json = false;
  bool steps = false;
  bool latex = false;

  [[nodiscard]] bool writes_draws_to_stdout() const { return draw_paths.csv == "/dev/stdout"; }
};

}  // namespace conjux::cli
