// A mixture of multivariate t distributions that approximates a posterior.
#pragma once

#include <Eigen/Core>
#include <optional>
#include <vector>

#include "runtime/math/random.hpp"
#include "runtime/mcmc/sinh_transform.hpp"

namespace conjux {

class Proposal {
 public:
  struct MixtureComponent {
    double weight = 1;
    Eigen::VectorXd mean;
    Eigen::MatrixXd covariance;
  };

  // The components get moderate tails, and a wide, heavy-tailed defensive component covers them all. They are in the
  // coordinates compressed by `tail_transform`. Returns nullopt if a covariance is not positive definite.
  static std::optional<Proposal> from_components(std::vector<MixtureComponent> components,
                                                 const SinhTransform& tail_transform = {});

  // Points are columns.
  void draw_points(Random& random, Eigen::MatrixXd& points) const;
  [[nodiscard]] Eigen::VectorXd compute_log_density(const Eigen::MatrixXd& points) const;
  // A normal step with the covariance structure of the component of largest weight.
  [[nodiscard]] Eigen::VectorXd draw_random_walk_step(Random& random) const;

  // Fits by expectation-maximisation. `weights` sum to the effective sample size of `sample`.
  [[nodiscard]] std::optional<Proposal> refit_to_sample(const Eigen::MatrixXd& sample, const Eigen::VectorXd& weights,
                                                        bool should_split) const;

  // Returns a copy with one more component, at `uncovered_point`.
  [[nodiscard]] Proposal add_component_at(const Eigen::VectorXd& uncovered_point) const;
  [[nodiscard]] Proposal inflate_covariances(double factor) const;  // returns a copy
  [[nodiscard]] std::size_t get_component_count() const { return components_.size(); }
  [[nodiscard]] double estimate_cost_ns() const;  // per point

 private:
  struct StudentT {
    double weight;
    double df;
    double log_normaliser;
    Eigen::VectorXd mean;
    Eigen::MatrixXd root;  // of the scale matrix, lower triangular
    Eigen::MatrixXd inverse_root;
  };

  bool add_student_t(const MixtureComponent& component, double df, double inflation);
  // One column per component. `points` are in the compressed coordinates.
  [[nodiscard]] Eigen::MatrixXd compute_component_log_densities(const Eigen::MatrixXd& points) const;

  SinhTransform tail_transform_;
  std::vector<MixtureComponent> components_;
  std::vector<StudentT> student_ts_;
};

// With the mean and covariance of the points.
Proposal::MixtureComponent fit_component(const Eigen::MatrixXd& points);

// Both return nullopt unless `matrix` is positive definite.
std::optional<Eigen::MatrixXd> invert_positive_definite(const Eigen::MatrixXd& matrix,
                                                        double* log_determinant = nullptr);
std::optional<Eigen::MatrixXd> compute_cholesky_factor(const Eigen::MatrixXd& matrix);

}  // namespace conjux
