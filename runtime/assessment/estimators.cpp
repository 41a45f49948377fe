#include "runtime/assessment/estimators.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <optional>

#include "lang/error.hpp"
#include "runtime/analysis/affine.hpp"
#include "runtime/analysis/test_point.hpp"
#include "runtime/derivation/sampling_moments.hpp"
#include "runtime/diagnostics/statistics.hpp"
#include "runtime/expr/context.hpp"
#include "runtime/inference/infer.hpp"
#include "runtime/mcmc/forward.hpp"

namespace conjux {
namespace {

// Marks the elements of `prior` that are data in `observed`.
std::vector<bool> make_data_mask(const Model& observed, const Model& prior) {
  std::vector<bool> is_data(prior.element_count);
  for (const Relation& relation : prior.relations) {
    if (relation.status == ObservationStatus::Observed) continue;
    const Variable& variable = prior.variables[relation.variable];
    const IndexLookup unobserved(observed.find_variable(variable.name)->unobserved);
    for (std::size_t i = 0; i < relation.elements.size(); ++i) {
      is_data[variable.address + relation.elements[i]] = unobserved(relation.elements[i]) == kInvalidIndex;
    }
  }
  return is_data;
}

IndexList find_selected_elements(const std::vector<bool>& mask) {
  return IndexList::find_all(mask.size(), [&](std::size_t element) { return mask[element]; });
}

// One replication of the study: the elements that are resampled, and the fixed parameters that they depend on.
struct SamplingDesign {
  std::vector<bool> resampled;
  IndexList fixed;
};

// Besides the data, arrays of indicators and random effects are resampled, unless the estimand reads them.
SamplingDesign make_sampling_design(const Model& prior, const DependencyGraph& graph, const std::vector<bool>& is_data,
                                    const Estimate& estimate) {
  ElementSet estimand(find_read_elements({&estimate.estimand, 1}));
  std::vector<bool> is_resampled = is_data;
  for (const Relation& relation : prior.relations) {
    const Variable& variable = prior.variables[relation.variable];
    if (relation.status == ObservationStatus::Observed || get_shape_size(variable.shape) == relation.get_width())
      continue;
    const bool is_random_effect = std::ranges::any_of(prior.relations, [&](const Relation& other) {
      const auto is_random = [](const Array& input) { return !input.cells.is_constant(); };
      return other.variable == relation.variable &&
             (other.distribution.get_family().is_discrete() || std::ranges::any_of(collect_inputs(other), is_random));
    });
    if (!is_random_effect || estimand.is_read_by(variable.defined.values)) continue;
    const IndexList elements = prior.get_addresses(relation);
    for (std::size_t i = 0; i < elements.size(); ++i) is_resampled[elements[i]] = true;
  }
  std::vector<bool> resampled = graph.find_ancestors(find_read_elements({&estimate.statistic, 1}));
  for (std::size_t element = 0; element < resampled.size(); ++element)
    resampled[element] = resampled[element] && is_resampled[element];
  std::vector<Expr> inputs{estimate.estimand};
  for (const Relation& relation : graph.select_relations(resampled)) {
    for (const Array& input : collect_inputs(relation)) inputs.push_back(input.cells);
  }
  const IndexList read_elements = find_read_elements(inputs);
  return {resampled, read_elements.take(IndexList::find_all(
                         read_elements.size(), [&](std::size_t i) { return !resampled[read_elements[i]]; }))};
}

// Returns nullopt unless `statistic` is linear in independent data whose families define a mean and a variance.
std::optional<LinearStatistic> find_linear_form(const Model& prior, const DependencyGraph& graph, const Expr& statistic,
                                                const std::vector<bool>& resampled) {
  ElementSet data(find_selected_elements(resampled));
  const std::optional<AffineForm> form = AffineAnalyser(data)(statistic, 1);
  if (!form || !form->offset.is_constant()) return std::nullopt;
  std::vector<double> weights(prior.element_count);
  for (const auto& [coefficient, rows, indices] : form->jacobian) {
    if (!coefficient.is_constant()) return std::nullopt;
    for (std::size_t i = 0; i < indices.size(); ++i) weights[data.get_elements()[indices[i]]] += coefficient.at(i);
  }
  LinearStatistic linear{form->offset.at(0)};
  for (const Relation& relation : graph.select_relations(resampled)) {
    const auto has_moments = [](const Distribution& distribution) {
      return distribution.family->rank == 0 && distribution.family->mean && distribution.family->variance &&
             !distribution.truncation && !distribution.censoring;
    };
    const auto reads_data = [&](const Array& input) { return data.is_read_by(input.cells); };
    if (!std::ranges::all_of(relation.distribution.branches, has_moments) ||
        std::ranges::any_of(collect_inputs(relation), reads_data)) {
      return std::nullopt;
    }
    const IndexList elements = prior.get_addresses(relation);
    std::vector<double> local_weights(elements.size());
    for (std::size_t i = 0; i < local_weights.size(); ++i) local_weights[i] = weights[elements[i]];
    linear.parts.push_back({relation, make_constant(std::move(local_weights))});
  }
  return linear;
}

class EstimatorMoments {
 public:
  EstimatorMoments(const LinearStatistic& linear, Expr estimand)
      : estimand_(std::move(estimand)), mean_(linear.offset) {
    for (const auto& [relation, weights] : linear.parts) {
      mean_ += sum_rows(weights * make_mean_expression(relation.distribution), relation.row_count);
      variance_ += sum_rows(square(weights) * make_variance_expression(relation.distribution), relation.row_count);
    }
  }

