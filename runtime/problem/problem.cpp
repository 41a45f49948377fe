#include "runtime/problem/problem.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "lang/error.hpp"
#include "runtime/mcmc/forward.hpp"
#include "runtime/types/tuning/output.hpp"

namespace conjux {

Problem::Problem(const Model& bound_model, ProblemOptions problem_options, const MonitorOptions& monitors)
    : model(bound_model),
      options(std::move(problem_options)),
      dependency_graph(bound_model),
      has_observed_descendant(find_elements_with_observed_descendants(bound_model, dependency_graph)),
      joint(build_joint_density(bound_model, dependency_graph, has_observed_descendant,
                                options.approach != Approach::Gibbs)),
      state_allocator{bound_model.element_count} {
  quantities = select_quantities(model, dependency_graph, monitors.names, kDefaultOutputTuning.max_default_elements,
                                 monitors.extra_names);
  if (monitors.needs_dic) add_deviance(model, quantities);
}

const Relation* Problem::find_improper_prior(const IndexList& elements) const {
  const IndexLookup lookup(elements);
  for (const LatentVariable& latent : joint.latents) {
    if (!lookup.overlaps(latent.elements)) continue;
    const Relation* prior = dependency_graph.find_relation(latent.elements[0]);
    for (const Distribution& distribution : prior->distribution.branches) {
      if (!distribution.family->proper) return prior;
    }
  }
  return nullptr;
}

void reject_improper_posterior(const Problem& problem, const Relation& prior, const IndexList& elements) {
  throw Error(prior.span,
              fmt::format("the posterior is improper: this prior is flat, and the data do not identify {}",
                          fmt::join(problem.model.find_variable_names(elements), ", ")),
              "Give it a proper prior, or remove a parameter that the data cannot distinguish from another.");
}

}  // namespace conjux
