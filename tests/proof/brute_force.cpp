// Enumeration and lattice quadrature.
#include "tests/proof/brute_force.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace conjux::toy {
namespace {

constexpr std::size_t kShiftCount = 16;

double compute_log_density(const Distribution& distribution, double x) {
  if (x >= distribution.censoring_point) return distribution.log_censored_mass;
  return x < distribution.lower || x > distribution.upper
             ? -kUnbounded
             : distribution.log_density(x, distribution.arguments) - distribution.log_mass;
}

// Maps `u` in (0, 1) to the support, and adds the log density and the log Jacobian to `log_weight`.
double transform_uniform(const Distribution& distribution, double u, double& log_weight) {
  constexpr double kMaxCount = 2000;
  if (distribution.log_density == nullptr) return distribution.centre;
  double x = distribution.lower;
  if (distribution.is_discrete) {
    while (x < std::min(distribution.upper, kMaxCount) && (u -= std::exp(compute_log_density(distribution, x))) > 0)
      ++x;
    return x;
  }
  const double z = 0.7 * distribution.scale * std::log(u / (1 - u));
  double jacobian = 0.7 * distribution.scale / (u * (1 - u));
  if (std::isfinite(distribution.upper)) {
    x += (distribution.upper - distribution.lower) * u * u * (3 - 2 * u);
    jacobian = (distribution.upper - distribution.lower) * 6 * u * (1 - u);
  } else if (std::isfinite(distribution.lower)) {
    const double offset = (distribution.centre - distribution.lower) * std::exp(z);
    x += offset;
    jacobian *= offset;
  } else {
    x = distribution.centre + z;
  }
  log_weight += distribution.log_density(x, distribution.arguments) - distribution.log_mass + std::log(jacobian);
  return std::min(x, distribution.censoring_point);
}

// Square roots of primes, whose multiples are equidistributed modulo 1 in the unit cube.
std::vector<double> make_lattice_generator(std::size_t count) {
  std::vector<double> steps;
  for (int n = 2; steps.size() < count; ++n) {
    int divisor = 2;
    while (n % divisor != 0) ++divisor;
    if (divisor == n) steps.push_back(std::sqrt(n) - std::floor(std::sqrt(n)));
  }
  return steps;
}

double draw_open_uniform(std::mt19937_64& random) { return (static_cast<double>(random() >> 11U) + 0.5) * 0x1p-53; }

}  // namespace

Values draw_plausible_values(const std::vector<Node>& nodes, std::mt19937_64& random) {
  Values values(nodes.size());
  double unused = 0;
  for (std::size_t k = 0; k < nodes.size(); ++k) {
    const Distribution distribution = nodes[k].make_distribution(values);
    values[k] = transform_uniform(distribution, 0.1 + 0.8 * draw_open_uniform(random), unused);
  }
  return values;
}

BruteForce::BruteForce(const std::vector<Node>& nodes, std::size_t point_count, std::uint64_t seed)
    : columns_(nodes.size()) {
  Values values(nodes.size());
  is_enumerated_ = enumerate_states(nodes, 0, values, 0);
  std::mt19937_64 random(seed);
  const std::vector<double> steps = make_lattice_generator(nodes.size());
  for (std::size_t shift = 0; shift < kShiftCount && !is_enumerated_; ++shift) {
    std::vector<double> u(nodes.size());
    for (double& coordinate : u) coordinate = draw_open_uniform(random);
    for (std::size_t point = 0; point < point_count / kShiftCount; ++point) {
      for (std::size_t k = 0; k < u.size(); ++k) u[k] += u[k] + steps[k] >= 1 ? steps[k] - 1 : steps[k];
      double log_weight = -std::log(static_cast<double>(point_count));
      for (std::size_t k = 0; k < nodes.size() && log_weight > -1e4; ++k) {
        const Distribution distribution = nodes[k].make_distribution(values);
        values[k] = nodes[k].observed ? *nodes[k].observed : transform_uniform(distribution, u[k], log_weight);
        if (nodes[k].observed) log_weight += compute_log_density(distribution, values[k]);
      }
      record_point(values, log_weight);
    }
  }
  max_log_weight_ = *std::ranges::max_element(weights_);
  for (double& weight : weights_) weight = std::exp(weight - max_log_weight_);
}

void BruteForce::record_point(const Values& values, double log_weight) {
  weights_.push_back(std::isfinite(log_weight) ? log_weight : -kUnbounded);
  for (std::size_t k = 0; k < values.size(); ++k) columns_[k].push_back(values[k]);
}

bool BruteForce::enumerate_states(const std::vector<Node>& nodes, std::size_t node_index, Values& values,
                                  double log_weight) {
  if (node_index == nodes.size()) {
    record_point(values, log_weight);
    return true;
  }
  const Distribution distribution = nodes[node_index].make_distribution(values);
  const std::optional<double> fixed_value =
      distribution.log_density == nullptr ? distribution.centre : nodes[node_index].observed;
  if (!fixed_value && !(distribution.is_discrete && std::isfinite(distribution.upper))) return false;
  for (values[node_index] = fixed_value.value_or(distribution.lower);
       values[node_index] <= fixed_value.value_or(distribution.upper); ++values[node_index]) {
    const double node_log_density =
        distribution.log_density == nullptr ? 0 : compute_log_density(distribution, values[node_index]);
    if (!enumerate_states(nodes, node_index + 1, values, log_weight + node_log_density)) return false;
  }
  return true;
}

double BruteForce::compute_effective_sample_size() const {
  const double sum = std::reduce(weights_.begin(), weights_.end());
  return sum * sum / std::inner_product(weights_.begin(), weights_.end(), weights_.begin(), 0.0);
}

Estimate BruteForce::estimate_log_marginal_likelihood() const {
  std::array<double, kShiftCount> sums{};
  for (std::size_t i = 0; i < weights_.size(); ++i) sums[i * kShiftCount / weights_.size()] += weights_[i];
  const double sum = std::reduce(sums.begin(), sums.end());
  double variance = 0;
  for (const double shift_sum : sums) variance += std::pow(shift_sum / sum - 1.0 / kShiftCount, 2);
  return {max_log_weight_ + std::log(sum), is_enumerated_ ? 0 : std::sqrt(variance)};
}

Estimate BruteForce::estimate_mean(std::size_t node, const std::function<double(double)>& transform) const {
  std::array<double, kShiftCount> masses{};
  std::array<double, kShiftCount> sums{};
  for (std::size_t i = 0; i < weights_.size(); ++i) {
    if (weights_[i] == 0) continue;
    masses[i * kShiftCount / weights_.size()] += weights_[i];
    sums[i * kShiftCount / weights_.size()] += weights_[i] * transform(columns_[node][i]);
  }
  const double mass = std::reduce(masses.begin(), masses.end());
  const double value = std::reduce(sums.begin(), sums.end()) / mass;
  double variance = 0;
  for (std::size_t k = 0; k < kShiftCount; ++k) variance += std::pow((sums[k] - value * masses[k]) / mass, 2);
  return {value, is_enumerated_ ? 0 : std::sqrt(variance)};
}

}  // namespace conjux::toy
