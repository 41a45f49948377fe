// Posterior predictive draws and mixture components, from a few hundred posterior draws.
#include "runtime/assessment/model_checks.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "lang/error.hpp"
#include "runtime/assessment/predictive.hpp"
#include "runtime/diagnostics/bins.hpp"
#include "runtime/diagnostics/statistics.hpp"
#include "runtime/inference/infer.hpp"
#include "runtime/mcmc/forward.hpp"

namespace conjux {
namespace {

constexpr std::size_t kMaxReplicationCount = 400;
constexpr std::size_t kMaxValues = 5000;  // of one variable
constexpr std::size_t kMaxVariables = 8;
constexpr std::uint64_t kCheckStream = 1ULL << 41U;  // disjoint from the chains' streams

using DoubleVector = std::vector<double>;

// Rows of an observed relation. In a mixture, each row has its own label, which is resampled with it.
struct ObservedBlock {
  Relation observed;
  std::optional<Relation> labels;  // one per row of `observed`
  Range label_values;
};

// Posterior draws of `elements`.
struct ParameterDraws {
  IndexList elements;
  std::vector<DoubleVector> values;
};

IndexList make_index_list(const std::vector<std::size_t>& positions) {
  return IndexList::generate(positions.size(), [&](std::size_t i) { return positions[i]; });
}

// One random row from each of `max_count` equal strata, since a fixed stride could alias with periodic data.
IndexList sample_rows(std::size_t row_count, std::size_t max_count, Random& random) {
  std::vector<std::size_t> selected = select_evenly_spaced(row_count, max_count);
  for (std::size_t i = 0; i < selected.size(); ++i)
    selected[i] += random.below((i + 1 < selected.size() ? selected[i + 1] : row_count) - selected[i]);
  return make_index_list(selected);
}

IndexList find_parent_elements(const Relation& relation) {
  std::vector<Expr> roots;
  for (const Array& input : collect_inputs(relation)) roots.push_back(input.cells);
  return find_read_elements(roots);
}

// A mixture has a discrete variable with finite support and mutually independent elements, one for each observed row.
ObservedBlock make_observed_block(const Model& model, const DependencyGraph& graph, Relation observed) {
  constexpr double kMaxComponents = 30;
  if (!observed.value.shape.empty() || observed.row_count < 2 || observed.distribution.branches[0].censoring)
    return {observed};
  for (const Relation& candidate : model.relations) {
    if (candidate.status != ObservationStatus::Latent || !candidate.value.shape.empty() ||
        candidate.row_count < observed.row_count)
      continue;
    ElementSet labels(model.get_addresses(candidate));
    const Range range = graph.compute_range(candidate.value.cells);
    if (!range.is_integer || !(range.upper - range.lower < kMaxComponents)) continue;
    const Variable& variable = model.variables[candidate.variable];
    if (IndexLookup(IndexList::make_strided(variable.address, get_shape_size(variable.shape)))
            .overlaps(find_parent_elements(candidate)))
      continue;
    const std::optional<IndexList> owners = labels.find_row_elements(observed.build_log_density(), observed.row_count);
    if (owners && find_unique(*owners).values.size() == observed.row_count)
      return {observed, take_rows(candidate, *owners), range};
  }
  return {observed};
}

IndexList find_parent_elements(const Model& model, const ObservedBlock& block) {
  IndexList elements = find_parent_elements(block.observed);
  if (!block.labels) return elements;
  const IndexLookup label(model.get_addresses(*block.labels));
  const IndexList others =
      IndexList::find_all(elements.size(), [&](std::size_t i) { return label(elements[i]) == kInvalidIndex; });
  return concatenate({elements.take(others), find_parent_elements(*block.labels)});
}

std::vector<DoubleVector> thin_draws(const Draws& draws, const std::vector<std::size_t>& columns,
                                     std::size_t max_count) {
  const std::size_t length = draws.get_iteration_count();
  std::vector<DoubleVector> rows;
  for (const std::size_t draw : select_evenly_spaced(length * draws.chains.size(), max_count)) {
    const double* row = draws.chains[draw / length].data() + draw % length * draws.columns.size();
    DoubleVector& values = rows.emplace_back();
    for (const std::size_t column : columns) values.push_back(row[column]);
  }
  return rows;
}

ParameterDraws collect_parameter_draws(const Model& model, const IndexList& elements, const Posterior& posterior,
                                       const InferenceOptions& options) {
  constexpr std::size_t kMaxStoredValues = 20'000'000;
  constexpr std::size_t kMaxThinning = 10;
  if (elements.empty()) return {elements, std::vector<DoubleVector>(kMaxReplicationCount)};
  const std::size_t count = std::clamp<std::size_t>(kMaxStoredValues / elements.size(), 20, kMaxReplicationCount);
  std::unordered_map<std::string_view, std::size_t> monitored;
  for (const DrawColumn& column : posterior.draws.columns) monitored.emplace(column.name, monitored.size());
  std::vector<std::size_t> columns;
  while (columns.size() < elements.size() && posterior.draws.get_iteration_count() > 0) {
    const auto entry = monitored.find(model.format_address_name(elements[columns.size()]));
    if (entry == monitored.end()) break;
    columns.push_back(entry->second);
  }
  if (columns.size() == elements.size()) return {elements, thin_draws(posterior.draws, columns, count)};

  if (options.problem.cancellation.is_requested()) throw Error("the run was stopped");
  Model monitored_model = model;
  monitored_model.estimates.clear();
  const std::string name = add_variable(monitored_model, "parameters", {elements.size()},
                                        {make_load(elements), IndexList::make_identity(elements.size())})
                               .name;
  InferenceOptions short_run = options;
  ChainOptions& chains = short_run.chains;
  chains.draw_count = (count + chains.chain_count - 1) / chains.chain_count;
  chains.thin *= std::clamp<std::size_t>(posterior.draws.get_iteration_count() / *chains.draw_count, 1, kMaxThinning);
  const OutputRequest request{.monitors = {.names = {name}}, .needs_summary = false, .needs_draws = true};
  const Draws draws = run_inference(monitored_model, short_run, request).draws;
  if (draws.get_iteration_count() == 0) throw Error("the run was stopped");
  return {elements, thin_draws(draws, select_evenly_spaced(elements.size(), elements.size()), count)};
}

// A replication is dropped if its draw is an invalid argument, as one from a normal approximation may be.
PredictiveDraws simulate_replications(const Model& model, const DependencyGraph& graph,
                                      const std::vector<ObservedBlock>& blocks, const ParameterDraws& parameter_draws,
                                      std::uint64_t seed) {
  constexpr std::size_t kMaxLabelCount = 40;
  const Variable& variable = model.variables[blocks[0].observed.variable];
  PredictiveDraws data{.name = variable.name, .discrete = true};
  std::vector<Update> updates;
  for (const ObservedBlock& block : blocks) {
    const Relation& observed = block.observed;
    const IndexList elements =
        IndexList::make_strided(model.element_count + data.observed.size(), observed.elements.size());
    if (block.labels)
      updates.push_back(make_forward_update(model, graph, *block.labels, model.get_addresses(*block.labels)));
    updates.push_back(make_forward_update(model, graph, observed, elements));
    data.discrete &= observed.distribution.get_family().is_discrete();
    for (std::size_t i = 0; i < elements.size(); ++i) {
      data.observed.push_back(observed.value.cells.at(i));
      if (data.labels.size() < kMaxLabelCount)
        data.labels.push_back(variable.format_element_name(observed.elements[i]));
    }
  }
  if (data.labels.size() < data.observed.size()) data.labels.clear();
  ChainState chain(model.element_count + data.observed.size(), seed, kCheckStream + blocks[0].observed.variable);
  std::vector<std::unique_ptr<TransitionKernel>> kernels;
  for (const Update& update : updates) kernels.push_back(update.make_kernel(chain));
  for (const DoubleVector& values : parameter_draws.values) {
    store_elements(values, parameter_draws.elements, chain.state);
    try {
      for (const auto& kernel : kernels) kernel->run_step();
      data.replications.emplace_back(&chain.state[model.element_count], chain.state.data() + chain.state.size());
    } catch (const Error&) {
      if (data.replications.empty() && &values == &parameter_draws.values.back()) throw;
    }
  }
  return data;
}

// The columns of a matrix whose rows are multivariate draws measure different quantities.
std::vector<PredictiveDraws> split_by_column(const PredictiveDraws& data, std::size_t width) {
  std::vector<PredictiveDraws> columns;
  for (std::size_t j = 0; j < width; ++j) {
    const auto extract_column = [&]<typename Item>(const std::vector<Item>& items) {
      std::vector<Item> column;
      for (std::size_t i = j; i < items.size(); i += width) column.push_back(items[i]);
      return column;
    };
    columns.push_back({fmt::format("{}[:,{}]", data.name, j + 1), data.discrete, data.observation_count / width,
                       extract_column(data.observed), extract_column(data.labels)});
    for (const DoubleVector& replication : data.replications)
      columns.back().replications.push_back(extract_column(replication));
  }
  return columns;
}

// Each component's weight times its density at `points`, averaged over a sample of rows.
std::vector<Column> make_component_densities(const Model& model, const ObservedBlock& block,
                                             const DoubleVector& points) {
  constexpr std::size_t kMaxRows = 64;
  Random random(1, kCheckStream);
  const IndexList rows = sample_rows(block.observed.row_count, kMaxRows, random);
  const Relation observed = take_rows(block.observed, rows);
  const Relation labels = take_rows(*block.labels, rows);
  std::vector<Column> components;
  for (int k = 0; k <= block.label_values.upper - block.label_values.lower; ++k) {
    const double label = block.label_values.lower + k;
    Rewriter substitute_label = make_substitution({{label, model.get_addresses(labels)}});
    const Expr weight =
        take(make_density_at_points(labels, {label}), IndexList::repeat_each(rows.size(), points.size()));
    const Expr density =
        weight * make_density_at_points(transform_expressions(observed, std::ref(substitute_label)), points);
    components.push_back({sum_by_group(density, IndexList::make_tiled(points.size(), rows.size()), points.size()) /
                              static_cast<double>(rows.size()),
                          points.size()});
  }
  return components;
}

MixtureFit fit_mixture(const Model& model, const ObservedBlock& block, const PredictiveDraws& data,
                       const ParameterDraws& parameter_draws) {
  constexpr std::size_t kPointCount = 160;
  const auto [minimum, maximum] = std::ranges::minmax(data.observed);
  const double margin = data.discrete ? 0 : (maximum - minimum) / 20;
  MixtureFit fit{.label = model.variables[block.labels->variable].name, .first_label = block.label_values.lower};
  fit.points = Bins::make_covering(minimum - margin, maximum + margin, kPointCount, data.discrete).compute_points();
  if (data.discrete) std::ranges::transform(fit.points, fit.points.begin(), [](double x) { return std::floor(x); });
  const std::vector<Column> components = make_component_densities(model, block, fit.points);
  State state(model.element_count);
  Evaluator evaluator(Program(components), state);
  fit.components.assign(components.size(), DoubleVector(fit.points.size()));
  fit.memberships = fit.components;
  std::vector<DoubleVector> totals(fit.points.size());
  const double draw_weight = 1 / static_cast<double>(parameter_draws.values.size());
  for (const DoubleVector& values : parameter_draws.values) {
    store_elements(values, parameter_draws.elements, state);
    evaluator.run();
    for (std::size_t i = 0; i < fit.points.size(); ++i) {
      double& total = totals[i].emplace_back(0);
      for (std::size_t k = 0; k < components.size(); ++k) total += evaluator[k][i];
      for (std::size_t k = 0; k < components.size(); ++k) {
        fit.components[k][i] += draw_weight * evaluator[k][i];
        fit.memberships[k][i] += draw_weight * evaluator[k][i] / total;
      }
    }
  }
  for (DoubleVector& total : totals) {
    total = sort_finite(std::move(total));
    fit.lower.push_back(total.empty() ? kNaN : compute_sorted_quantile(total, 0.05));
    fit.upper.push_back(total.empty() ? kNaN : compute_sorted_quantile(total, 0.95));
  }
  return fit;
}

// The zeros or ones by which a BUGS model adds a term to its likelihood are not measurements.
bool is_zeros_or_ones_trick(const Model& model, const Relation& relation) {
  const Expr& values = relation.value.cells;
  const Range range = compute_constant_range(values);
  return model.program->dialect == syntax::Dialect::Bugs && relation.row_count > 1 && range.is_binary() &&
         range.lower == range.upper;
}

struct ObservedValues {
  std::vector<ObservedBlock> blocks;
  std::size_t count = 0;
};

ObservedValues collect_observed_values(const Model& model, const DependencyGraph& graph, std::size_t variable,
                                       Random& random) {
  ObservedValues result;
  std::vector<const Relation*> relations;
  for (const Relation& relation : model.relations) {
    if (relation.variable != variable || relation.status != ObservationStatus::Observed || !can_replicate(relation))
      continue;
    if (is_zeros_or_ones_trick(model, relation)) continue;
    relations.push_back(&relation);
    result.count += relation.elements.size();
  }
  for (const Relation* relation : relations) {
    const std::size_t max_row_count = std::max<std::size_t>(1, relation->row_count * kMaxValues / result.count);
    result.blocks.push_back(make_observed_block(
        model, graph, take_rows(*relation, sample_rows(relation->row_count, max_row_count, random))));
  }
  return result;
}

void add_checks(ModelChecks& checks, const Model& model, const DependencyGraph& graph,
                const ObservedValues& observations, const ParameterDraws& parameter_draws, std::uint64_t seed) {
  constexpr std::size_t kMaxColumns = 6;
  const std::vector<ObservedBlock>& blocks = observations.blocks;
  PredictiveDraws data = simulate_replications(model, graph, blocks, parameter_draws, seed);
  data.observation_count = observations.count;
  if (data.replications.size() < parameter_draws.values.size()) {
    checks.omissions.push_back(fmt::format("{} of {} draws give {} no valid distribution, and are omitted.",
                                           parameter_draws.values.size() - data.replications.size(),
                                           parameter_draws.values.size(), data.name));
  }
  const Relation& first = blocks[0].observed;
  if (blocks.size() == 1 && first.row_count > 1 && first.value.shape.size() == 1 && first.get_width() <= kMaxColumns) {
    std::ranges::move(split_by_column(data, first.get_width()), std::back_inserter(checks.predictive_draws));
    return;
  }
  if (blocks.size() == 1 && blocks[0].labels) {
    checks.mixtures.push_back(fit_mixture(model, blocks[0], data, parameter_draws));
    checks.mixtures.back().predictive_index = checks.predictive_draws.size();
  }
  checks.predictive_draws.push_back(std::move(data));
}

}  // namespace

ModelChecks run_model_checks(const Model& model, const Posterior& posterior, const InferenceOptions& options) {
  const DependencyGraph graph(model);
  ModelChecks checks{compute_prior_curves(model, graph, posterior, options.problem.seed)};
  Random random(options.problem.seed, kCheckStream - 1);
  std::vector<ObservedValues> observed_variables;
  std::vector<IndexList> elements;
  for (std::size_t variable = 0; variable < model.variables.size(); ++variable) {
    ObservedValues result = collect_observed_values(model, graph, variable, random);
    if (result.blocks.empty()) continue;
    if (observed_variables.size() == kMaxVariables) {
      checks.omissions.push_back(
          fmt::format("Only the first {} observed variables have posterior predictive draws.", kMaxVariables));
      break;
    }
    for (const ObservedBlock& block : result.blocks) elements.push_back(find_parent_elements(model, block));
    observed_variables.push_back(std::move(result));
  }
  std::optional<ParameterDraws> parameter_draws;
  for (const ObservedValues& observations : observed_variables) {
    try {
      if (!parameter_draws)
        parameter_draws = collect_parameter_draws(model, find_unique(concatenate(elements)).values, posterior, options);
      add_checks(checks, model, graph, observations, *parameter_draws, options.problem.seed);
    } catch (const Error& error) {
      checks.omissions.push_back(fmt::format("{} has no posterior predictive draws: {}.",
                                             model.variables[observations.blocks[0].observed.variable].name,
                                             error.get_cause()));
    }
  }
  return checks;
}

}  // namespace conjux
