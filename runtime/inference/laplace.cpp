#include "runtime/inference/laplace.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "lang/error.hpp"
#include "runtime/analysis/concavity.hpp"
#include "runtime/derivation/derivation.hpp"
#include "runtime/diagnostics/psis.hpp"
#include "runtime/expr/derivative.hpp"
#include "runtime/math/special.hpp"
#include "runtime/mcmc/lbfgs.hpp"
#include "runtime/mcmc/proposal.hpp"
#include "runtime/mcmc/transformed_density.hpp"
#include "runtime/planner/pilot_chains.hpp"
#include "runtime/problem/initial_values.hpp"
#include "runtime/sampling/collapse.hpp"
#include "runtime/sampling/gibbs.hpp"
#include "runtime/types/tuning/approximations.hpp"

namespace conjux {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;

constexpr const LaplaceTuning& kLaplace = kDefaultLaplaceTuning;
constexpr std::string_view kHint = "Use the default method, which does not assume a normal posterior.";

struct NormalApproximation {
  std::shared_ptr<const TransformedDensity> density;
  VectorXd mode;
  MatrixXd cholesky_factor;  // of the covariance
  double mode_log_density = 0;
};

class LaplaceKernel final : public TransitionKernel {
 public:
  LaplaceKernel(std::shared_ptr<const NormalApproximation> normal, bool restrict_to_support, ChainState& chain)
      : normal_(std::move(normal)),
        density_(*normal_->density, chain),
        chain_(chain),
        restrict_to_support_(restrict_to_support),
        z_(normal_->mode.size()) {
    density_.load_coordinates();
  }

  void run_step() override {
    for (int attempt = 0; draw_normal(), restrict_to_support_ && !std::isfinite(density_.compute_log_density());
         ++attempt) {
      if (attempt == kLaplace.max_draw_attempts)
        throw Error("almost all of the Laplace approximation lies outside the support", kHint);
    }
    density_.write_back_elements();
  }

  // Draws from the normal; returns the log ratio of the posterior to the normal, both scaled to 1 at the mode.
  double draw_log_weight() {
    draw_normal();
    return std::fmax(density_.compute_log_density() - normal_->mode_log_density + 0.5 * z_.squaredNorm(), -kInfinity);
  }

 private:
  void draw_normal() {
    const std::span<double> x = density_.get_coordinates();
    chain_.random.fill_normal({z_.data(), x.size()});
    Eigen::Map<VectorXd>(x.data(), z_.size()) = normal_->mode + normal_->cholesky_factor.lazyProduct(z_);
  }

  std::shared_ptr<const NormalApproximation> normal_;
  DensityEvaluator density_;
  ChainState& chain_;
  bool restrict_to_support_;
  VectorXd z_;
};

struct LaplaceStarts {
  Points points;  // of the continuous elements
  bool is_multimodal = false;
};

// The pilot chains end in the heaviest modes, with exchangeable components in the order that sampling reports.
LaplaceStarts find_laplace_starts(Problem& problem, const JointDensity& joint, bool searches_modes) {
  const IndexList elements = collect_elements(joint.latents);
  LaplaceStarts starts;
  const auto add_start = [&](const State& state) {
    load_elements(state, elements, starts.points.emplace_back(elements.size()));
  };
  const PlannerTuning tuning;
  if (!searches_modes || is_log_concave(joint)) {
    const ChainInitialiser initialise = make_chain_initialiser(problem);
    for (std::size_t index = 0; index < tuning.pilot.chain_count; ++index) {
      ChainState chain(problem.state_allocator.end, 1, index);
      initialise(chain, index);
      add_start(chain.state);
    }
    return starts;
  }
  const PlannerOptions options;
  PilotChains pilots(
      problem, options,
      make_gibbs_schedule(problem.joint.latents, problem.joint, Blocking::Largest, problem.state_allocator).value(),
      tuning);
  for (const auto& runner : pilots.get_pilot_run().get_runners()) {
    for (const RelabellingReference& reference : pilots.get_references())
      reference.relabel_state(runner->get_chain().state);
    add_start(runner->get_chain().state);
  }
  starts.is_multimodal = pilots.get_modes().is_multimodal() || pilots.has_swapped_labels();
  return starts;
}

// The element values at the best of the maximisations from `starts`, in unconstrained space and without the Jacobian.
std::vector<double> find_mode(Problem& problem, const JointDensity& joint, const Points& starts) {
  const ParameterTransform transform =
      make_parameter_transform(joint.latents, CoordinateKind::Unconstrained, problem.state_allocator);
  const Expr target_log_density = make_substitution(transform.values)(sum_merged_factors(joint.factors));
  const TransformedDensity unconstrained(transform, {target_log_density, 1}, has_gradient(target_log_density));
  std::vector<double> best(transform.elements.size());
  double max_log_density = kNaN;
  for (const std::vector<double>& start : starts) {
    ChainState chain(problem.state_allocator.end, 1, 0);
    store_elements(start, transform.elements, chain.state);
    DensityEvaluator density(unconstrained, chain);
    const std::span<double> u = density.load_coordinates();
    VectorXd x = Eigen::Map<const VectorXd>(u.data(), static_cast<Eigen::Index>(u.size()));
    Lbfgs optimiser(density, unconstrained.value_and_gradient.has_value(), problem.options.cancellation);
    if (const double local_maximum = optimiser.maximise(x, kLaplace.optimiser_tolerance, kLaplace.max_optimiser_steps);
        !(local_maximum <= max_log_density + 1e-6)) {
      max_log_density = local_maximum;
      optimiser.compute_log_density(x);
      density.write_back_elements();
      load_elements(chain.state, transform.elements, best);
    }
  }
  return best;
}

// The exact negative Hessian, one column per evaluation, if the gradient is itself differentiable.
class NegativeHessian {
 public:
  NegativeHessian(const ParameterTransform& transform, const Expr& target_log_density, StateAllocator& allocator)
      : direction_(allocator.allocate(transform.coordinates.size())) {
    const Expr directional_derivative =
        sum_rows(make_gradient(target_log_density, transform.coordinates) * make_load(direction_), direction_.size());
    const auto uses_finite_differences = [](const Expr& node) {
      return node->kind == Kind::Block && !node->block_function->adjoint;
    };
    if (std::ranges::none_of(collect_nodes(directional_derivative), uses_finite_differences))
      program_ =
          Program({{-make_gradient(directional_derivative, transform.coordinates), direction_.size()}}, direction_);
  }

