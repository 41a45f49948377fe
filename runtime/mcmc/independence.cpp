#include "runtime/mcmc/independence.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "runtime/derivation/derivation.hpp"
#include "runtime/diagnostics/psis.hpp"
#include "runtime/math/special.hpp"
#include "runtime/mcmc/lbfgs.hpp"
#include "runtime/mcmc/mode_search.hpp"
#include "runtime/mcmc/proposal.hpp"
#include "runtime/mcmc/transformed_density.hpp"
#include "runtime/types/tuning/independence.hpp"

namespace conjux {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;

constexpr const ProposalFitTuning& kProposalFit = kDefaultProposalFitTuning;
constexpr const IndependenceTuning& kIndependence = kDefaultIndependenceTuning;

struct FittedProposal {
  std::shared_ptr<const TransformedDensity> density;
  std::vector<double> noncentring_weights;
  Proposal proposal;
  VectorXd feasible_point;
};

class IndependenceKernel final : public TransitionKernel {
 public:
  IndependenceKernel(std::shared_ptr<const FittedProposal> fit, ChainState& chain)
      : fit_(std::move(fit)),
        density_(*fit_->density, chain),
        chain_(chain),
        batch_(fit_->feasible_point.size(), kBatchSize),
        position_(fit_->feasible_point) {
    density_.set_noncentring(fit_->noncentring_weights);
    density_.load_coordinates();
    log_density_ = compute_log_density(position_.data());
    log_weight_ = -kInfinity;  // so that the chain starts from its first proposal
    density_.write_back_elements();
  }

  void run_step() override {
    if (chain_.random.uniform() < kIndependence.random_walk_probability) step_random_walk();
    if (next_index_ == kBatchSize) {
      fit_->proposal.draw_points(chain_.random, batch_);
      log_proposals_ = fit_->proposal.compute_log_density(batch_);
      next_index_ = 0;
    }
    const Eigen::Index j = next_index_++;
    const double log_density = compute_log_density(&batch_(0, j));
    chain_.cost_ns += fit_->proposal.estimate_cost_ns();
    if (!(log_density - log_proposals_[j] - log_weight_ > -chain_.random.exponential())) return;
    position_ = batch_.col(j);
    accept_proposal(log_density, log_proposals_[j]);
  }

 private:
  static constexpr Eigen::Index kBatchSize = 64;

  double compute_log_density(const double* point) {
    std::copy_n(point, position_.size(), density_.get_coordinates().begin());
    const double log_density = density_.compute_log_density();
    return std::isfinite(log_density) ? log_density : kNaN;
  }

  void accept_proposal(double log_density, double log_proposal) {
    log_density_ = log_density;
    log_weight_ = log_density - log_proposal;
    density_.write_back_elements();
  }

  void step_random_walk() {
    const VectorXd candidate = position_ + fit_->proposal.draw_random_walk_step(chain_.random);
    const double log_density = compute_log_density(candidate.data());
    if (!(log_density - log_density_ > -chain_.random.exponential())) return;
    position_ = candidate;
    accept_proposal(log_density, fit_->proposal.compute_log_density(position_)[0]);
  }

  std::shared_ptr<const FittedProposal> fit_;
  DensityEvaluator density_;
  ChainState& chain_;
  MatrixXd batch_;
  VectorXd log_proposals_;
  Eigen::Index next_index_ = kBatchSize;
  VectorXd position_;
  double log_density_ = 0;
  double log_weight_ = 0;  // log density minus log proposal density
};

// Estimates the autocorrelation time at a point from the importance weights of a sample of proposals.
class AutocorrelationEstimator {
 public:
  explicit AutocorrelationEstimator(const VectorXd& log_weights)
      : max_log_weight_(log_weights.maxCoeff()), cumulative_weights_{0} {
    for (const double log_weight : log_weights) weights_.push_back(std::exp(log_weight - max_log_weight_));
    std::sort(weights_.begin(), weights_.end());
    std::partial_sum(weights_.begin(), weights_.end(), std::back_inserter(cumulative_weights_));
  }

  // The autocorrelation time, averaged over some points with `posterior_weights`.
  [[nodiscard]] double estimate_mean_time(const VectorXd& log_weights, const VectorXd& posterior_weights) const {
    const VectorXd times = log_weights.unaryExpr([this](double log_weight) {
      return estimate_time(std::exp(std::min(log_weight - max_log_weight_, 300.0)) + 1e-300);
    });
    return times.dot(posterior_weights) / posterior_weights.sum();
  }

 private:
  [[nodiscard]] double estimate_time(double weight) const {
    const auto smaller_count = std::lower_bound(weights_.begin(), weights_.end(), weight) - weights_.begin();
    const auto count = static_cast<double>(weights_.size());
    return 2 * count / (cumulative_weights_[smaller_count] / weight + count - static_cast<double>(smaller_count)) - 1;
  }

