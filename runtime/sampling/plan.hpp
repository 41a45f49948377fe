// The updates that a chain runs, and the output that it records.
#pragma once

#include <memory>
#include <vector>

#include "runtime/analysis/terms.hpp"
#include "runtime/mcmc/update.hpp"
#include "runtime/problem/problem.hpp"
#include "runtime/sampling/relabelling_reference.hpp"
#include "runtime/types/cost_estimate.hpp"

namespace conjux {

struct Plan {
  std::vector<Update> sweep;
  std::vector<Update> collapsed_updates;  // in order, they draw the variables that the sweep marginalises
  std::size_t sweeps_per_iteration = 1;
  // Empty if the sweep does not depend on the initial state. Takes the chain and its zero-based index.
  std::function<void(ChainState&, std::size_t)> initialise_chain;
  std::vector<Update> initial_sweep;  // moves a chain towards the typical set before the sweep is adapted
  std::size_t initial_sweep_count = 0;
  std::size_t max_warmup_sweeps = std::numeric_limits<std::size_t>::max();
  std::vector<RelabellingReference> relabelling_references;
  bool warns_on_divergences = true;  // false if other updates reach the regions that NUTS misses
  // Set if a second plan may replace this one: after this cost if it has not mixed, or when its kernels report bias.
  std::optional<double> mixing_timeout_ns;
  std::vector<CandidateReport> candidates;  // all that were considered, for `explain`
  std::vector<std::string> notes;
  std::vector<std::string> warnings;
};

// The steps from a sweep to a row of draws, limited to those that the monitored values need.
struct OutputPlan {
  std::vector<Update> collapsed_updates;
  std::vector<RelabellingReference> relabelling_references;
  std::vector<Update> forward_updates;  // elements fixed by a sum constraint, then forward-sampled ones
  Program values;
  std::size_t output_count = 0;
};

OutputPlan make_output_plan(const Model& model, const DependencyGraph& graph,
                            const std::vector<bool>& has_observed_descendant, std::span<const Column> values);
OutputPlan make_output_plan(const Problem& problem, const Plan& plan);

// The steps of `plan` and `output_plan`, in human-readable form.
std::vector<Step> describe_schedule(const Problem& problem, const Plan& plan, const OutputPlan& output_plan,
                                    bool needs_derivations);

// The elements on which an update's conditional depends; they may include the updated elements.
IndexList find_conditioning_elements(const Update& update);

}  // namespace conjux