  MatrixXd compute_matrix(const VectorXd& x, Lbfgs& optimiser, State& state) const {
    if (!program_) return optimiser.compute_negative_hessian(x);
    optimiser.compute_log_density(x);
    Evaluator evaluator(*program_, state);
    evaluator.prepare();
    MatrixXd matrix(x.size(), x.size());
    for (Eigen::Index j = 0; j < x.size(); ++j) {
      state[direction_[j]] = 1;
      evaluator.run();
      std::ranges::copy(evaluator[0], &matrix(0, j));
      state[direction_[j]] = 0;
    }
    return matrix;
  }

 private:
  IndexList direction_;
  std::optional<Program> program_;
};

[[noreturn]] void reject_approximation(const Problem& problem, const ParameterTransform& transform,
                                       Eigen::Index coordinate, const State& state, std::string_view reason) {
  const IndexList elements = transform.find_source_elements(coordinate);
  throw Error(problem.dependency_graph.find_relation(elements[0])->span,
              fmt::format("there is no Laplace approximation: {} at {} = {:.6g}", reason,
                          problem.model.format_address_name(elements[0]), state[elements[0]]),
              kHint);
}

// The first coordinate with which the matrix stops being positive definite.
Eigen::Index find_first_singular_coordinate(const MatrixXd& negative_hessian) {
  Eigen::Index definite_size = 0;
  for (Eigen::Index indefinite_size = negative_hessian.rows(); indefinite_size - definite_size > 1;) {
    const Eigen::Index middle = (definite_size + indefinite_size) / 2;
    (invert_positive_definite(negative_hessian.topLeftCorner(middle, middle)) ? definite_size : indefinite_size) =
        middle;
  }
  return definite_size;
}

// Newton's method refines the mode, and detects whether it is a smooth interior maximum.
NormalApproximation fit_normal_at_mode(Problem& problem, const JointDensity& joint,
                                       const std::vector<double>& initial_mode, double& log_marginal_likelihood) {
  const ParameterTransform transform =
      make_parameter_transform(joint.latents, CoordinateKind::Constrained, problem.state_allocator);
  const Expr target_log_density = transform.transform_log_density(sum_merged_factors(joint.factors));
  NormalApproximation normal{std::make_shared<const TransformedDensity>(transform, Column{target_log_density, 1},
                                                                        has_gradient(target_log_density))};
  const NegativeHessian hessian_evaluator(transform, target_log_density, problem.state_allocator);
  ChainState chain(problem.state_allocator.end, 1, 0);
  store_elements(initial_mode, transform.elements, chain.state);
  DensityEvaluator density(*normal.density, chain);
  const std::span<double> u = density.load_coordinates();
  VectorXd& x = normal.mode = Eigen::Map<const VectorXd>(u.data(), static_cast<Eigen::Index>(u.size()));
  Lbfgs optimiser(density, normal.density->value_and_gradient.has_value(), problem.options.cancellation);
  for (int step = 0;; ++step) {
    const MatrixXd negative_hessian = hessian_evaluator.compute_matrix(x, optimiser, chain.state);
    VectorXd log_density_gradient;
    normal.mode_log_density = optimiser.compute_log_density(x, log_density_gradient);
    double log_determinant = 0;
    const std::optional<MatrixXd> covariance = invert_positive_definite(negative_hessian, &log_determinant);
    constexpr std::string_view kOnBoundary = "the posterior is highest on the boundary of its support, or at a corner,";
    if (!covariance) {
      const Eigen::Index singular_coordinate = find_first_singular_coordinate(negative_hessian);
      reject_approximation(problem, transform, singular_coordinate, chain.state,
                           std::abs(log_density_gradient[singular_coordinate]) < 1e-6
                               ? "the posterior is flat at its mode, with a singular Hessian,"
                               : kOnBoundary);
    }
    const VectorXd newton_step = *covariance * log_density_gradient;
    const VectorXd sd = covariance->diagonal().cwiseSqrt();
    const double squared_decrement = newton_step.dot(log_density_gradient);
    if (squared_decrement < 1e-18 || (step > 3 && squared_decrement < 1e-8)) {
      for (Eigen::Index i = 0; i < x.size(); ++i) {
        const VectorXd perturbation = 1e-3 * sd[i] * VectorXd::Unit(x.size(), i);
        if (std::isinf(optimiser.compute_log_density(x + perturbation) +
                       optimiser.compute_log_density(x - perturbation)))
          reject_approximation(problem, transform, i, chain.state, kOnBoundary);
      }
      normal.cholesky_factor = compute_cholesky_factor(*covariance).value();
      log_marginal_likelihood =
          normal.mode_log_density + static_cast<double>(x.size()) * special::kLogSqrtTwoPi - 0.5 * log_determinant;
      return normal;
    }
    Eigen::Index worst = 0;
    newton_step.cwiseQuotient(sd).cwiseAbs().maxCoeff(&worst);
    if (step == kLaplace.max_newton_steps ||
        !(optimiser.compute_log_density(x + newton_step) >=
          normal.mode_log_density - 1e-7 * (1 + std::abs(normal.mode_log_density))))
      reject_approximation(problem, transform, worst, chain.state, kOnBoundary);
    x += newton_step;
  }
}

// The elements are linear in the coordinates.
ExactMarginals compute_normal_marginals(const NormalApproximation& normal, std::size_t element_count,
                                        const IndexList& requested) {
  ChainState chain(element_count, 1, 0);
  DensityEvaluator density(*normal.density, chain);
  const IndexList selected =
      normal.density->transform.elements.take(find_indices_in(normal.density->transform.elements, requested));
  const auto compute_values = [&](const VectorXd& x) {
    std::ranges::copy(x, density.get_coordinates().begin());
    density.write_back_elements();
    VectorXd values(selected.size());
    load_elements(chain.state, selected, {values.data(), selected.size()});
    return values;
  };
  const VectorXd origin = compute_values(VectorXd::Zero(normal.mode.size()));
  VectorXd variances = VectorXd::Zero(origin.size());
  for (const auto& column : normal.cholesky_factor.colwise())
    variances += (compute_values(column) - origin).cwiseAbs2();
  const VectorXd means = compute_values(normal.mode);
  ExactMarginals result;
  for (Eigen::Index i = 0; i < means.size(); ++i) {
    if (auto marginal = make_exact_marginal(make_normal_distribution(means[i], std::sqrt(variances[i]))))
      result.emplace(selected[i], std::move(*marginal));
  }
  return result;
}

LaplaceApproximation make_mode_summary(const NormalApproximation& normal, std::size_t element_count) {
  ChainState chain(element_count, 1, 0);
  DensityEvaluator density(*normal.density, chain);
  std::ranges::copy(normal.mode, density.get_coordinates().begin());
  density.write_back_elements();
  LaplaceApproximation summary{normal.density->transform.elements};
  summary.mode.resize(summary.elements.size());
  load_elements(chain.state, summary.elements, summary.mode);
  if (summary.elements.size() != density.get_coordinates().size() ||
      summary.elements.size() > kLaplace.max_inverse_size)
    return summary;
  if (const auto negative_hessian =
          invert_positive_definite(normal.cholesky_factor.lazyProduct(normal.cholesky_factor.transpose()))) {
    summary.negative_hessian.assign(negative_hessian->data(), negative_hessian->data() + negative_hessian->size());
  }
  return summary;
}

void diagnose_approximation(const std::shared_ptr<const NormalApproximation>& normal, std::size_t element_count,
                            Posterior& posterior) {
  ChainState chain(element_count, posterior.seed, kFirstAuxiliaryStream);
  LaplaceKernel kernel(normal, false, chain);
  std::vector<double> finite_log_weights;
  for (std::size_t draw = 0; draw < kLaplace.diagnostic_draw_count; ++draw) {
    if (const double log_weight = kernel.draw_log_weight(); std::isfinite(log_weight))
      finite_log_weights.push_back(log_weight);
  }
  const double outside_fraction = 1 - static_cast<double>(finite_log_weights.size()) / kLaplace.diagnostic_draw_count;
  const double k = apply_pareto_smoothing(finite_log_weights);
  const VectorXd log_weights =
      Eigen::Map<const VectorXd>(finite_log_weights.data(), static_cast<Eigen::Index>(finite_log_weights.size()));
  const VectorXd weights = (log_weights.array() - (finite_log_weights.empty() ? 0 : log_weights.maxCoeff())).exp();
  const double relative_ess = finite_log_weights.empty()
                                  ? 0
                                  : std::pow(weights.sum(), 2) / weights.squaredNorm() / kLaplace.diagnostic_draw_count;
  // The Pareto k of nearly equal weights is meaningless.
  const bool is_poor = relative_ess < kLaplace.poor_relative_ess ||
                       (k > kMaxParetoK && relative_ess < kLaplace.poor_heavy_tailed_relative_ess);
  const std::string diagnostic_text = fmt::format(
      "By importance sampling, its effective sample size per draw is {:.2f}{}, and {:.1f}% of it lies outside "
      "the support.",
      relative_ess, relative_ess > kLaplace.max_pareto_relative_ess ? "" : fmt::format(" (Pareto k = {:.2f})", k),
      100 * outside_fraction);
  if (is_poor)
    posterior.warnings.push_back(
        fmt::format("The Laplace approximation is poor. {} Use the default method.", diagnostic_text));
  if (!is_poor)
    posterior.notes.push_back(fmt::format("The Laplace approximation is {}. {}",
                                          relative_ess > kLaplace.close_relative_ess ? "close" : "rough",
                                          diagnostic_text));
  posterior.trustworthy &= !is_poor;
}

}  // namespace

