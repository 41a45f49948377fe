// The tables of a model comparison.
#include "runtime/report/comparison.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>

#include "runtime/report/layout.hpp"
#include "runtime/report/numbers.hpp"

namespace conjux {
namespace {

// Formats exp(`log_value`), even if it underflows a double.
std::string format_exponential(double log_value) {
  constexpr double kMinLogValue = -700;
  if (!std::isfinite(log_value) || log_value > kMinLogValue) return format_rounded(std::exp(log_value), 3);
  return fmt::format("1e{:.0f}", log_value / std::numbers::ln10);
}

class ComparisonTable {
 public:
  explicit ComparisonTable(const std::vector<ComparedModel>& models) : models_(models) {
    add_column("model", [](const ComparedModel& model) { return replace_control_characters(model.name); }, Align::Left);
  }

  ComparisonTable& add_column(std::string header, const std::function<std::string(const ComparedModel&)>& format_cell,
                              Align align = Align::DecimalPoint) {
    TextColumn& column = columns_.emplace_back(TextColumn{std::move(header), align});
    for (const ComparedModel& model : models_) column.entries.push_back(format_cell(model));
    return *this;
  }

  ComparisonTable& add_estimate_columns(std::string header,
                                        const std::function<SumEstimate(const ComparedModel&)>& get_estimate) {
    add_column(std::move(header),
               [&](const ComparedModel& model) { return format_fixed(get_estimate(model).estimate, 2); });
    return add_column("se",
                      [&](const ComparedModel& model) { return format_fixed(get_estimate(model).standard_error, 2); });
  }

  [[nodiscard]] std::string format_text() const { return format_text_table(columns_, "  "); }

 private:
  const std::vector<ComparedModel>& models_;
  std::vector<TextColumn> columns_;
};

std::string format_method(const ComparedModel& model) {
  const MarginalLikelihoodMethod method = model.marginal_likelihood.method;
  return method == MarginalLikelihoodMethod::Exact    ? "exact"
         : method == MarginalLikelihoodMethod::Bridge ? "bridge sampling"
                                                      : "rejected";
}

std::string format_marginal_likelihood_table(const std::vector<ComparedModel>& models) {
  const auto format_standard_error = [](const ComparedModel& model) {
    return model.marginal_likelihood.method == MarginalLikelihoodMethod::Bridge
               ? format_fixed(model.marginal_likelihood.standard_error, 3)
               : "";
  };
  return "Marginal likelihood (Bayes factors against the best model; probabilities from equal prior odds)\n" +
         ComparisonTable(models)
             .add_column(
                 "log marginal likelihood",
                 [](const ComparedModel& model) { return format_fixed(model.marginal_likelihood.log_value, 3); })
             .add_column("se", format_standard_error)
             .add_column("Bayes factor",
                         [](const ComparedModel& model) { return format_exponential(model.log_bayes_factor); })
             .add_column("probability", [](const ComparedModel& model) { return format_fixed(model.probability, 4); })
             .add_column("method", format_method, Align::Left)
             .format_text();
}

std::string format_predictive_tables(const std::vector<ComparedModel>& models) {
  const auto format_max_pareto_k = [](const ComparedModel& model) {
    double max_pareto_k = kUndefined;
    for (const PointwiseFit& observation : model.observations)
      max_pareto_k = std::fmax(max_pareto_k, observation.pareto_k);
    return format_fixed(max_pareto_k, 2);
  };
  const auto format_count = [](std::size_t count) { return count == 0 ? "" : std::to_string(count); };
  return "\nLeave-one-out prediction (higher is better; differences from the best model)\n" +
         ComparisonTable(models)
             .add_estimate_columns("elpd_loo", [](const ComparedModel& model) { return model.fit.elpd_loo; })
             .add_estimate_columns("difference", &ComparedModel::loo_difference)
             .add_column("p_loo", [](const ComparedModel& model) { return format_fixed(model.fit.p_loo.estimate, 2); })
             .add_column("largest k", format_max_pareto_k)
             .add_column("k > 0.7",
                         [&](const ComparedModel& model) {
                           return format_count(model.fit.pareto_k.bad + model.fit.pareto_k.very_bad);
                         })
             .add_column("refitted", [&](const ComparedModel& model) { return format_count(model.refit_count); })
             .format_text() +
         "\nWAIC\n" +
         ComparisonTable(models)
             .add_estimate_columns("elpd_waic", [](const ComparedModel& model) { return model.fit.elpd_waic; })
             .add_estimate_columns("difference", &ComparedModel::waic_difference)
             .add_column("p_waic",
                         [](const ComparedModel& model) { return format_fixed(model.fit.p_waic.estimate, 2); })
             .format_text();
}

}  // namespace

std::string comparison_text(const Comparison& comparison) {
  std::string text = format_marginal_likelihood_table(comparison.models);
  if (std::ranges::any_of(comparison.models, [](const ComparedModel& model) { return !model.observations.empty(); }))
    text += format_predictive_tables(comparison.models);
  return text + '\n' + format_paragraphs("Note: ", comparison.notes) +
         fmt::format("To reproduce these results, pass --seed {}.\n", comparison.seed);
}

}  // namespace conjux