  double max_log_weight_;
  std::vector<double> weights_;
  std::vector<double> cumulative_weights_;
};

class ProposalFitter {
 public:
  ProposalFitter(const TransformedDensity& density, ChainState& chain, const Cancellation& cancellation)
      : density_(density),
        chain_(chain),
        evaluator_(density, chain),
        lbfgs_(evaluator_, density.value_and_gradient.has_value(), cancellation) {}

  std::vector<double> adapt_noncentring(const Points& draws) { return evaluator_.adapt_noncentring(draws); }

  MatrixXd compute_coordinates(const Points& points) {
    MatrixXd result(density_.get_dimension(), points.size());
    for (Eigen::Index j = 0; j < result.cols(); ++j) {
      store_elements(points[j], density_.transform.elements, chain_.state);
      std::ranges::copy(evaluator_.load_coordinates(), &result(0, j));
    }
    return result;
  }

  ModeSearch search_modes(const PilotDraws& pilot_draws) {
    std::optional<double> deadline_ns;
    return search_modes_and_ridges(
        lbfgs_, compute_coordinates(pilot_draws.initial_points), pilot_draws.is_symmetric, [&] {
          if (!deadline_ns)
            deadline_ns = chain_.cost_ns + kIndependence.ridges.budget_ns +
                          kIndependence.ridges.budget_fraction * static_cast<double>(pilot_draws.max_evaluations) *
                              density_.log_density.get_cost_ns();
          return chain_.cost_ns < *deadline_ns;
        });
  }

  VectorXd compute_log_densities(const MatrixXd& points) {
    VectorXd result(points.cols());
    for (Eigen::Index j = 0; j < points.cols(); ++j) result[j] = lbfgs_.compute_log_density(points.col(j));
    return result;
  }

  SinhTransform fit_sinh_transform(const MatrixXd& draws) {
    return SinhTransform::fit_to_draws(
        draws, [this](const VectorXd& x) { return lbfgs_.compute_log_density(x); }, chain_.random);
  }

  MatrixXd draw_proposals(const Proposal& proposal, Eigen::Index count) {
    MatrixXd points(density_.get_dimension(), count);
    proposal.draw_points(chain_.random, points);
    return points;
  }

