#include "runtime/assessment/bridge_proposal.hpp"

#include <algorithm>
#include <numbers>

#include "runtime/analysis/parameter_transform.hpp"
#include "runtime/mcmc/proposal.hpp"

namespace conjux {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;

// Adds components while the gain in log likelihood exceeds what chance would give.
std::optional<BridgeProposal> fit_mixture_proposal(const MatrixXd& points) {
  constexpr std::size_t kMaxComponents = 6;

  const auto dimension = static_cast<double>(points.rows());
  std::optional<Proposal> best = Proposal::from_components({fit_component(points)});
  if (!best) return std::nullopt;
  const VectorXd weights = VectorXd::Ones(points.cols());
  while (best->get_component_count() < kMaxComponents) {
    std::optional<Proposal> next = best->refit_to_sample(points, weights, true);
    for (int round = 0; round < 2 && next; ++round) next = next->refit_to_sample(points, weights, false);
    if (!next || !(next->compute_log_density(points).sum() - best->compute_log_density(points).sum() >
                   (dimension + 1) * (dimension + 2)))
      break;
    best = std::move(next);
  }
  return BridgeProposal{std::bind_front(&Proposal::draw_points, *best),
                        std::bind_front(&Proposal::compute_log_density, *best)};
}

// A normal in which each coordinate is regressed on a few earlier ones. A full covariance matrix of hundreds of
// effects would need far more draws than there are.
class SparseNormal {
 public:
  // `block_sizes` has the number of coordinates of each latent variable.
  SparseNormal(const MatrixXd& points, const std::vector<Eigen::Index>& block_sizes) : mean_(points.rowwise().mean()) {
    constexpr Eigen::Index kMaxHubs = 100;
    const MatrixXd centred = (points.colwise() - mean_).transpose();
    std::vector<std::pair<Eigen::Index, Eigen::Index>> shortest_first;
    Eigen::Index next = 0;
    for (const Eigen::Index length : block_sizes)
      shortest_first.emplace_back(length, std::exchange(next, next + length));
    std::ranges::sort(shortest_first);
    std::vector<Eigen::Index> hubs;
    std::vector<bool> ordered(mean_.size());
    for (const auto& [length, first] : shortest_first) {
      const bool are_hubs = static_cast<Eigen::Index>(hubs.size()) + length <= kMaxHubs;
      for (Eigen::Index coordinate = first; coordinate < first + length; ++coordinate) {
        std::vector<Eigen::Index> parents = hubs;
        // Neighbours in a series, and the same group's effect in the preceding variable.
        for (const Eigen::Index lag : {Eigen::Index{1}, Eigen::Index{2}, length}) {
          if (coordinate >= lag && ordered[coordinate - lag] && std::ranges::count(parents, coordinate - lag) == 0)
            parents.push_back(coordinate - lag);
        }
        regressions_.push_back(fit_regression(centred, coordinate, std::move(parents), are_hubs));
        ordered[coordinate] = true;
        if (are_hubs) hubs.push_back(coordinate);
      }
    }
  }

  void draw_points(Random& random, MatrixXd& points) const {
    for (Eigen::Index j = 0; j < points.cols(); ++j) {
      for (const Regression& regression : regressions_)
        points(regression.coordinate, j) =
            compute_conditional_mean(regression, points, j) + regression.sd * random.normal();
    }
  }

  [[nodiscard]] VectorXd compute_log_density(const MatrixXd& points) const {
    double log_normaliser = -0.5 * static_cast<double>(regressions_.size()) * std::log(2 * std::numbers::pi);
    for (const Regression& regression : regressions_) log_normaliser -= std::log(regression.sd);
    VectorXd log_densities = VectorXd::Constant(points.cols(), log_normaliser);
    for (Eigen::Index j = 0; j < points.cols(); ++j) {
      for (const Regression& regression : regressions_) {
        const double z =
            (points(regression.coordinate, j) - compute_conditional_mean(regression, points, j)) / regression.sd;
        log_densities[j] -= 0.5 * z * z;
      }
    }
    return log_densities;
  }

