// PSIS leave-one-out and WAIC, by observation and in total.
#include "runtime/diagnostics/loo.hpp"

#include <cmath>
#include <limits>
#include <stdexcept>
#include <vector>

#include "runtime/diagnostics/chain_variance.hpp"
#include "runtime/diagnostics/psis.hpp"
#include "runtime/diagnostics/statistics.hpp"

namespace conjux {
namespace {

template <class Term>
SumEstimate sum_with_standard_error(std::size_t count, Term term) {
  std::vector<double> terms(count);
  for (std::size_t i = 0; i < count; ++i) terms[i] = term(i);
  const SampleMoments moments = centre_values(terms, terms.data());
  return {static_cast<double>(count) * moments.mean, std::sqrt(static_cast<double>(count) * moments.variance)};
}

}  // namespace

PointwiseFit compute_pointwise_fit(std::span<const double> log_likelihood, std::size_t chain_count) {
  const auto count = static_cast<double>(log_likelihood.size());
  const double log_predictive = log_sum_exp(log_likelihood) - std::log(count);
  std::vector<double> buffer(log_likelihood.size());

  PointwiseFit fit;
  fit.p_waic = centre_values(log_likelihood, buffer.data()).variance;
  fit.elpd_waic = log_predictive - fit.p_waic;

  // The relative effective sample size of the likelihood, which is scaled so that it cannot underflow.
  apply_to_each(Op::Sub, log_likelihood, log_predictive, buffer.data());
  apply_to_each(Op::Exp, buffer, 0, buffer.data());
  const double relative_ess = ChainVariance().compute_variances(buffer, chain_count).compute_ess() / count;

  apply_to_each(Op::Neg, log_likelihood, 0, buffer.data());
  fit.pareto_k = apply_pareto_smoothing(buffer, relative_ess);
  const double log_total_weight = log_sum_exp(buffer);
  for (std::size_t i = 0; i < buffer.size(); ++i) buffer[i] += log_likelihood[i];
  // A draw under which the observation is impossible takes all the weight.
  const bool impossible = log_total_weight == std::numeric_limits<double>::infinity();
  fit.elpd_loo = (impossible ? 0 : log_sum_exp(buffer)) - log_total_weight;
  fit.p_loo = log_predictive - fit.elpd_loo;
  return fit;
}

PredictiveFit compute_predictive_fit(std::span<const PointwiseFit> observations) {
  const auto sum_field = [&](double PointwiseFit::* field) {
    return sum_with_standard_error(observations.size(), [&](std::size_t i) { return observations[i].*field; });
  };
  ParetoCounts counts;
  for (const PointwiseFit& observation : observations) {
    if (observation.pareto_k <= 0.5) {
      ++counts.good;
    } else if (observation.pareto_k <= kMaxParetoK) {
      ++counts.fair;
    } else if (observation.pareto_k <= 1) {
      ++counts.bad;
    } else {
      ++counts.very_bad;
    }
  }
  return {sum_field(&PointwiseFit::elpd_loo), sum_field(&PointwiseFit::p_loo), sum_field(&PointwiseFit::elpd_waic),
          sum_field(&PointwiseFit::p_waic), counts};
}

SumEstimate compute_elpd_difference(std::span<const PointwiseFit> first, std::span<const PointwiseFit> second,
                                    double PointwiseFit::* elpd) {
  if (first.size() != second.size()) throw std::invalid_argument("the two models have different observations");
  return sum_with_standard_error(first.size(), [&](std::size_t i) { return first[i].*elpd - second[i].*elpd; });
}

}  // namespace conjux
