// Posterior predictive checks: plots of the observed data against data simulated from the fitted model.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "runtime/diagnostics/bins.hpp"
#include "runtime/diagnostics/statistics.hpp"
#include "runtime/report/plot.hpp"

namespace conjux {
namespace {

using Sample = std::vector<double>;

constexpr std::size_t kMinHistogramSize = 20;

// The 5%, 50% and 95% quantiles of each element across the simulated data sets.
struct QuantileBand {
  Sample lower;
  Sample median;
  Sample upper;

  explicit QuantileBand(const std::vector<Sample>& data_sets) {
    for (std::size_t i = 0; i < data_sets.front().size(); ++i) {
      Sample values;
      for (const Sample& data_set : data_sets) values.push_back(data_set[i]);
      values = sort_finite(std::move(values));
      const auto compute_quantile = [&](double p) {
        return values.empty() ? kUndefined : compute_sorted_quantile(values, p);
      };
      lower.push_back(compute_quantile(0.05));
      median.push_back(compute_quantile(0.5));
      upper.push_back(compute_quantile(0.95));
    }
  }
};

// `margin` extends the bins beyond the data on each side, by that fraction of the range.
Bins choose_bins(const Sample& values, bool is_discrete, double margin = 0) {
  const Sample sorted = sort_finite(values);
  if (sorted.empty()) return {};
  const auto requested_bin_count = static_cast<std::size_t>(std::clamp(1.5 * std::sqrt(sorted.size()), 8.0, 40.0));
  // Integer-valued data would fall unevenly into bins of non-integer width.
  const bool is_integer = std::ranges::all_of(sorted, [](double x) { return x == std::floor(x); });
  Bins bins = Bins::make_covering(sorted.front(), sorted.back(), is_discrete ? 40 : requested_bin_count, is_integer);
  const auto margin_bin_count = static_cast<std::size_t>(margin * static_cast<double>(bins.count));
  const bool keeps_sign = sorted.front() >= 0 && bins.lower < static_cast<double>(margin_bin_count) * bins.width;
  bins.lower -= keeps_sign ? 0 : static_cast<double>(margin_bin_count) * bins.width;
  bins.count += keeps_sign ? margin_bin_count : 2 * margin_bin_count;
  return bins;
}

PlotLayer make_histogram_layer(const Bins& bins, const Sample& values, const std::string& colour,
                               const std::string& legend) {
  return {"bars", colour, legend, bins.compute_points(0), bins.compute_density(values), bins.compute_points(1)};
}

Plot make_distribution_plot(const PredictiveDraws& data) {
  const Bins bins = choose_bins(data.observed, data.discrete, 0.12);
  std::vector<Sample> histograms;
  for (const Sample& data_set : data.replications) histograms.push_back(bins.compute_density(data_set));
  const QuantileBand band(histograms);
  const Sample x = bins.compute_points();
  return {.title = "Distribution of " + data.name,
          .x_title = data.name,
          .y_title = data.discrete && bins.width == 1 ? "proportion" : "density",
          .layers = {make_histogram_layer(bins, data.observed, "data", "observed"),
                     {"segments", "posterior", "posterior predictive: median and 90% interval", x, band.lower, x,
                      band.upper},
                     {"points", "posterior", "", x, band.median}},
          .is_wide = true,
          .has_integer_x = data.discrete};
}

Plot make_observations_plot(const PredictiveDraws& data) {
  const QuantileBand band(data.replications);
  const Sample row_positions = Bins{0, 1, data.observed.size()}.compute_points(0);
  return {.title = "Each observation of " + data.name,
          .layers = {{"segments", "posterior", "posterior predictive: 90% interval", band.lower, row_positions,
                      band.upper, row_positions},
                     {"points", "ink", "observed", data.observed, row_positions}},
          .row_labels = data.labels,
          .is_wide = true,
          .has_integer_x = data.discrete};
}

// Groups the observations by predictive mean. Returns nullopt if the means differ only by Monte Carlo error.
std::optional<Plot> make_calibration_plot(const PredictiveDraws& data) {
  constexpr std::size_t kMaxGroups = 20;
  const std::size_t observation_count = data.observed.size();
  // Half of the data sets define the groups and the other half evaluate them: shared noise would look like a trend.
  const std::span<const Sample> grouping_sets = std::span(data.replications).first(data.replications.size() / 2);
  Sample means(observation_count);
  Sample values;
  double monte_carlo_variance = 0;
  for (std::size_t i = 0; i < observation_count; ++i, values.clear()) {
    for (const Sample& data_set : grouping_sets) values.push_back(data_set[i]);
    const SampleMoments moments = compute_sample_moments(values);
    means[i] = moments.mean;
    monte_carlo_variance += moments.variance / static_cast<double>(grouping_sets.size() * observation_count);
  }
  if (!(compute_sample_moments(means).variance > 3 * monte_carlo_variance)) return std::nullopt;
  std::vector<std::size_t> order(observation_count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t i) { return means[i]; });
  std::vector<std::size_t> group_starts = select_evenly_spaced(
      observation_count, std::clamp<std::size_t>(observation_count / (data.discrete ? 20 : 4), 5, kMaxGroups));
  group_starts.push_back(observation_count);
  const auto compute_group_means = [&](const Sample& data_set) {
    Sample result(group_starts.size() - 1);
    for (std::size_t g = 0; g < result.size(); ++g) {
      for (std::size_t i = group_starts[g]; i < group_starts[g + 1]; ++i) result[g] += data_set[order[i]];
      result[g] /= static_cast<double>(group_starts[g + 1] - group_starts[g]);
    }
    return result;
  };
  std::vector<Sample> replicated;
  for (const Sample& data_set : std::span(data.replications).subspan(grouping_sets.size()))
    replicated.push_back(compute_group_means(data_set));
  const QuantileBand band(replicated);
  const Sample x = compute_group_means(means);
  return Plot{data.name + " against its predicted mean",
              "predicted mean",
              "mean in the group",
              {{"ribbon", "posterior", "posterior predictive: 90%", x, band.lower, {}, band.upper},
               {"points", "ink", "observed", x, compute_group_means(data.observed)}}};
}

struct TestStatistic {
  std::string_view name;
  double (*compute_value)(const Sample&);
  bool preserves_integers;
};

constexpr std::array<TestStatistic, 4> kTestStatistics{{
    {"mean", [](const Sample& x) { return compute_sample_moments(x).mean; }, false},
    {"sd", [](const Sample& x) { return std::sqrt(compute_sample_moments(x).variance); }, false},
    {"min", [](const Sample& x) { return std::ranges::min(x); }, true},
    {"max", [](const Sample& x) { return std::ranges::max(x); }, true},
}};

// Returns nullopt if the statistic equals its observed value in every simulated data set.
std::optional<Plot> make_statistic_plot(const PredictiveDraws& data, const TestStatistic& statistic,
                                        const std::string& name) {
  const double observed = statistic.compute_value(data.observed);
  Sample values;
  for (const Sample& data_set : data.replications) values.push_back(statistic.compute_value(data_set));
  const Sample sorted = sort_finite(values);
  if (sorted.empty() || (sorted.front() == observed && sorted.back() == observed)) return std::nullopt;
  const auto exceedance_count = std::ranges::count_if(values, [&](double x) { return x >= observed; });
  const bool is_integer = data.discrete && statistic.preserves_integers;
  const Bins bins = Bins::make_covering(compute_sorted_quantile(sorted, 0.005), compute_sorted_quantile(sorted, 0.995),
                                        20, is_integer);
  return Plot{.title = name,
              .y_title = is_integer && bins.width == 1 ? "probability" : "density",
              .layers = {make_histogram_layer(bins, values, "posterior", "posterior predictive"),
                         {"rule",
                          "ink",
                          fmt::format("observed (p = {:.2f})",
                                      static_cast<double>(exceedance_count) / static_cast<double>(values.size())),
                          {observed}}},
              .is_wide = data.observed.size() == 1,
              .has_integer_x = is_integer};
}

PlotGroup make_predictive_plots(const PredictiveDraws& data) {
  const std::size_t observation_count = data.observed.size();
  PlotGroup group{
      fmt::format("Posterior predictive check of {}", data.name),
      fmt::format("Each of {} data sets is simulated from one posterior draw. p is the fraction of them in which the "
                  "statistic is at least its observed value: near 0 or 1, the model does not reproduce it.",
                  data.replications.size())};
  if (observation_count < data.observation_count)
    group.caption +=
        fmt::format(" The plots use a random {} of the {} observations.", observation_count, data.observation_count);
  const auto add_plot = [&](std::optional<Plot> plot) {
    if (plot) group.plots.push_back(std::move(*plot));
  };
  if (observation_count == 1) {
    add_plot(make_statistic_plot(data, kTestStatistics.back(), data.name));
    return group;
  }
  add_plot(observation_count < kMinHistogramSize ? make_observations_plot(data) : make_distribution_plot(data));
  if (observation_count >= kMinHistogramSize && data.replications.size() >= kMinHistogramSize)
    add_plot(make_calibration_plot(data));
  for (const TestStatistic& statistic : kTestStatistics)
    add_plot(make_statistic_plot(data, statistic, fmt::format("{}({})", statistic.name, data.name)));
  return group;
}

PlotGroup make_mixture_plots(const MixtureFit& fit, const PredictiveDraws& data) {
  constexpr std::size_t kMaxTicks = 500;
  Plot density{
      .title = "Fitted density of " + data.name,
      .x_title = data.name,
      .y_title = data.discrete ? "probability" : "density",
      .layers = {make_histogram_layer(choose_bins(data.observed, data.discrete), data.observed, "data", "observed"),
                 {"ribbon", "posterior", "90% credible band", fit.points, fit.lower, {}, fit.upper}},
      .is_wide = true,
      .has_integer_x = data.discrete};
  Plot membership{
      .title = "Membership", .x_title = data.name, .y_title = "probability", .has_integer_x = data.discrete};
  Sample total(fit.points.size());
  for (std::size_t k = 0; k < fit.components.size(); ++k) {
    const std::string name = fmt::format("{} = {}", fit.label, fit.first_label + static_cast<double>(k));
    std::ranges::transform(total, fit.components[k], total.begin(), std::plus());
    density.layers.push_back({"dashed", get_series_colour(k), name, fit.points, fit.components[k]});
    membership.layers.push_back({"line", get_series_colour(k), name, fit.points, fit.memberships[k]});
  }
  density.layers.insert(density.layers.begin() + 2, {"line", "ink", "mixture", fit.points, total});
  PlotLayer& ticks = membership.layers.emplace_back(PlotLayer{"rug", "ink"});
  for (const std::size_t i : select_evenly_spaced(data.observed.size(), kMaxTicks)) ticks.x.push_back(data.observed[i]);
  return {fmt::format("The mixture for {}", data.name),
          fmt::format("Each component is scaled by its weight. Membership is the posterior probability of each value "
                      "of {} given an observation at that point.",
                      fit.label),
          {density, membership}};
}

}  // namespace

std::vector<PlotGroup> make_check_plots(const ModelChecks& checks) {
  std::vector<PlotGroup> groups;
  for (const MixtureFit& fit : checks.mixtures)
    groups.push_back(make_mixture_plots(fit, checks.predictive_draws[fit.predictive_index]));
  for (const PredictiveDraws& data : checks.predictive_draws) groups.push_back(make_predictive_plots(data));
  return groups;
}

}  // namespace conjux
