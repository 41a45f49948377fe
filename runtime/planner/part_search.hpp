// The search for the modes of one independent part of a posterior.
#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <memory>
#include <vector>

#include "runtime/mcmc/independence.hpp"
#include "runtime/planner/start_generator.hpp"
#include "runtime/planner/symmetries.hpp"

namespace conjux {

// Points hold the elements of the part's latent variables.
struct Mode {
  std::vector<double> peak;   // the local maximum if `has_hessian`, and otherwise a typical point
  Points initial_points;      // dispersed within its basin
  double log_mass = 0;        // up to a constant that is the same for every mode
  double log_mass_error = 0;  // a generous bound
  std::size_t hit_count = 1;  // independent starts that reached it
  bool has_hessian = false;
};

struct PartModes {
  std::vector<Mode> modes;  // by descending mass
  bool has_other_basins = false;
  bool is_truncated = false;  // more were found than are listed
};

class PartSearch {
 public:
  virtual ~PartSearch() = default;

  // Follows the state of the generator's chain to a mode.
  virtual void follow_start(StartGenerator& generator, bool is_independent) = 0;
  // Stores the best point so far.
  virtual void store_best_point(State& state) const = 0;
  // Whether some starts have ended in different basins, and the highest has had fewer than `hit_count` hits.
  [[nodiscard]] virtual bool is_unsaturated(std::size_t hit_count) const = 0;
  virtual PartModes finish_search() = 0;
};

// Maximises the density by L-BFGS, and estimates masses by Laplace's method. `pilot_draws` choose the non-centring of
// hierarchical effects. Null if there are none, or if `part` has too many dimensions for a density with no gradient.
// The search throws Cancelled on `cancellation`.
std::unique_ptr<PartSearch> make_optimiser_search(const JointDensity& part, const Symmetries& symmetries,
                                                  const Points& pilot_draws, StateAllocator& allocator,
                                                  const Cancellation& cancellation, const ModeSearchTuning& tuning);

// Runs `sweep_count` Gibbs sweeps from each start, and compares the chains.
std::unique_ptr<PartSearch> make_chain_search(const JointDensity& part, const Symmetries& symmetries,
                                              std::size_t sweep_count, const StateAllocator& allocator,
                                              const ModeSearchTuning& tuning);

// Whether `log_density`, a function on [0, 1], falls below `level` in the interior.
inline bool has_barrier(const std::function<double(double)>& log_density, double level) {
  return std::ranges::any_of(std::array{0.5, 0.27, 0.73, 0.11, 0.89, 0.04, 0.96},
                             [&](double t) { return !(log_density(t) >= level); });
}

}  // namespace conjux
