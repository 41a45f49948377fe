// The choice between an exact posterior, a Laplace approximation and MCMC, and all results that need no draws.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "runtime/inference/boundary_draws.hpp"
#include "runtime/inference/derived.hpp"
#include "runtime/inference/infer.hpp"
#include "runtime/inference/laplace.hpp"
#include "runtime/planner/planner.hpp"

namespace conjux {

class SelectedMethod {
 public:
  // The arguments must outlive this object. Throws Error, LargeShapeReached, or Cancelled on `cancellation`.
  SelectedMethod(const Model& model, const InferenceOptions& options, const OutputRequest& request,
                 const Cancellation& cancellation);

  // Call once, before the summary or `has_all_marginals`. Throws Cancelled on the constructor's `cancellation`.
  void compute_marginals();
  // Replaces an MCMC plan that the stopping rule abandoned. If it throws Cancelled, it can be called again.
  void replace_plan(const Cancellation& cancellation);

  [[nodiscard]] const Problem& get_problem() const { return problem_; }
  [[nodiscard]] const Plan& get_plan() const { return is_direct() ? get_solution()->plan : mcmc_plan_; }
  [[nodiscard]] const OutputPlan& get_output_plan() const { return output_plan_; }
  // The method, the schedule and the notes.
  [[nodiscard]] const Posterior& get_description() const { return posterior_; }
  // Whether each sweep is an independent draw.
  [[nodiscard]] bool is_direct() const { return get_solution() != nullptr; }
  [[nodiscard]] bool has_all_marginals() const;

  // Replaces summaries of draws by exact marginals where they exist, and adds the other requested results.
  void complete_posterior(Posterior& posterior);

 private:
  [[nodiscard]] const Solution* get_solution() const;
  [[nodiscard]] PlannerOptions make_planner_options() const;
  std::vector<Update> make_gibbs_sweep();
  void select_method();
  void describe_plan();
  [[nodiscard]] IndexList get_requested_elements(std::span<const UnivariateQuantity> functions = {}) const;
  [[nodiscard]] ExactMarginals compute_exact_marginals(const IndexList& requested) const;
  void add_derived_marginals(std::span<const UnivariateQuantity> functions);
  void compare_approximations(Posterior& posterior);
  void add_dic(Posterior& posterior);

  bool is_normalised_;
  Problem problem_;
  const InferenceOptions& options_;
  const OutputRequest& request_;
  std::optional<Solution> exact_;
  std::optional<LaplaceFit> laplace_;
  Plan mcmc_plan_;
  OutputPlan output_plan_;
  RoundingCounters rounding_counters_;
  Posterior posterior_;
  ExactMarginals exact_marginals_;
  std::vector<std::optional<Marginal>> marginals_;  // for each monitored quantity
};

}  // namespace conjux
