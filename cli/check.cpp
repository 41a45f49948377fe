// conjux check: validates the model, its data and its distributions.
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/loaded_model.hpp"

namespace conjux::cli {

void execute_check(const Options& options) {
  const LoadedModel loaded = load_model(options);
  const BoundModel model(loaded.model, loaded.data, loaded.settings.seed);
  // The default seed is fixed, so that the result is reproducible.
  const std::vector<std::string> passed_checks = model.check(options.seed.value_or(1));
  if (options.json) {
    print(format_check_json(passed_checks, loaded.warnings));
  } else {
    for (const std::string& line : passed_checks) print(format_paragraph("ok: ", line));
    print("No errors found.\n");
  }
  exit_process(ExitStatus::Success);
}

}  // namespace conjux::cli
