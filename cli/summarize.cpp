// conjux summarize: merges files of draws and computes convergence diagnostics.
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/loaded_model.hpp"

namespace conjux::cli {

void execute_summarize(const Options& options) {
  const std::size_t thread_count = choose_thread_count(options, options.settings.chains);
  Posterior posterior = summarise_files(options.files, thread_count);
  Settings output_settings{.chains = posterior.draws.chains.size(), .threads = thread_count};
  Outputs outputs(options.files);
  DrawFiles(outputs, options.draw_paths, output_settings).write(posterior);
  outputs.commit();
  exit_process(print_result(posterior, options));
}

}  // namespace conjux::cli
