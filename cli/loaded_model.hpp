// A model with its data and settings, loaded from the command-line options.
#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <vector>

#include "cli/options.hpp"

namespace conjux::cli {

struct LoadedModel {
  ParsedModel model;
  Data data;
  Settings settings;
  std::vector<std::filesystem::path> input_paths;  // no output may overwrite these
  std::vector<std::string> warnings;               // from the data readers, already printed
};

// Also imports from the installation's library directory, to which an administrator may have added files.
ParsedModel read_model_file(const std::filesystem::path& path);

LoadedModel load_model(const Options& options);

// The number of threads for `task_count` parallel tasks.
std::size_t choose_thread_count(const Options& options, std::size_t task_count);

}  // namespace conjux::cli
