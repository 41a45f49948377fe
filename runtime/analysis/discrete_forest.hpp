// Discrete variables with finite support that form chains or trees, as in a hidden Markov model. They are marginalised
// or drawn jointly.
#pragma once

#include <expected>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "runtime/analysis/belief_propagation.hpp"
#include "runtime/analysis/terms.hpp"
#include "runtime/types/cost_estimate.hpp"

namespace conjux {

struct EvaluationTuning;

// The graph of a forest, without its tables of potentials.
struct ForestLayout {
  // Rows of a factor that read one or two elements.
  struct FactorRows {
    Factor factor;
    IndexList low;
    IndexList high;
  };
  using EdgeMap = std::map<std::pair<Position, Position>, Position>;

  std::vector<LatentVariable> latents;
  double first_value = 0;
  double value_count = 0;
  std::vector<Factor> factors;
  std::vector<FactorRows> unary;
  std::vector<FactorRows> pairwise;
  EdgeMap edges;
  std::vector<ForestStructure::Node> nodes;
};

// Every row must read at most two of the elements, and these edges must form no cycle.
std::expected<ForestLayout, Rejection> find_forest_layout(std::span<const LatentVariable> latents,
                                                          const JointDensity& joint);

// Of one joint draw. It is linear in the number of elements, and quadratic in the number of values.
CostEstimate estimate_forest_cost(const ForestLayout& layout, const EvaluationTuning& tuning);

class DiscreteForest {
 public:
  static std::expected<DiscreteForest, Rejection> build(const ForestLayout& layout);
  // Returns nullopt unless the elements form a forest whose cost is within the budget for marginalisation.
  static std::optional<DiscreteForest> try_build(std::span<const LatentVariable> latents, const JointDensity& joint);

  [[nodiscard]] const IndexList& get_elements() const { return elements_; }
  [[nodiscard]] const std::vector<Factor>& get_factors() const { return factors_; }
  // By the forward algorithm; its gradient comes from the backward pass.
  [[nodiscard]] Expr make_log_normaliser() const;
  // Forward filtering, backward sampling.
  [[nodiscard]] Expr make_draw() const;

 private:
  IndexList elements_;
  double first_value_ = 0;
  std::vector<Factor> factors_;
  std::vector<Expr> tables_;  // log potentials: of the nodes per value, then of the edges per pair of values
  std::shared_ptr<const ForestStructure> structure_;
};

}  // namespace conjux