 private:
  struct Regression {
    Eigen::Index coordinate = 0;
    std::vector<Eigen::Index> parents;
    std::vector<double> coefficients;
    double sd = kNaN;
  };

  // Forward selection: adds the parent that most reduces the residual sum of squares, while the gain is significant.
  static Regression fit_regression(const MatrixXd& centred, Eigen::Index coordinate,
                                   std::vector<Eigen::Index> candidates, bool is_hub) {
    const double min_gain = (is_hub ? 2 : 8) / static_cast<double>(centred.rows());
    Regression regression{coordinate};
    VectorXd residual = centred.col(coordinate);
    std::vector<VectorXd> basis;
    std::vector<std::vector<double>> expansions;  // of each basis vector in the selected parents
    std::vector<double> squared_norms;            // of each candidate's residual from the basis
    for (const Eigen::Index candidate : candidates) squared_norms.push_back(centred.col(candidate).squaredNorm());
    while (true) {
      std::size_t best = candidates.size();
      double max_gain = min_gain * residual.squaredNorm();
      for (std::size_t k = 0; k < candidates.size(); ++k) {
        const double projection = squared_norms[k] > 0 ? residual.dot(centred.col(candidates[k])) : 0;
        if (projection != 0 && projection * projection > max_gain * squared_norms[k])
          std::tie(best, max_gain) = std::pair(k, projection * projection / squared_norms[k]);
      }
      if (best == candidates.size()) break;
      VectorXd direction = centred.col(candidates[best]);
      std::vector<double> expansion(basis.size() + 1);
      expansion.back() = 1;
      for (std::size_t k = 0; k < basis.size(); ++k) {
        const double projection = direction.dot(basis[k]);
        direction -= projection * basis[k];
        for (std::size_t i = 0; i <= k; ++i) expansion[i] -= projection * expansions[k][i];
      }
      const double length = direction.norm();
      direction /= length;
      const double projection = residual.dot(direction);
      residual -= projection * direction;
      regression.parents.push_back(candidates[best]);
      regression.coefficients.push_back(0);
      for (std::size_t i = 0; i < expansion.size(); ++i)
        regression.coefficients[i] += projection * (expansion[i] /= length);
      for (std::size_t k = 0; k < candidates.size(); ++k)
        squared_norms[k] -= squared_norms[k] > 0 ? std::pow(direction.dot(centred.col(candidates[k])), 2) : 0;
      squared_norms[best] = 0;
      basis.push_back(std::move(direction));
      expansions.push_back(std::move(expansion));
    }
    regression.sd =
        residual.norm() / std::sqrt(static_cast<double>(centred.rows()) - 1 - static_cast<double>(basis.size()));
    return regression;
  }

  [[nodiscard]] double compute_conditional_mean(const Regression& regression, const MatrixXd& points,
                                                Eigen::Index j) const {
    double sum = mean_[regression.coordinate];
    for (std::size_t k = 0; k < regression.parents.size(); ++k)
      sum += regression.coefficients[k] * (points(regression.parents[k], j) - mean_[regression.parents[k]]);
    return sum;
  }

  VectorXd mean_;
  std::vector<Regression> regressions_;
};

}  // namespace

std::optional<BridgeProposal> fit_bridge_proposal(const MatrixXd& points, const JointDensity& joint,
                                                  StateAllocator allocator) {
  constexpr Eigen::Index kMaxMixtureDimension = 30;
  if (points.rows() <= kMaxMixtureDimension) return fit_mixture_proposal(points);
  std::vector<Eigen::Index> block_sizes;
  for (const LatentVariable& latent : joint.latents)
    block_sizes.push_back(static_cast<Eigen::Index>(
        make_parameter_transform({&latent, 1}, CoordinateKind::Unconstrained, allocator).coordinates.size()));
  const SparseNormal normal(points, block_sizes);
  return BridgeProposal{std::bind_front(&SparseNormal::draw_points, normal),
                        std::bind_front(&SparseNormal::compute_log_density, normal)};
}

}  // namespace conjux
