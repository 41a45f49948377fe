#include "runtime/mcmc/trajectory.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace conjux {

void LeapfrogIntegrator::evaluate_point(PhasePoint& point) {
  const Eigen::Index size = point.position.size();
  const auto [value, gradient] =
      density_.compute_value_and_gradient({point.position.data(), static_cast<std::size_t>(size)});
  point.log_density = value;
  point.gradient = Eigen::Map<const Eigen::VectorXd>(gradient.data(), size).cwiseProduct(metric_.scales);
  metric_.apply_low_rank_update(point.gradient, workspace_);
}

void LeapfrogIntegrator::step_leapfrog(PhasePoint& point, double step) {
  point.momentum += 0.5 * step * point.gradient;
  velocity_ = point.momentum;
  metric_.apply_low_rank_update(velocity_, workspace_);
  point.position += step * velocity_.cwiseProduct(metric_.scales);
  evaluate_point(point);
  point.momentum += 0.5 * step * point.gradient;
}

void Trajectory::Proposal::swap(Proposal& other) noexcept {
  position.swap(other.position);
  std::swap(log_density, other.log_density);
  std::swap(energy, other.energy);
}

void Trajectory::Subtree::assign_point(const PhasePoint& point, double energy, double point_weight) {
  momentum_sum = first_momentum = last_momentum = point.momentum;
  proposal.position = point.position;
  proposal.log_density = point.log_density;
  proposal.energy = energy;
  weight = point_weight;
}

bool Trajectory::build_leaf(PhasePoint& point, double step, Subtree& subtree) {
  constexpr double kMaxLogWeight = 600;  // the sum of a tree's weights must not overflow
  integrator_.step_leapfrog(point, step);
  const double log_weight = initial_energy_ + point.log_density - 0.5 * point.momentum.squaredNorm();
  ++stats_.leapfrog_count;
  if (!(log_weight > -max_energy_error_) || std::isinf(log_weight)) {
    // Leaving the support ends a trajectory, but implies no bias.
    stats_.is_divergent = point.log_density != -std::numeric_limits<double>::infinity();
    return false;
  }
  subtree.assign_point(point, initial_energy_ - log_weight, std::exp(std::min(log_weight, kMaxLogWeight)));
  stats_.acceptance_rate += std::min(subtree.weight, 1.0);
  return true;
}

// Returns false if the merged subtree makes a U-turn, overall or across the boundary between its halves.
bool Trajectory::merge_subtrees(Subtree& earlier, Subtree& later) {
  const auto has_no_u_turn = [](const auto& momentum_sum, const Vector& a, const Vector& b) {
    return momentum_sum.dot(a) > 0 && momentum_sum.dot(b) > 0;
  };
  const bool passes_boundary_checks =
      has_no_u_turn(earlier.momentum_sum + later.first_momentum, earlier.first_momentum, later.first_momentum) &&
      has_no_u_turn(later.momentum_sum + earlier.last_momentum, earlier.last_momentum, later.last_momentum);
  earlier.momentum_sum += later.momentum_sum;
  earlier.last_momentum.swap(later.last_momentum);
  earlier.weight += later.weight;
  return passes_boundary_checks && has_no_u_turn(earlier.momentum_sum, earlier.first_momentum, earlier.last_momentum);
}

bool Trajectory::build_subtree(PhasePoint& point, double step, int depth, Subtree& subtree) {
  if (depth == 0) return build_leaf(point, step, subtree);
  Subtree& later = subtree_buffers_[depth - 1];
  if (!build_subtree(point, step, depth - 1, subtree) || !build_subtree(point, step, depth - 1, later)) return false;
  if (random_.uniform() * (subtree.weight + later.weight) < later.weight) subtree.proposal.swap(later.proposal);
  return merge_subtrees(subtree, later);
}

TransitionStats Trajectory::run_transition(std::span<double> position, double step_size, int max_tree_depth) {
  PhasePoint& start = ends_[0];
  start.position = Eigen::Map<const Vector>(position.data(), static_cast<Eigen::Index>(position.size()));
  start.momentum.resize(start.position.size());
  random_.fill_normal({start.momentum.data(), position.size()});
  integrator_.evaluate_point(start);
  initial_energy_ = start.compute_energy();
  ends_[1] = start;
  tree_.assign_point(start, initial_energy_, 1);
  subtree_buffers_.resize(std::max(subtree_buffers_.size(), static_cast<std::size_t>(max_tree_depth) + 1));
  stats_ = {.step_size = step_size};
  bool is_forward = true;
  bool can_extend = true;
  while (can_extend && stats_.tree_depth < max_tree_depth) {
    if (random_.uniform() < 0.5) {
      is_forward = !is_forward;
      tree_.first_momentum.swap(tree_.last_momentum);
    }
    Subtree& new_subtree = subtree_buffers_.back();
    can_extend =
        build_subtree(ends_[is_forward ? 1 : 0], is_forward ? step_size : -step_size, stats_.tree_depth, new_subtree);
    if (!can_extend) break;
    ++stats_.tree_depth;
    if (random_.uniform() * tree_.weight < new_subtree.weight) tree_.proposal.swap(new_subtree.proposal);
    can_extend = merge_subtrees(tree_, new_subtree);
  }
  std::copy_n(tree_.proposal.position.data(), position.size(), position.begin());
  stats_.log_density = tree_.proposal.log_density;
  stats_.energy = tree_.proposal.energy;
  stats_.acceptance_rate /= stats_.leapfrog_count;
  stats_.reached_max_depth = can_extend;
  return stats_;
}

}  // namespace conjux
