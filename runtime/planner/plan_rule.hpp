// A rule proposes one kind of whole plan with its cost, or gives the reason why it does not. Only the planner compares
// costs.
#pragma once

#include <expected>
#include <optional>
#include <string>

#include "runtime/analysis/terms.hpp"
#include "runtime/planner/pilot_chains.hpp"

namespace conjux {

// What is known about a plan's coverage of the posterior mass, from worst to best.
enum class Coverage : std::uint8_t {
  Unconfirmed,  // its pilot chains did not move between the modes
  Presumed,     // nor did these, but it is built to, and the modes are certain
  Confirmed,    // they did, or there is one mode
  Exclusive,    // it reaches mass that plans with local moves may miss
};

struct PlanCandidate {
  Plan plan;
  double sweep_cost_ns = 0;
  double ess_per_sweep = 0;
  Coverage coverage = Coverage::Confirmed;
  double cost_penalty = 1;
  double collapsed_cost_ns = 0;  // of drawing the marginalised variables, for one row of draws

  [[nodiscard]] double compute_cost_per_ess() const {
    return cost_penalty * sweep_cost_ns / ess_per_sweep + collapsed_cost_ns;
  }
};

using PlanResult = std::expected<PlanCandidate, Rejection>;

inline std::unexpected<Rejection> reject_plan(std::string reason, const Span& span = {}) {
  return std::unexpected(Rejection{std::move(reason), span});
}

struct PlanContext {
  Problem& problem;
  const PlannerOptions& options;
  PilotChains& pilots;
  const PlannerTuning& tuning;
  const Marginalisations* marginalisations = nullptr;
  std::optional<PlanCandidate> best;  // so far
  std::vector<std::string> warnings;  // that hold whichever plan is chosen
  bool is_second_attempt = false;     // a first plan failed, so each rule takes its safest form
  bool has_distant_mode = false;      // following a ridge found a mode that the search from many starts did not
  std::size_t stream_group = 0;

  // Of the best plan so far that covers the posterior.
  [[nodiscard]] double get_rival_cost_ns() const {
    return best && best->coverage >= Coverage::Confirmed ? best->compute_cost_per_ess() : kInfinity;
  }
  // A rejection if a plan that costs at least `min_cost_ns` per effective draw cannot be selected.
  std::optional<Rejection> check_cost(double min_cost_ns);
  [[nodiscard]] double estimate_density_cost_ns(const JointDensity& joint) const;

  // `sweep` on a collapsed joint density, after a few sweeps of Gibbs.
  [[nodiscard]] Plan make_collapsed_plan(const CollapsedJoint& collapsed, std::vector<Update> sweep) const;
  // One chain, or one in each mode. `joint` is the density that the plan's sweep samples.
  std::unique_ptr<PilotRun> start_pilot_run(Plan plan, const JointDensity& joint, std::size_t warmup_sweeps);
  // Where there are several modes, this extends `pilot_run` until its chains have mixed, within a limit on the cost.
  [[nodiscard]] PlanCandidate make_candidate(PilotRun& pilot_run, std::optional<double> max_cost_ns = {}) const;
};

PlanResult propose_independence(PlanContext& context);
PlanResult propose_nuts(PlanContext& context);
PlanResult propose_requested_nuts(PlanContext& context);  // whatever it costs
PlanResult propose_whitened_nuts(PlanContext& context);
PlanResult propose_collapsed_gibbs(PlanContext& context);
PlanResult propose_gibbs(PlanContext& context);
PlanResult propose_tempering(PlanContext& context);

}  // namespace conjux
