// The plan for a posterior whose modes no cheaper sampler connects.
#include <fmt/format.h>

#include <algorithm>
#include <iterator>

#include "runtime/mcmc/parallel_tempering.hpp"
#include "runtime/planner/plan_rule.hpp"
#include "runtime/sampling/gibbs.hpp"

namespace conjux {

PlanResult propose_tempering(PlanContext& context) {
  const TemperingRuleTuning& tuning = context.tuning.tempering_rule;
  Problem& problem = context.problem;
  const PosteriorModes& modes = context.pilots.get_modes();
  if (!modes.is_multimodal() && !context.has_distant_mode) {
    return reject_plan(modes.is_log_concave ? "the posterior is log-concave, so it has one mode"
                                            : fmt::format("a search from {} starts found no second mode with "
                                                          "appreciable mass",
                                                          modes.start_count));
  }
  const double sweep_cost_ns = context.pilots.get_pilot_run().get_sweep_cost_ns();
  if (auto rejection =
          context.has_distant_mode ? std::nullopt : context.check_cost(tuning.min_sweeps_per_ess * sweep_cost_ns))
    return std::unexpected(*rejection);
  if (const double seconds = tuning.min_affordable_sweeps * sweep_cost_ns / 1e9;
      seconds > context.options.budget_seconds) {
    return reject_plan(fmt::format("it would need at least {:.3g} s, and the budget is {:g} s", seconds,
                                   context.options.budget_seconds));
  }

  const TemperedJoint tempered = temper_likelihood(problem.joint, problem.state_allocator);
  auto sweep = make_gibbs_schedule(tempered.joint.latents, tempered.joint, Blocking::Largest, problem.state_allocator);
  if (!sweep) return reject_plan("a variable needs a gradient that the density does not have");
  std::ranges::move(context.pilots.make_global_updates(tempered.joint, false), std::back_inserter(*sweep));
  Plan plan = context.pilots.make_gibbs_plan();
  plan.sweep = {make_parallel_tempering_update(problem.joint, tempered, std::move(*sweep),
                                               make_prior_draw(problem, context.tuning.mode_search),
                                               context.tuning.tempering)};

  const auto pilot_run = context.start_pilot_run(std::move(plan), problem.joint, tuning.warmup_scans);
  pilot_run->run_sweeps(tuning.scans);
  PlanCandidate candidate =
      context.make_candidate(*pilot_run, std::min(2 * context.pilots.get_extended_budget_ns(),
                                                  context.tuning.pilot.decisive_ess * context.get_rival_cost_ns()));
  // Short chains may mistake slow mixing for several modes, and then tempering would only be slower.
  if (candidate.coverage == Coverage::Unconfirmed && modes.are_optimised) candidate.coverage = Coverage::Presumed;
  if (context.has_distant_mode) candidate.coverage = Coverage::Exclusive;
  return candidate;
}

}  // namespace conjux
