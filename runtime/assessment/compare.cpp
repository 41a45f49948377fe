#include "runtime/assessment/compare.hpp"
#include "runtime/diagnostics/loo.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "lang/error.hpp"
#include "runtime/assessment/leave_one_out.hpp"
#include "runtime/assessment/marginal_likelihood.hpp"
#include "runtime/diagnostics/psis.hpp"
#include "runtime/expr/context.hpp"
#include "runtime/problem/family_checks.hpp"

namespace conjux {
namespace {

// Above this standard error the posterior and proposal samples overlap so little that the error estimate is unreliable.
constexpr double kMaxBridgeError = 0.2;

class ModelAssessment {
 public:
  ModelAssessment(const Observations& observations, const InferenceOptions& options, Comparison& comparison)
      : observations_(observations),
        options_(options),
        problem_(observations.model, options.problem),
        comparison_(comparison),
        result_(comparison.models.back()) {}

  void run() {
    if (!require_normalised(problem_.model, problem_.options.seed)) {
      result_.marginal_likelihood.rejection = result_.loo_rejection =
          "a density that it defines does not integrate to one. 'conjux check' says which";
      return add_warning("It cannot be compared: " + result_.loo_rejection + ".");
    }
    const MarginalLikelihoodEstimator estimator(problem_, observations_);
    const std::optional<PointwiseLikelihood> pointwise = find_pointwise();
    const IndexList requested =
        concatenate({estimator.get_required_elements(), pointwise ? pointwise->get_required_elements() : IndexList()});
    const IndexList elements = requested.empty() ? requested : find_unique(requested).values;
    PosteriorSample sample(problem_.model, elements, options_);
    result_.marginal_likelihood = estimator.compute_estimate(sample);
    if (const auto retry_options = make_retry_options(sample, elements.size());
        retry_options && !estimator.get_required_elements().empty()) {
      sample = PosteriorSample(problem_.model, elements, *retry_options);
      result_.marginal_likelihood = estimator.compute_estimate(sample);
    }
    for (const std::string& warning : sample.get_posterior().warnings) add_failure_warning(warning);
    diagnose_marginal_likelihood();
    if (pointwise) add_predictive_accuracy(compute_loo(problem_, options_, observations_, *pointwise, sample));
    if (!result_.loo_rejection.empty()) add_warning("There is no LOO or WAIC: " + result_.loo_rejection + ".");
    if (const Relation* dummy = find_dummy_observations(observations_)) {
      add_failure_warning(
          fmt::format("{} ({}) looks like the zeros or ones trick. Its constant is then part of the marginal "
                      "likelihood and of elpd, and the "
                      "real data were not checked to be the same. Write the density as a distribution block.",
                      problem_.model.variables[dummy->variable].name, dummy->span.format_location()));
    }
  }

 private:
  void add_warning(const std::string& text) { comparison_.warnings.push_back(result_.name + ": " + text); }
  void add_failure_warning(const std::string& text) {
    add_warning(text);
    comparison_.trustworthy = false;
  }

  std::optional<PointwiseLikelihood> find_pointwise() {
    constexpr std::size_t kMaxElements = 25'000;
    auto result = make_pointwise_likelihood(problem_, observations_);
    if (const auto* rejection = std::get_if<std::string>(&result)) {
      result_.loo_rejection = *rejection;
    } else if (const std::size_t count = std::get<PointwiseLikelihood>(result).get_required_elements().size();
               count > kMaxElements) {
      result_.loo_rejection =
          fmt::format("it would need the draws of {} parameters, and the limit is {}", count, kMaxElements);
    } else {
      return std::get<PointwiseLikelihood>(std::move(result));
    }
    return std::nullopt;
  }

  // Options for a longer run, if no draw count is set and the log marginal likelihood's error exceeds `kTargetError`.
  [[nodiscard]] std::optional<InferenceOptions> make_retry_options(const PosteriorSample& sample,
                                                                   std::size_t element_count) const {
    constexpr double kTargetError = 0.05;
    constexpr std::size_t kMaxValues = 30'000'000;
    const std::size_t draw_count = 4 * sample.get_iteration_count();
    if (options_.chains.draw_count || result_.marginal_likelihood.standard_error <= kTargetError ||
        !sample.get_posterior().trustworthy || draw_count * options_.chains.chain_count * element_count > kMaxValues)
      return {};
    InferenceOptions retry_options = options_;
    retry_options.chains.draw_count = draw_count;
    retry_options.chains.thin = sample.get_posterior().thin;
    return retry_options;
  }

  void diagnose_marginal_likelihood() {
    const MarginalLikelihood& marginal_likelihood = result_.marginal_likelihood;
    if (!marginal_likelihood.rejection.empty())
      add_warning("The marginal likelihood is unavailable: " + marginal_likelihood.rejection + ".");
    if (marginal_likelihood.standard_error > kMaxBridgeError) {
      add_failure_warning(
          fmt::format("The log marginal likelihood has a standard error of {:.2g}, which may understate its true "
                      "error. Raise --draws.",
                      marginal_likelihood.standard_error));
    }
  }

