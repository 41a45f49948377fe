// Plans that run the Gibbs schedule, on the model as written or with variables marginalised.
#include <fmt/format.h>

#include <algorithm>

#include "runtime/planner/plan_rule.hpp"
#include "runtime/sampling/gibbs.hpp"

namespace conjux {
namespace {

std::unexpected<Rejection> reject_by_pilot_run(const PilotRun& pilot_run, double max_cost_ns) {
  return reject_plan(fmt::format("an effective draw cost {} in a pilot run, and it needed to be under {}",
                                 format_duration(pilot_run.get_cost_per_ess()), format_duration(max_cost_ns)));
}

}  // namespace

PlanResult propose_gibbs(PlanContext& context) {
  PilotRun& pilot_run = context.pilots.get_pilot_run();
  const double penalty = context.tuning.gibbs_rule.cost_penalty;
  const double max_cost_ns = context.get_rival_cost_ns() / penalty;
  if (max_cost_ns < kInfinity && !pilot_run.is_cheaper_than(max_cost_ns))
    return reject_by_pilot_run(pilot_run, max_cost_ns);
  PlanCandidate candidate = context.make_candidate(pilot_run);
  candidate.cost_penalty = penalty;
  return candidate;
}

PlanResult propose_collapsed_gibbs(PlanContext& context) {
  const GibbsRuleTuning& tuning = context.tuning.gibbs_rule;
  const CollapsedJoint& collapsed = context.marginalisations->smallest;
  const JointDensity& joint = collapsed.joint;
  if (collapsed.collapsed_updates.empty()) return reject_plan("no variable can be marginalised");
  if (joint.latents.empty()) return reject_plan("every variable can be marginalised");
  const double update_count =
      std::max(static_cast<double>(joint.latents.size()),
               static_cast<double>(collect_elements(joint.latents).size()) / tuning.elements_per_update);
  if (auto rejection =
          context.check_cost(tuning.evaluations_per_update * update_count * context.estimate_density_cost_ns(joint)))
    return std::unexpected(*rejection);
  auto sweep = make_gibbs_schedule(joint.latents, joint, Blocking::Largest, context.problem.state_allocator);
  if (!sweep) return reject_plan("a variable needs a gradient that the marginal density does not have");

  const auto pilot_run = context.start_pilot_run(context.make_collapsed_plan(collapsed, std::move(*sweep)), joint,
                                                 tuning.collapsed_warmup_sweeps);
  pilot_run->run_sweeps(tuning.collapsed_sweeps);
  const double max_cost_ns = std::min(
      context.get_rival_cost_ns(), tuning.max_collapsed_cost_ratio * context.pilots.get_pilot_run().get_cost_per_ess());
  if (!pilot_run->is_cheaper_than(max_cost_ns)) return reject_by_pilot_run(*pilot_run, max_cost_ns);
  return context.make_candidate(*pilot_run);
}

}  // namespace conjux
