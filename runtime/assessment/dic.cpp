#include "runtime/assessment/dic.hpp"

#include <algorithm>
#include <cmath>
#include <memory>
#include <vector>

#include "runtime/assessment/posterior_sample.hpp"
#include "runtime/assessment/predictive.hpp"
#include "runtime/expr/context.hpp"
#include "runtime/mcmc/forward.hpp"

namespace conjux {
namespace {

// The divergence is the mean log likelihood ratio of replicated observations, so it needs no formula for each family.
// It is averaged over both directions, whose errors largely cancel.
double estimate_divergence(const Model& replicated_model, std::span<const Relation> replicas,
                           const IndexList& parameters, const PosteriorSample& sample, std::uint64_t seed) {
  constexpr std::size_t kMaxPairCount = 20'000;
  constexpr double kMaxExtraCostNs = 5e7;
  const DependencyGraph graph(replicated_model);
  ChainState chain(replicated_model.element_count, seed, 2 * kFirstAuxiliaryStream);
  std::vector<std::unique_ptr<TransitionKernel>> kernels;
  Expr log_likelihood = 0;
  for (const Relation& replica : replicas) {
    kernels.push_back(make_forward_update(replicated_model, graph, replica, replicated_model.get_addresses(replica))
                          .make_kernel(chain));
    log_likelihood += sum_rows(replica.build_log_density(), replica.row_count);
    for (const BoundConstraint& constraint : replica.collect_bound_constraints()) {
      const Requirement& requirement = constraint.requirement;
      if (!constraint.is_on_value || is_always_satisfied(requirement, graph)) continue;
      const Column is_satisfied = map(requirement.low, requirement.high, less_equal).to_column();
      log_likelihood += sum_rows(log(is_satisfied.values), is_satisfied.size);
    }
  }
  Evaluator evaluator(Program({{log_likelihood, 1}}), chain.state);
  const std::size_t iteration_count = sample.get_iteration_count();
  const std::size_t draw_count = sample.get_chain_count() * iteration_count;
  const auto restore_draw = [&](std::size_t draw) {
    sample.restore_draw(draw % draw_count / iteration_count, draw % iteration_count, parameters, chain.state);
  };
  const auto simulate_log_ratio = [&](std::size_t source, std::size_t other) {
    restore_draw(source);
    for (const auto& kernel : kernels) kernel->run_step();
    evaluator.run();
    const double source_log_likelihood = evaluator[0][0];
    restore_draw(other);
    evaluator.run();
    return source_log_likelihood - evaluator[0][0];
  };
  // The two draws of a pair are in different chains, or far apart in a single chain.
  double total = 0;
  std::size_t pair_count = 0;
  for (; pair_count < draw_count / 2 || (pair_count < kMaxPairCount && chain.cost_ns < kMaxExtraCostNs); ++pair_count) {
    const std::size_t other = pair_count + draw_count / 2 + pair_count / draw_count % (draw_count / 4 + 1);
    total += simulate_log_ratio(pair_count, other) + simulate_log_ratio(other, pair_count);
  }
  return total / static_cast<double>(2 * pair_count);
}

}  // namespace

void add_dic_penalty(const Model& model, InferenceOptions options, Posterior& posterior) {
  constexpr std::size_t kMaxValues = 20'000'000;
  constexpr std::size_t kMinIterationCount = 10;
  constexpr std::size_t kExactIterationCount = 2500;
  if (!posterior.dic || options.problem.cancellation.is_requested()) return;
  const ExprScope scope(make_expr_context(model.context));
  const auto is_replicated = [](const Relation& relation) {
    return relation.status == ObservationStatus::Observed && can_replicate(relation);
  };
  std::vector<Expr> arguments;
  Model replicated_model = model;
  for (const Relation& relation : model.relations) {
    if (!is_replicated(relation)) continue;
    for (const Array& input : collect_inputs(relation)) arguments.push_back(input.cells);
  }
  const IndexList parameters = find_read_elements(arguments);
  posterior.dic->penalty = 0;
  if (parameters.empty()) return;

  // As in the deviance, a partly observed vector is left out.
  add_predictive_variables(replicated_model);
  std::vector<Relation> replicas(replicated_model.relations.begin() + std::ssize(model.relations),
                                 replicated_model.relations.end());
  std::erase_if(replicas, [&](const Relation& replica) {
    return std::ranges::none_of(model.relations, [&](const Relation& relation) {
      return is_replicated(relation) && relation.span.begin == replica.span.begin &&
             relation.elements == replica.elements;
    });
  });

  // The run did not keep the draws of every parameter, so it is repeated, and thinned further if they are many.
  const bool is_mcmc = posterior.method == Method::Mcmc && posterior.draws.get_iteration_count() > 0;
  const std::size_t run_length = is_mcmc ? posterior.draws.get_iteration_count() : kExactIterationCount;
  const std::size_t iteration_count =
      std::max(kMinIterationCount, std::min(run_length, kMaxValues / (parameters.size() * options.chains.chain_count)));
  options.chains.draw_count = iteration_count;
  options.chains.thin = is_mcmc ? posterior.thin * std::max<std::size_t>(1, run_length / iteration_count) : 1;
  const PosteriorSample sample(model, parameters, options);
  posterior.dic->penalty = estimate_divergence(replicated_model, replicas, parameters, sample, options.problem.seed);
  if (std::isfinite(posterior.dic->penalty)) return;
  posterior.dic->penalty = kUndefined;
  posterior.notes.emplace_back(
      "DIC has no penalty: pD is infinite, as the support of an observation depends on a parameter. Use 'conjux "
      "compare'.");
}

}  // namespace conjux
