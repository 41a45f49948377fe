#include "runtime/sampling/plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <ranges>

#include "runtime/mcmc/direct_draw.hpp"
#include "runtime/mcmc/forward.hpp"
#include "runtime/types/tuning/output.hpp"

namespace conjux {
namespace {

class RequiredElements {
 public:
  explicit RequiredElements(std::size_t element_count) : is_required_(element_count) {}
  void add_elements(const IndexList& elements) {
    for (std::size_t i = 0; i < elements.size(); ++i) is_required_[elements[i]] = true;
  }
  [[nodiscard]] IndexList find_indices_in(const IndexList& elements) const {
    return IndexList::find_all(elements.size(), [&](std::size_t i) { return is_required_[elements[i]]; });
  }

 private:
  std::vector<bool> is_required_;
};

std::vector<std::string> find_independent_variables(const Problem& problem, const Update& update) {
  if (problem.joint.latents.size() > kDefaultOutputTuning.max_independence_variables || update.factors.empty())
    return {};
  const std::vector<std::string> neighbours =
      problem.model.find_variable_names(concatenate({update.elements, find_conditioning_elements(update)}));
  std::vector<std::string> others = collect_names(problem.joint.latents);
  std::erase_if(others, [&](const std::string& name) { return std::ranges::count(neighbours, name) > 0; });
  return others;
}

// Elements defined by separate statements, such as the first of a Markov chain, have separate formulas.
void add_derivation(const Model& model, const Update& update, Step& step) {
  Step derived = update.step;
  if (update.add_derivation) update.add_derivation(model, derived);
  const auto is_listed = [&](const Formula& formula) { return std::ranges::count(step.formulas, formula) > 0; };
  if (std::ranges::all_of(derived.formulas, is_listed)) return;
  step.formulas.insert(step.formulas.end(), derived.formulas.begin(), derived.formulas.end());
  step.derivation.insert(step.derivation.end(), derived.derivation.begin(), derived.derivation.end());
  if (derived.reason != update.step.reason && step.reason.ends_with(update.step.reason)) {
    step.reason += derived.reason.substr(update.step.reason.size());
  }
}

}  // namespace

IndexList find_conditioning_elements(const Update& update) {
  return update.closed_form && update.closed_form->inputs ? find_read_elements(*update.closed_form->inputs)
                                                          : find_read_elements(update.factors);
}

OutputPlan make_output_plan(const Model& model, const DependencyGraph& graph,
                            const std::vector<bool>& has_observed_descendant, std::span<const Column> values) {
  OutputPlan output_plan{.values = Program({values.begin(), values.end()}), .output_count = values.size()};
  const IndexList read_elements = find_read_elements(values);
  std::vector<bool> is_simulated = graph.find_ancestors(read_elements.take(IndexList::find_all(
      read_elements.size(), [&](std::size_t i) { return !has_observed_descendant[read_elements[i]]; })));
  for (std::size_t element = 0; element < is_simulated.size(); ++element)
    is_simulated[element] = is_simulated[element] && !has_observed_descendant[element];
  for (const Relation& stage : graph.split_into_stages(is_simulated)) {
    require_proper_prior(model, stage);
    output_plan.forward_updates.push_back(make_forward_update(model, graph, stage, model.get_addresses(stage)));
  }
  return output_plan;
}

OutputPlan make_output_plan(const Problem& problem, const Plan& plan) {
  const std::vector<Column>& values = problem.quantities.values;
  OutputPlan output_plan =
      make_output_plan(problem.model, problem.dependency_graph, problem.has_observed_descendant, values);
  RequiredElements required(problem.state_allocator.end);
  required.add_elements(find_read_elements(values));
  for (const Update& update : output_plan.forward_updates) required.add_elements(find_read_elements(update.factors));
  if (const std::vector<IndexedValues>& determined = problem.joint.determined; !determined.empty()) {
    for (const IndexedValues& entry : determined) required.add_elements(find_read_elements({&entry.values, 1}));
    output_plan.forward_updates.insert(output_plan.forward_updates.begin(),
                                       Update{.make_kernel = make_direct_draw_factory(determined)});
  }
  for (const RelabellingReference& reference : plan.relabelling_references) {
    if (!reference.affects_output) continue;
    output_plan.relabelling_references.push_back(reference);
    required.add_elements(reference.tracked_labels);
  }
  for (const auto& update : plan.collapsed_updates | std::views::reverse) {
    const IndexList indices = required.find_indices_in(update.elements);
    if (indices.empty()) continue;
    const bool is_sparse = update.make_subset_update && 2 * indices.size() < update.elements.size();
    output_plan.collapsed_updates.insert(output_plan.collapsed_updates.begin(),
                                         is_sparse ? update.make_subset_update(indices) : update);
    required.add_elements(find_read_elements(output_plan.collapsed_updates[0].factors));
  }
  return output_plan;
}

std::vector<Step> describe_schedule(const Problem& problem, const Plan& plan, const OutputPlan& output_plan,
                                    bool needs_derivations) {
  std::vector<Step> steps;
  std::vector<std::size_t> pass_counts;
  std::map<std::tuple<std::vector<std::string>, std::string, std::string>, std::size_t> step_indices;
  const std::size_t statement_count = problem.model.program->statements.size();
  auto derivations_left =
      static_cast<std::ptrdiff_t>(statement_count > kDefaultOutputTuning.max_derived_statements
                                      ? 0
                                      : kDefaultOutputTuning.derivations_at_max_statements *
                                            kDefaultOutputTuning.max_derived_statements / (statement_count + 1));
  const auto may_derive = [&] { return --derivations_left > 0; };
  const auto add_step = [&](const Update& update, std::string_view prefix) {
    const Step& update_step = update.step;
    if (update_step.variables.empty()) return;
    const auto [position, is_new] =
        step_indices.try_emplace({update_step.variables, update_step.update, update_step.family}, steps.size());
    if (!is_new) {
      if (++pass_counts[position->second] <= kDefaultOutputTuning.max_derived_passes && needs_derivations &&
          may_derive())
        add_derivation(problem.model, update, steps[position->second]);
      return;
    }
    Step& step = steps.emplace_back(update_step);
    pass_counts.push_back(1);
    step.reason.insert(0, prefix);
    if (!needs_derivations) return;
    if (!may_derive()) {
      step.reason += " Its formulas are omitted because the model is too long.";
    } else if (update.add_derivation) {
      update.add_derivation(problem.model, step);
    }
    if (plan.collapsed_updates.empty() && plan.initialise_chain && update_step.update != "forward")
      step.independent_of = find_independent_variables(problem, update);
  };
  for (const Update& update : plan.sweep) add_step(update, "");
  for (const Update& update : plan.collapsed_updates)
    add_step(update,
             "Marginalised out of the other updates, and drawn from its full conditional if the output needs it. ");
  for (const Update& update : output_plan.forward_updates) add_step(update, "");
  for (std::size_t k = 0; k < steps.size(); ++k) {
    if (pass_counts[k] > 1) steps[k].reason += fmt::format(" Its elements take {} such passes.", pass_counts[k]);
  }
  return steps;
}

}  // namespace conjux
