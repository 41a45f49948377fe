#include "runtime/planner/planner.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <iterator>
#include <span>

#include "runtime/analysis/gamma_shape_limit.hpp"
#include "runtime/analysis/ratio_overflow.hpp"
#include "runtime/mcmc/limit_monitor.hpp"
#include "runtime/planner/plan_rule.hpp"
#include "runtime/sampling/rule.hpp"

namespace conjux {
namespace {

struct PlanRule {
  std::string_view name;
  PlanResult (*propose)(PlanContext&);
};

constexpr PlanRule kGibbsRule{"Gibbs", propose_gibbs};
constexpr PlanRule kTemperingRule{"parallel tempering", propose_tempering};
constexpr PlanRule kRequestedNutsRule{"NUTS", propose_requested_nuts};

// The rules that run on a marginal density, by their lowest possible cost, so that later ones are seldom tried.
constexpr std::array kMarginalRules{
    PlanRule{"independence Metropolis-Hastings", propose_independence},
    PlanRule{"NUTS", propose_nuts},
    PlanRule{"whitened NUTS", propose_whitened_nuts},
    PlanRule{"collapsed Gibbs", propose_collapsed_gibbs},
};

class PlanSelector {
 public:
  PlanSelector(Problem& problem, const PlannerOptions& options, std::vector<Update> gibbs, bool is_second_attempt,
               const Tuning& tuning)
      : problem_(problem),
        tuning_(tuning.planner),
        disabled_rules_(tuning.disabled_rules),
        pilots_(problem, options, std::move(gibbs), tuning_),
        context_{problem, options, pilots_, tuning_} {
    context_.is_second_attempt = is_second_attempt;
  }

  Plan select_plan() && {
    const Approach approach = problem_.options.approach;
    if (approach != Approach::Gibbs) {
      context_.marginalisations = &pilots_.get_marginalisations();
      marginalisation_reports_ = context_.marginalisations->smallest.candidates;
    }
    if (approach == Approach::Nuts) {
      apply_rule(kRequestedNutsRule);
    } else if (approach != Approach::Gibbs && !apply_rules_with_counts_marginalised()) {
      apply_marginal_rules();
    }
    if (approach != Approach::Nuts || !context_.best) {
      apply_rule(kGibbsRule);
      apply_rule(kTemperingRule);
    }
    PlanCandidate& best = *context_.best;
    if (approach != Approach::Gibbs && approach != Approach::Nuts)
      best.plan.sweeps_per_iteration = choose_sweeps_per_iteration(best);
    if (pilots_.get_modes().is_multimodal()) account_for_modes(best);
    if (approach != Approach::Gibbs && approach != Approach::Nuts && !context_.is_second_attempt &&
        best.plan.warns_on_divergences && !best.plan.mixing_timeout_ns)
      best.plan.mixing_timeout_ns = kInfinity;
    considered_[best_index_].is_chosen = true;
    considered_[best_index_].rejection.clear();
    best.plan.candidates = std::move(marginalisation_reports_);
    std::ranges::move(considered_, std::back_inserter(best.plan.candidates));
    return complete_plan(std::move(best.plan));
  }

 private:
  // Coverage comes before cost.
  void apply_rule(const PlanRule& rule) {
    std::optional<PlanCandidate>& best = context_.best;
    // Gibbs applies to every model, so it cannot be disabled while there is no other plan.
    if (std::ranges::contains(disabled_rules_, rule.name) && (best || rule.name != kGibbsRule.name)) return;
    PlanResult result = best && best->coverage == Coverage::Exclusive
                            ? reject_plan("its moves are local, and part of the posterior mass is far from the mode")
                            : rule.propose(context_);
    if (result) result->collapsed_cost_ns = measure_collapsed_cost(result->plan);
    record_result(rule, result);
    if (!result || (best && std::pair(best->coverage, -best->compute_cost_per_ess()) >=
                                std::pair(result->coverage, -result->compute_cost_per_ess())))
      return;
    best = std::move(*result);
    best_index_ = considered_.size() - 1;
  }

