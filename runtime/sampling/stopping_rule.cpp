#include "runtime/sampling/stopping_rule.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace conjux {

StoppingRule::StoppingRule(const Problem& problem, ChainGroup& chains, std::optional<double> mixing_timeout_ns,
                           const StoppingTuning& tuning)
    : problem_(problem), chains_(chains), mixing_timeout_ns_(mixing_timeout_ns), tuning_(tuning) {
  request_batch(tuning.initial_draw_count);
}

StoppingDecision StoppingRule::request_batch(std::size_t batch_size) {
  batch_size_ = batch_size;
  chains_.request_draws(batch_size);
  return StoppingDecision::Continue;
}

StoppingDecision StoppingRule::evaluate_batch() {
  if (mixing_timeout_ns_ && are_kernels_biased(chains_) &&
      chains_.get_cost_ns() < tuning_.timeout_budget_fraction * 1e9 * chains_.get_options().budget_seconds)
    return StoppingDecision::ReplacePlan;
  report_ = diagnose_convergence(problem_, chains_, tuning_.target_ess);
  if (!report_.warnings.empty()) return extend_unconverged_run();
  if (!std::exchange(has_transient_, false)) return StoppingDecision::Stop;
  // A chain that converged late leaves a few outliers, which bias means but not rank-based diagnostics.
  const std::size_t replaced_count = chains_.get_draws().get_iteration_count() / 2;
  chains_.discard_first_draws(replaced_count);
  return request_batch(replaced_count);
}

StoppingDecision StoppingRule::extend_unconverged_run() {
  double ess = tuning_.target_ess;
  double rhat = 1;
  for (const Marginal& marginal : report_.variables) {
    ess = std::fmin(ess, std::fmin(marginal.sampling->ess_bulk, marginal.sampling->ess_tail));
    rhat = std::fmax(rhat, marginal.sampling->rhat);
  }
  const Draws& draws = chains_.get_draws();
  const ChainOptions& options = chains_.get_options();
  const double budget_ns = 1e9 * options.budget_seconds;
  const double cost_ns = chains_.get_cost_ns();
  const auto stored_count = static_cast<double>(draws.get_iteration_count());
  const double affordable_count =
      (budget_ns - cost_ns) / (chains_.get_batch_cost_ns() + 1) * static_cast<double>(batch_size_);
  // More draws cannot fix a non-finite mean.
  const bool has_non_finite_mean =
      std::ranges::any_of(report_.variables, [](const Marginal& marginal) { return !std::isfinite(marginal.mean); });
  if (affordable_count < tuning_.min_affordable_fraction * stored_count || options.thin > tuning_.max_thin ||
      (has_non_finite_mean && ess >= tuning_.target_ess)) {
    if (!has_non_finite_mean) {
      report_.warnings.push_back(
          fmt::format("Sampling ended at its budget of {:g} nominal seconds. --budget or --draws allows more.",
                      options.budget_seconds));
    }
    return StoppingDecision::Stop;
  }
  if (cost_ns > mixing_timeout_ns_.value_or(kInfinity) && ess < tuning_.timeout_ess_fraction * tuning_.target_ess &&
      cost_ns < tuning_.timeout_budget_fraction * budget_ns)
    return StoppingDecision::ReplacePlan;
  const double batch_fraction = std::clamp(tuning_.ess_margin * tuning_.target_ess / ess - 1,
                                           tuning_.min_batch_fraction, tuning_.max_batch_fraction);
  auto batch_size = static_cast<std::size_t>(std::min(affordable_count, stored_count * batch_fraction));
  if (rhat > tuning_.unmixed_rhat) {
    has_transient_ = true;
    chains_.discard_first_draws(draws.get_iteration_count() / 2);
  }
  for (; draws.get_iteration_count() + batch_size > tuning_.max_stored_draws; batch_size /= 2)
    chains_.double_thinning();
  return request_batch(batch_size);
}

}  // namespace conjux
