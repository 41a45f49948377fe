// Running statistics of one chain's NUTS transitions, in constant memory.
#pragma once

#include <cmath>
#include <cstddef>

#include "runtime/types/draws.hpp"

namespace conjux {

class NutsHistory {
 public:
  explicit NutsHistory(int max_tree_depth) : max_tree_depth_(max_tree_depth) {}

  void record_transition(TransitionStats stats) {
    ++transition_count_;
    max_depth_count_ += stats.reached_max_depth ? 1 : 0;
    if (std::isfinite(stats.energy)) record_energy(stats.energy);
    stats.is_divergent |= last_stats_.is_divergent;
    stats.reached_max_depth |= last_stats_.reached_max_depth;
    last_stats_ = stats;
  }

  // The last transition's statistics. Their flags cover all transitions since the previous call.
  TransitionStats take_draw_stats() {
    const TransitionStats stats = last_stats_;
    last_stats_.is_divergent = last_stats_.reached_max_depth = false;
    return stats;
  }

  [[nodiscard]] int get_max_tree_depth() const { return max_tree_depth_; }
  [[nodiscard]] std::size_t get_transition_count() const { return transition_count_; }
  [[nodiscard]] std::size_t get_max_depth_count() const { return max_depth_count_; }
  [[nodiscard]] double get_step_size() const { return last_stats_.step_size; }
  // The energy Bayesian fraction of missing information (Betancourt, 2016). NaN before the second transition.
  [[nodiscard]] double compute_ebfmi() const { return squared_change_sum_ / squared_deviation_sum_; }

 private:
  void record_energy(double energy) {
    if (++energy_count_ > 1) squared_change_sum_ += (energy - last_energy_) * (energy - last_energy_);
    last_energy_ = energy;
    const double deviation = energy - mean_energy_;
    mean_energy_ += deviation / energy_count_;
    squared_deviation_sum_ += deviation * (energy - mean_energy_);
  }

  int max_tree_depth_;
  TransitionStats last_stats_;
  std::size_t transition_count_ = 0;
  std::size_t max_depth_count_ = 0;
  double energy_count_ = 0;
  double last_energy_ = 0;
  double mean_energy_ = 0;
  double squared_change_sum_ = 0;
  double squared_deviation_sum_ = 0;
};

}  // namespace conjux
