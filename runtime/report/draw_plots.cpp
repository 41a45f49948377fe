// Plots of the draws: traces, ranks and pairs. Their size does not grow with the number of draws.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "runtime/diagnostics/bins.hpp"
#include "runtime/diagnostics/ranking.hpp"
#include "runtime/diagnostics/statistics.hpp"
#include "runtime/math/random.hpp"
#include "runtime/report/plot.hpp"

namespace conjux {
namespace {

constexpr std::size_t kMaxTracePlots = 12;
constexpr std::size_t kMaxChains = 8;

std::vector<double> get_column_values(const Draws& draws, std::size_t column) {
  std::vector<double> values;
  for (const std::vector<double>& chain : draws.chains) {
    for (std::size_t i = column; i < chain.size(); i += draws.columns.size()) values.push_back(chain[i]);
  }
  return values;
}

PlotLayer make_chain_layer(std::string_view mark, std::size_t chain) {
  return {mark, get_series_colour(chain), fmt::format("chain {}", chain + 1)};
}

// Downsamples a long chain to the minimum and maximum of each bucket, so that no excursion is lost.
Plot make_trace_plot(const std::string& name, std::span<const double> values, std::size_t chain_count) {
  constexpr std::size_t kBucketCount = 250;
  const std::size_t draw_count = values.size() / chain_count;
  std::vector<std::size_t> bucket_starts = select_evenly_spaced(draw_count, kBucketCount);
  bucket_starts.push_back(draw_count);
  Plot plot{.title = name, .x_title = "draw", .is_wide = true, .has_integer_x = true};
  for (std::size_t chain = 0; chain < std::min(chain_count, kMaxChains); ++chain) {
    PlotLayer& layer = plot.layers.emplace_back(make_chain_layer("thread", chain));
    const double* first = values.data() + chain * draw_count;
    for (std::size_t k = 0; k + 1 < bucket_starts.size(); ++k) {
      const auto [low, high] = std::minmax_element(first + bucket_starts[k], first + bucket_starts[k + 1]);
      for (const double* draw : std::set{low, high}) {
        layer.x.push_back(static_cast<double>(draw - first + 1));
        layer.y.push_back(*draw);
      }
    }
  }
  return plot;
}

// Ties are broken at random; breaking them by position would make the chains appear to differ.
std::vector<std::uint32_t> compute_rank_order(std::span<const double> values) {
  Ranking ranking;
  Ranker().sort(values, ranking);
  Random random(1, 0);
  for (std::size_t i = 0, tie_start = 0; i < values.size(); ++i) {
    if (ranking.values[i] != ranking.values[tie_start]) tie_start = i;
    std::swap(ranking.positions[i], ranking.positions[tie_start + random.below(i - tie_start + 1)]);
  }
  return std::move(ranking.positions);
}

Plot make_rank_plot(const std::string& name, std::span<const double> values, std::size_t chain_count) {
  const Bins bins{0, 5, 20};
  const std::size_t draw_count = values.size() / chain_count;
  Plot plot{.title = "Ranks of " + name, .x_title = "percentile among all chains", .y_title = "draws"};
  for (std::size_t chain = 0; chain < std::min(chain_count, kMaxChains); ++chain) {
    PlotLayer& layer = plot.layers.emplace_back(make_chain_layer("steps", chain));
    layer.legend.clear();
    layer.x = bins.compute_points();
    layer.y.resize(bins.count);
  }
  const std::vector<std::uint32_t> positions = compute_rank_order(values);
  for (std::size_t rank = 0; rank < positions.size(); ++rank) {
    const std::size_t chain = positions[rank] / draw_count;
    if (chain < kMaxChains) ++plot.layers[chain].y[rank * bins.count / positions.size()];
  }
  const double expected_count = static_cast<double>(draw_count) / static_cast<double>(bins.count);
  plot.layers.push_back({"dashed", "ink", "", {0, 100}, {expected_count, expected_count}});
  return plot;
}

PlotGroup make_chain_plots(const Posterior& posterior, std::span<const PriorCurve> priors) {
  const Draws& draws = posterior.draws;
  PlotGroup group{
      "Traces and ranks",
      "Chains that have mixed overlap in the trace, and each has the expected count (dashed) in every bin of "
      "ranks. Warm-up is not shown."};
  if (posterior.method != Method::Mcmc) return group;
  std::vector<const Marginal*> traced;
  for (const PriorCurve& prior : priors) traced.push_back(&posterior.variables[prior.marginal_index]);
  if (traced.size() > kMaxTracePlots) {
    group.caption += " These are the plotted quantities with the highest R-hat.";
    std::ranges::stable_sort(traced, std::greater(),
                             [](const Marginal* m) { return m->sampling ? std::fmax(m->sampling->rhat, 0) : 0; });
    traced.resize(kMaxTracePlots);
    std::ranges::sort(traced);
  }
  if (draws.chains.size() > kMaxChains) group.caption += fmt::format(" The first {} chains are shown.", kMaxChains);
  for (const Marginal* marginal : traced) {
    const auto column = std::ranges::find(draws.columns, marginal->name, &DrawColumn::name);
    if (column == draws.columns.end()) continue;
    const std::vector<double> values = get_column_values(draws, column - draws.columns.begin());
    if (std::ranges::any_of(values, [](double x) { return std::isnan(x); })) continue;
    group.plots.push_back(make_trace_plot(marginal->name, values, draws.chains.size()));
    group.plots.push_back(make_rank_plot(marginal->name, values, draws.chains.size()));
  }
  return group;
}

struct ThinnedColumn {
  const DrawColumn* column;
  std::vector<double> values;
  std::vector<double> normalised_values;  // centred, with unit norm

