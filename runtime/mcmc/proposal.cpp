#include "runtime/mcmc/proposal.hpp"

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>
#include <numbers>

#include "runtime/diagnostics/statistics.hpp"
#include "runtime/math/special.hpp"
#include "runtime/types/tuning/independence.hpp"

namespace conjux {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;

template <class Dense>
void apply_in_place(Op op, Dense& values) {
  apply_to_each(op, {values.data(), static_cast<std::size_t>(values.size())}, 0, values.data());
}

MatrixXd invert_lower_triangular(const MatrixXd& root) {
  MatrixXd inverse = MatrixXd::Identity(root.rows(), root.cols());
  root.triangularView<Eigen::Lower>().solveInPlace(inverse);
  return inverse;
}

// Normalises each row of log weights to probabilities, and returns the log of each row's total.
VectorXd normalise_rows(MatrixXd& log_weights) {
  const VectorXd row_maxima = log_weights.rowwise().maxCoeff();
  log_weights.colwise() -= row_maxima;
  apply_in_place(Op::Exp, log_weights);
  VectorXd total = log_weights.rowwise().sum();
  log_weights.array().colwise() /= total.array();
  apply_in_place(Op::Log, total);
  return total + row_maxima;
}

// Splits the first component in two, along the direction in which the points are most skewed or heavy-tailed.
void split_component(std::vector<Proposal::MixtureComponent>& components, const MatrixXd& inverse_root,
                     const MatrixXd& points, const VectorXd& weights) {
  Proposal::MixtureComponent& component = components[0];
  const MatrixXd offsets = points.colwise() - component.mean;
  const VectorXd distances = MatrixXd(inverse_root * offsets).colwise().squaredNorm().transpose();
  VectorXd shift =
      offsets * VectorXd(weights.cwiseProduct(distances.cwiseMin(10.0 * static_cast<double>(points.rows()))));
  shift /= VectorXd(inverse_root * shift).norm() + 1e-300;
  const Proposal::MixtureComponent tail_component{0.3 * component.weight, component.mean + 0.7 * shift,
                                                  1.3 * component.covariance};
  component = {0.7 * component.weight, component.mean - 0.3 * shift, 0.7 * component.covariance};
  components.push_back(tail_component);
}

}  // namespace

Proposal::MixtureComponent fit_component(const MatrixXd& points) {
  const VectorXd mean = points.rowwise().mean();
  const MatrixXd offsets = points.colwise() - mean;
  return {1, mean, MatrixXd(offsets * offsets.transpose()) / static_cast<double>(points.cols())};
}

std::optional<MatrixXd> compute_cholesky_factor(const MatrixXd& matrix) {
  const Eigen::LLT<MatrixXd> factor(matrix);
  const MatrixXd root = factor.matrixL();
  return factor.info() == Eigen::Success && root.allFinite() ? std::optional(root) : std::nullopt;
}

std::optional<MatrixXd> invert_positive_definite(const MatrixXd& matrix, double* log_determinant) {
  const std::optional<MatrixXd> root = compute_cholesky_factor(matrix);
  if (!root || (root->diagonal().array().square() < 1e-13 * matrix.diagonal().array()).any()) return std::nullopt;
  if (log_determinant != nullptr) *log_determinant = 2 * root->diagonal().array().log().sum();
  const MatrixXd inverse = invert_lower_triangular(*root);
  return MatrixXd(inverse.transpose() * inverse);
}

bool Proposal::add_student_t(const MixtureComponent& component, double df, double inflation) {
  const std::optional<MatrixXd> root = compute_cholesky_factor(inflation * component.covariance);
  if (!root) return false;
  const auto size = static_cast<double>(component.mean.size());
  const double log_normaliser = std::log(component.weight) + special::log_gamma(0.5 * (df + size)) -
                                special::log_gamma(0.5 * df) - 0.5 * size * std::log(df * std::numbers::pi) -
                                root->diagonal().array().log().sum();
  student_ts_.push_back({component.weight, df, log_normaliser, component.mean, *root, invert_lower_triangular(*root)});
  return true;
}

std::optional<Proposal> Proposal::from_components(std::vector<MixtureComponent> components,
                                                  const SinhTransform& tail_transform) {
  std::sort(components.begin(), components.end(),
            [](const MixtureComponent& a, const MixtureComponent& b) { return a.weight > b.weight; });
  const Eigen::Index size = components[0].mean.size();
  double total = 0;
  for (const MixtureComponent& component : components) total += component.weight;
  MixtureComponent defensive{kDefaultProposalFitTuning.defensive_weight, VectorXd::Zero(size),
                             MatrixXd::Zero(size, size)};
  for (MixtureComponent& component : components) defensive.mean += (component.weight /= total) * component.mean;
  Proposal proposal;
  for (const MixtureComponent& component : components) {
    const VectorXd offset = component.mean - defensive.mean;
    defensive.covariance += component.weight * (component.covariance + offset * offset.transpose());
    if (!proposal.add_student_t(
            {(1 - kDefaultProposalFitTuning.defensive_weight) * component.weight, component.mean, component.covariance},
            8 + 4 * static_cast<double>(size), 1))
      return {};
  }
  if (!proposal.add_student_t(defensive, 3, 1 + 2 / std::sqrt(static_cast<double>(size)))) return std::nullopt;
  proposal.components_ = std::move(components);
  proposal.tail_transform_ = tail_transform;
  return proposal;
}