  void record_result(const PlanRule& rule, const PlanResult& result) {
    if (!result) return considered_.push_back(make_candidate_report(rule.name, {}, result.error()));
    const CostEstimate cost{.sweep_ns = result->sweep_cost_ns,
                            .ess_per_sweep = result->sweep_cost_ns / result->compute_cost_per_ess()};
    CandidateReport& report = considered_.emplace_back(make_candidate_report(rule.name, {}, cost, false));
    report.is_measured = true;
    if (result->coverage < Coverage::Confirmed) report.rejection = "its pilot chains did not move between the modes";
  }

  void apply_marginal_rules() {
    for (const PlanRule& rule : kMarginalRules) apply_rule(rule);
  }

  // Latent counts are marginalised over a range that grows until a pilot run finds negligible mass beyond it.
  bool apply_rules_with_counts_marginalised() {
    const CountRangeTuning& tuning = tuning_.count_range;
    const Marginalisations* untruncated = context_.marginalisations;
    for (const double multiplier : tuning.multipliers) {
      CollapsedJoint truncated = untruncated->without_discrete;
      const std::optional<Expr> log_tail_mass = marginalise_counts(
          truncated, multiplier * (context_.is_second_attempt ? tuning.second_attempt_multiplier : 1));
      if (!log_tail_mass) {
        const auto count_reports =
            std::span(truncated.candidates).subspan(untruncated->without_discrete.candidates.size());
        std::ranges::copy_if(count_reports, std::back_inserter(marginalisation_reports_),
                             std::not_fn(&CandidateReport::is_chosen));
        return false;
      }
      const Marginalisations marginalisations = marginalise_further(truncated, problem_.state_allocator);
      context_.marginalisations = &marginalisations;
      apply_marginal_rules();
      context_.marginalisations = untruncated;
      if (!context_.best) return false;

      const auto make_monitor = [&](double max_mass, std::size_t period) {
        return make_limit_monitor(*log_tail_mass - std::log(max_mass), period, &ChainState::range_overflow_count);
      };
      Plan monitored = context_.best->plan;
      monitored.sweep.push_back(make_monitor(tuning.pilot_tail_mass, 1));
      PilotRun pilot_run(problem_, std::move(monitored),
                         {select_monitored_elements(truncated.joint.latents, tuning_.pilot)}, 1,
                         ++context_.stream_group, tuning_.pilot);
      pilot_run.run_warmup(tuning.pilot_sweeps / 4);
      pilot_run.run_sweeps(tuning.pilot_sweeps);
      if (pilot_run.get_runners()[0]->get_chain().range_overflow_count == 0) {
        context_.best->plan.sweep.push_back(make_monitor(tuning.run_tail_mass, tuning.monitor_period));
        marginalisation_reports_ = marginalisations.smallest.candidates;
        return true;
      }
      context_.best.reset();
      considered_.clear();
    }
    return false;
  }

  // Succeeds if the only remaining discrete variable is a vector of counts, and returns the log of the tail's mass.
  std::optional<Expr> marginalise_counts(CollapsedJoint& collapsed, double multiplier) const {
    std::vector<LatentVariable> counts = collapsed.joint.latents;
    std::erase_if(counts, [](const LatentVariable& latent) { return !latent.is_discrete(); });
    if (counts.size() != 1 || collapsed.joint.latents.size() == 1 || counts[0].elements.size() == 1)
      return std::nullopt;
    const double typical_max = pilots_.compute_typical_max(counts[0].elements);
    return marginalise_count(collapsed, counts[0],
                             std::ceil(multiplier * (1.5 * typical_max + 8 * std::sqrt(std::abs(typical_max)) + 10)));
  }

  double measure_collapsed_cost(const Plan& plan) {
    if (plan.collapsed_updates.empty()) return 0;
    const OutputPlan output_plan = make_output_plan(problem_, complete_plan(plan));
    const State& state = pilots_.get_pilot_run().get_runners()[0]->get_chain().state;
    ChainState chain(problem_.state_allocator.end, 1, 0);
    for (const Update& update : output_plan.collapsed_updates) {
      const IndexList inputs = find_read_elements(update.factors);
      for (std::size_t i = 0; i < inputs.size(); ++i) chain.state[inputs[i]] = state[inputs[i]];
      update.make_kernel(chain)->run_step();
    }
    return chain.cost_ns;
  }