  [[nodiscard]] double compute_correlation(const ThinnedColumn& other) const {
    return std::inner_product(normalised_values.begin(), normalised_values.end(), other.normalised_values.begin(), 0.0);
  }
};

std::vector<ThinnedColumn> thin_parameter_columns(const Draws& draws, std::span<const GraphNode> graph) {
  constexpr std::size_t kMaxColumns = 300;
  constexpr std::size_t kMaxPoints = 1000;
  const std::size_t draw_count = draws.get_iteration_count();
  const std::vector<std::size_t> draw_indices = select_evenly_spaced(draw_count * draws.chains.size(), kMaxPoints);
  std::vector<ThinnedColumn> thinned_columns;
  for (std::size_t c = 0; c < draws.columns.size() && thinned_columns.size() < kMaxColumns; ++c) {
    const DrawColumn& column = draws.columns[c];
    const auto node = std::ranges::find(graph, column.variable, &GraphNode::name);
    if (column.discrete || node == graph.end() || node->role != GraphNode::Role::Latent) continue;
    ThinnedColumn thinned{&column, {}, std::vector<double>(draw_indices.size())};
    for (const std::size_t i : draw_indices)
      thinned.values.push_back(draws.chains[i / draw_count][i % draw_count * draws.columns.size() + c]);
    const double norm = std::sqrt(centre_values(thinned.values, thinned.normalised_values.data()).variance *
                                  static_cast<double>(draw_indices.size() - 1));
    if (!std::isnormal(norm)) continue;
    for (double& x : thinned.normalised_values) x /= norm;
    // Skips the mirrored elements of a symmetric matrix.
    const auto is_duplicate = [&](const ThinnedColumn& other) {
      return other.column->variable == column.variable && std::abs(thinned.compute_correlation(other)) > 1 - 1e-9;
    };
    if (std::ranges::none_of(thinned_columns, is_duplicate)) thinned_columns.push_back(std::move(thinned));
  }
  return thinned_columns;
}

PlotGroup make_pair_plots(const Draws& draws, std::span<const GraphNode> graph) {
  constexpr std::size_t kMaxPairs = 6;

  struct CorrelatedPair {
    double correlation;
    const ThinnedColumn* x;
    const ThinnedColumn* y;
  };
  const std::vector<ThinnedColumn> columns = thin_parameter_columns(draws, graph);
  std::vector<CorrelatedPair> pairs;
  for (auto y = columns.begin(); y != columns.end(); ++y) {
    for (auto x = columns.begin(); x != y; ++x) {
      pairs.push_back({x->compute_correlation(*y), &*x, &*y});
    }
  }
  std::ranges::stable_sort(pairs, std::greater(),
                           [](const CorrelatedPair& pair) { return std::abs(pair.correlation); });
  PlotGroup group{"The most correlated parameters", "Each point is one draw, from at most 1,000."};
  for (const auto& [correlation, x, y] : std::span(pairs).first(std::min(pairs.size(), kMaxPairs))) {
    group.plots.push_back({fmt::format("Correlation {:.2f}", correlation),
                           x->column->name,
                           y->column->name,
                           {{"cloud", "posterior", "", x->values, y->values}}});
  }
  return group;
}

}  // namespace

std::vector<PlotGroup> make_draw_plots(const Posterior& posterior, std::span<const PriorCurve> priors,
                                       std::span<const GraphNode> graph) {
  if (posterior.draws.get_iteration_count() < 2) return {};
  return {make_chain_plots(posterior, priors), make_pair_plots(posterior.draws, graph)};
}

}  // namespace conjux
