#include "runtime/inference/exact.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "runtime/inference/enumeration.hpp"
#include "runtime/inference/normal_scale.hpp"
#include "runtime/inference/scalar_quadrature.hpp"

namespace conjux {
namespace {

// For each update, the others on which its conditional depends.
std::vector<std::set<std::size_t>> find_update_dependencies(const std::vector<Update>& updates,
                                                            std::size_t element_count) {
  std::vector<Position> owner(element_count, kInvalidIndex);
  for (std::size_t k = 0; k < updates.size(); ++k) {
    for (std::size_t i = 0; i < updates[k].elements.size(); ++i)
      owner[updates[k].elements[i]] = static_cast<Position>(k);
  }
  std::vector<std::set<std::size_t>> dependencies(updates.size());
  for (std::size_t k = 0; k < updates.size(); ++k) {
    const IndexList read_elements = find_conditioning_elements(updates[k]);
    for (std::size_t i = 0; i < read_elements.size(); ++i) {
      const Position other = owner[read_elements[i]];
      if (other != kInvalidIndex && static_cast<std::size_t>(other) != k &&
          (i == 0 || other != owner[read_elements[i - 1]]))
        dependencies[k].insert(other);
    }
  }
  return dependencies;
}

std::optional<Solution> solve_independent_blocks(const Problem& problem, const std::vector<Update>& updates) {
  const std::shared_ptr<ChainState> chain = draw_once(problem, updates);
  const double log_marginal_likelihood = chain ? compute_log_marginal_likelihood(problem, updates, chain->state) : kNaN;
  if (!std::isfinite(log_marginal_likelihood)) return std::nullopt;
  return Solution{{.sweep = updates}, log_marginal_likelihood, [updates, chain](const IndexList& requested) {
                    ExactMarginals result;
                    for (const Update& update : updates) add_exact_marginals(update, chain->state, requested, result);
                    return result;
                  }};
}

Rejection explain_rejection(const Problem& problem, const std::vector<Update>& updates,
                            const std::vector<std::set<std::size_t>>& dependencies) {
  const auto get_source_span = [&](const Update& update) {
    return problem.dependency_graph.find_relation(update.elements[0])->span;
  };
  for (const Update& update : updates) {
    if (update.closed_form) continue;
    return {fmt::format("the conditional of {} is no known family, and it is not the one variable that could be "
                        "integrated numerically",
                        fmt::join(update.step.variables, ", ")),
            get_source_span(update)};
  }
  for (std::size_t k = 0; k < updates.size(); ++k) {
    if (dependencies[k].empty()) continue;
    return {fmt::format("{} and {} depend on each other, and neither can be integrated out",
                        fmt::join(updates[k].step.variables, ", "),
                        fmt::join(updates[*dependencies[k].begin()].step.variables, ", ")),
            get_source_span(updates[k])};
  }
  return {"its closed form could not be evaluated", updates.empty() ? Span{} : get_source_span(updates[0])};
}

}  // namespace

std::shared_ptr<ChainState> draw_once(const Problem& problem, std::span<const Update> updates) {
  const auto chain = std::make_shared<ChainState>(problem.state_allocator.end, 1, 0);
  for (const Update& update : updates) update.make_kernel(*chain)->run_step();
  return chain->failure_count == 0 ? chain : nullptr;
}

double compute_log_marginal_likelihood(const Problem& problem, std::span<const Update> updates, const State& state) {
  Expr log_ratio = sum_merged_factors(problem.joint.factors);
  for (const Update& update : updates) log_ratio -= update.closed_form->build_log_conditional();
  return evaluate(log_ratio, state);
}

std::variant<Solution, Rejection> find_exact_solution(Problem& problem, const std::vector<Update>& gibbs) {
  const auto dependencies = find_update_dependencies(gibbs, problem.model.element_count);
  // Whether every other update has a closed form that depends only on update `hub`.
  const auto is_hub = [&](std::size_t hub) {
    for (std::size_t k = 0; k < gibbs.size(); ++k) {
      if (k != hub && (!gibbs[k].closed_form || dependencies[k].size() > dependencies[k].count(hub))) return false;
    }
    return true;
  };
  if (is_hub(gibbs.size())) {
    if (auto solution = solve_independent_blocks(problem, gibbs)) return std::move(*solution);
  }
  std::vector<std::pair<LatentVariable, std::vector<Update>>> hubs;
  for (std::size_t k = 0; k < gibbs.size() && hubs.size() < 2; ++k) {
    const auto latent = std::ranges::find(problem.joint.latents, gibbs[k].elements, &LatentVariable::elements);
    if (latent == problem.joint.latents.end() || latent->elements.size() != get_shape_size(latent->shape) || !is_hub(k))
      continue;
    std::vector<Update>& inner = hubs.emplace_back(*latent, gibbs).second;
    inner.erase(inner.begin() + static_cast<std::ptrdiff_t>(k));
  }
  for (const auto& [outer, inner] : hubs) {
    if (auto solution = solve_normal_scale(problem, outer, inner)) return std::move(*solution);
  }
  for (const auto& [outer, inner] : hubs) {
    if (auto solution = outer.is_elementwise() ? solve_by_scalar_quadrature(problem, outer, inner) : std::nullopt)
      return std::move(*solution);
  }
  if (auto solution = solve_by_enumeration(problem)) return std::move(*solution);
  return explain_rejection(problem, gibbs, dependencies);
}

}  // namespace conjux