 private:
  const TransformedDensity& density_;
  ChainState& chain_;
  DensityEvaluator evaluator_;
  Lbfgs lbfgs_;
};

// Truncated importance weights, scaled to sum to their effective sample size.
VectorXd truncate_weights(const VectorXd& log_weights) {
  VectorXd weights = (log_weights.array() - log_weights.maxCoeff()).exp();
  std::vector<double> sorted(weights.begin(), weights.end());
  const auto cutoff =
      sorted.end() - 1 - static_cast<std::ptrdiff_t>(sorted.size() / kProposalFit.draws_per_truncated_weight);
  std::nth_element(sorted.begin(), cutoff, sorted.end());
  weights = weights.cwiseMin(std::max(*cutoff, 1e-100)) / std::max(*cutoff, 1e-100);
  return weights * (weights.sum() / weights.squaredNorm());
}

bool has_light_tail(const VectorXd& log_weights) {
  std::vector<double> finite_log_weights;
  std::copy_if(log_weights.begin(), log_weights.end(), std::back_inserter(finite_log_weights),
               [](double x) { return std::isfinite(x); });
  const VectorXd weights = (log_weights.array() - log_weights.maxCoeff()).exp();
  return weights.mean() > kProposalFit.light_tail_mean_weight ||
         apply_pareto_smoothing(finite_log_weights) < kMaxParetoK;
}

// The log importance weight at `ridge_segment`, relative to that at the dominant mode.
double compute_log_undercoverage(const Proposal& proposal, const Proposal::MixtureComponent& ridge_segment,
                                 const ModeSearch& mode_search, ProposalFitter& fitter) {
  MatrixXd points(ridge_segment.mean.size(), 2);
  points << ridge_segment.mean,
      std::ranges::max_element(mode_search.modes, {}, &Proposal::MixtureComponent::weight)->mean;
  const VectorXd log_weights = fitter.compute_log_densities(points) - proposal.compute_log_density(points);
  return log_weights[0] - log_weights[1];
}

struct InitialProposal {
  std::optional<Proposal> proposal;
  double remote_mass = 0;  // that a chain near the dominant mode would rarely or never visit
};

// One component at each mode, and one at each ridge segment that those would not cover.
InitialProposal make_initial_proposal(const ModeSearch& mode_search, ProposalFitter& fitter,
                                      const MatrixXd& pilot_points) {
  const SinhTransform tail_transform = fitter.fit_sinh_transform(pilot_points);
  std::vector<Proposal::MixtureComponent> components;
  double weight = 0;
  const auto add_component = [&](const Proposal::MixtureComponent& component, double extra_weight) {
    const VectorXd derivatives = tail_transform.compute_derivatives(component.mean);
    components.push_back({component.weight + extra_weight, tail_transform.compress_tails(component.mean),
                          derivatives.asDiagonal() * component.covariance * derivatives.asDiagonal()});
    weight += component.weight;
    return Proposal::from_components(components, tail_transform);
  };
  if (mode_search.modes.empty())
    return {Proposal::from_components({fit_component(tail_transform.compress_tails(pilot_points))}, tail_transform)};
  std::optional<Proposal> proposal;
  for (const Proposal::MixtureComponent& mode : mode_search.modes)
    proposal = add_component(mode, kProposalFit.extra_mode_weight);
  for (const Proposal::MixtureComponent& ridge_segment : mode_search.ridge_segments) {
    if (pilot_points.rows() <= kIndependence.max_ridge_dimension && proposal &&
        compute_log_undercoverage(*proposal, ridge_segment, mode_search, fitter) > kIndependence.max_log_undercoverage)
      proposal = add_component(ridge_segment, kProposalFit.extra_segment_weight);
  }
  return {proposal, 1 - 1 / weight};
}

struct RefinedProposal {
  std::optional<std::pair<Proposal, VectorXd>> best;  // with a point inside the support
  double ess_per_sweep = 0;
};

// Population Monte Carlo: each round samples the proposal, estimates its efficiency, and fits the next to all samples
// so far. A third of each sample comes from an inflated copy, which finds mass that the proposal would rarely reach.
RefinedProposal refine_proposal(std::optional<Proposal> proposal, ProposalFitter& fitter, const MatrixXd& pilot_points,
                                Eigen::Index count, double min_ess_per_sweep) {
  const Eigen::Index size = pilot_points.rows();
  const Eigen::Index proposal_draw_count = 2 * count / 3;
  const bool is_small = size <= kProposalFit.max_small_dimension;
  const std::size_t max_component_count =
      proposal ? proposal->get_component_count() + kProposalFit.max_added_components : 0;
  const VectorXd pilot_log_densities = fitter.compute_log_densities(pilot_points);
  RefinedProposal result{.ess_per_sweep = min_ess_per_sweep};
  MatrixXd pooled(size, 0);
  VectorXd pooled_weights;
  for (std::size_t round = 0, stalled_round_count = 0;
       proposal && round < (is_small ? kProposalFit.max_small_round_count : kProposalFit.max_round_count); ++round) {
    const Proposal wide =
        proposal->inflate_covariances(1 + kProposalFit.wide_inflation / std::pow(static_cast<double>(size), 1.5));
    MatrixXd points(size, count);
    points << fitter.draw_proposals(*proposal, proposal_draw_count),
        fitter.draw_proposals(wide, count - proposal_draw_count);
    const VectorXd log_densities = fitter.compute_log_densities(points);
    const VectorXd log_proposal = proposal->compute_log_density(points);
    const VectorXd log_weights = log_densities - log_proposal;
    const VectorXd log_posterior_weights =
        log_densities - log_proposal.binaryExpr(wide.compute_log_density(points), [](double a, double b) {
          return special::log_add_exp(a, b - std::numbers::ln2);
        });
    Eigen::Index feasible_index = 0;
    if (log_weights.hasNaN() || log_weights.head(proposal_draw_count).maxCoeff(&feasible_index) == -kInfinity) break;
    const AutocorrelationEstimator estimator(log_weights.head(proposal_draw_count));
    const VectorXd posterior_weights = (log_posterior_weights.array() - log_posterior_weights.maxCoeff()).exp();
    const VectorXd pilot_log_weights = pilot_log_densities - proposal->compute_log_density(pilot_points);
    const double sample_time = estimator.estimate_mean_time(log_weights, posterior_weights);
    const double pilot_time = estimator.estimate_mean_time(pilot_log_weights, VectorXd::Ones(pilot_points.cols()));
    const double round_ess_per_sweep = 1 / std::max(sample_time, pilot_time);
    stalled_round_count =
        round_ess_per_sweep > kProposalFit.min_improvement_ratio * result.ess_per_sweep ? 0 : stalled_round_count + 1;
    if (round_ess_per_sweep > result.ess_per_sweep && has_light_tail(log_weights.head(proposal_draw_count)))
      result = {{{*proposal, points.col(feasible_index)}}, round_ess_per_sweep};
    if (result.ess_per_sweep > kIndependence.sufficient_ess_per_sweep ||
        stalled_round_count == (is_small && result.ess_per_sweep < kProposalFit.low_ess_per_sweep
                                    ? kProposalFit.max_small_stalled_rounds
                                    : kProposalFit.max_stalled_rounds))
      break;

    pooled.conservativeResize(size, pooled.cols() + count);
    pooled.rightCols(count) = points;
    pooled_weights.conservativeResize(pooled.cols());
    pooled_weights.tail(count) = truncate_weights(log_posterior_weights);
    // Autocorrelation dominated by one point indicates a shoulder or a plateau; otherwise the cause is skewness.
    Eigen::Index worst_index = 0;
    const bool is_pilot_worse = pilot_time > kProposalFit.pilot_time_ratio * sample_time;
    (is_pilot_worse ? pilot_log_weights : VectorXd(log_weights + log_posterior_weights)).maxCoeff(&worst_index);
    const bool is_local =
        is_pilot_worse || estimator.estimate_mean_time(log_weights.segment(worst_index, 1), VectorXd::Ones(1)) *
                                  posterior_weights[worst_index] >
                              kProposalFit.local_time_fraction * sample_time * posterior_weights.sum();
    const bool can_grow =
        proposal->get_component_count() < max_component_count &&
        pooled_weights.sum() > static_cast<double>((proposal->get_component_count() + 1) * (10 + 2 * size * size));
    proposal = proposal->refit_to_sample(pooled, pooled_weights, can_grow && !is_local && round > 0);
    if (proposal && can_grow && is_local)
      proposal = proposal->add_component_at(is_pilot_worse ? VectorXd(pilot_points.col(worst_index))
                                                           : points.col(worst_index));
  }
  return result;
}

}  // namespace

