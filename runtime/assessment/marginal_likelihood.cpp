#include "runtime/assessment/marginal_likelihood.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/assessment/bridge_proposal.hpp"
#include "runtime/assessment/fundamental_domain.hpp"
#include "runtime/diagnostics/bridge.hpp"
#include "runtime/inference/prior_mass.hpp"
#include "runtime/mcmc/transformed_density.hpp"
#include "runtime/sampling/collapse.hpp"

namespace conjux {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;
using Points = std::vector<std::vector<double>>;

// The posterior restricted to one fundamental domain, in unconstrained space.
class BridgeSampler {
 public:
  BridgeSampler(const TransformedDensity& density, const FundamentalDomain& domain, ChainState& chain,
                const Cancellation& cancellation)
      : elements_(density.transform.elements),
        domain_(domain),
        chain_(chain),
        cancellation_(cancellation),
        evaluator_(density, chain),
        permutation_sums_(domain.make_permutation_sums(chain)) {}

  // Relabels `draws` into the fundamental domain and adapts the partial non-centring to them.
  void adapt_coordinates(Points& draws) {
    for (std::vector<double>& draw : draws) {
      unconstrain_draw(draw);
      load_elements(chain_.state, elements_, draw);
    }
    evaluator_.adapt_noncentring(draws);
  }

  MatrixXd compute_coordinates(const Points& draws, std::vector<double>* log_densities = nullptr) {
    MatrixXd points(evaluator_.get_coordinates().size(), draws.size());
    for (Eigen::Index j = 0; j < points.cols(); ++j) {
      if (log_densities != nullptr) {
        store_elements(draws[j], elements_, chain_.state);
        for (PermutationSum& sum : permutation_sums_) sum.record_drawn_permutation();
      }
      std::ranges::copy(unconstrain_draw(draws[j]), points.col(j).data());
      if (log_densities != nullptr) log_densities->push_back(compute_summed_log_density());
    }
    return points;
  }

  BridgeEstimate compute_estimate(const BridgeProposal& proposal, const Points& draws, std::size_t chain_count) {
    std::vector<double> at_posterior;
    MatrixXd points = compute_coordinates(draws, &at_posterior);
    Eigen::Map<VectorXd>(at_posterior.data(), points.cols()) -= proposal.compute_log_density(points);
    std::vector<double> at_proposal;
    for (int batch = 0; batch < 2; ++batch) {
      proposal.draw_points(chain_.random, points);
      const VectorXd proposal_log_densities = proposal.compute_log_density(points);
      for (Eigen::Index j = 0; j < points.cols(); ++j)
        at_proposal.push_back(compute_log_density(points, j) - proposal_log_densities[j]);
    }
    return compute_bridge_estimate(at_posterior, chain_count, at_proposal);
  }

 private:
  std::span<double> unconstrain_draw(const std::vector<double>& draw) {
    require_running(cancellation_);
    store_elements(draw, elements_, chain_.state);
    domain_.relabel_state(chain_.state);
    return evaluator_.load_coordinates();
  }

  // The density at the chain's state, summed over the permutations of nearly exchangeable components.
  double compute_summed_log_density() {
    double log_density = evaluator_.compute_log_density();
    for (PermutationSum& sum : permutation_sums_) log_density += sum.compute_log_ratio();
    return log_density;
  }

  // In the far tails, where a value rounds onto its bound, the density may be NaN; it is negligible there.
  double compute_log_density(const MatrixXd& points, Eigen::Index j) {
    require_running(cancellation_);
    std::copy_n(points.col(j).data(), points.rows(), evaluator_.get_coordinates().begin());
    evaluator_.write_back_elements();
    const double value = domain_.relabel_state(chain_.state) ? -kInfinity : compute_summed_log_density();
    return std::isfinite(value) ? value : -kInfinity;
  }

  const IndexList& elements_;
  const FundamentalDomain& domain_;
  ChainState& chain_;
  const Cancellation& cancellation_;
  DensityEvaluator evaluator_;
  std::vector<PermutationSum> permutation_sums_;
};

}  // namespace

MarginalLikelihoodEstimator::MarginalLikelihoodEstimator(Problem& problem, const Observations& observations)
    : problem_(problem) {
  constexpr std::size_t kMaxElements = 10'000;
  if (const Relation* prior = problem.find_improper_prior(collect_elements(problem.joint.latents))) {
    rejection_ = fmt::format(
        "the prior of {} ({}) is improper, so the marginal likelihood has an arbitrary constant. Give it a proper "
        "prior",
        problem.model.variables[prior->variable].name, prior->span.format_location());
    return;
  }
  normalise_priors(observations);
  if (rejection_.empty()) normalise_confined_prior();
  if (!rejection_.empty()) return;
  CollapsedJoint collapsed = marginalise_all_discrete(problem.joint);
  if (problem.options.approach != Approach::Gibbs && problem.options.approach != Approach::Nuts) {
    marginalise_conjugate_effects(collapsed, problem.state_allocator);
    marginalise_normal_block(collapsed, problem.state_allocator);
  }
  collapsed_joint_ = std::move(collapsed.joint);
  if (const std::size_t count = get_required_elements().size(); count > kMaxElements)
    rejection_ = fmt::format("{} parameters have no closed form, which is too many for bridge sampling", count);
}