void Proposal::draw_points(Random& random, MatrixXd& points) const {
  const Eigen::Index size = points.rows();
  VectorXd normals(size);
  for (Eigen::Index j = 0; j < points.cols(); ++j) {
    auto chosen = student_ts_.begin();
    for (double remaining = random.uniform(); (remaining -= chosen->weight) > 0 && chosen + 1 != student_ts_.end();)
      ++chosen;
    random.fill_normal({normals.data(), static_cast<std::size_t>(size)});
    normals *= std::sqrt(0.5 * chosen->df / random.gamma(0.5 * chosen->df));
    points.col(j) = chosen->mean + chosen->root.lazyProduct(normals);
  }
  tail_transform_.expand_tails(points);
}

MatrixXd Proposal::compute_component_log_densities(const MatrixXd& points) const {
  MatrixXd log_densities(points.cols(), student_ts_.size());
  for (Eigen::Index k = 0; k < log_densities.cols(); ++k) {
    const StudentT& student_t = student_ts_[k];
    const MatrixXd offsets = (points.colwise() - student_t.mean).transpose();
    log_densities.col(k) =
        MatrixXd(offsets * student_t.inverse_root.transpose()).rowwise().squaredNorm() / student_t.df;
  }
  apply_in_place(Op::Log1p, log_densities);
  for (Eigen::Index k = 0; k < log_densities.cols(); ++k) {
    log_densities.col(k) =
        student_ts_[k].log_normaliser -
        0.5 * (student_ts_[k].df + static_cast<double>(points.rows())) * log_densities.col(k).array();
  }
  return log_densities;
}

VectorXd Proposal::compute_log_density(const MatrixXd& points) const {
  MatrixXd log_densities = tail_transform_.empty()
                               ? compute_component_log_densities(points)
                               : compute_component_log_densities(tail_transform_.compress_tails(points));
  return normalise_rows(log_densities) + tail_transform_.compute_log_jacobians(points);
}

VectorXd Proposal::draw_random_walk_step(Random& random) const {
  const MatrixXd& root = student_ts_[0].root;
  VectorXd normals(root.rows());
  random.fill_normal({normals.data(), static_cast<std::size_t>(normals.size())});
  return root.lazyProduct(normals) * (2.4 / std::sqrt(static_cast<double>(normals.size())));
}

std::optional<Proposal> Proposal::refit_to_sample(const MatrixXd& sample, const VectorXd& weights,
                                                  bool should_split) const {
  const MatrixXd points = tail_transform_.compress_tails(sample);
  std::vector<MixtureComponent> components = components_;
  if (should_split) split_component(components, student_ts_[0].inverse_root, points, weights);
  const auto size = static_cast<double>(points.rows());
  std::optional<Proposal> fitted = from_components(components, tail_transform_);
  for (std::size_t round = 0;
       fitted && round < (components.size() == 1 ? 1 : kDefaultProposalFitTuning.mixture_refit_rounds); ++round) {
    MatrixXd responsibilities =
        fitted->compute_component_log_densities(points).leftCols(static_cast<Eigen::Index>(components.size()));
    normalise_rows(responsibilities);
    components = fitted->components_;
    for (std::size_t k = 0; k < components.size(); ++k) {
      // The previous fit acts as a prior worth a few points, and more when the covariance has many entries.
      const VectorXd component_weights = weights.cwiseProduct(responsibilities.col(static_cast<Eigen::Index>(k)));
      const double count = component_weights.sum();
      const double prior_count = 3 + 0.5 * size * size;
      MixtureComponent& component = components[k];
      component.weight = count + 1;
      component.mean = (points * component_weights + size * component.mean) / (count + size);
      const MatrixXd offsets = (points.colwise() - component.mean) * component_weights.cwiseSqrt().asDiagonal();
      component.covariance =
          (MatrixXd(offsets * offsets.transpose()) + prior_count * component.covariance) / (count + prior_count);
    }
    fitted = from_components(components, tail_transform_);
  }
  return fitted;
}

Proposal Proposal::add_component_at(const VectorXd& uncovered_point) const {
  const VectorXd point = tail_transform_.compress_tails(uncovered_point);
  std::vector<MixtureComponent> components = components_;
  Eigen::Index nearest = 0;
  compute_component_log_densities(point).row(0).head(static_cast<Eigen::Index>(components.size())).maxCoeff(&nearest);
  components.push_back({kDefaultProposalFitTuning.new_component_weight, point, components[nearest].covariance});
  return from_components(std::move(components), tail_transform_).value_or(*this);
}

Proposal Proposal::inflate_covariances(double factor) const {
  std::vector<MixtureComponent> components = components_;
  for (MixtureComponent& component : components) component.covariance *= factor;
  return from_components(std::move(components), tail_transform_).value_or(*this);
}

double Proposal::estimate_cost_ns() const {
  const auto size = static_cast<double>(components_[0].mean.size());
  return 60 + 6 * size + static_cast<double>(student_ts_.size() + 1) * (8 + 2 * size + 0.2 * size * size);
}

}  // namespace conjux