IndependenceFit fit_independence_proposal(const JointDensity& joint, const PilotDraws& pilot_draws,
                                          StateAllocator& allocator, std::uint64_t seed,
                                          const Cancellation& cancellation) {
  const auto density =
      make_transformed_density(joint.latents, joint.factors, CoordinateKind::Noncentred, true, allocator);
  const auto size = static_cast<Eigen::Index>(density->get_dimension());
  if (size == 0) return {};
  ChainState chain(allocator.end, seed, 0);
  ProposalFitter fitter(*density, chain, cancellation);
  const std::vector<double> noncentring_weights = fitter.adapt_noncentring(pilot_draws.draws);
  const MatrixXd pilot_points = fitter.compute_coordinates(pilot_draws.draws);
  const ModeSearch mode_search = fitter.search_modes(pilot_draws);
  const auto [proposal, remote_mass] = make_initial_proposal(mode_search, fitter, pilot_points);
  const bool is_required = remote_mass > kIndependence.min_relevant_mass;
  const auto count = static_cast<Eigen::Index>(std::clamp<std::size_t>(
      pilot_draws.max_evaluations / kProposalFit.budget_round_count, kProposalFit.min_sample_size,
      kProposalFit.base_max_sample_size + kProposalFit.max_sample_size_per_dimension * size));
  const auto [best, ess_per_sweep] =
      refine_proposal(proposal, fitter, pilot_points, count,
                      is_required ? kIndependence.min_required_ess_per_sweep : kIndependence.min_ess_per_sweep);
  const IndexList truncated_elements = mode_search.truncated_coordinate
                                           ? density->transform.find_source_elements(*mode_search.truncated_coordinate)
                                           : IndexList();
  const auto is_missed = [&, &fit = best](const Proposal::MixtureComponent& ridge_segment) {
    return ridge_segment.weight > kIndependence.min_relevant_mass &&
           compute_log_undercoverage(fit->first, ridge_segment, mode_search, fitter) >
               kIndependence.unvisited_log_undercoverage;
  };
  const auto heavy_mode_count = static_cast<std::size_t>(std::ranges::count_if(
      mode_search.modes, [](const auto& mode) { return mode.weight > kIndependence.min_relevant_mass; }));
  if (!best || (!is_required && std::ranges::any_of(mode_search.ridge_segments, is_missed)))
    return {.truncated_elements = truncated_elements, .heavy_mode_count = heavy_mode_count};
  Update update{
      .step =
          {collect_names(joint.latents), "independence", "",
           "Their posterior is low-dimensional and close to normal, so independence Metropolis-Hastings proposes them "
           "jointly from a heavy-tailed approximation, with an occasional random-walk step."},
      .elements = density->transform.elements,
      .factors = joint.factors,
      .make_kernel =
          [fit = std::make_shared<const FittedProposal>(
               FittedProposal{density, noncentring_weights, best->first, best->second})](ChainState& sampling_chain) {
            return std::make_unique<IndependenceKernel>(fit, sampling_chain);
          },
      .add_derivation = [joint](const Model& model, Step& step) { derive_density(model, joint.factors, step); }};
  return {std::move(update), ess_per_sweep,      mode_search.modes.size(),
          is_required,       truncated_elements, heavy_mode_count};
}

}  // namespace conjux
