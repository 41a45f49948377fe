// Small models as C++ functions, and their posteriors by brute force. Independent of the runtime.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <random>
#include <string>
#include <vector>

namespace conjux::toy {

inline constexpr double kUnbounded = std::numeric_limits<double>::infinity();

using Values = std::vector<double>;  // one per node
using Arguments = std::array<double, 3>;

struct Distribution {
  double (*log_density)(double x, const Arguments&) = nullptr;  // null for a value that is fixed at `centre`
  Arguments arguments{};
  double lower = -kUnbounded;
  double upper = kUnbounded;
  bool is_discrete = false;
  // Approximate location and scale of a continuous distribution. With only a lower bound, `scale` is on the log scale.
  double centre = 0;
  double scale = 1;
  double log_mass = 0;  // between the bounds
  double censoring_point = kUnbounded;
  double log_censored_mass = 0;
};

struct Node {
  std::string name;
  std::function<Distribution(const Values&)> make_distribution;  // a function of earlier nodes
  std::optional<double> observed;
};

struct Estimate {
  double value = 0;
  double standard_error = 0;
};

// An approximate draw from the prior, used to generate plausible data.
Values draw_plausible_values(const std::vector<Node>& nodes, std::mt19937_64& random);

// Enumerates every state if all latent variables have finite support. Otherwise uses a lattice rule, with random shifts
// to estimate its standard error.
class BruteForce {
 public:
  BruteForce(const std::vector<Node>& nodes, std::size_t point_count, std::uint64_t seed);

  [[nodiscard]] bool is_enumerated() const { return is_enumerated_; }
  [[nodiscard]] double compute_effective_sample_size() const;
  [[nodiscard]] Estimate estimate_log_marginal_likelihood() const;
  [[nodiscard]] Estimate estimate_mean(std::size_t node,
                                       const std::function<double(double)>& transform = std::identity()) const;

 private:
  bool enumerate_states(const std::vector<Node>& nodes, std::size_t node_index, Values& values, double log_weight);
  void record_point(const Values& values, double log_weight);

  std::vector<Values> columns_;  // one per node
  std::vector<double> weights_;
  double max_log_weight_ = 0;
  bool is_enumerated_ = false;
};

// One model in two representations: source text and nodes.
struct RandomModel {
  std::string text;
  std::vector<Node> nodes;
};

RandomModel generate_random_model(std::uint64_t seed);

}  // namespace conjux::toy
