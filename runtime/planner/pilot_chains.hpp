// A few short Gibbs chains from overdispersed initial values, and what they and a search for modes reveal about the
// posterior. Every plan starts from this.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "runtime/planner/marginalisations.hpp"
#include "runtime/planner/pilot_run.hpp"
#include "runtime/planner/planner.hpp"
#include "runtime/planner/posterior_modes.hpp"

namespace conjux {

class PilotChains {
 public:
  // `gibbs` is a sweep over all the problem's latent variables. Throws Error if no chain can start.
  PilotChains(Problem& problem, const PlannerOptions& options, std::vector<Update> gibbs, const PlannerTuning& tuning);

  PilotRun& get_pilot_run() { return *pilot_run_; }
  [[nodiscard]] Plan make_gibbs_plan() const;
  const Marginalisations& get_marginalisations();  // built on first use
  [[nodiscard]] const Symmetries& get_symmetries() const { return symmetries_; }
  [[nodiscard]] const PosteriorModes& get_modes() const { return modes_; }
  [[nodiscard]] const std::vector<RelabellingReference>& get_references() const { return references_; }
  [[nodiscard]] std::size_t get_warmup_sweep_count() const { return sweep_count_; }  // per chain
  [[nodiscard]] double get_iteration_count() const { return iteration_count_; }      // of the run, over all chains
  [[nodiscard]] double get_extended_budget_ns() const { return extended_budget_ns_; }

  // Whether a pilot chain has moved between permutations of labels that are not exchangeable.
  [[nodiscard]] bool has_swapped_labels() const;
  // The draws of some continuous elements, chain after chain; none if they were not recorded.
  [[nodiscard]] Points get_draws(const IndexList& elements) const;
  // The largest current value of `elements` in a typical pilot chain.
  [[nodiscard]] double compute_typical_max(const IndexList& elements) const;
  // The updates that a local sampler of `joint` needs to cross what separates its states.
  [[nodiscard]] std::vector<Update> make_global_updates(const JointDensity& joint, bool includes_jumps = true) const;
  // What a pilot run of a plan for `joint` should monitor.
  [[nodiscard]] PilotStatistics make_statistics(const JointDensity& joint) const;

 private:
  void require_proper_posterior(const Plan& plan) const;
  void run_chains(Plan plan);
  void search_modes(double run_cost_ns);
  void estimate_references();
  void order_references();

  Problem& problem_;
  const PlannerOptions& options_;
  const PlannerTuning& tuning_;
  double iteration_count_;
  double extended_budget_ns_ = 0;
  Program density_;
  Symmetries symmetries_;
  std::optional<Marginalisations> marginalisations_;
  PosteriorModes modes_;
  std::vector<RelabellingReference> references_;
  std::unique_ptr<PilotRun> pilot_run_;
  std::size_t sweep_count_ = 0;
  IndexList recorded_elements_;
  Points draws_;
};

}  // namespace conjux