  // Returns the bias and the variance at `state`.
  [[nodiscard]] std::pair<double, double> compute_bias_and_variance(const State& state) const {
    constexpr double kRoundingTolerance = 1e-12;
    const double true_value = evaluate(estimand_, state);
    const double bias = evaluate(mean_, state) - true_value;
    const double variance = evaluate(variance_, state);
    return {std::abs(bias) <= kRoundingTolerance * std::fmax(std::abs(true_value), std::sqrt(variance)) ? 0 : bias,
            variance};
  }

 private:
  Expr estimand_;
  Expr mean_;
  Expr variance_ = 0;
};

// The bias and the variance, if they do not depend on the parameters.
std::optional<std::pair<double, double>> find_constant_moments(const Model& prior, const EstimatorMoments& moments) {
  constexpr int kTestPointCount = 8;
  const auto is_close = [](double a, double b) { return std::abs(a - b) <= 1e-12 * std::abs(a); };
  Random random(1, 0);
  State state(prior.element_count);
  std::optional<std::pair<double, double>> first;
  for (int test_point = 0; test_point < kTestPointCount; ++test_point) {
    draw_test_point(prior, random, 1 + test_point, state);
    const auto [bias, variance] = moments.compute_bias_and_variance(state);
    if (!first) first = {bias, variance};
    if (!is_close(bias, first->first) || !is_close(variance, first->second)) return std::nullopt;
  }
  return first;
}

// The posterior mean of each element, or its median if the mean is undefined or the element is discrete.
std::optional<std::vector<double>> find_point_estimates(const Model& prior, const DependencyGraph& graph,
                                                        const IndexList& elements,
                                                        std::span<const Marginal> marginals) {
  std::map<std::string_view, const Marginal*> by_name;
  for (const Marginal& marginal : marginals) by_name[marginal.name] = &marginal;
  std::vector<double> values;
  for (std::size_t i = 0; i < elements.size(); ++i) {
    const auto result = by_name.find(prior.format_address_name(elements[i]));
    if (result == by_name.end()) return std::nullopt;
    const Marginal& marginal = *result->second;
    const bool is_integer = graph.find_relation(elements[i])->distribution.get_family().is_discrete();
    values.push_back(is_integer                     ? std::round(marginal.q50)
                     : std::isfinite(marginal.mean) ? marginal.mean
                                                    : marginal.q50);
  }
  return values;
}

void simulate_moments(const Model& prior, const DependencyGraph& graph, const Estimate& estimate,
                      const std::vector<bool>& resampled, ChainState& chain, Estimator& result) {
  constexpr std::size_t kMinReplications = 100;
  constexpr std::size_t kMaxReplications = 100'000;
  constexpr double kMaxCostNs = 3e8;
  std::vector<std::unique_ptr<TransitionKernel>> kernels;
  for (const Relation& stage : graph.split_into_stages(resampled)) {
    require_proper_prior(prior, stage);
    kernels.push_back(make_forward_update(prior, graph, stage, prior.get_addresses(stage)).make_kernel(chain));
  }
  const Program program({{estimate.statistic - estimate.estimand, 1}});
  Evaluator error(program, chain.state);
  std::vector<double> errors;
  while (errors.size() < kMinReplications || (errors.size() < kMaxReplications && chain.cost_ns < kMaxCostNs)) {
    for (const auto& kernel : kernels) kernel->run_step();
    error.run();
    errors.push_back(error[0][0]);
    chain.cost_ns += program.get_cost_ns();
  }
  result.simulated = true;
  const SampleMoments moments = compute_sample_moments(errors);
  result.bias = moments.mean;
  result.variance = moments.variance;
  result.mcse = std::sqrt(result.variance / static_cast<double>(errors.size()));
  derive_simulated_estimator(errors.size(), result);
}

// Whether some observation has zero likelihood when `estimand` equals `value`, for all values of the other parameters.
bool has_zero_likelihood(const Model& observed, const Expr& estimand, double value) {
  if (estimand->kind != Kind::Load) return false;
  const ExprScope scope(make_expr_context(observed.context));
  Rewriter substitute_estimate = make_substitution({{value, estimand->index}});
  const auto contains_value = [&](const Expr& e, double invalid_value) {
    const Expr substituted = substitute_estimate(e);
    return substituted.is_constant() && std::ranges::count(substituted->values, invalid_value) > 0;
  };
  return std::ranges::any_of(observed.relations, [&](const Relation& relation) {
    const auto is_violated = [&](const BoundConstraint& constraint) {
      return constraint.is_on_value &&
             contains_value(map(constraint.requirement.high, constraint.requirement.low, less).cells, 1);
    };
    return relation.status == ObservationStatus::Observed &&
           (std::ranges::any_of(relation.collect_bound_constraints(), is_violated) ||
            contains_value(relation.build_log_density(), -kInfinity));
  });
}

class EstimatorAnalysis {
 public:
  EstimatorAnalysis(const Model& observed, const Model& prior, const InferenceOptions& options,
                    std::span<const Marginal> marginals)
      : observed_(observed),
        prior_(prior),
        options_(options),
        marginals_(marginals),
        graph_(prior),
        is_data_(make_data_mask(observed, prior)) {}

