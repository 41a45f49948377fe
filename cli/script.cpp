// conjux script: a JAGS command script.
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/loaded_model.hpp"

namespace conjux::cli {

void execute_script(const Options& options) {
  ExitStatus status = ExitStatus::Success;
  const auto sample_posterior = [&](const BoundModel& model, Settings script_settings) {
    script_settings.approach = options.settings.approach;
    script_settings.raw_labels = options.settings.raw_labels;
    script_settings.summarise = options.settings.summarise;
    script_settings.threads = choose_thread_count(options, script_settings.chains);
    Posterior posterior =
        infer_with_progress(script_settings, [&](const Settings& settings) { return model.run(settings); });
    if (print_result(posterior, options) != ExitStatus::Success) status = ExitStatus::DiagnosticsFailed;
    return posterior;
  };
  run_script(options.files.front(),
             {.seed = options.seed, .order = options.data.order, .run = sample_posterior, .warn = print_warning});
  exit_process(status);
}

}  // namespace conjux::cli
