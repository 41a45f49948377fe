// Numerical tests of whether a log density has infinite mass along some of its coordinates.
#pragma once

#include <Eigen/Core>
#include <optional>
#include <vector>

#include "runtime/mcmc/transformed_density.hpp"

namespace conjux {

struct ProbedCoordinate {
  std::size_t index = 0;
  bool is_log_scale = false;  // the value is bounded, and the coordinate is its log or logit
};

// A direction in which the mass does not decay.
struct DivergentTail {
  std::size_t coordinate = 0;  // index among the probed coordinates
  double sign = 1;
};

// The other coordinates keep their values. If those are generic, infinite mass given them implies infinite total mass.
// A failed evaluation or search counts as decay, so the tests can miss a divergence but do not invent one.
class TailProbe {
 public:
  // `comparisons` computes every comparison in the density. The arguments must outlive the probe.
  TailProbe(DensityEvaluator& evaluator, ChainState& chain, const Program& comparisons,
            std::vector<ProbedCoordinate> coordinates, double max_cost_ns);

  // Moves one coordinate at a time from the evaluator's current coordinates.
  std::optional<DivergentTail> find_divergent_axis();
  // Moves one coordinate while the others follow the ridge of the density. Requires a gradient.
  std::optional<DivergentTail> find_divergent_ridge();

 private:
  using Vector = Eigen::VectorXd;

  // A local maximum over the free coordinates, and the Laplace approximation around it.
  struct LocalMaximum {
    Vector point;
    Vector scales;  // conditional sds
    double log_density = kNaN;
    double log_volume = kNaN;  // NaN unless the search converged
    Vector variance_inflations = {};
  };

  [[nodiscard]] bool has_budget() const { return chain_.cost_ns < max_cost_ns_; }
  [[nodiscard]] Vector get_point() const;
  void set_point(const Vector& point);
  double compute_log_density(const Vector& point);
  Vector compute_gradient(const Vector& point);
  std::vector<double> compute_comparisons(const Vector& point);
  Vector find_axis_scales(const Vector& point);

  bool is_axis_divergent(const Vector& origin, Eigen::Index axis, double sign);
  bool is_flat_until_overflow(const Vector& origin, const Vector& direction, double finite_distance,
                              double failed_distance);
  LocalMaximum maximise(LocalMaximum start, const Vector& min_scale_limits, Eigen::Index fixed_axis,
                        int max_iterations);
  bool search_line(LocalMaximum& current, const Vector& step);
  bool is_ridge_divergent(const LocalMaximum& mode, Eigen::Index axis, double sign);

  DensityEvaluator& evaluator_;
  ChainState& chain_;
  Evaluator comparisons_;
  std::vector<ProbedCoordinate> coordinates_;
  double max_cost_ns_;
};

}  // namespace conjux