LaplaceFit fit_laplace(Problem& problem) {
  const CollapsedJoint collapsed = marginalise_all_discrete(problem.joint);
  const JointDensity& joint = collapsed.joint;
  for (const LatentVariable& latent : joint.latents) {
    if (latent.is_discrete())
      throw Error(
          latent.span,
          fmt::format("there is no Laplace approximation: {} is discrete, and cannot be marginalised", latent.name),
          kHint);
  }
  const IndexList elements = collect_elements(joint.latents);
  if (elements.empty())
    throw Error("there is no Laplace approximation: the data depend on no continuous parameter", kHint);
  if (elements.size() > kLaplace.max_element_count)
    throw Error(fmt::format("the Laplace approximation is limited to {} parameters, and there are {}",
                            kLaplace.max_element_count, elements.size()),
                kHint);
  // Beside an exact posterior, the approximation is only shown for comparison.
  const LaplaceStarts starts = find_laplace_starts(problem, joint, problem.options.approach == Approach::Laplace);
  double log_marginal_likelihood = kNaN;
  const auto normal = std::make_shared<const NormalApproximation>(
      fit_normal_at_mode(problem, joint, find_mode(problem, joint, starts.points), log_marginal_likelihood));

  const std::size_t state_size = problem.state_allocator.end;
  const IndexLookup lookup(elements);
  const bool restrict_to_support = std::ranges::any_of(
      problem.quantities.elements, [&](Position element) { return lookup(element) == kInvalidIndex; });
  Plan plan{.collapsed_updates = collapsed.collapsed_updates};
  plan.sweep.push_back(
      {.step = {collect_names(joint.latents), "laplace", normal->mode.size() == 1 ? "Normal" : "MvNormal",
                "The normal at the mode, whose precision is the negative Hessian of the log density there."},
       .elements = elements,
       .factors = joint.factors,
       .make_kernel =
           [normal, restrict_to_support](ChainState& chain) {
             return std::make_unique<LaplaceKernel>(normal, restrict_to_support, chain);
           },
       .add_derivation =
           [joint, normal, state_size](const Model& model, Step& step) {
             derive_laplace(model, joint.factors, make_mode_summary(*normal, state_size), step);
           }});
  if (restrict_to_support)
    plan.notes.emplace_back(
        "Other quantities come from draws of the normal, rejecting any that fall outside the support.");
  return {{std::move(plan), log_marginal_likelihood,
           [normal, state_size](const IndexList& requested) {
             return compute_normal_marginals(*normal, state_size, requested);
           }},
          [normal, state_size, is_multimodal = starts.is_multimodal](Posterior& posterior) {
            diagnose_approximation(normal, state_size, posterior);
            if (!is_multimodal) return;
            posterior.warnings.emplace_back(
                "The posterior has several modes with appreciable mass, and the Laplace approximation describes only "
                "the highest. Use the default method.");
            posterior.trustworthy = false;
          }};
}

}  // namespace conjux
