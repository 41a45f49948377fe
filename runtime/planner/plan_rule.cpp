#include "runtime/planner/plan_rule.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>

namespace conjux {

std::optional<Rejection> PlanContext::check_cost(double min_cost_ns) {
  problem.options.cancellation.throw_if_requested();
  double rival_cost_ns = get_rival_cost_ns();
  PilotRun& gibbs = pilots.get_pilot_run();
  if (rival_cost_ns > min_cost_ns && gibbs.is_cheaper_than(min_cost_ns) &&
      make_candidate(gibbs).coverage == Coverage::Confirmed)
    rival_cost_ns = gibbs.get_cost_per_ess();
  if (rival_cost_ns > min_cost_ns) return std::nullopt;
  return Rejection{fmt::format("an effective draw would cost at least {}, and another plan's costs {}",
                               format_duration(min_cost_ns), format_duration(rival_cost_ns))};
}

double PlanContext::estimate_density_cost_ns(const JointDensity& joint) const {
  return tuning.iteration.step_overhead_ns + Program({{sum_merged_factors(joint.factors), 1}}).get_cost_ns();
}

Plan PlanContext::make_collapsed_plan(const CollapsedJoint& collapsed, std::vector<Update> sweep) const {
  Plan plan = pilots.make_gibbs_plan();
  std::ranges::move(pilots.make_global_updates(collapsed.joint), std::back_inserter(sweep));
  plan.initial_sweep = std::exchange(plan.sweep, std::move(sweep));
  plan.initial_sweep_count = pilots.get_warmup_sweep_count();
  plan.collapsed_updates = collapsed.collapsed_updates;
  return plan;
}

std::unique_ptr<PilotRun> PlanContext::start_pilot_run(Plan plan, const JointDensity& joint,
                                                       std::size_t warmup_sweeps) {
  auto pilot_run = std::make_unique<PilotRun>(problem, std::move(plan), pilots.make_statistics(joint),
                                              pilots.get_modes().is_multimodal() ? tuning.pilot.chain_count : 1,
                                              ++stream_group, tuning.pilot);
  pilot_run->run_warmup(warmup_sweeps);
  return pilot_run;
}

PlanCandidate PlanContext::make_candidate(PilotRun& pilot_run, std::optional<double> max_cost_ns) const {
  // A local sampler that needs longer than parallel tempering would is of no use.
  const double tempering_cost_ns = tuning.pilot.decisive_ess * tuning.tempering_rule.typical_sweeps_per_ess *
                                   pilots.get_pilot_run().get_sweep_cost_ns();
  const bool is_confirmed =
      !pilots.get_modes().is_multimodal() ||
      pilot_run.reach_decisive_ess(max_cost_ns.value_or(std::min(tempering_cost_ns, pilots.get_extended_budget_ns())));
  return {pilot_run.make_adapted_plan(), pilot_run.get_sweep_cost_ns(), pilot_run.get_ess_per_sweep(),
          is_confirmed ? Coverage::Confirmed : Coverage::Unconfirmed};
}

}  // namespace conjux