  // If sweeps are cheap relative to the rest of a run, one iteration consists of several.
  [[nodiscard]] std::size_t choose_sweeps_per_iteration(const PlanCandidate& candidate) const {
    const IterationTuning& tuning = tuning_.iteration;
    const double overhead_ns =
        tuning.draw_overhead_ns + tuning.column_cost_ns * static_cast<double>(problem_.quantities.columns.size()) +
        candidate.collapsed_cost_ns +
        (tuning.startup_ns + tuning.planning_sweeps * candidate.sweep_cost_ns) / pilots_.get_iteration_count();
    const double ess_per_sweep = std::min(candidate.ess_per_sweep, 1.0);
    const double correlation = (1 - ess_per_sweep) / (1 + ess_per_sweep);
    const auto compute_ess_rate = [&](double sweep_count) {
      const double lagged = std::pow(correlation, sweep_count);
      return (1 - lagged) / (1 + lagged) / (sweep_count * candidate.sweep_cost_ns + overhead_ns);
    };
    double best_rate = compute_ess_rate(1);
    std::size_t chosen = 1;
    for (std::size_t count = 2; count <= tuning.max_sweeps_per_iteration &&
                                static_cast<double>(count) * candidate.sweep_cost_ns < tuning.max_iteration_cost_ns;
         ++count) {
      const double rate = compute_ess_rate(static_cast<double>(count));
      best_rate = std::max(best_rate, rate);
      if (rate > tuning.rate_tolerance * best_rate) chosen = count;
    }
    return chosen;
  }

  // The diagnostics would pass a run that is too short to enter a light mode even once, so iterations are lengthened.
  void account_for_modes(PlanCandidate& best) {
    const PlannerOptions& options = context_.options;
    Plan& plan = best.plan;
    if (!plan.initialise_chain) return;                            // a proposal covers the modes
    const double sweep_count = 2 * pilots_.get_iteration_count();  // with warm-up
    const double affordable = 0.5 * 1e9 * options.budget_seconds / (sweep_count * best.sweep_cost_ns);
    const double required = tuning_.iteration.multimodal_ess / (pilots_.get_iteration_count() * best.ess_per_sweep);
    if (best.coverage >= Coverage::Presumed && options.computes_diagnostics) {
      plan.sweeps_per_iteration =
          std::max(plan.sweeps_per_iteration, static_cast<std::size_t>(std::min(std::ceil(required), affordable)));
    }
    if (best.coverage >= Coverage::Confirmed) {
      plan.notes.emplace_back(
          "The posterior has several modes, and the draws visit each in proportion to its mass. A mean may lie between "
          "them.");
    } else if (options.chain_count > 1) {
      plan.notes.emplace_back(
          "The posterior seems to have several modes. The chains start in different ones, so R-hat tests whether they "
          "move between them.");
    } else {
      context_.warnings.emplace_back(
          "The posterior seems to have several modes, and one chain cannot show that it moves between them. Run at "
          "least 2 chains.");
    }
  }

  [[nodiscard]] Plan complete_plan(Plan plan) const {
    plan.relabelling_references = pilots_.get_references();
    plan.warnings = context_.warnings;
    return plan;
  }

  Problem& problem_;
  const PlannerTuning& tuning_;
  std::span<const std::string_view> disabled_rules_;
  PilotChains pilots_;
  PlanContext context_;
  std::vector<CandidateReport> marginalisation_reports_;
  std::vector<CandidateReport> considered_;
  std::size_t best_index_ = 0;
};

}  // namespace

Plan select_sampling_plan(Problem& problem, const PlannerOptions& options, std::vector<Update> gibbs,
                          bool is_second_attempt, const Tuning& tuning) {
  Plan plan = PlanSelector(problem, options, std::move(gibbs), is_second_attempt, tuning).select_plan();
  // A marginal density may have log gammas even where the joint density is in a stable form.
  std::vector<Factor> factors = problem.joint.factors;
  for (const Update& update : plan.collapsed_updates.empty() ? std::span<const Update>() : plan.sweep)
    factors.append_range(update.factors);
  if (const Expr shape = make_max_shape(factors); !shape.is_constant())
    plan.sweep.push_back(make_limit_monitor(shape - kMaxShape / 100, 16, &ChainState::large_shape_count));
  if (const Expr term = make_max_ratio_term(problem.model); !term.is_constant())
    plan.sweep.push_back(make_limit_monitor(term - kMaxRatioTerm, 16, &ChainState::large_ratio_count));
  return plan;
}

}  // namespace conjux