// On a parameter, I(,) denotes a truncated prior without its normalising constant.
void MarginalLikelihoodEstimator::normalise_priors(const Observations& observations) {
  const Model& model = problem_.model;
  for (std::size_t k = 0; k < model.relations.size(); ++k) {
    const Relation& relation = model.relations[k];
    if (!has_unnormalised_truncation(relation)) continue;
    const auto table = std::ranges::find(observations.tables, k, &Observations::Table::source);
    const IndexLookup censored(table == observations.tables.end() ? IndexList() : table->rows);
    const IndexList rows = IndexList::find_all(
        relation.row_count, [&](std::size_t i) { return censored(static_cast<Position>(i)) == kInvalidIndex; });
    if (rows.empty()) continue;
    const Expr mass = sum_rows(build_log_truncation_mass(take_rows(relation, rows)), rows.size());
    if (!find_read_elements({&mass, 1}).empty()) {
      rejection_ = fmt::format(
          "I(,) leaves the prior of {} ({}) with a total mass that depends on other parameters. Write T(,) if it is "
          "truncated",
          model.variables[relation.variable].name, relation.span.format_location());
      return;
    }
    log_prior_mass_ += evaluate(mass, State());
  }
}

void MarginalLikelihoodEstimator::normalise_confined_prior() {
  const ValidPriorMass mass = estimate_valid_prior_mass(problem_, problem_.options.seed);
  log_prior_mass_ += mass.log_value;
  prior_mass_error_ = mass.standard_error;
  if (!std::isfinite(mass.log_value)) {
    rejection_ =
        "invalid arguments confine its prior to a region whose probability could not be estimated. Write priors that "
        "give only valid arguments, as with sort() or Truncated()";
  }
}

MarginalLikelihood MarginalLikelihoodEstimator::compute_estimate(const PosteriorSample& sample) const {
  if (!rejection_.empty()) return {.rejection = rejection_};
  MarginalLikelihood result{MarginalLikelihoodMethod::Exact, sample.get_posterior().log_evidence, 0};
  if (std::isnan(result.log_value)) {
    if (collapsed_joint_.latents.empty()) {
      result.log_value = evaluate(replace_nan_with_log_zero(sum_merged_factors(collapsed_joint_.factors)),
                                  State(problem_.state_allocator.end));
    } else {
      result = run_bridge_sampling(sample);
    }
  }
  result.log_value -= log_prior_mass_;
  result.standard_error = std::hypot(result.standard_error, prior_mass_error_);
  return result;
}

// The proposal is fitted to the first half of each chain, and the estimate uses the second half.
MarginalLikelihood MarginalLikelihoodEstimator::run_bridge_sampling(const PosteriorSample& sample) const {
  constexpr std::size_t kMinDraws = 200;
  const std::size_t half_length = sample.get_iteration_count() / 2;
  if (2 * half_length * sample.get_chain_count() < kMinDraws)
    return {.rejection = fmt::format("bridge sampling needs at least {} draws. Raise --draws", kMinDraws)};
  const auto density = make_transformed_density(collapsed_joint_.latents, collapsed_joint_.factors,
                                                CoordinateKind::Noncentred, false, problem_.state_allocator);
  const IndexList& elements = density->transform.elements;
  ChainState chain(problem_.state_allocator.end, problem_.options.seed, 2 * kFirstAuxiliaryStream);
  Points fitting_draws;
  Points estimation_draws;
  for (std::size_t k = 0; k < sample.get_chain_count() * 2 * half_length; ++k) {
    const std::size_t iteration = k % (2 * half_length);
    sample.restore_draw(k / (2 * half_length), iteration, elements, chain.state);
    load_elements(chain.state, elements,
                  (iteration < half_length ? fitting_draws : estimation_draws).emplace_back(elements.size()));
  }
  const std::optional<FundamentalDomain> domain =
      FundamentalDomain::create(problem_.joint, collapsed_joint_, fitting_draws, chain.state);
  if (!domain)
    return {.rejection = "the permutations of its exchangeable components cannot be counted. Order them by a prior"};
  BridgeSampler bridge(*density, *domain, chain, problem_.options.cancellation);
  bridge.adapt_coordinates(fitting_draws);
  const std::optional<BridgeProposal> proposal =
      fit_bridge_proposal(bridge.compute_coordinates(fitting_draws), collapsed_joint_, problem_.state_allocator);
  const BridgeEstimate estimate =
      proposal ? bridge.compute_estimate(*proposal, estimation_draws, sample.get_chain_count()) : BridgeEstimate{};
  if (!std::isfinite(estimate.log_marginal_likelihood + estimate.standard_error)) {
    return {.rejection = fmt::format("bridge sampling found no proposal close enough to the posterior of its {} "
                                     "parameters. More --draws may help",
                                     elements.size())};
  }
  return {MarginalLikelihoodMethod::Bridge, estimate.log_marginal_likelihood + domain->compute_log_permutation_count(),
          estimate.standard_error};
}

}  // namespace conjux
