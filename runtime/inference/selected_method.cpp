#include "runtime/inference/selected_method.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "lang/error.hpp"
#include "runtime/diagnostics/heavy_tails.hpp"
#include "runtime/diagnostics/statistics.hpp"
#include "runtime/inference/derived.hpp"
#include "runtime/inference/enumeration.hpp"
#include "runtime/inference/exact.hpp"
#include "runtime/inference/index_check.hpp"
#include "runtime/inference/laplace.hpp"
#include "runtime/inference/large_shapes.hpp"
#include "runtime/inference/prior_mass.hpp"
#include "runtime/inference/propriety.hpp"
#include "runtime/planner/planner.hpp"
#include "runtime/problem/family_checks.hpp"
#include "runtime/problem/index_bounds.hpp"
#include "runtime/problem/initial_values.hpp"
#include "runtime/problem/support.hpp"
#include "runtime/sampling/gibbs.hpp"
#include "runtime/types/tuning/approximations.hpp"

namespace conjux {

SelectedMethod::SelectedMethod(const Model& model, const InferenceOptions& options, const OutputRequest& request,
                               const Cancellation& cancellation)
    : is_normalised_(require_normalised(model, 1)),
      problem_(model, options.problem, request.monitors),
      options_(options),
      request_(request) {
  problem_.options.cancellation = cancellation;
  posterior_.seed = options.problem.seed;
  posterior_.support_intervals = compute_support_intervals(problem_);
  require_indices_in_bounds(problem_);
  require_proper_posterior(problem_, is_normalised_);
  select_method();
  describe_plan();
}

const Solution* SelectedMethod::get_solution() const {
  return options_.problem.approach == Approach::Laplace ? &laplace_->solution : exact_ ? &*exact_ : nullptr;
}

PlannerOptions SelectedMethod::make_planner_options() const {
  const ChainOptions& chains = options_.chains;
  return {.chain_count = chains.chain_count,
          .draw_count = chains.draw_count,
          .thin = chains.thin,
          .budget_seconds = chains.budget_seconds,
          .computes_diagnostics = request_.needs_summary || !chains.draw_count,
          .raw_labels = options_.raw_labels};
}

std::vector<Update> SelectedMethod::make_gibbs_sweep() {
  const Blocking blocking = options_.problem.approach == Approach::Gibbs ? Blocking::ByVariable : Blocking::Largest;
  return make_gibbs_schedule(problem_.joint.latents, problem_.joint, blocking, problem_.state_allocator,
                             request_.needs_derivations ? &posterior_.candidates : nullptr)
      .value();
}

void SelectedMethod::select_method() {
  const Approach approach = options_.problem.approach;
  const JointDensity& joint = problem_.joint;
  if (approach == Approach::Laplace) laplace_ = fit_laplace(problem_);
  std::vector<Update> gibbs = make_gibbs_sweep();
  if (approach != Approach::Gibbs && approach != Approach::Nuts) {
    auto result = find_exact_solution(problem_, gibbs);
    if (auto* solution = std::get_if<Solution>(&result)) {
      exact_ = std::move(*solution);
      validate_domain_constraints(problem_);
      check_for_large_shape(problem_, *exact_);
    } else if (approach == Approach::Exact) {
      const Rejection& rejection = std::get<Rejection>(result);
      throw Error(rejection.span, "there is no exact posterior: " + rejection.reason,
                  "Omit --method exact to sample it by MCMC.");
    }
  }
  if (get_solution() == nullptr && !joint.latents.empty())
    mcmc_plan_ = select_sampling_plan(problem_, make_planner_options(), std::move(gibbs));
  posterior_.method = approach == Approach::Laplace ? Method::Laplace : exact_ ? Method::Exact : Method::Mcmc;
}

void SelectedMethod::replace_plan(const Cancellation& cancellation) {
  problem_.options.cancellation = cancellation;
  posterior_.candidates.clear();
  const StateAllocator initial_allocator = problem_.state_allocator;
  try {
    mcmc_plan_ = select_sampling_plan(problem_, make_planner_options(), make_gibbs_sweep(), true);
  } catch (const Cancelled&) {
    problem_.state_allocator = initial_allocator;
    throw;
  }
  mcmc_plan_.notes.emplace_back("A first run with a faster sampler failed its diagnostics, and was discarded.");
  describe_plan();
}

void SelectedMethod::describe_plan() {
  output_plan_ = make_output_plan(problem_, get_plan());
  if (posterior_.method != Method::Laplace)
    rounding_counters_ = refine_boundary_draws(problem_, get_plan(), output_plan_);
  // Draws that have been streamed cannot be discarded.
  if (posterior_.method == Method::Mcmc && !request_.stream) add_large_shape_monitor(problem_, output_plan_);
  posterior_.schedule = describe_schedule(problem_, get_plan(), output_plan_, request_.needs_derivations);
  if (posterior_.method != Method::Mcmc) posterior_.candidates.clear();
  if (request_.needs_derivations) std::ranges::copy(get_plan().candidates, std::back_inserter(posterior_.candidates));
  posterior_.notes = problem_.quantities.notes;
  std::ranges::copy(get_plan().notes, std::back_inserter(posterior_.notes));
  if (!is_normalised_) {
    posterior_.notes.emplace_back(
        "A distribution that the model defines does not integrate to 1. The posterior is not affected, but there is "
        "no marginal likelihood; `check` says which.");
  }
  for (const RelabellingReference& reference : output_plan_.relabelling_references) {
    posterior_.notes.push_back(
        reference.symmetry.elements.empty()
            ? fmt::format("The elements of {} matter only once sorted, so each draw gives them in order.",
                          reference.symmetry.name)
            : fmt::format(
                  "The components that {} chooses between are exchangeable, so each draw is relabelled to match "
                  "the others' allocations. --raw-labels keeps them as sampled.",
                  reference.symmetry.name));
  }
  if (get_plan().sweeps_per_iteration > 1 && request_.needs_derivations)
    posterior_.notes.push_back(
        fmt::format("A sweep is cheap, so each iteration makes {} of them.", get_plan().sweeps_per_iteration));
}

void SelectedMethod::compute_marginals() {
  require_posterior_indices_in_bounds(problem_);
  problem_.options.cancellation.throw_if_requested();  // that check may have been cut short
  const bool is_exact = posterior_.method == Method::Exact && request_.needs_summary;
  const std::vector<UnivariateQuantity> functions =
      is_exact ? find_univariate_quantities(problem_) : std::vector<UnivariateQuantity>{};
  if (request_.needs_summary) exact_marginals_ = compute_exact_marginals(get_requested_elements(functions));
  for (const Position element : problem_.quantities.elements) {
    const auto entry = exact_marginals_.find(element);
    marginals_.push_back(entry != exact_marginals_.end() ? std::optional(entry->second.marginal) : std::nullopt);
  }
  if (is_exact) add_derived_marginals(functions);
}

bool SelectedMethod::has_all_marginals() const {
  return std::ranges::all_of(marginals_, [](const std::optional<Marginal>& marginal) { return marginal.has_value(); });
}

IndexList SelectedMethod::get_requested_elements(std::span<const UnivariateQuantity> functions) const {
  std::vector<Position> elements = problem_.quantities.elements;
  for (const UnivariateQuantity& function : functions) elements.push_back(function.element);
  std::erase(elements, kInvalidIndex);
  return elements.empty() ? IndexList() : find_unique(IndexList(std::move(elements))).values;
}

ExactMarginals SelectedMethod::compute_exact_marginals(const IndexList& requested) const {
  ExactMarginals exact_marginals =
      get_solution() != nullptr ? get_solution()->compute_marginals(requested) : ExactMarginals{};
  for (const Update& update : output_plan_.forward_updates) {
    if (find_read_elements(update.factors).empty())
      add_exact_marginals(update, State(problem_.model.element_count), requested, exact_marginals);
  }
  return exact_marginals;
}

void SelectedMethod::add_derived_marginals(std::span<const UnivariateQuantity> functions) {
  const auto set_if_missing = [&](std::size_t column, std::optional<Marginal> marginal) {
    if (!marginals_[column]) marginals_[column] = std::move(marginal);
  };
  for (const UnivariateQuantity& function : functions) {
    if (exact_marginals_.contains(function.element))
      set_if_missing(function.column, compute_derived_marginal(function, exact_marginals_.at(function.element)));
  }
  if (has_all_marginals()) return;
  const std::vector<Marginal> enumerated = enumerate_marginals(problem_, exact_->log_marginal_likelihood);
  for (std::size_t column = 0; column < enumerated.size(); ++column) set_if_missing(column, enumerated[column]);
}

void SelectedMethod::complete_posterior(Posterior& posterior) {
  problem_.options.cancellation = {};  // a cancelled run is summarised too
  for (const auto& counter : rounding_counters_) {
    if (!counter->is_excessive()) continue;
    posterior.warnings.push_back(counter->warning);
    posterior.trustworthy = false;
  }
  for (std::size_t k = 0; k < posterior.variables.size(); ++k) {
    if (marginals_[k]) posterior.variables[k] = *marginals_[k];
    posterior.variables[k].name = problem_.quantities.columns[k].name;
  }
  if (is_direct() && is_normalised_ && std::ranges::none_of(problem_.model.relations, has_unnormalised_truncation) &&
      problem_.find_improper_prior(collect_elements(problem_.joint.latents)) == nullptr && !is_prior_confined(problem_))
    posterior.log_evidence = get_solution()->log_marginal_likelihood;
  if (!request_.needs_summary) return;
  if (options_.problem.approach == Approach::Laplace) laplace_->diagnose_fit(posterior);
  if (exact_) compare_approximations(posterior);
  if (request_.monitors.needs_dic) add_dic(posterior);
  add_heavy_tail_note(posterior.variables, posterior.notes);
}

void SelectedMethod::compare_approximations(Posterior& posterior) {
  const Approach approach = options_.problem.approach;
  const IndexList latent_elements = collect_elements(problem_.joint.latents);
  IndexList elements = latent_elements.take(find_indices_in(latent_elements, get_requested_elements()));
  if (elements.empty() ||
      (latent_elements.size() > 1 && approach != Approach::Laplace && approach != Approach::Moments))
    return;
  elements = elements.take(
      IndexList::make_identity(std::min(elements.size(), kDefaultApproximationTuning.max_compared_elements)));
  try {
    if (!laplace_) laplace_ = fit_laplace(problem_);
  } catch (const Error&) {
    laplace_.reset();  // the moments may still be matched
  }
  const ExactMarginals normals = laplace_ ? laplace_->solution.compute_marginals(elements) : ExactMarginals{};
  const ExactMarginals exact = approach == Approach::Laplace ? exact_->compute_marginals(elements) : exact_marginals_;
  for (const auto& [element, exact_marginal] : exact) {
    if (exact_marginal.density.is_discrete || IndexLookup(elements)(element) == kInvalidIndex) continue;
    const Marginal& marginal = exact_marginal.marginal;
    MarginalApproximations entry{problem_.model.format_address_name(element)};
    if (const auto normal = normals.find(element); normal != normals.end())
      entry.approximations.push_back(compare_with_normal(exact_marginal, Method::Laplace, normal->second.marginal.mean,
                                                         normal->second.marginal.sd));
    if (std::isfinite(marginal.sd))
      entry.approximations.push_back(compare_with_normal(exact_marginal, Method::Moments, marginal.mean, marginal.sd));
    // Omit the comparison if the posterior is itself normal, or has no smooth mode.
    const bool is_requested = approach == Approach::Laplace || approach == Approach::Moments;
    if (entry.approximations.empty() ||
        (!is_requested && (!laplace_ || entry.approximations[0].total_variation < 1e-6)))
      continue;
    double lower = marginal.curve.lower;
    double upper = marginal.curve.upper;
    for (const Approximation& normal : entry.approximations) {
      lower = std::min(lower, normal.mean - 3 * normal.sd);
      upper = std::max(upper, normal.mean + 3 * normal.sd);
    }
    entry.exact = tabulate_density(exact_marginal.density, lower, upper, kDefaultApproximationTuning.curve_point_count);
    posterior.approximations.push_back(std::move(entry));
  }
}

// `add_dic_penalty` completes it, from a further run.
void SelectedMethod::add_dic(Posterior& posterior) {
  const std::size_t column = add_deviance(problem_.model, problem_.quantities);
  if (column >= posterior.variables.size()) return;
  const Marginal& deviance = posterior.variables[column];
  posterior.dic = {.mean_deviance = deviance.mean};
}

}  // namespace conjux
