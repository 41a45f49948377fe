#include "runtime/planner/pilot_chains.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>

#include "runtime/expr/matrix.hpp"
#include "runtime/mcmc/label_swap.hpp"
#include "runtime/mcmc/mode_jump.hpp"
#include "runtime/mcmc/sign_flip.hpp"
#include "runtime/problem/initial_values.hpp"
#include "runtime/sampling/joint_enumeration.hpp"
#include "runtime/types/tuning/chains.hpp"

namespace conjux {
namespace {

void append_updates(std::vector<Update>& updates, std::vector<Update> more) {
  std::ranges::move(more, std::back_inserter(updates));
}

double count_iterations(const PlannerOptions& options) {
  return static_cast<double>(options.chain_count *
                             options.draw_count.value_or(kDefaultChainTuning.stopping.initial_draw_count) *
                             options.thin);
}

}  // namespace

PilotChains::PilotChains(Problem& problem, const PlannerOptions& options, std::vector<Update> gibbs,
                         const PlannerTuning& tuning)
    : problem_(problem),
      options_(options),
      tuning_(tuning),
      iteration_count_(count_iterations(options)),
      density_({{sum_factors(problem.joint.factors), 1}}) {
  const JointDensity& joint = problem.joint;
  const std::vector<LabelSymmetry> candidates = find_label_symmetries(joint);
  Plan base{.sweep = std::move(gibbs), .initialise_chain = make_chain_initialiser(problem, candidates)};
  // Initial values are mostly given for the continuous variables, so the discrete ones are updated first.
  if (!problem.options.inits.empty()) {
    std::ranges::stable_partition(base.sweep, [&](const Update& update) {
      return problem.dependency_graph.find_relation(update.elements[0])->distribution.get_family().is_discrete();
    });
  }
  symmetries_ = classify_symmetries(problem, candidates, base, options.raw_labels);
  require_proper_posterior(base);
  std::vector<IndexList> recorded;
  for (const LatentVariable& latent : joint.latents) {
    if (!latent.is_discrete() && latent.elements.size() <= tuning.pilot.max_recorded_elements)
      recorded.push_back(latent.elements);
  }
  recorded_elements_ = concatenate(recorded);

  const double run_cost_ns = iteration_count_ * density_.get_cost_ns();
  Plan plan = base;
  append_updates(plan.sweep, make_global_updates(joint));
  {
    PilotRun cost_run(problem, plan, make_statistics(joint), 1, 0, tuning.pilot);
    cost_run.run_warmup(1);
    cost_run.run_sweeps(1);
    const double budget_ns = tuning.pilot.budget_fraction * run_cost_ns + tuning.pilot.budget_ns;
    const double affordable =
        budget_ns / (2 * static_cast<double>(tuning.pilot.chain_count) * cost_run.get_sweep_cost_ns());
    sweep_count_ =
        static_cast<std::size_t>(std::clamp(affordable, tuning.pilot.min_sweep_count, tuning.pilot.max_sweep_count));
  }
  run_chains(std::move(plan));

  search_modes(run_cost_ns);
  if (!modes_.initial_points.empty()) {
    base.initialise_chain = [collapsed = std::make_shared<const CollapsedJoint>(marginalisations_->smallest),
                             points = modes_.initial_points](ChainState& chain, std::size_t index) {
      store_collapsed_point(*collapsed, points[index % points.size()], chain);
    };
    append_updates(base.sweep, make_global_updates(joint));
    run_chains(std::move(base));
  }
  order_references();
}

void PilotChains::run_chains(Plan plan) {
  pilot_run_ = std::make_unique<PilotRun>(problem_, std::move(plan), make_statistics(problem_.joint),
                                          tuning_.pilot.chain_count, 0, tuning_.pilot);
  pilot_run_->run_warmup(sweep_count_);
  estimate_references();
  draws_.clear();
  pilot_run_->run_sweeps(sweep_count_, [this](const State& state) {
    load_elements(state, recorded_elements_, draws_.emplace_back(recorded_elements_.size()));
  });
}

void PilotChains::search_modes(double run_cost_ns) {
  const ModeSearchTuning& tuning = tuning_.mode_search;
  const SearchEffort& effort = options_.computes_diagnostics ? tuning.with_diagnostics : tuning.without_diagnostics;
  const double max_budget_ns = tuning.max_time_budget_fraction * 1e9 * options_.budget_seconds;
  const double budget_ns = effort.budget_ns + effort.budget_fraction * run_cost_ns;
  extended_budget_ns_ = std::min(effort.extended_budget_ns, max_budget_ns) + effort.extended_fraction * run_cost_ns;
  const double sweep_cost_ns = pilot_run_->get_sweep_cost_ns();
  if (2 * static_cast<double>(tuning.min_chain_sweeps) * sweep_cost_ns >
      (effort.min_start_count > 0 ? extended_budget_ns_ : budget_ns))
    return;

  const CollapsedJoint& collapsed = get_marginalisations().smallest;
  const Plan gibbs = make_gibbs_plan();
  ModeSearchInput input{collapsed,
                        symmetries_,
                        gibbs,
                        {},
                        [this](const IndexList& elements) { return get_draws(elements); },
                        sweep_cost_ns,
                        budget_ns,
                        extended_budget_ns_,
                        effort};
  for (const auto& runner : pilot_run_->get_runners()) input.pilot_states.push_back(&runner->get_chain().state);
  modes_ = find_posterior_modes(problem_, input, tuning);
}

Plan PilotChains::make_gibbs_plan() const {
  Plan plan = pilot_run_->make_adapted_plan();
  plan.relabelling_references = references_;
  return plan;
}

const Marginalisations& PilotChains::get_marginalisations() {
  if (!marginalisations_)
    marginalisations_ = marginalise_further(marginalise_discrete(problem_.joint), problem_.state_allocator);
  return *marginalisations_;
}

std::vector<Update> PilotChains::make_global_updates(const JointDensity& joint, bool includes_jumps) const {
  std::vector<Update> updates;
  for (const LabelSymmetry& symmetry : symmetries_.inexact) {
    if (can_swap_components(symmetry, collect_elements(joint.latents)))
      updates.push_back(make_label_swap_update(symmetry, joint));
  }
  append_updates(updates, make_joint_enumeration_updates(joint));
  const ModeJumpTuning& tuning = tuning_.mode_jump;
  append_updates(updates, make_sign_flip_updates(joint, modes_.is_multimodal() ? tuning.sign_flip_probability
                                                                               : tuning.idle_sign_flip_probability));
  if (includes_jumps && modes_.is_multimodal())
    append_updates(updates, make_mode_jump_updates(joint, modes_.elements, modes_.initial_points, tuning));
  return updates;
}

PilotStatistics PilotChains::make_statistics(const JointDensity& joint) const {
  PilotStatistics statistics{select_monitored_elements(joint.latents, tuning_.pilot)};
  if (!modes_.is_multimodal()) return statistics;

  // Relabelling is approximate between modes, so every statistic is invariant to the labels.
  const IndexList latent_elements = collect_elements(joint.latents);
  std::vector<bool> is_usable(problem_.model.element_count);
  for (std::size_t i = 0; i < latent_elements.size(); ++i) is_usable[latent_elements[i]] = true;
  statistics.modes.push_back({sum_merged_factors(joint.factors), 1});
  for (const LabelSymmetry& symmetry : symmetries_.exact) {
    for (const std::vector<Position>& key : find_ordering_keys(symmetry, latent_elements)) {
      if (statistics.modes.size() <= tuning_.pilot.max_monitored_per_variable)
        statistics.modes.push_back(sort_elements({make_load(IndexList(key)), {key.size()}}).to_column());
    }
    for (std::size_t i = 0; i < symmetry.elements.size(); ++i) is_usable[symmetry.elements[i]] = false;
    for (const ComponentSwap& swap : symmetry.swaps) {
      for (const auto& [first, second] : swap.pairs) is_usable[first] = is_usable[second] = false;
      for (const auto& reflection : swap.reflections) is_usable[reflection.first] = false;
    }
  }
  const auto select_usable = [&](const IndexList& elements, std::size_t max_count) {
    const IndexList indices =
        IndexList::find_all(elements.size(), [&](std::size_t i) { return is_usable[elements[i]]; });
    return elements.take(indices.take(IndexList::make_identity(std::min(indices.size(), max_count))));
  };
  statistics.elements = select_usable(statistics.elements, statistics.elements.size());
  if (const IndexList separating = select_usable(modes_.separating_elements, tuning_.pilot.max_monitored_total);
      !separating.empty())
    statistics.modes.push_back({make_load(separating), separating.size()});
  return statistics;
}

// A normal block under a flat prior has a singular precision at every state, if the data do not identify a direction.
void PilotChains::require_proper_posterior(const Plan& plan) const {
  for (const Update& update : plan.sweep) {
    const Relation* prior = update.closed_form ? problem_.find_improper_prior(update.elements) : nullptr;
    if (prior == nullptr) continue;
    std::size_t failure_count = 0;
    for (std::size_t k = 0; k < tuning_.pilot.chain_count; ++k) {
      ChainState chain(problem_.state_allocator.end, problem_.options.seed, kFirstAuxiliaryStream - 1 - k);
      plan.initialise_chain(chain, k);
      chain.failure_count = 0;
      update.make_kernel(chain)->run_step();
      failure_count += chain.failure_count;
    }
    if (failure_count == tuning_.pilot.chain_count) reject_improper_posterior(problem_, *prior, update.elements);
  }
}

// From the chain in the heaviest mode, which is the first if the modes are known.
void PilotChains::estimate_references() {
  references_.clear();
  if (symmetries_.exact.empty()) return;
  const auto compute_log_density = [&](const std::unique_ptr<ChainRunner>& runner) {
    Evaluator evaluator(density_, runner->get_chain().state);
    evaluator.run();
    return evaluator[0][0];
  };
  const auto runners = pilot_run_->get_runners();
  ChainRunner& best =
      modes_.is_multimodal() ? *runners[0] : **std::ranges::max_element(runners, {}, compute_log_density);
  for (std::size_t k = 0; k < symmetries_.exact.size(); ++k) {
    RelabellingReference& reference = references_.emplace_back(estimate_relabelling_reference(
        symmetries_.exact[k], best.get_chain().state, std::max(sweep_count_, tuning_.pilot.min_reference_sweeps),
        [&] { best.run_sweep(); }));
    reference.affects_output = symmetries_.affects_output[k];
    for (const auto& runner : runners) reference.relabel_state(runner->get_chain().state);
  }
}

void PilotChains::order_references() {
  if (references_.empty()) return;
  ChainState peak(problem_.state_allocator.end, 1, kFirstAuxiliaryStream);
  const IndexList maximised = modes_.peaks.empty() ? IndexList() : modes_.maximised_elements;
  if (!maximised.empty()) store_collapsed_point(marginalisations_->smallest, modes_.peaks[0], peak);
  std::erase_if(references_, [&](RelabellingReference& reference) {
    if (!maximised.empty()) reference.relabel_state(peak.state);
    // Raw labels stay as each chain's initial values chose them.
    return !order_components(problem_, peak.state, maximised, reference) && options_.raw_labels;
  });
}

bool PilotChains::has_swapped_labels() const {
  return std::ranges::any_of(pilot_run_->get_runners(),
                             [](const auto& runner) { return runner->get_chain().label_swap_count > 1; });
}

Points PilotChains::get_draws(const IndexList& elements) const {
  const IndexLookup lookup(recorded_elements_);
  if (find_indices_in(elements, recorded_elements_).size() < elements.size()) return {};
  Points points(draws_.size(), std::vector<double>(elements.size()));
  for (std::size_t row = 0; row < points.size(); ++row) {
    for (std::size_t i = 0; i < elements.size(); ++i) points[row][i] = draws_[row][lookup(elements[i])];
  }
  return points;
}

double PilotChains::compute_typical_max(const IndexList& elements) const {
  std::vector<double> maxima;
  std::vector<double> values(elements.size());
  for (const auto& runner : pilot_run_->get_runners()) {
    load_elements(runner->get_chain().state, elements, values);
    maxima.push_back(std::ranges::max(values));
  }
  std::ranges::sort(maxima);
  return maxima[1];
}

}  // namespace conjux
