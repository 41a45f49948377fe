// conjux simulate: the prior and the prior predictive.
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/loaded_model.hpp"

namespace conjux::cli {

void execute_simulate(const Options& options) {
  LoadedModel loaded = load_model(options);
  Outputs outputs(loaded.input_paths);
  DrawFiles files(outputs, options.draw_paths, loaded.settings);
  Posterior prior = infer_with_progress(
      loaded.settings, [&](const Settings& settings) { return simulate_prior(loaded.model, loaded.data, settings); });
  files.write(prior);
  outputs.commit();
  exit_process(print_result(prior, options, loaded.warnings, format_prior_text));
}

}  // namespace conjux::cli
