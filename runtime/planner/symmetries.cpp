#include "runtime/planner/symmetries.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>

#include "runtime/types/tuning/symmetry.hpp"

namespace conjux {
namespace {

using Order = std::vector<std::size_t>;  // for each reported component, the component of the reference

std::vector<State> draw_test_states(const Problem& problem, const Plan& gibbs) {
  std::vector<State> states;
  for (std::size_t k = 0; k < 2; ++k) {
    ChainState chain(problem.state_allocator.end, problem.options.seed, kFirstAuxiliaryStream - 1 - k);
    gibbs.initialise_chain(chain, k);
    // One sweep separates any equal initial values.
    for (const Update& update : gibbs.sweep) update.make_kernel(chain)->run_step();
    states.push_back(std::move(chain.state));
  }
  Random random(1, kFirstAuxiliaryStream);
  for (std::size_t copy = 0; copy < kDefaultSymmetryTuning.random_state_count &&
                             problem.model.element_count <= kDefaultSymmetryTuning.max_randomised_elements;
       ++copy) {
    State state = states[0];
    for (const LatentVariable& latent : problem.joint.latents) {
      const double support_size = latent.range.upper - latent.range.lower + 1;
      for (std::size_t i = 0; i < latent.elements.size() && latent.is_discrete() && std::isfinite(support_size); ++i)
        state[latent.elements[i]] = latent.range.lower + std::floor(support_size * random.uniform());
    }
    states.push_back(std::move(state));
  }
  return states;
}

double get_initial_value(const Model& model, const DataSet& inits, Position address) {
  const Variable& variable = model.get_variable_at(address);
  const auto entry = inits.find(variable.name);
  const auto offset = static_cast<std::size_t>(address - variable.address);
  return entry != inits.end() && offset < entry->second.values.size() ? entry->second.values[offset] : kNaN;
}

Order sort_components(const std::vector<double>& values) {
  Order order(values.size());
  std::ranges::iota(order, 0U);
  std::ranges::stable_sort(order, {}, [&](std::size_t k) { return values[k]; });
  return order;
}

// By the parameter that best separates the components, among those whose initial values differ.
std::optional<Order> find_order_of_initial_parameters(const Model& model, const DataSet& inits,
                                                      const RelabellingReference& reference) {
  std::optional<Order> result;
  double max_separation = -1;
  for (const RelabellingReference::Key& key : reference.keys) {
    std::vector<double> values;
    for (const Position address : key.elements) values.push_back(get_initial_value(model, inits, address));
    if (std::ranges::any_of(values, [](double x) { return std::isnan(x); }) ||
        std::ranges::min(values) == std::ranges::max(values))
      continue;
    const double separation = (std::ranges::max(key.means) - std::ranges::min(key.means)) / (key.sd + 1e-300);
    if (!(separation > max_separation)) continue;
    max_separation = separation;
    const Order ascending = sort_components(key.means);
    result = compute_ranks(values);
    for (std::size_t& component : *result) component = ascending[component];
  }
  return result;
}

// Only if the initial labels agree with the reference far more often than by chance.
std::optional<Order> find_order_of_initial_labels(const Model& model, const DataSet& inits,
                                                  const RelabellingReference& reference) {
  const std::size_t count = reference.symmetry.get_component_count();
  const IndexList& labels = reference.tracked_labels;
  State state(model.element_count);
  for (std::size_t i = 0; i < labels.size(); ++i) {
    state[labels[i]] = get_initial_value(model, inits, labels[i]);
    if (std::isnan(state[labels[i]])) return std::nullopt;
  }
  const Order order = reference.find_permutation(state);
  double matches = 0;
  for (std::size_t i = 0; i < labels.size(); ++i) {
    const auto label = static_cast<std::size_t>(state[labels[i]] - reference.symmetry.first_label);
    matches += reference.allocation_counts[i * count + order[label]];
  }
  const double total = std::reduce(reference.allocation_counts.begin(), reference.allocation_counts.end());
  return 2 * matches > total * (1 + 1 / static_cast<double>(count)) ? std::optional(order) : std::nullopt;
}

Order find_default_order(const State& peak, const IndexList& maximised_elements,
                         const RelabellingReference& reference) {
  const IndexLookup is_maximised(maximised_elements);
  const auto is_before = [&](std::size_t a, std::size_t b) {
    for (const RelabellingReference::Key& key : reference.keys) {
      const bool is_exact = is_maximised(key.elements[a]) != kInvalidIndex;
      const double difference = is_exact ? peak[key.elements[b]] - peak[key.elements[a]] : key.means[b] - key.means[a];
      if (std::abs(difference) >
          (is_exact ? kDefaultSymmetryTuning.peak_tolerance : kDefaultSymmetryTuning.mean_tolerance) * key.sd)
        return difference > 0;
    }
    return !reference.keys.empty() && reference.keys[0].means[a] < reference.keys[0].means[b];
  };
  // An insertion sort, because a comparison with tolerances need not be transitive.
  Order order;
  for (std::size_t k = 0; k < reference.symmetry.get_component_count(); ++k)
    order.insert(std::ranges::find_if(order, [&](std::size_t other) { return is_before(k, other); }), k);
  return order;
}

}  // namespace

Symmetries classify_symmetries(const Problem& problem, std::span<const LabelSymmetry> candidates, const Plan& gibbs,
                               bool raw_labels) {
  Symmetries result;
  const std::vector<LabelSymmetry> unlabelled =
      candidates.empty() ? find_unlabelled_mixtures(problem.joint) : std::vector<LabelSymmetry>{};
  if (candidates.empty() && unlabelled.empty()) return result;
  const std::vector<State> states = draw_test_states(problem, gibbs);

  std::vector<Factor> likelihood = problem.joint.factors;
  std::erase_if(likelihood, [](const Factor& factor) { return !factor.is_likelihood; });
  for (const LabelSymmetry& symmetry : unlabelled) {
    if (is_invariant(std::array{Column{sum_factors(likelihood), 1}}, symmetry, states))
      result.inexact.push_back(symmetry);
  }

  const std::vector<Column>& outputs = problem.quantities.values;
  const IndexList inputs = find_read_elements(outputs);
  const bool has_simulated_output = !IndexList::find_all(inputs.size(), [&](std::size_t i) {
                                       return !problem.has_observed_descendant[inputs[i]];
                                     }).empty();
  for (const LabelSymmetry& symmetry : candidates) {
    if (!is_invariant(std::array{Column{sum_factors(problem.joint.factors), 1}}, symmetry, states)) {
      result.inexact.push_back(symmetry);
      continue;
    }
    result.exact.push_back(symmetry);
    result.affects_output.push_back(!raw_labels && (has_simulated_output || !is_invariant(outputs, symmetry, states)));
  }
  return result;
}

bool order_components(const Problem& problem, const State& peak, const IndexList& maximised_elements,
                      RelabellingReference& reference) {
  if (reference.tracked_labels.empty()) return true;
  std::vector<Order> chosen;
  for (const DataSet& inits : problem.options.inits) {
    std::optional<Order> order = find_order_of_initial_parameters(problem.model, inits, reference);
    if (!order) order = find_order_of_initial_labels(problem.model, inits, reference);
    if (order && !std::ranges::contains(chosen, *order)) chosen.push_back(std::move(*order));
  }
  reference.reorder_components(chosen.size() == 1 ? chosen[0]
                                                  : find_default_order(peak, maximised_elements, reference));
  return chosen.size() <= 1;
}

}  // namespace conjux