  Estimator assess_estimator(std::size_t k) {
    const Estimate& observed_estimate = observed_.estimates[k];
    const Estimate& estimate = prior_.estimates[k];
    if (!observed_estimate.statistic.is_constant()) {
      const std::string name = observed_.format_address_name(find_read_elements({&observed_estimate.statistic, 1})[0]);
      throw Error(observed_estimate.span,
                  fmt::format("{} is not observed, so {} has no value", name, observed_estimate.text),
                  "An estimate is a function of the data alone.");
    }
    Estimator result{.target = observed_estimate.target,
                     .statistic = observed_estimate.text,
                     .value = observed_estimate.statistic.at(0)};
    result.has_zero_likelihood = has_zero_likelihood(observed_, observed_estimate.estimand, result.value);
    const auto [resampled, fixed] = make_sampling_design(prior_, graph_, is_data_, estimate);
    const std::optional<LinearStatistic> linear = find_linear_form(prior_, graph_, estimate.statistic, resampled);
    ChainState chain(prior_.element_count, options_.problem.seed, k);
    if (!linear) {
      fix_parameters(fixed, chain.state, result);
      simulate_moments(prior_, graph_, estimate, resampled, chain, result);
      return result;
    }
    const EstimatorMoments moments(*linear, estimate.estimand);
    const auto constant_moments = find_constant_moments(prior_, moments);
    if (!constant_moments) fix_parameters(fixed, chain.state, result);
    std::tie(result.bias, result.variance) =
        constant_moments ? *constant_moments : moments.compute_bias_and_variance(chain.state);
    derive_linear_estimator(prior_, *linear, result);
    return result;
  }

 private:
  void fix_parameters(const IndexList& elements, State& state, Estimator& result) const {
    constexpr std::size_t kDrawCount = 1000;
    std::optional<std::vector<double>> values = find_point_estimates(prior_, graph_, elements, marginals_);
    if (!values) {
      InferenceOptions short_run{.problem = options_.problem,
                                 .chains = {.draw_count = kDrawCount, .thread_count = options_.chains.thread_count}};
      short_run.problem.approach = Approach::Auto;
      const OutputRequest request{.monitors = {.names = prior_.find_variable_names(elements)}};
      const ExprScope scope(make_expr_context(observed_.context));
      values = find_point_estimates(prior_, graph_, elements, run_inference(observed_, short_run, request).variables);
    }
    if (!values) {
      throw Error(fmt::format("the estimate of {} is not of a parameter", result.target),
                  "Write estimate PARAMETER by STATISTIC, with no data before `by`.");
    }
    store_elements(*values, elements, state);
    for (std::size_t i = 0; i < elements.size(); ++i) {
      result.evaluated_at.emplace_back(prior_.format_address_name(elements[i]), (*values)[i]);
    }
  }

  const Model& observed_;
  const Model& prior_;
  const InferenceOptions& options_;
  std::span<const Marginal> marginals_;
  DependencyGraph graph_;
  std::vector<bool> is_data_;
};

}  // namespace

std::vector<Estimator> assess_estimators(const Model& observed, const Model& prior, const InferenceOptions& options,
                                         std::span<const Marginal> marginals) {
  const ExprScope scope(make_expr_context(prior.context));
  EstimatorAnalysis analysis(observed, prior, options, marginals);
  std::vector<Estimator> result;
  for (std::size_t k = 0; k < observed.estimates.size(); ++k) result.push_back(analysis.assess_estimator(k));
  return result;
}

}  // namespace conjux
