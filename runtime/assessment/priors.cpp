// The prior density of a marginal, over the range of its posterior.
#include <algorithm>
#include <cmath>
#include <map>

#include "lang/error.hpp"
#include "runtime/assessment/model_checks.hpp"
#include "runtime/diagnostics/bins.hpp"
#include "runtime/mcmc/forward.hpp"

namespace conjux {
namespace {

constexpr std::size_t kMaxMarginals = 24;
constexpr std::size_t kMaxMarginalsPerVariable = 12;
constexpr std::size_t kMaxDraws = 20'000;
constexpr std::size_t kMinDraws = 500;
constexpr double kMaxCostNs = 5e7;
constexpr std::uint64_t kStream = 1ULL << 40U;  // disjoint from the chains' streams

bool has_variation(const Marginal& marginal) {
  return marginal.probabilities.size() > 1 || !marginal.curve.density.empty();
}

// Round-robin over variables, so that a long array displaces no scalar. In an array, the highest R-hat comes first.
std::vector<std::size_t> select_plotted_marginals(const std::vector<Marginal>& marginals) {
  constexpr std::size_t kMaxPerLongArray = 3;
  std::map<std::string, std::vector<std::size_t>> by_variable;
  for (std::size_t m = 0; m < marginals.size(); ++m) {
    by_variable[marginals[m].name.substr(0, marginals[m].name.find('['))].push_back(m);
  }
  std::vector<std::pair<std::size_t, std::size_t>> ranked;
  for (auto& [name, members] : by_variable) {
    const bool is_long = members.size() > kMaxMarginalsPerVariable;
    std::erase_if(members, [&](std::size_t m) { return !has_variation(marginals[m]); });
    if (members.empty()) continue;
    const auto get_rhat = [&](std::size_t m) {
      return marginals[m].sampling ? std::fmax(marginals[m].sampling->rhat, 0) : 0;
    };
    const auto worst = std::ranges::max_element(members, {}, get_rhat);
    std::rotate(members.begin(), worst, worst + 1);
    if (is_long) members.resize(std::min(members.size(), kMaxPerLongArray));
    for (std::size_t rank = 0; rank < members.size(); ++rank) ranked.emplace_back(rank, members[rank]);
  }
  std::ranges::sort(ranked);
  std::vector<std::size_t> selected;
  for (std::size_t i = 0; i < std::min(ranked.size(), kMaxMarginals); ++i) selected.push_back(ranked[i].second);
  std::ranges::sort(selected);
  return selected;
}

std::optional<Expr> find_value_by_name(const Model& model, const std::string& name) {
  for (const Variable& variable : model.variables) {
    if (name != variable.name && !name.starts_with(variable.name + '[')) continue;
    for (std::size_t i = 0; i < variable.unobserved.size(); ++i) {
      const Position element = variable.unobserved[i];
      if (variable.format_element_name(element) == name) return variable.get_values(IndexList::make_single(element));
    }
  }
  return std::nullopt;
}

// Sorted ascending. Empty if an ancestor's prior is improper, yields invalid arguments, or is too slow to sample.
std::vector<double> sample_prior(const Model& model, const DependencyGraph& graph, const Expr& value,
                                 std::uint64_t seed) {
  constexpr std::size_t kMaxStages = 2000;
  constexpr std::size_t kMaxFailures = kMaxDraws / 100;
  const std::vector<Relation> stages =
      graph.split_into_stages(graph.find_ancestors(find_read_elements(std::array{value})));
  if (stages.size() > kMaxStages) return {};
  ChainState chain(model.element_count, seed, kStream);
  std::vector<std::unique_ptr<TransitionKernel>> kernels;
  try {
    for (const Relation& stage : stages) {
      require_proper_prior(model, stage);
      kernels.push_back(make_forward_update(model, graph, stage, model.get_addresses(stage)).make_kernel(chain));
    }
  } catch (const Error&) {
    return {};
  }
  const Program program({{value, 1}});
  Evaluator evaluator(program, chain.state);
  std::vector<double> draws;
  for (std::size_t failure_count = 0; draws.size() < kMaxDraws && chain.cost_ns < kMaxCostNs;
       chain.cost_ns += program.get_cost_ns()) {
    try {
      for (const auto& kernel : kernels) kernel->run_step();
      evaluator.run();
      if (!std::isnan(evaluator[0][0]))
        draws.push_back(evaluator[0][0]);
      else if (++failure_count > kMaxFailures)
        return {};
    } catch (const Error&) {
      if (++failure_count > kMaxFailures) return {};
    }
  }
  std::ranges::sort(draws);
  return draws.size() < kMinDraws ? std::vector<double>() : draws;
}

// The row that defines a value, if it is one scalar with fixed arguments.
std::optional<Relation> find_fixed_prior(const Model& model, const DependencyGraph& graph, const Expr& value) {
  if (value->kind != Kind::Load) return std::nullopt;
  const Relation& relation = *graph.find_relation(value->index[0]);
  if (!relation.value.shape.empty()) return std::nullopt;
  Relation row =
      take_rows(relation, IndexList::make_single(IndexLookup(model.get_addresses(relation))(value->index[0])));
  const bool is_fixed = std::ranges::all_of(collect_inputs(row), [](const Array& a) { return a.cells.is_constant(); });
  return is_fixed ? std::optional(std::move(row)) : std::nullopt;
}

// The posterior's range, extended to the prior's if that is at most `kMaxWidthRatio` times as wide.
std::pair<double, double> compute_plot_range(const Marginal& marginal, const std::vector<double>& draws) {
  constexpr double kMaxWidthRatio = 5;
  const auto& values = marginal.probabilities;
  const double lower = values.empty() ? marginal.curve.lower : values.front().first;
  const double upper = values.empty() ? marginal.curve.upper : values.back().first;
  const double margin = values.empty() ? (upper - lower) / 5 : 1;
  if (draws.empty()) return {lower - margin, upper + margin};
  const double minimum = std::min(lower, draws[draws.size() / 500]);
  const double maximum = std::max(upper, draws[draws.size() - 1 - draws.size() / 500]);
  if (maximum - minimum <= kMaxWidthRatio * (upper - lower)) return {minimum, maximum};
  return {std::max(minimum, lower - margin), std::min(maximum, upper + margin)};
}

void compute_prior_curve(PriorCurve& prior, const Model& model, const DependencyGraph& graph, const Marginal& marginal,
                         std::uint64_t seed) {
  const std::optional<Expr> value = find_value_by_name(model, marginal.name);
  if (!value) return;
  const std::vector<double> draws = sample_prior(model, graph, *value, seed);
  const std::optional<Relation> fixed = find_fixed_prior(model, graph, *value);
  if (draws.empty() && !fixed) return;
  const bool is_discrete = !marginal.probabilities.empty();
  const auto [lower, upper] = compute_plot_range(marginal, draws);
  const Bins bins = Bins::make_covering(lower, upper, is_discrete ? 1000 : fixed ? 200 : 30, is_discrete);
  if (is_discrete && bins.width > 1) return;
  prior.points = bins.compute_points();
  prior.proper = !fixed || fixed->distribution.get_family().proper || !draws.empty();
  prior.density = fixed ? evaluate({make_density_at_points(*fixed, prior.points), bins.count}, State())
                        : bins.compute_density(draws);
}

}  // namespace

Expr make_density_at_points(const Relation& relation, const std::vector<double>& points) {
  const std::size_t row_count = relation.row_count;
  Relation grid = take_rows(relation, IndexList::repeat_each(row_count, points.size()));
  grid.value = {take(make_constant(points), IndexList::make_tiled(points.size(), row_count)), {}, grid.row_count};
  Expr density = exp(replace_nan_with_log_zero(grid.build_log_density()));
  for (const BoundConstraint& constraint : grid.collect_bound_constraints()) {
    const Requirement& bounds = constraint.requirement;
    if (constraint.is_on_value)
      density = if_else((bounds.strict ? less : less_equal)(bounds.low.cells, bounds.high.cells), density, 0);
  }
  return density;
}

std::vector<PriorCurve> compute_prior_curves(const Model& model, const DependencyGraph& graph,
                                             const Posterior& posterior, std::uint64_t seed) {
  std::vector<PriorCurve> priors;
  for (const std::size_t m : select_plotted_marginals(posterior.variables))
    compute_prior_curve(priors.emplace_back(PriorCurve{m}), model, graph, posterior.variables[m], seed);
  return priors;
}

}  // namespace conjux
