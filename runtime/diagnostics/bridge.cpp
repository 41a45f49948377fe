// Iterates the optimal bridge, and finds its error as Frühwirth-Schnatter (2004) does.
#include "runtime/diagnostics/bridge.hpp"

#include <cmath>
#include <vector>

#include "runtime/diagnostics/diagnostics.hpp"
#include "runtime/diagnostics/statistics.hpp"

namespace conjux {
namespace {

constexpr int kMaxIterations = 1000;
constexpr double kTolerance = 1e-10;

// The effective sample size, capped at the draw count, which is also used if it is undefined.
double compute_capped_ess(std::span<const double> values, std::size_t chain_count) {
  return std::fmin(compute_split_ess(values, chain_count), static_cast<double>(values.size()));
}

// Sets each term to inv_logit(log_odds + shift).
SampleMoments compute_bridge_terms(std::span<const double> log_odds, double shift, std::vector<double>& terms) {
  terms.resize(log_odds.size());
  apply_to_each(Op::Add, log_odds, shift, terms.data());
  apply_to_each(Op::InvLogit, terms, 0, terms.data());
  return compute_sample_moments(terms);
}

double compute_squared_relative_error(SampleMoments moments, double sample_size) {
  return moments.variance / (moments.mean * moments.mean * sample_size);
}

}  // namespace

BridgeEstimate compute_bridge_estimate(std::span<const double> at_posterior, std::size_t chain_count,
                                       std::span<const double> at_proposal) {
  // Centre the ratios near 1, so that the tolerance does not depend on the magnitude of the marginal likelihood.
  std::vector<double> posterior_odds(at_posterior.size());
  std::vector<double> proposal_odds(at_proposal.size());
  const double origin = centre_values(at_posterior, posterior_odds.data()).mean;
  apply_to_each(Op::Neg, posterior_odds, 0, posterior_odds.data());
  apply_to_each(Op::Sub, at_proposal, origin, proposal_odds.data());
  const auto proposal_count = static_cast<double>(at_proposal.size());
  const double log_size_ratio = std::log(compute_capped_ess(at_posterior, chain_count) / proposal_count);

  // Each term is the probability that a draw came from the other sample, given the current estimate.
  std::vector<double> terms;
  double log_estimate = 0;
  for (int iteration = 0; iteration < kMaxIterations && std::isfinite(log_estimate); ++iteration) {
    const SampleMoments proposal = compute_bridge_terms(proposal_odds, log_size_ratio - log_estimate, terms);
    const SampleMoments posterior = compute_bridge_terms(posterior_odds, log_estimate - log_size_ratio, terms);
    const double step = std::log(proposal.mean / posterior.mean) - log_size_ratio;
    log_estimate += step;
    if (std::abs(step) < kTolerance) {
      // With an expected overlap of less than one draw, the estimate and its error are both unreliable.
      if (proposal.mean * proposal_count < 1) break;
      return {origin + log_estimate,
              std::sqrt(compute_squared_relative_error(proposal, proposal_count) +
                        compute_squared_relative_error(posterior, compute_capped_ess(terms, chain_count)))};
    }
  }
  return {};
}

}  // namespace conjux
