#include "runtime/inference/tail_probe.hpp"

#include <Eigen/Eigenvalues>
#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <span>
#include <utility>

#include "runtime/types/tuning/propriety.hpp"

namespace conjux {
namespace {

constexpr const TailProbeTuning& kTailProbe = kDefaultTailProbeTuning;

bool is_resolved_log_density(double log_density) { return std::abs(log_density) < kTailProbe.max_resolved_log_density; }

}  // namespace

TailProbe::TailProbe(DensityEvaluator& evaluator, ChainState& chain, const Program& comparisons,
                     std::vector<ProbedCoordinate> coordinates, double max_cost_ns)
    : evaluator_(evaluator),
      chain_(chain),
      comparisons_(comparisons, chain.state),
      coordinates_(std::move(coordinates)),
      max_cost_ns_(max_cost_ns) {}

TailProbe::Vector TailProbe::get_point() const {
  Vector point(coordinates_.size());
  for (Eigen::Index i = 0; i < point.size(); ++i) point[i] = evaluator_.get_coordinates()[coordinates_[i].index];
  return point;
}

void TailProbe::set_point(const Vector& point) {
  for (Eigen::Index i = 0; i < point.size(); ++i) evaluator_.get_coordinates()[coordinates_[i].index] = point[i];
}

double TailProbe::compute_log_density(const Vector& point) {
  set_point(point);
  return evaluator_.compute_log_density();
}

TailProbe::Vector TailProbe::compute_gradient(const Vector& point) {
  set_point(point);
  evaluator_.compute_log_density_and_gradient();
  Vector gradient(point.size());
  for (Eigen::Index i = 0; i < point.size(); ++i) gradient[i] = evaluator_.get_gradient()[coordinates_[i].index];
  return gradient;
}

std::vector<double> TailProbe::compute_comparisons(const Vector& point) {
  set_point(point);
  comparisons_.run();
  return {comparisons_[0].begin(), comparisons_[0].end()};
}

std::optional<DivergentTail> TailProbe::find_divergent_axis() {
  const Vector origin = get_point();
  for (Eigen::Index axis = 0; axis < origin.size() && has_budget(); ++axis) {
    for (const double sign : {-1, 1}) {
      if (is_axis_divergent(origin, axis, sign)) return DivergentTail{static_cast<std::size_t>(axis), sign};
    }
  }
  set_point(origin);
  return std::nullopt;
}

bool TailProbe::is_axis_divergent(const Vector& origin, Eigen::Index axis, double sign) {
  const bool is_log_scale = coordinates_[axis].is_log_scale;
  const Vector direction = sign * Vector::Unit(origin.size(), axis);
  double previous_distance = 0;
  double previous_log_density = compute_log_density(origin);
  double log_mass_change = 0;
  for (const double distance :
       is_log_scale ? std::span<const double>(kTailProbe.axis_log_distances) : kTailProbe.axis_distances) {
    const double log_density = compute_log_density(origin + distance * direction);
    if (!std::isfinite(log_density))
      return previous_distance > 0 && log_mass_change > -kTailProbe.decay_tolerance &&
             is_flat_until_overflow(origin, direction, previous_distance, distance);
    if (log_density < previous_log_density - kTailProbe.max_resolved_log_density) return false;
    // On the value's own scale, the mass of an interval that grows with the distance; 1 / x is the boundary case.
    log_mass_change = previous_distance == 0 ? 0
                                             : log_density - previous_log_density +
                                                   (is_log_scale ? 0 : std::log(distance / previous_distance));
    previous_distance = distance;
    previous_log_density = log_density;
  }
  return log_mass_change > -kTailProbe.decay_tolerance && is_resolved_log_density(previous_log_density);
}

// Whether the density keeps its level up to a point at which it fails, and no comparison explains the failure.
bool TailProbe::is_flat_until_overflow(const Vector& origin, const Vector& direction, double finite_distance,
                                       double failed_distance) {
  for (int bisection = 0; bisection < kTailProbe.overflow_bisection_count; ++bisection) {
    const double middle = std::sqrt(finite_distance * failed_distance);
    (std::isfinite(compute_log_density(origin + middle * direction)) ? finite_distance : failed_distance) = middle;
  }
  const auto compute_at = [&](double fraction) {
    return compute_log_density(origin + fraction * finite_distance * direction);
  };
  const double level = compute_at(0.5);
  return is_resolved_log_density(level) && compute_at(0.8) > level - kTailProbe.decay_tolerance &&
         compute_at(1) > level - kTailProbe.max_edge_drop &&
         compute_comparisons(origin + finite_distance * direction) ==
             compute_comparisons(origin + failed_distance * direction);
}

// For each axis, a distance over which the log density departs from a line by about 1.
TailProbe::Vector TailProbe::find_axis_scales(const Vector& point) {
  const double centre = compute_log_density(point);
  Vector scales = Vector::Ones(point.size());
  for (Eigen::Index axis = 0; axis < point.size() && has_budget(); ++axis) {
    const auto is_linear = [&] {
      const Vector step = scales[axis] * Vector::Unit(point.size(), axis);
      return std::abs(compute_log_density(point + step) + compute_log_density(point - step) - 2 * centre) < 2;
    };
    const bool grows = is_linear();
    for (int step = 0; step < kTailProbe.max_scale_steps; ++step) {
      scales[axis] *= grows ? kTailProbe.scale_step_factor : 1 / kTailProbe.scale_step_factor;
      if (is_linear() != grows) break;
    }
    if (grows) scales[axis] /= kTailProbe.scale_step_factor;
  }
  return scales;
}

// Moves `current` along `step`, shortened or lengthened. Returns false if no length improves it.
bool TailProbe::search_line(LocalMaximum& current, const Vector& step) {
  const Vector origin = current.point;
  const auto try_length = [&](double length) {
    const double log_density = compute_log_density(origin + length * step);
    if (!(log_density > current.log_density) || !std::isfinite(log_density)) return false;
    current.log_density = log_density;
    current.point = origin + length * step;
    return true;
  };
  double length = 1;
  if (try_length(length)) {
    while (length < kTailProbe.max_step_length && try_length(2 * length)) length *= 2;
    return true;
  }
  for (int trial = 0; trial < kTailProbe.max_backtracking_steps; ++trial) {
    if (try_length(length /= 4)) return true;
  }
  return false;
}

// Newton's method, with a Hessian from finite differences at each coordinate's own scale. `fixed_axis` may be -1.
TailProbe::LocalMaximum TailProbe::maximise(LocalMaximum start, const Vector& min_scale_limits, Eigen::Index fixed_axis,
                                            int max_iterations) {
  LocalMaximum current = std::move(start);
  current.log_volume = kNaN;
  std::vector<Eigen::Index> axes(current.point.size());
  std::iota(axes.begin(), axes.end(), 0);
  std::erase(axes, fixed_axis);
  const auto size = static_cast<Eigen::Index>(axes.size());
  if (size == 0) current.log_volume = 0;
  for (int iteration = 0; iteration < max_iterations && size > 0 && has_budget(); ++iteration) {
    const Vector gradient = compute_gradient(current.point);
    const Vector old_scales = current.scales(axes);
    Eigen::MatrixXd curvature(size, size);
    for (Eigen::Index j = 0; j < size; ++j) {
      Vector shifted = current.point;
      shifted[axes[j]] += kTailProbe.difference_step * old_scales[j];
      curvature.col(j) = Vector(gradient - compute_gradient(shifted))(axes) / (shifted - current.point)[axes[j]];
    }
    if (!curvature.allFinite()) break;
    // A direction with no curvature is given a width that grows with the distance from the origin.
    const Vector limits = min_scale_limits(axes).cwiseMax(0.01 * current.point.cwiseAbs().maxCoeff());
    const Vector scales = curvature.diagonal().cwiseAbs().cwiseSqrt().cwiseInverse().cwiseMin(limits);
    current.scales(axes) = scales;
    curvature = scales.asDiagonal() * curvature * scales.asDiagonal();
    const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> eigen((curvature + curvature.transpose()) / 2);
    chain_.cost_ns += 1000 + 2 * std::pow(static_cast<double>(size), 3);
    const Vector variances = eigen.eigenvalues().cwiseAbs().cwiseMax(kTailProbe.min_eigenvalue).cwiseInverse();
    current.variance_inflations = eigen.eigenvectors().cwiseAbs2() * variances;
    const Vector slopes = eigen.eigenvectors().transpose() * scales.cwiseProduct(Vector(gradient(axes)));
    Vector step = Vector::Zero(current.point.size());
    step(axes) = scales.cwiseProduct(eigen.eigenvectors() * slopes.cwiseProduct(variances));
    const bool is_stationary =
        slopes.cwiseAbs2().dot(variances) < kTailProbe.max_stationary_gain || !search_line(current, step);
    if (is_stationary && (old_scales.array() < 30 * scales.array() && scales.array() < 30 * old_scales.array()).all()) {
      current.log_volume = scales.array().log().sum() + 0.5 * variances.array().log().sum();
      break;
    }
  }
  return current;
}

std::optional<DivergentTail> TailProbe::find_divergent_ridge() {
  const Vector origin = get_point();
  const Vector origin_scales = find_axis_scales(origin);
  LocalMaximum mode =
      maximise({origin, origin_scales, compute_log_density(origin)}, origin_scales, -1, kTailProbe.max_mode_iterations);
  if (mode.variance_inflations.size() == 0) return std::nullopt;
  mode.scales = find_axis_scales(mode.point);
  std::vector<Eigen::Index> axes(origin.size());
  std::iota(axes.begin(), axes.end(), 0);
  std::ranges::stable_sort(axes, {}, [&](Eigen::Index axis) { return -mode.variance_inflations[axis]; });
  axes.resize(std::min(axes.size(), kTailProbe.max_ridge_axes));
  for (const Eigen::Index axis : axes) {
    for (const double sign : {-1, 1}) {
      if (is_ridge_divergent(mode, axis, sign)) return DivergentTail{static_cast<std::size_t>(axis), sign};
    }
  }
  return std::nullopt;
}

// Follows the Laplace approximation of one coordinate's marginal density outwards.
bool TailProbe::is_ridge_divergent(const LocalMaximum& mode, Eigen::Index axis, double sign) {
  const bool is_log_scale = coordinates_[axis].is_log_scale;
  Vector earlier_point = mode.point;
  LocalMaximum current = mode;
  double previous_slope = kInfinity;
  double previous_log_mass = -kInfinity;
  double previous_decrement = 0;
  for (std::size_t k = 0; k < kTailProbe.ridge_log_distances.size(); ++k) {
    const double distance =
        is_log_scale ? kTailProbe.ridge_log_distances[k] : kTailProbe.ridge_distances_in_sds[k] * mode.scales[axis];
    const double target = mode.point[axis] + sign * distance;
    const Vector last_point = current.point;
    const double last_log_density = current.log_density;
    // A ridge may be a line, a ray from the origin or a power law.
    const double line_factor = (target - last_point[axis]) / (last_point[axis] - earlier_point[axis]);
    const double exponent = std::log(target / last_point[axis]) / std::log(last_point[axis] / earlier_point[axis]);
    std::array<Vector, 4> guesses{last_point, last_point + line_factor * (last_point - earlier_point),
                                  last_point * (target / last_point[axis]),
                                  last_point.array() * (last_point.array() / earlier_point.array()).pow(exponent)};
    current.log_density = -kInfinity;
    for (Vector& guess : guesses) {
      guess[axis] = target;
      const double log_density = guess.allFinite() ? compute_log_density(guess) : kNaN;
      if (!std::isfinite(log_density) || log_density <= current.log_density) continue;
      current.log_density = log_density;
      current.point = guess;
    }
    if (!std::isfinite(current.log_density) || !has_budget()) return false;
    current = maximise(std::move(current), mode.scales, axis, kTailProbe.max_ridge_iterations);
    earlier_point = last_point;

    // A log density that falls at least linearly this far down does not level off.
    const double drop = mode.log_density - current.log_density;
    if (!is_log_scale && drop > kTailProbe.min_conclusive_drop && drop / distance > 0.9 * previous_slope) return false;
    previous_slope = drop / distance;
    // A fall that accelerates is the start of a very wide normal, as with nearly collinear predictors.
    const double decrement = last_log_density - current.log_density;
    const bool is_accelerating = decrement > kTailProbe.decay_tolerance && decrement > 10 * previous_decrement;
    previous_decrement = decrement;
    if (k + kTailProbe.tested_distance_count < kTailProbe.ridge_log_distances.size()) continue;
    const double log_mass = current.log_density + current.log_volume + (is_log_scale ? 0 : std::log(distance));
    if (!(log_mass > previous_log_mass - kTailProbe.decay_tolerance) || !is_resolved_log_density(current.log_density) ||
        decrement < -kTailProbe.max_log_density_rise || is_accelerating)
      return false;
    previous_log_mass = log_mass;
  }
  return true;
}

}  // namespace conjux
