// conjux run: the posterior.
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/loaded_model.hpp"
#include "runtime/api/conjux.hpp"

namespace conjux::cli {
namespace {

BoundModel make_bound_model(const Options& options, LoadedModel& loaded) {
  BoundModel model(loaded.model, loaded.data, loaded.settings.seed);
  if (options.prediction_data_path) {
    const Data prediction_data =
        gather_new_rows(loaded.model, loaded.data, *options.prediction_data_path, options.data.order);
    for (const std::string& warning : prediction_data.warnings) print_warning(loaded.warnings.emplace_back(warning));
    model = model.with_new_rows(loaded.data, prediction_data, loaded.settings.seed);
  }
  loaded.data = {};  // the model has its own copy
  return options.posterior_predictive ? model.with_replicates() : model;
}

// The report also includes the data readers' warnings, which have already been printed.
std::string render_report(const BoundModel& model, Posterior& posterior, const Settings& settings,
                          const LoadedModel& loaded) {
  const std::vector<std::string> inference_warnings = posterior.warnings;
  posterior.warnings.insert(posterior.warnings.begin(), loaded.warnings.begin(), loaded.warnings.end());
  std::string html = model.report(posterior, settings);
  posterior.warnings = inference_warnings;
  return html;
}

}  // namespace

void execute_run(const Options& options) {
  LoadedModel loaded = load_model(options);
  if (options.prediction_data_path) loaded.input_paths.push_back(*options.prediction_data_path);
  Outputs outputs(loaded.input_paths);
  OutputFile* const report = options.report_path ? &outputs.open(*options.report_path) : nullptr;
  loaded.settings.derive = report != nullptr;
  DrawFiles files(outputs, options.draw_paths, loaded.settings);
  const BoundModel model = make_bound_model(options, loaded);
  Posterior posterior = infer_with_progress(loaded.settings, [&](const Settings& settings) {
    Posterior result = model.run(settings);
    if (report != nullptr) report->write(render_report(model, result, settings, loaded));
    return result;
  });
  files.write(posterior);
  outputs.commit();
  exit_process(print_result(posterior, options, loaded.warnings));
}

}  // namespace conjux::cli
