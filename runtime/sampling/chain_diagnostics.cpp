#include "runtime/sampling/chain_diagnostics.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "runtime/analysis/gamma_shape_limit.hpp"
#include "runtime/diagnostics/summary.hpp"
#include "runtime/mcmc/nuts_history.hpp"

namespace conjux {
namespace {

// A deterministic quantity, or the diagonal of a correlation matrix, may legitimately be constant.
void mark_constants(const Problem& problem, Draws& draws) {
  const std::size_t column_count = draws.columns.size();
  for (std::size_t column = 0; column < column_count && draws.get_iteration_count() > 0; ++column) {
    const Position element = problem.quantities.elements[column];
    if (element != kInvalidIndex && problem.has_observed_descendant[element] &&
        problem.dependency_graph.find_relation(element)->distribution.get_family().domain == Domain::Real &&
        problem.joint.determined.empty())
      continue;
    const double first = draws.chains[0][column];
    draws.columns[column].constant = std::ranges::all_of(draws.chains, [&](const std::vector<double>& chain) {
      std::size_t i = column;
      while (i < chain.size() && std::abs(chain[i] - first) <= 1e-14 * std::abs(first)) i += column_count;
      return i >= chain.size();
    });
  }
}

bool has_many_divergences(const ChainGroup& chains, const WarningTuning& tuning) {
  return chains.sum_counter(&ChainState::divergence_count) > tuning.max_event_rate * chains.count_sweeps();
}

bool has_range_overflow(const ChainGroup& chains, const WarningTuning& tuning) {
  return chains.sum_counter(&ChainState::range_overflow_count) > tuning.max_range_overflow_rate * chains.count_sweeps();
}

void add_counter_warnings(const Plan& plan, const ChainGroup& chains, Posterior& posterior,
                          const WarningTuning& tuning) {
  const double sweep_count = chains.count_sweeps();
  std::ranges::copy(plan.warnings, std::back_inserter(posterior.warnings));
  const double divergence_count = chains.sum_counter(&ChainState::divergence_count);
  posterior.divergences = static_cast<std::size_t>(divergence_count);
  if (plan.warns_on_divergences && has_many_divergences(chains, tuning)) {
    posterior.warnings.push_back(
        fmt::format("{} of {} transitions were divergent, so part of the posterior may have been missed. Try more "
                    "informative priors on scale parameters, or --method gibbs.",
                    divergence_count, sweep_count));
  } else if (divergence_count > 0) {
    posterior.notes.push_back(fmt::format("{} of {} transitions were divergent.", divergence_count, sweep_count));
  }
  if (const double failure_count = chains.sum_counter(&ChainState::failure_count);
      failure_count > tuning.max_event_rate * sweep_count) {
    posterior.warnings.push_back(
        fmt::format("A full conditional did not exist {} times in {} sweeps. The posterior may be improper, or too "
                    "extreme to compute: try more informative priors.",
                    failure_count, sweep_count));
  }
  if (has_range_overflow(chains, tuning)) {
    posterior.warnings.emplace_back(
        "A latent count was marginalised over a range that proved too short for it. Use --method gibbs.");
  }
  if (chains.sum_counter(&ChainState::large_shape_count) > tuning.max_event_rate * sweep_count) {
    posterior.warnings.push_back(
        fmt::format("The shape of a distribution comes near {:g}, beyond which its density cannot be computed, so the "
                    "posterior may be truncated there. Give that shape a more informative prior.",
                    kMaxShape));
  }
  if (chains.sum_counter(&ChainState::large_ratio_count) > tuning.max_event_rate * sweep_count) {
    posterior.warnings.emplace_back(
        "Both terms of a ratio of exponentials come near the limits of floating point, so the posterior may be "
        "truncated "
        "there. Write the ratio with inv_logit or softmax, or give the exponent a more informative prior.");
  }
  if (chains.sum_counter(&ChainState::label_swap_count) > tuning.max_event_rate * sweep_count) {
    posterior.notes.emplace_back(
        "Label switching: several permutations have posterior mass, and the draws visit each in proportion. A "
        "component's mean then mixes several groups; min and max give quantities that do not.");
  }
}

// A chain on an improper posterior can settle at the floating-point limits, and then pass every diagnostic.
void warn_about_extreme_values(const Problem& problem, Posterior& posterior, const WarningTuning& tuning) {
  for (std::size_t k = 0; k < posterior.variables.size(); ++k) {
    const Position element = problem.quantities.elements[k];
    const Marginal& marginal = posterior.variables[k];
    const double magnitude = std::max(std::abs(marginal.q2_5), std::abs(marginal.q97_5));
    if (element == kInvalidIndex || !problem.has_observed_descendant[element] ||
        !((magnitude > 0 && magnitude < 1 / tuning.extreme_magnitude) ||
          std::abs(marginal.q50) > tuning.extreme_magnitude))
      continue;
    posterior.warnings.push_back(fmt::format(
        "{} has drifted to about {:.0e}, so the posterior is probably improper. Check for data that the model "
        "can fit perfectly, or try more informative priors.",
        marginal.name, marginal.q50));
    return;
  }
}

std::optional<NutsDiagnostics> collect_nuts_diagnostics(const ChainGroup& chains) {
  NutsDiagnostics nuts;
  for (const auto& runner : chains.get_runners()) {
    const NutsHistory* history = runner->get_nuts_history();
    if (history == nullptr) return std::nullopt;
    nuts.transition_count += history->get_transition_count();
    nuts.max_tree_depth = static_cast<std::size_t>(history->get_max_tree_depth());
    nuts.max_depth_count += history->get_max_depth_count();
    nuts.step_sizes.push_back(history->get_step_size());
    nuts.ebfmi.push_back(history->compute_ebfmi());
  }
  return nuts;
}

// Gibbs updates also change the energy, and make the moves that NUTS cannot. Jumps between its modes do not count.
bool is_moved_by_nuts_alone(const Plan& plan, const Update& nuts_update) {
  return plan.warns_on_divergences && std::ranges::all_of(plan.sweep, [&](const Update& update) {
           return find_indices_in(update.elements, nuts_update.elements).size() == update.elements.size();
         });
}

void warn_about_low_ebfmi(const NutsDiagnostics& nuts, std::size_t first_chain, double min_ebfmi,
                          std::vector<std::string>& warnings) {
  std::vector<std::string> failures;
  for (std::size_t k = 0; k < nuts.ebfmi.size(); ++k) {
    if (nuts.ebfmi[k] < min_ebfmi)
      failures.push_back(fmt::format("{:.3f} in chain {}", nuts.ebfmi[k], first_chain + k));
  }
  if (failures.empty()) return;
  warnings.push_back(
      fmt::format("E-BFMI is below {} ({}), so NUTS explores the energy levels slowly and may have missed the tails. "
                  "Try more informative or lighter-tailed priors, or --method gibbs.",
                  min_ebfmi, fmt::join(failures, ", ")));
}

}  // namespace

ConvergenceReport diagnose_convergence(const Problem& problem, ChainGroup& chains, double target_ess) {
  Draws& draws = chains.get_draws();
  if (draws.get_iteration_count() == 0) return {};
  mark_constants(problem, draws);
  ConvergenceReport report{summarise_draws(draws, chains.get_options().thread_count)};
  report.warnings = make_convergence_warnings(draws, report.variables, target_ess);
  return report;
}

bool are_kernels_biased(const ChainGroup& chains, const WarningTuning& tuning) {
  return has_many_divergences(chains, tuning) || has_range_overflow(chains, tuning);
}

void add_sampler_diagnostics(const Problem& problem, const Plan& plan, const ChainGroup& chains, Posterior& posterior,
                             const WarningTuning& tuning) {
  add_counter_warnings(plan, chains, posterior, tuning);
  warn_about_extreme_values(problem, posterior, tuning);
  posterior.nuts = collect_nuts_diagnostics(chains);
  const bool is_nuts_alone =
      posterior.nuts && is_moved_by_nuts_alone(plan, *chains.get_runners()[0]->get_nuts_update());
  if (is_nuts_alone) {
    warn_about_low_ebfmi(*posterior.nuts, chains.get_options().only_chain.value_or(1), tuning.min_ebfmi,
                         posterior.warnings);
  }
  posterior.trustworthy = posterior.warnings.empty();
  // A truncated trajectory is inefficient but unbiased, and R-hat and ESS measure the loss.
  if (is_nuts_alone && posterior.nuts->max_depth_count > 0) {
    posterior.warnings.push_back(fmt::format(
        "{} of {} transitions reached the maximum tree depth of {}, which slows sampling but does not bias it. Check "
        "for parameters that the data do not identify, or try more informative priors.",
        posterior.nuts->max_depth_count, posterior.nuts->transition_count, posterior.nuts->max_tree_depth));
  }
}

}  // namespace conjux