  [[nodiscard]] std::string format_observation_list(const std::vector<Position>& observations) const {
    constexpr std::size_t kMaxListed = 4;
    std::vector<std::string> names;
    for (std::size_t k = 0; k < std::min(observations.size(), kMaxListed); ++k)
      names.push_back(observations_.get_name(observations[k]));
    const std::size_t omitted_count = observations.size() - names.size();
    return fmt::format("{}{}", fmt::join(names, ", "),
                       omitted_count > 0 ? fmt::format(" and {} more", omitted_count) : "");
  }

  void add_predictive_accuracy(LooResult loo) {
    result_.observations = std::move(loo.observations);
    result_.fit = compute_predictive_fit(result_.observations);
    result_.refit_count = loo.refit_count;
    if (!loo.heavy_tailed.empty()) {
      add_failure_warning(
          fmt::format("Pareto k is above {} for {}, so LOO and WAIC are likely too optimistic. The posterior depends "
                      "heavily on these observations: try a more robust model, or more informative priors.",
                      kMaxParetoK, format_observation_list(loo.heavy_tailed)));
    }
    if (!loo.support_bounding.empty()) {
      add_failure_warning(
          fmt::format("The support of some parameters is bounded by {}, so LOO and WAIC are too optimistic. Use the "
                      "marginal likelihood.",
                      format_observation_list(loo.support_bounding)));
    }
  }

  const Observations& observations_;
  const InferenceOptions& options_;
  Problem problem_;
  Comparison& comparison_;
  ComparedModel& result_;
};

void compute_model_probabilities(std::vector<ComparedModel>& models) {
  double max_log_value = kUndefined;
  for (const ComparedModel& model : models)
    max_log_value = std::fmax(max_log_value, model.marginal_likelihood.log_value);
  double sum = 0;
  for (ComparedModel& model : models)
    sum += std::exp(model.log_bayes_factor = model.marginal_likelihood.log_value - max_log_value);
  for (ComparedModel& model : models) model.probability = std::exp(model.log_bayes_factor) / sum;
}

void compute_elpd_differences(std::vector<ComparedModel>& models, SumEstimate PredictiveFit::* total,
                              double PointwiseFit::* elpd, SumEstimate ComparedModel::* difference) {
  const ComparedModel& best = *std::ranges::max_element(
      models, {}, [&](const ComparedModel& model) { return std::fmax((model.fit.*total).estimate, -kInfinity); });
  for (ComparedModel& model : models) {
    if (!model.observations.empty() && !best.observations.empty())
      model.*difference = compute_elpd_difference(model.observations, best.observations, elpd);
  }
}

}  // namespace

Comparison compute_comparison(std::span<const Model* const> models, std::span<const std::string> names,
                              const InferenceOptions& options) {
  if (options.problem.approach == Approach::Laplace || options.problem.approach == Approach::Moments)
    throw Error("models are not compared by a normal approximation", "Omit --method.");
  std::vector<Observations> observed;
  std::vector<std::shared_ptr<ExprContext>> contexts;
  for (std::size_t k = 0; k < models.size(); ++k) {
    const ExprScope scope(contexts.emplace_back(make_expr_context(models[k]->context)));
    observed.emplace_back(*models[k]);
    require_same_data(observed.front(), names[0], observed.back(), names[k]);
  }
  if (observed.empty() || observed[0].size() == 0)
    throw Error("nothing is observed, so there is nothing to compare", "Declare the observations with 'data'.");

  Comparison comparison{.seed = options.problem.seed};
  for (std::size_t k = 0; k < models.size(); ++k) {
    const ExprScope scope(contexts[k]);
    comparison.models.push_back({.name = names[k]});
    ModelAssessment(observed[k], options, comparison).run();
  }
  compute_model_probabilities(comparison.models);
  const auto has_same_partition = [&](const Observations& other) {
    return other.size() == observed[0].size() && other.value_observations == observed[0].value_observations;
  };
  if (std::ranges::all_of(observed, has_same_partition)) {
    compute_elpd_differences(comparison.models, &PredictiveFit::elpd_loo, &PointwiseFit::elpd_loo,
                             &ComparedModel::loo_difference);
    compute_elpd_differences(comparison.models, &PredictiveFit::elpd_waic, &PointwiseFit::elpd_waic,
                             &ComparedModel::waic_difference);
  } else {
    comparison.warnings.emplace_back(
        "The models partition the data into different observations, such as vectors and scalars, so their LOO and "
        "WAIC cannot be compared. Their marginal likelihoods can.");
  }
  const auto has_different_discreteness = [&](const Observations& other) {
    return other.discrete_value_count != observed[0].discrete_value_count;
  };
  if (std::ranges::any_of(observed, has_different_discreteness)) {
    comparison.notes.emplace_back(
        "One model gives probabilities where another gives densities. The two compare only if the densities change "
        "little from one integer to the next.");
  }
  return comparison;
}

}  // namespace conjux
