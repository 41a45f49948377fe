// Plots of the marginal posteriors against their priors, their normal approximations and their support bounds.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "runtime/diagnostics/bins.hpp"
#include "runtime/report/plot.hpp"
#include "runtime/report/plot_contents.hpp"

namespace conjux {
namespace {

constexpr std::size_t kMaxRows = 40;
constexpr std::size_t kMaxPlots = 12;

std::vector<double> compute_grid_points(const DensityCurve& curve, double shift = 0) {
  const double step = (curve.upper - curve.lower) / std::max(static_cast<double>(curve.density.size()) - 1, 1.0);
  return Bins{curve.lower, step, curve.density.size()}.compute_points(shift);
}

double find_max_finite(const std::vector<double>& values) {
  const std::vector<double> sorted = sort_finite(values);
  return sorted.empty() ? 0 : sorted.back();
}

PlotLayer make_posterior_layer(const Marginal& marginal) {
  PlotLayer layer{"bars", "posterior", "posterior"};
  if (!marginal.probabilities.empty()) {
    for (const auto& [value, probability] : marginal.probabilities) {
      layer.x.push_back(value - 0.4);
      layer.x2.push_back(value + 0.4);
      layer.y.push_back(probability);
    }
    return layer;
  }
  const DensityCurve& curve = marginal.curve;
  if (!marginal.sampling) return {"area", "posterior", "posterior", compute_grid_points(curve), curve.density};
  return {"bars",        "posterior",
          "posterior",   compute_grid_points(curve, -0.5),
          curve.density, compute_grid_points(curve, 0.5)};
}

Plot make_prior_posterior_plot(const Marginal& marginal, const PriorCurve& prior) {
  const bool is_discrete = !marginal.probabilities.empty();
  Plot plot{marginal.name, "", is_discrete ? "probability" : "density", {make_posterior_layer(marginal)}};
  plot.has_integer_x = is_discrete;
  if (prior.points.empty()) return plot;
  const double max_density = find_max_finite(plot.layers[0].y);
  plot.y_max = std::clamp(find_max_finite(prior.density), max_density, 1.5 * max_density) * 1.04;
  PlotLayer layer{is_discrete ? "rings" : "dashed", "prior", "prior", prior.points, prior.density};
  if (!prior.proper) {
    layer.legend = "improper prior";
    for (double& density : layer.y) density *= max_density / 10 / find_max_finite(prior.density);
    plot.y_max = kUndefined;
  }
  plot.layers.push_back(std::move(layer));
  return plot;
}

// A short array has one row per element; a long array has its elements along the x axis.
Plot make_interval_plot(const std::string& name, const std::vector<const Marginal*>& elements) {
  constexpr std::size_t kMaxElements = 1000;
  const bool is_binary = std::ranges::all_of(elements, [](const Marginal* element) {
    const auto& values = element->probabilities;
    return !values.empty() && values.front().first >= 0 && values.back().first <= 1;
  });
  PlotLayer intervals{"segments", "posterior", is_binary ? "" : "95% credible interval"};
  PlotLayer medians{"points", "ink", is_binary ? "probability of 1" : "median"};
  Plot plot{.title = name, .is_wide = elements.size() > kMaxRows};
  for (const std::size_t i : select_evenly_spaced(elements.size(), kMaxElements)) {
    intervals.x.push_back(is_binary ? 0 : elements[i]->q2_5);
    intervals.x2.push_back(is_binary ? elements[i]->mean : elements[i]->q97_5);
    medians.x.push_back(is_binary ? elements[i]->mean : elements[i]->q50);
    medians.y.push_back(static_cast<double>(i + (plot.is_wide ? 1 : 0)));
    if (!plot.is_wide) plot.row_labels.push_back(elements[i]->name);
  }
  intervals.y = intervals.y2 = medians.y;
  if (plot.is_wide) {
    intervals = {"hairs", intervals.colour, intervals.legend, intervals.y, intervals.x, intervals.y2, intervals.x2};
    std::swap(medians.x, medians.y);
    plot.x_title = "element";
    plot.has_integer_x = true;
  }
  plot.layers = {intervals, medians};
  return plot;
}

std::vector<Plot> make_array_plots(const std::vector<Marginal>& marginals) {
  constexpr std::size_t kMinElements = 4;
  std::map<std::string, std::vector<const Marginal*>> arrays;
  for (const Marginal& marginal : marginals)
    arrays[marginal.name.substr(0, marginal.name.find('['))].push_back(&marginal);
  std::vector<Plot> plots;
  for (const auto& [name, elements] : arrays) {
    if (elements.size() >= kMinElements && plots.size() < kMaxPlots)
      plots.push_back(make_interval_plot(name, elements));
  }
  std::ranges::stable_sort(plots, {}, &Plot::is_wide);
  return plots;
}

Plot make_approximations_plot(const MarginalApproximations& posterior) {
  constexpr std::size_t kPointCount = 161;
  constexpr double kHalfWidth = 3.5;  // in standard deviations
  Plot plot{.title = posterior.name,
            .y_title = "density",
            .layers = {{"area", "posterior", "exact", compute_grid_points(posterior.exact), posterior.exact.density}},
            .is_wide = true};
  for (const Approximation& normal : posterior.approximations) {
    if (!(normal.sd > 0)) continue;
    const bool is_laplace = normal.method == Method::Laplace;
    PlotLayer layer{is_laplace ? "line" : "dashed", is_laplace ? "accent" : "ink",
                    is_laplace ? "Laplace" : "moment-matched"};
    for (const double z : Bins::make_covering(-kHalfWidth, kHalfWidth, kPointCount, false).compute_points()) {
      layer.x.push_back(normal.mean + z * normal.sd);
      layer.y.push_back(compute_normal_density(normal, layer.x.back()));
    }
    if (std::isfinite(normal.total_variation))
      layer.legend += fmt::format(" (distance {:.3f})", normal.total_variation);
    plot.layers.push_back(std::move(layer));
  }
  return plot;
}

Plot make_bounds_plot(const SupportBounds& bounds) {
  Plot plot{.title = bounds.title, .x_title = bounds.intersection.parameter, .is_wide = true};
  const auto add_row = [&](PlotLayer& layer, const SupportInterval& interval) {
    layer.x.push_back(interval.lower);
    layer.x2.push_back(interval.upper);
    layer.y.push_back(static_cast<double>(plot.row_labels.size()));
    layer.y2 = layer.y;
    plot.row_labels.push_back(interval.observation);
  };
  PlotLayer observation_layer{"segments", "ink", "one observation"};
  for (const SupportInterval& interval : bounds.shown_intervals) add_row(observation_layer, interval);
  PlotLayer intersection_layer{"segments", "posterior", "intersection"};
  add_row(intersection_layer, bounds.intersection);
  plot.layers = {{.mark = "band", .colour = "posterior", .x = intersection_layer.x, .x2 = intersection_layer.x2},
                 observation_layer,
                 intersection_layer};
  for (const Estimator& estimator : bounds.estimators) {
    const std::size_t estimator_index = plot.layers.size() - 3;
    plot.layers.push_back({"rule",
                           estimator_index == 0 ? "accent" : get_series_colour(estimator_index + 1),
                           estimator.statistic + (estimator.has_zero_likelihood ? " (ruled out)" : ""),
                           {estimator.value}});
  }
  return plot;
}

}  // namespace

std::vector<PlotGroup> make_posterior_plots(const Posterior& posterior, std::span<const PriorCurve> priors) {
  PlotGroup marginals{"Prior and posterior", "A prior that lies along the axis is much wider than the posterior."};
  if (!std::ranges::all_of(priors, &PriorCurve::proper))
    marginals.caption += " The scale of an improper prior is arbitrary.";
  for (const PriorCurve& prior : priors)
    marginals.plots.push_back(make_prior_posterior_plot(posterior.variables[prior.marginal_index], prior));

  if (priors.size() == 1) marginals.plots[0].is_wide = true;

  PlotGroup normals{
      "Normal approximations",
      "The Laplace approximation matches the posterior's mode and Hessian; the other, its mean and variance. The "
      "distance is the total variation: the largest error in the probability of any event."};
  for (const MarginalApproximations& variable : posterior.approximations) {
    if (normals.plots.size() < kMaxPlots) normals.plots.push_back(make_approximations_plot(variable));
  }

  PlotGroup bounds{"Bounds from the data",
                   "Each observation is possible only for some values of the parameter. The posterior is zero outside "
                   "the intersection."};
  for (const SupportBounds& parameter_bounds : collect_support_bounds(posterior, kMaxRows / 2)) {
    if (bounds.plots.size() < kMaxPlots) bounds.plots.push_back(make_bounds_plot(parameter_bounds));
  }
  return {marginals, {"Arrays", "", make_array_plots(posterior.variables)}, bounds, normals};
}

}  // namespace conjux
