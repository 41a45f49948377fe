#include "runtime/mcmc/enumeration.hpp"

#include <fmt/format.h>

#include <cmath>

#include "runtime/derivation/derivation.hpp"
#include "runtime/diagnostics/statistics.hpp"
#include "runtime/mcmc/direct_draw.hpp"

namespace conjux {
namespace {

DistributionReader make_probability_reader(const EnumerationWeights& enumeration, const State& state,
                                           const IndexList& indices) {
  const FiniteSupport& values = enumeration.get_support();
  const Column weights{take_rows(enumeration.make_table(), indices).cells, indices.size() * values.count};
  return [values, indices, evaluator = std::make_shared<Evaluator>(Program({weights}), state)] {
    evaluator->run();
    std::vector<std::optional<ScalarDistribution>> distributions;
    for (std::size_t i = 0; i < indices.size(); ++i) {
      const auto log_weights = (*evaluator)[0].subspan(i * values.count, values.count);
      const double log_total = log_sum_exp(log_weights);
      ScalarDistribution distribution{.lower = values.first.at(indices[i])};
      for (const double log_weight : log_weights)
        distribution.probabilities.push_back(std::exp(log_weight - log_total));
      distributions.emplace_back(std::move(distribution));
    }
    return distributions;
  };
}

}  // namespace

Update make_enumeration_update(const LatentVariable& latent, const EnumerationWeights& enumeration,
                               const std::vector<Factor>& factors) {
  const FiniteSupport& values = enumeration.get_support();
  const std::size_t element_count = latent.elements.size();
  std::string reason = fmt::format("It has {} possible values, which are enumerated.", values.count);
  if (element_count > 1)
    reason +=
        fmt::format(" Its {} elements are conditionally independent, so all are drawn in one pass.", element_count);
  if (enumeration.uses_cumulative_sums())
    reason += " Each observation changes sides once, so the log probabilities are cumulative sums.";
  const auto build_log_conditional = [=] {
    return sum_merged_factors(factors) - sum_rows(enumeration.make_log_normaliser(), element_count);
  };
  return {.step = {{latent.name},
                   "enumeration",
                   values.count == 2 && values.first.equals(0) ? "Bernoulli" : "Categorical",
                   reason},
          .elements = latent.elements,
          .factors = factors,
          .make_kernel = make_direct_draw_factory({{enumeration.make_draw(), latent.elements}}),
          .closed_form =
              ClosedForm{
                  build_log_conditional, std::bind_front(make_probability_reader, enumeration),
                  [=] { return std::vector<Factor>{{enumeration.make_log_normaliser(), element_count, latent.span}}; }},
          .add_derivation = [=](const Model& model,
                                Step& step) { derive_enumeration(model, latent, enumeration, factors, step); },
          .make_subset_update =
              [=](const IndexList& indices) {
                const LatentVariable subset = latent.select_elements(indices);
                ElementSet element_set(subset.elements);
                const std::vector<Factor> subset_factors =
                    JointDensity{.factors = factors}.select_factors_reading(element_set);
                return make_enumeration_update(
                    subset, {subset, {take(values.first, indices), values.count}, subset_factors}, subset_factors);
              }};
}

Update make_forest_update(std::span<const LatentVariable> latents, const DiscreteForest& forest) {
  return {
      .step =
          {collect_names(latents), "forward-backward", "Categorical",
           "Its elements are linked in chains, which are drawn jointly by forward filtering and backward sampling."},
      .elements = forest.get_elements(),
      .factors = forest.get_factors(),
      .make_kernel = make_direct_draw_factory({{forest.make_draw(), forest.get_elements()}}),
      .closed_form = ClosedForm{
          [forest] { return sum_merged_factors(forest.get_factors()) - forest.make_log_normaliser(); },
          {},
          [forest, span = latents[0].span] { return std::vector<Factor>{{forest.make_log_normaliser(), 1, span}}; }},
      .add_derivation = [forest](const Model& model, Step& step) {
        derive_density(model, forest.get_factors(), step);
      }};
}

}  // namespace conjux
