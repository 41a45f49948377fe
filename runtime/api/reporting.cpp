// Collects the inputs of the HTML report.
#include "runtime/api/conjux.hpp"
#include "runtime/api/options.hpp"
#include "runtime/assessment/model_checks.hpp"
#include "runtime/expr/context.hpp"
#include "runtime/report/html.hpp"

namespace conjux {

std::string BoundModel::report(const Posterior& posterior, const Settings& settings) const {
  constexpr std::size_t kPlotDrawCount = 1000;
  const auto render_page = [&](const Posterior& reported) {
    const ExprScope scope(make_expr_context(model_->context));
    return format_html_report(reported, {model_->program->sources, build_model_graph(*model_),
                                         run_model_checks(*model_, reported, make_inference_options(settings)),
                                         "Conjux " + std::string(version())});
  };
  const bool is_stopped = settings.stop != nullptr && settings.stop->load();
  if (posterior.draws.get_iteration_count() > 0 || posterior.method == Method::Mcmc || is_stopped)
    return render_page(posterior);
  Settings draw_settings = settings;
  draw_settings.draws = (kPlotDrawCount + settings.chains - 1) / settings.chains;
  draw_settings.want_draws = true;
  draw_settings.summarise = draw_settings.derive = draw_settings.dic = draw_settings.want_stats = false;
  draw_settings.stream = {};
  Posterior posterior_with_draws = posterior;
  posterior_with_draws.draws = run(draw_settings).draws;
  return render_page(posterior_with_draws);
}

}  // namespace conjux
