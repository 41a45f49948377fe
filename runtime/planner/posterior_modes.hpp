// Searches for the modes of a posterior from many starts, independently of the sampler that will be run.
#pragma once

#include <vector>

#include "runtime/planner/part_search.hpp"
#include "runtime/sampling/collapse.hpp"

namespace conjux {

// Modes that differ by a label symmetry count as one. Points hold `elements`.
struct PosteriorModes {
  IndexList elements;             // of the collapsed joint density
  bool is_log_concave = false;    // proved, so that there was no search
  std::size_t start_count = 0;    // of the search
  double count = 1;               // of the modes with appreciable mass: the product over the independent parts
  bool is_complete = true;        // repeated hits make it unlikely that a comparable mode was missed
  bool are_optimised = true;      // every mode is a local maximum, and not just the end of a short chain
  Points initial_points;          // for the chains in turn; empty if every start reached the same mode
  Points peaks;                   // by descending mass, lighter modes included; empty if there are too many
  IndexList maximised_elements;   // those whose values in `peaks[0]` are a smooth maximum, and so free of noise
  IndexList separating_elements;  // some that differ between the modes

  [[nodiscard]] bool is_multimodal() const { return count > 1; }
};

struct ModeSearchInput {
  const CollapsedJoint& collapsed;
  const Symmetries& symmetries;
  const Plan& gibbs;
  std::vector<const State*> pilot_states;
  // The pilot draws of some continuous elements, or none if they were not recorded.
  std::function<Points(const IndexList& elements)> get_pilot_draws;
  double gibbs_sweep_cost_ns;
  double budget_ns;           // while every start reaches one mode
  double extended_budget_ns;  // otherwise
  const SearchEffort& effort;
};

PosteriorModes find_posterior_modes(Problem& problem, const ModeSearchInput& input, const ModeSearchTuning& tuning);

// Sets the elements of `collapsed` to `point`, and draws the marginalised variables given them.
void store_collapsed_point(const CollapsedJoint& collapsed, std::span<const double> point, ChainState& chain);

}  // namespace conjux
