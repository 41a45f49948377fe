#include "runtime/assessment/permutation_sum.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "runtime/diagnostics/statistics.hpp"

namespace conjux {

PermutationSum::PermutationSum(LabelSymmetry symmetry, const Program& log_density, ChainState& chain)
    : symmetry_(std::move(symmetry)),
      chain_(chain),
      evaluator_(log_density, chain.state),
      permutation_count_(std::round(std::tgamma(static_cast<double>(symmetry_.get_component_count()) + 1))),
      max_evaluation_count_(static_cast<std::size_t>(std::max(24.0, 1.5e5 / (100 + log_density.get_cost_ns())))),
      permutation_(symmetry_.get_component_count()) {
  std::iota(permutation_.begin(), permutation_.end(), 0);
}

double PermutationSum::compute_log_density() {
  evaluator_.run();
  return std::fmax(evaluator_[0][0], -kInfinity);
}

void PermutationSum::swap_components(std::size_t a, std::size_t b) {
  if (a == b) return;
  symmetry_.swap_components(std::min(a, b), std::max(a, b), chain_.state);
  std::swap(permutation_[a], permutation_[b]);
}

void PermutationSum::enumerate_permutations(std::size_t first) {
  if (first + 1 == permutation_.size()) return log_terms_.push_back(compute_log_density());
  for (std::size_t other = first; other < permutation_.size(); ++other) {
    swap_components(first, other);
    enumerate_permutations(first + 1);
    swap_components(first, other);
  }
}

double PermutationSum::compute_log_ratio() {
  const double own_log_density = compute_log_density();
  const double drawn_log_density = std::exchange(drawn_log_density_, std::nullopt).value_or(own_log_density);
  log_terms_.clear();
  if (permutation_count_ <= static_cast<double>(max_evaluation_count_)) {
    enumerate_permutations(0);
    return log_sum_exp(log_terms_) - own_log_density;
  }
  // The identity may dominate the sum, so it is always included, and the random permutations represent the rest.
  if (drawn_log_density != own_log_density) log_terms_.push_back(drawn_log_density);
  while (log_terms_.size() < max_evaluation_count_) {
    for (std::size_t i = 1; i < permutation_.size(); ++i)
      swap_components(i, std::min(i, static_cast<std::size_t>(chain_.random.uniform() * static_cast<double>(i + 1))));
    if (!std::ranges::is_sorted(permutation_)) log_terms_.push_back(compute_log_density());
  }
  for (std::size_t i = 0; i < permutation_.size(); ++i) {
    while (permutation_[i] != i) swap_components(i, permutation_[i]);
  }
  for (double& term : log_terms_)
    term += std::log((permutation_count_ - 1) / static_cast<double>(max_evaluation_count_));
  log_terms_.push_back(own_log_density);
  return log_sum_exp(log_terms_) - own_log_density;
}

}  // namespace conjux
