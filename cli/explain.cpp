// conjux explain: the derivation and the plan.
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/loaded_model.hpp"

namespace conjux::cli {

void execute_explain(const Options& options) {
  const LoadedModel loaded = load_model(options);
  const BoundModel model(loaded.model, loaded.data, loaded.settings.seed);
  const Posterior plan = model.explain(loaded.settings);
  const auto format_plan = options.json    ? format_explain_json
                           : options.latex ? format_steps_latex
                           : options.steps ? steps_text
                                           : explain_text;
  print(format_plan(plan));
  for (const std::string& warning : plan.warnings) print_warning(warning);
  exit_process(ExitStatus::Success);
}

}  // namespace conjux::cli
