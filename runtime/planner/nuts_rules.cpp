// Plans that move the continuous variables by NUTS.
#include <algorithm>
#include <cmath>

#include "runtime/analysis/latent_gaussian_field.hpp"
#include "runtime/diagnostics/statistics.hpp"
#include "runtime/mcmc/nuts.hpp"
#include "runtime/planner/plan_rule.hpp"
#include "runtime/sampling/gibbs.hpp"

namespace conjux {
namespace {

constexpr std::string_view kNoGradient = "the density has no gradient";

// Also returns whether the scale of a correlated prior varies enough to form a funnel.
bool run_nuts_pilot(PilotRun& pilot_run, const IndexList& scales, const NutsRuleTuning& tuning) {
  std::vector<std::vector<double>> log_scales(scales.size());
  pilot_run.run_sweeps(tuning.sweeps, [&](const State& state) {
    for (std::size_t i = 0; i < scales.size(); ++i) log_scales[i].push_back(std::log(state[scales[i]]));
  });
  return std::ranges::any_of(log_scales, [&](const std::vector<double>& values) {
    return compute_sample_moments(values).variance > tuning.max_log_scale_variance;
  });
}

// A Gibbs sweep can still enter and leave the regions where NUTS diverges.
void add_gibbs_sweep(PlanCandidate& candidate, double gibbs_cost_ns) {
  Plan& plan = candidate.plan;
  plan.sweep.insert(plan.sweep.end(), plan.collapsed_updates.begin(), plan.collapsed_updates.end());
  plan.sweep.insert(plan.sweep.end(), plan.initial_sweep.begin(), plan.initial_sweep.end());
  plan.collapsed_updates.clear();
  plan.warns_on_divergences = false;
  candidate.sweep_cost_ns = 2 * (candidate.sweep_cost_ns + gibbs_cost_ns);
}

PlanResult measure_nuts(PlanContext& context, const CollapsedJoint& collapsed, bool is_requested,
                        const WhiteningTransform* whitening = nullptr) {
  const NutsRuleTuning& tuning = context.tuning.nuts_rule;
  const JointDensity& joint = collapsed.joint;
  StateAllocator& allocator = context.problem.state_allocator;
  std::vector<LatentVariable> continuous;
  std::vector<LatentVariable> discrete;
  for (const LatentVariable& latent : joint.latents) (latent.is_discrete() ? discrete : continuous).push_back(latent);
  if (continuous.empty()) return reject_plan("no continuous variable remains");
  const auto discrete_updates = make_gibbs_schedule(discrete, joint, Blocking::Largest, allocator);
  PilotRun& gibbs = context.pilots.get_pilot_run();

  for (const double target_acceptance : tuning.target_acceptances) {
    const std::optional<Update> update = make_nuts_update(continuous, joint, allocator, target_acceptance, whitening);
    if (!update || !discrete_updates) break;
    std::vector<Update> sweep{*update};
    sweep.insert(sweep.end(), discrete_updates->begin(), discrete_updates->end());
    const auto pilot_run =
        context.start_pilot_run(context.make_collapsed_plan(collapsed, std::move(sweep)), joint, tuning.warmup_sweeps);
    const bool has_funnel = run_nuts_pilot(
        *pilot_run, whitening != nullptr || !discrete.empty() ? IndexList() : find_correlated_prior_scales(joint),
        tuning);
    const bool diverges = pilot_run->compute_divergence_rate() >= tuning.max_divergence_rate;
    if (diverges && target_acceptance < tuning.target_acceptances.back() &&
        (is_requested || !gibbs.is_cheaper_than(pilot_run->get_cost_per_ess())))
      continue;
    PlanCandidate candidate = context.make_candidate(*pilot_run);
    if (has_funnel) candidate.cost_penalty = tuning.funnel_cost_penalty;
    if ((diverges || context.is_second_attempt) && !is_requested) add_gibbs_sweep(candidate, gibbs.get_sweep_cost_ns());
    return candidate;
  }
  return reject_plan(std::string(kNoGradient), continuous[0].span);
}

}  // namespace

PlanResult propose_requested_nuts(PlanContext& context) {
  return measure_nuts(context, context.marginalisations->without_discrete, true);
}

PlanResult propose_nuts(PlanContext& context) {
  const NutsRuleTuning& tuning = context.tuning.nuts_rule;
  const CollapsedJoint& collapsed = context.marginalisations->without_effects;
  const double evaluation_count =
      collapsed.is_continuous() ? tuning.min_evaluations_per_ess : tuning.min_evaluations_with_discrete;
  if (auto rejection =
          context.check_cost(evaluation_count * context.estimate_density_cost_ns(collapsed.joint) + tuning.overhead_ns))
    return std::unexpected(*rejection);
  return measure_nuts(context, collapsed, false);
}

// The quadratic approximations are fitted first at the pilot chains' states, and then to a short pilot run of NUTS.
PlanResult propose_whitened_nuts(PlanContext& context) {
  const NutsRuleTuning& tuning = context.tuning.nuts_rule;
  const CollapsedJoint& collapsed = context.marginalisations->without_effects;
  const JointDensity& joint = collapsed.joint;
  StateAllocator& allocator = context.problem.state_allocator;
  if (const auto discrete = std::ranges::find_if(joint.latents, &LatentVariable::is_discrete);
      discrete != joint.latents.end())
    return reject_plan(discrete->name + " is discrete, and cannot be marginalised", discrete->span);
  const auto element_count = static_cast<double>(collect_elements(joint.latents).size());
  if (auto rejection =
          context.check_cost(tuning.typical_evaluations_per_ess * (2 * context.estimate_density_cost_ns(joint) +
                                                                   tuning.whitened_element_cost_ns * element_count)))
    return std::unexpected(*rejection);
  std::optional<LatentGaussianField> field =
      LatentGaussianField::find_largest(joint, tuning.min_whitened_elements, allocator);
  if (!field) return reject_plan("there is no latent Gaussian field");

  Random random(context.problem.options.seed, 3 * kFirstAuxiliaryStream - 1);
  for (const auto& runner : context.pilots.get_pilot_run().get_runners())
    field->record_state(runner->get_chain().state, random);
  constexpr std::string_view kNoFit = "no normal approximates the conditional of the latent Gaussian field";
  std::optional<WhiteningTransform> whitening = field->fit_whitening();
  if (!whitening) return reject_plan(std::string(kNoFit));
  const auto update = make_nuts_update(joint.latents, joint, allocator, tuning.target_acceptances[0], &*whitening);
  if (!update) return reject_plan(std::string(kNoGradient));
  context.start_pilot_run(context.make_collapsed_plan(collapsed, {*update}), joint, tuning.whitening_warmup_sweeps)
      ->run_sweeps(tuning.whitening_sweeps, [&](const State& state) { field->record_state(state, random); });
  whitening = field->fit_whitening();
  if (!whitening) return reject_plan(std::string(kNoFit));
  return measure_nuts(context, collapsed, false, &*whitening);
}

}  // namespace conjux
