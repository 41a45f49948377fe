// conjux compare: marginal likelihoods, Bayes factors and LOO on the same data.
#include <algorithm>

#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/loaded_model.hpp"

namespace conjux::cli {

void execute_compare(const Options& options) {
  Settings settings = options.settings;
  settings.seed = options.seed ? *options.seed : fresh_seed();
  settings.threads = choose_thread_count(options, settings.chains);
  std::vector<ParsedModel> parsed_models;
  for (const std::filesystem::path& path : options.files) parsed_models.push_back(read_model_file(path));
  std::vector<NamedModel> models;
  std::vector<std::string> printed_warnings;
  for (const Data& data : share_data(parsed_models, options.data)) {
    for (const std::string& warning : data.warnings) {
      if (std::ranges::count(printed_warnings, warning) == 0) print_warning(printed_warnings.emplace_back(warning));
    }
    const std::size_t k = models.size();
    models.push_back({options.files[k].string(), BoundModel(parsed_models[k], data, settings.seed)});
  }
  Comparison comparison;
  run_with_progress(settings, [&](const Settings& run_settings) { comparison = compare_models(models, run_settings); });
  const std::vector<std::string> warnings = comparison.warnings;
  comparison.warnings.insert(comparison.warnings.begin(), printed_warnings.begin(), printed_warnings.end());
  print(options.json ? comparison_json(comparison) : comparison_text(comparison));
  for (const std::string& warning : warnings) print_warning(warning);
  exit_process(comparison.trustworthy ? ExitStatus::Success : ExitStatus::DiagnosticsFailed);
}

}  // namespace conjux::cli
