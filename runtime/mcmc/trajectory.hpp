// One transition of the No-U-Turn sampler, with multinomial selection (Hoffman and Gelman, 2014; Betancourt, 2017).
#pragma once

#include <array>
#include <span>
#include <vector>

#include "runtime/math/random.hpp"
#include "runtime/mcmc/log_density.hpp"
#include "runtime/mcmc/metric.hpp"
#include "runtime/types/draws.hpp"

namespace conjux {

// Momentum and gradient are in the coordinates in which the metric is the identity.
struct PhasePoint {
  Eigen::VectorXd position;
  Eigen::VectorXd momentum;
  Eigen::VectorXd gradient = {};
  double log_density = 0;

  [[nodiscard]] double compute_energy() const { return 0.5 * momentum.squaredNorm() - log_density; }
};

class LeapfrogIntegrator {
 public:
  // Holds `metric` by reference, so that adaptation takes effect.
  LeapfrogIntegrator(LogDensity& density, const Metric& metric) : density_(density), metric_(metric) {}

  // Sets the log density and the gradient from the position.
  void evaluate_point(PhasePoint& point);
  // `point` must have been evaluated. A negative `step` integrates backwards.
  void step_leapfrog(PhasePoint& point, double step);

 private:
  LogDensity& density_;
  const Metric& metric_;
  Eigen::VectorXd velocity_;
  Eigen::VectorXd workspace_;
};

class Trajectory {
 public:
  Trajectory(LogDensity& density, const Metric& metric, Random& random, double max_energy_error)
      : integrator_(density, metric), random_(random), max_energy_error_(max_energy_error) {}

  // Replaces `position` by the next draw. The result's `log_density` is that of the LogDensity.
  TransitionStats run_transition(std::span<double> position, double step_size, int max_tree_depth);

 private:
  using Vector = Eigen::VectorXd;

  struct Proposal {
    Vector position;
    double log_density = 0;
    double energy = 0;

    void swap(Proposal& other) noexcept;
  };

  // Consecutive points, in the order of integration.
  struct Subtree {
    Vector momentum_sum;
    Vector first_momentum;
    Vector last_momentum;
    Proposal proposal;
    double weight = 0;

    void assign_point(const PhasePoint& point, double energy, double point_weight);
  };

  bool build_leaf(PhasePoint& point, double step, Subtree& subtree);
  bool build_subtree(PhasePoint& point, double step, int depth, Subtree& subtree);
  static bool merge_subtrees(Subtree& earlier, Subtree& later);

  LeapfrogIntegrator integrator_;
  Random& random_;
  double max_energy_error_;
  std::array<PhasePoint, 2> ends_;
  Subtree tree_;
  std::vector<Subtree> subtree_buffers_;  // one for each depth
  double initial_energy_ = 0;
  TransitionStats stats_;
};

}  // namespace conjux
