// Loads the model, data and initial values that the options specify.
#include "cli/loaded_model.hpp"

#include <algorithm>
#include <system_error>
#include <thread>

#include "cli/console.hpp"

namespace conjux::cli {

ParsedModel read_model_file(const std::filesystem::path& path) {
  std::error_code error;
  const std::filesystem::path program = std::filesystem::read_symlink("/proc/self/exe", error);
  if (error) return read_model(path);
  const std::filesystem::path directory = (program.parent_path() / CONJUX_LIBRARY_FROM_BIN).lexically_normal();
  return read_model(path, {&directory, 1});
}

LoadedModel load_model(const Options& options) {
  LoadedModel loaded{.model = read_model_file(options.files.front()), .settings = options.settings};
  loaded.data = gather_data(loaded.model, options.data);
  loaded.warnings = loaded.data.warnings;
  loaded.input_paths = files_of(loaded.model);
  loaded.input_paths.insert(loaded.input_paths.end(), options.data.files.begin(), options.data.files.end());
  std::optional<std::uint64_t> seed = options.seed;
  for (const std::filesystem::path& path : options.init_paths) {
    Inits inits = read_inits(loaded.model, path, options.data.order);
    loaded.settings.inits.push_back(std::move(inits.arrays));
    loaded.warnings.insert(loaded.warnings.end(), inits.warnings.begin(), inits.warnings.end());
    loaded.input_paths.push_back(path);
    if (!seed) seed = inits.seed;
  }
  loaded.settings.seed = seed ? *seed : fresh_seed();
  loaded.settings.threads = choose_thread_count(options, loaded.settings.chains);
  for (const std::string& warning : loaded.warnings) print_warning(warning);
  return loaded;
}

std::size_t choose_thread_count(const Options& options, std::size_t task_count) {
  return options.thread_count ? *options.thread_count
                              : std::clamp<std::size_t>(std::thread::hardware_concurrency(), 1, task_count);
}

}  // namespace conjux::cli
