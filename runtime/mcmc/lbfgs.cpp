#include "runtime/mcmc/lbfgs.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <ranges>

#include "runtime/expr/expr.hpp"

namespace conjux {

using Eigen::VectorXd;

namespace {

std::span<const double> make_coordinate_span(const VectorXd& x) {
  return {x.data(), static_cast<std::size_t>(x.size())};
}

}  // namespace

bool Lbfgs::is_undefined(const VectorXd& x) { return std::isnan(density_.compute_value(make_coordinate_span(x))); }

double Lbfgs::compute_log_density(const VectorXd& x) {
  cancellation_.throw_if_requested();
  const double log_density = density_.compute_value(make_coordinate_span(x));
  return std::isfinite(log_density) ? log_density : -kInfinity;
}

double Lbfgs::compute_log_density(const VectorXd& x, VectorXd& gradient) {
  cancellation_.throw_if_requested();
  gradient.resize(x.size());
  double log_density = 0;
  if (has_gradient_) {
    const LogDensity::ValueAndGradient result = density_.compute_value_and_gradient(make_coordinate_span(x));
    log_density = result.value;
    std::ranges::copy(result.gradient, gradient.data());
  } else {
    VectorXd perturbed = x;
    for (Eigen::Index i = 0; i < x.size(); ++i) {
      const double step = tuning_.difference_step * scales_[i];
      perturbed[i] = x[i] + step;
      const double forward = compute_log_density(perturbed);
      perturbed[i] = x[i] - step;
      gradient[i] = (forward - compute_log_density(perturbed)) / (2 * step);
      perturbed[i] = x[i];
    }
    log_density = compute_log_density(x);
  }
  return std::isfinite(log_density + gradient.sum()) ? log_density : -kInfinity;
}

// For each coordinate, the distance over which the second difference of the log density is about one.
VectorXd Lbfgs::estimate_scales(VectorXd x) {
  const double log_density = compute_log_density(x);
  VectorXd result = scales_.size() > 0 ? scales_ : VectorXd::Constant(x.size(), tuning_.initial_scale);
  for (Eigen::Index i = 0; i < x.size(); ++i) {
    const double centre = x[i];
    for (int attempt = 0; attempt < tuning_.max_scale_attempts; ++attempt) {
      x[i] = centre + result[i];
      const double forward = compute_log_density(x);
      x[i] = centre - result[i];
      const double second_difference = std::abs(2 * log_density - forward - compute_log_density(x));
      result[i] *= std::isnan(second_difference) ? tuning_.undefined_scale_factor
                                                 : std::clamp(1 / std::sqrt(second_difference),
                                                              tuning_.min_scale_factor, tuning_.max_scale_factor);
      if (second_difference > tuning_.min_second_difference && second_difference < tuning_.max_second_difference) break;
    }
    x[i] = centre;
  }
  return result;
}

double Lbfgs::maximise(VectorXd& x, double tolerance, int max_steps, std::optional<Eigen::Index> fixed_coordinate) {
  struct CorrectionPair {
    VectorXd position_change;
    VectorXd gradient_change;
    double weight = 0;
  };
  std::deque<CorrectionPair> pairs;
  VectorXd gradient;
  VectorXd next_gradient;
  const auto evaluate_point = [&](const VectorXd& point, VectorXd& point_gradient) {
    const double result = compute_log_density(point, point_gradient);
    if (fixed_coordinate) point_gradient[*fixed_coordinate] = 0;
    return result;
  };
  double log_density = 0;
  for (int step = 0, stalled_step_count = 0; step < max_steps && stalled_step_count < tuning_.max_stalled_steps;
       ++step) {
    if (step % tuning_.rescaling_period == 0) {
      scales_ = estimate_scales(x);
      log_density = evaluate_point(x, gradient);
      if (log_density == -kInfinity || gradient.isZero(0)) break;
    }
    VectorXd direction = gradient;
    for (auto& pair : pairs | std::views::reverse) {
      pair.weight = pair.position_change.dot(direction) / pair.position_change.dot(pair.gradient_change);
      direction -= pair.weight * pair.gradient_change;
    }
    direction.array() *= scales_.array().square();
    if (!pairs.empty())
      direction *= pairs.back().position_change.dot(pairs.back().gradient_change) /
                   pairs.back().gradient_change.cwiseProduct(scales_).squaredNorm();
    for (const CorrectionPair& pair : pairs)
      direction +=
          (pair.weight - pair.gradient_change.dot(direction) / pair.position_change.dot(pair.gradient_change)) *
          pair.position_change;

    double step_length = 1;
    double next_log_density = -kInfinity;
    for (int attempt = 0; attempt < tuning_.max_backtracking_steps;
         ++attempt, step_length *= tuning_.backtracking_factor) {
      next_log_density = evaluate_point(x + step_length * direction, next_gradient);
      if (next_log_density >= log_density + tuning_.sufficient_increase * step_length * gradient.dot(direction)) break;
    }
    stalled_step_count = next_log_density - log_density > tolerance ? 0 : stalled_step_count + 1;
    if (!(next_log_density > log_density)) {
      pairs.clear();
      continue;
    }
    x += step_length * direction;
    CorrectionPair pair{step_length * direction, gradient - next_gradient};
    if (pair.position_change.dot(pair.gradient_change) > 0) pairs.push_back(std::move(pair));
    if (pairs.size() > tuning_.history_size) pairs.pop_front();
    gradient.swap(next_gradient);
    log_density = next_log_density;
  }
  return log_density;
}

Eigen::MatrixXd Lbfgs::compute_negative_hessian(const VectorXd& x) {
  scales_ = estimate_scales(x);
  Eigen::MatrixXd result(x.size(), x.size());
  VectorXd perturbed = x;
  VectorXd forward;
  VectorXd backward;
  for (Eigen::Index i = 0; i < x.size(); ++i) {
    const double step = (has_gradient_ ? tuning_.difference_step : tuning_.nested_difference_step) * scales_[i];
    perturbed[i] = x[i] + step;
    compute_log_density(perturbed, forward);
    perturbed[i] = x[i] - step;
    compute_log_density(perturbed, backward);
    perturbed[i] = x[i];
    result.col(i) = (backward - forward) / (2 * step);
  }
  return 0.5 * (result + result.transpose());
}

}  // namespace conjux
