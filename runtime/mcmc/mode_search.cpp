#include "runtime/mcmc/mode_search.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/math/special.hpp"
#include "runtime/types/tuning/independence.hpp"

namespace conjux {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;

constexpr const RidgeSearchTuning& kRidgeSearch = kDefaultIndependenceTuning.ridges;

// Weights are on the log scale until `take_result`.
class ModeSearcher {
 public:
  ModeSearcher(Lbfgs& lbfgs, bool is_symmetric) : lbfgs_(lbfgs), is_symmetric_(is_symmetric) {}

  void maximise_from(VectorXd x) {
    const double log_density =
        lbfgs_.maximise(x, kDefaultProposalModeTuning.mode_tolerance, kDefaultProposalModeTuning.max_mode_steps);
    const auto is_redundant_with = [&](const Mode& known_mode) {
      const VectorXd offset = x - known_mode.component.mean;
      return offset.dot(known_mode.negative_hessian.lazyProduct(offset)) < 2 ||
             (is_symmetric_ &&
              std::abs(log_density - known_mode.log_density) < kDefaultProposalModeTuning.symmetric_tolerance) ||
             log_density < known_mode.log_density - kRidgeSearch.max_mode_drop;
    };
    if (log_density == -kInfinity || std::ranges::any_of(modes_, is_redundant_with)) return;
    const MatrixXd negative_hessian = lbfgs_.compute_negative_hessian(x);
    double log_determinant = 0;
    if (const std::optional<MatrixXd> covariance = invert_positive_definite(negative_hessian, &log_determinant))
      modes_.push_back({{log_density - 0.5 * log_determinant, x, *covariance}, log_density, negative_hessian});
  }

  void follow_ridges(const std::function<bool()>& should_continue) {
    if (modes_.empty()) return;
    const Mode dominant_mode = find_dominant_mode();
    for (Eigen::Index i = 0; i < dominant_mode.component.mean.size() && should_continue(); ++i) {
      for (const double sign : {-1, 1}) follow_ridge(dominant_mode, i, sign);
    }
  }

  ModeSearch take_result() && {
    ModeSearch result{.ridge_segments = std::move(ridge_segments_), .truncated_coordinate = truncated_coordinate_};
    for (const Mode& mode : modes_) result.modes.push_back(mode.component);
    for (const auto& [components, min_weight] : {std::pair(&result.modes, kRidgeSearch.min_mode_mass),
                                                 {&result.ridge_segments, kRidgeSearch.min_segment_mass}}) {
      for (Proposal::MixtureComponent& component : *components)
        component.weight = std::exp(component.weight - find_dominant_mode().component.weight);
      std::erase_if(*components, [limit = min_weight](const Proposal::MixtureComponent& component) {
        return component.weight < limit;
      });
    }
    return result;
  }

 private:
  struct Mode {
    Proposal::MixtureComponent component;
    double log_density;
    MatrixXd negative_hessian;
  };

  [[nodiscard]] const Mode& find_dominant_mode() const {
    return *std::ranges::max_element(modes_, {}, [](const Mode& mode) { return mode.component.weight; });
  }

  // Profiles the density: the offset of coordinate `i` doubles at each step, and the others are maximised over.
  void follow_ridge(const Mode& dominant_mode, Eigen::Index i, double sign) {
    const double sd = std::sqrt(dominant_mode.component.covariance(i, i));
    double distance = kRidgeSearch.first_distance * sd;
    VectorXd x = dominant_mode.component.mean +
                 sign * kRidgeSearch.first_distance / sd * dominant_mode.component.covariance.col(i);
    VectorXd gradient;
    double previous_log_density = dominant_mode.log_density;
    bool is_plateau = false;
    for (int step = 0; step < kRidgeSearch.max_step_count; ++step, distance *= 2) {
      x[i] = dominant_mode.component.mean[i] + sign * distance;
      const double log_density =
          lbfgs_.maximise(x, kDefaultProposalModeTuning.ridge_tolerance, kDefaultProposalModeTuning.max_ridge_steps, i);
      if (is_plateau && log_density == -kInfinity && lbfgs_.is_undefined(x)) truncated_coordinate_ = i;
      if (!(dominant_mode.log_density - log_density < kRidgeSearch.max_search_drop)) return;
      is_plateau = step > 0 && std::abs(log_density - previous_log_density) < 0.5 &&
                   dominant_mode.log_density - log_density < kRidgeSearch.max_plateau_drop;
      previous_log_density = log_density;
      if (dominant_mode.log_density - log_density < kRidgeSearch.max_segment_drop)
        add_ridge_segment(x, log_density, i, distance);
      lbfgs_.compute_log_density(x, gradient);
      if (sign * gradient[i] > 0) maximise_from(x);
    }
  }

  void add_ridge_segment(const VectorXd& x, double log_density, Eigen::Index i, double distance) {
    MatrixXd transverse_precision = lbfgs_.compute_negative_hessian(x);
    VectorXd coupling = transverse_precision.col(i);
    coupling[i] = 0;
    transverse_precision.row(i).setZero();
    transverse_precision.col(i) = VectorXd::Unit(x.size(), i);
    double log_determinant = 0;
    std::optional<MatrixXd> covariance = invert_positive_definite(transverse_precision, &log_determinant);
    if (!covariance) return;
    (*covariance)(i, i) = 0;
    const VectorXd tangent = 0.3 * distance * (VectorXd::Unit(x.size(), i) - covariance->lazyProduct(coupling));
    ridge_segments_.push_back({log_density - 0.5 * log_determinant + std::log(0.7 * distance) - special::kLogSqrtTwoPi,
                               x, *covariance + tangent * tangent.transpose()});
  }

  Lbfgs& lbfgs_;
  bool is_symmetric_;
  std::vector<Mode> modes_;
  std::vector<Proposal::MixtureComponent> ridge_segments_;
  std::optional<Eigen::Index> truncated_coordinate_;
};

}  // namespace

ModeSearch search_modes_and_ridges(Lbfgs& lbfgs, const MatrixXd& initial_points, bool is_symmetric,
                                   const std::function<bool()>& should_continue) {
  ModeSearcher searcher(lbfgs, is_symmetric);
  for (const auto& initial_point : initial_points.colwise()) searcher.maximise_from(initial_point);
  searcher.follow_ridges(should_continue);
  return std::move(searcher).take_result();
}

}  // namespace conjux
