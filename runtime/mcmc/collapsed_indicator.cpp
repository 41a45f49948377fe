#include "runtime/mcmc/collapsed_indicator.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/analysis/enumeration_weights.hpp"
#include "runtime/analysis/evaluation_cost.hpp"
#include "runtime/analysis/spike_slab_regression.hpp"
#include "runtime/derivation/derivation.hpp"
#include "runtime/mcmc/direct_draw.hpp"
#include "runtime/types/tuning/gibbs.hpp"

namespace conjux {
namespace {

// For each element of `indicator`, the index of the coefficient that it multiplies, or whose prior it selects. Unless
// `is_direct`, the two need only occur within one product.
std::optional<IndexList> match_coefficients(const LatentVariable& indicator, const LatentVariable& coefficient,
                                            std::span<const Factor> factors, bool is_direct) {
  const auto reads_coefficient = [&](const Factor& factor) { return factor.may_read(coefficient.elements); };
  if (coefficient.elements.size() != indicator.elements.size() || std::ranges::none_of(factors, reads_coefficient))
    return std::nullopt;
  ElementSet indicators(indicator.elements);
  ElementSet coefficients(coefficient.elements);
  const auto reads_both = [&](const Expr& e) { return coefficients.is_read_by(e) && indicators.is_read_by(e); };
  std::vector<Column> interactions;
  if (coefficient.prior) interactions.push_back({coefficient.prior->build_log_density(), coefficient.prior->row_count});
  for (const Factor& factor : factors) {
    for (const Expr& node : collect_nodes(factor.value, indicators.get_read_predicate())) {
      if (node->kind != Kind::Select && !node.is(Op::Mul)) continue;
      if (!is_direct || std::ranges::none_of(node->args, reads_both)) interactions.push_back({node, node->row_count});
    }
  }
  std::vector<Position> coefficient_indices(indicators.size(), kInvalidIndex);
  for (const auto& [e, row_count] : interactions) {
    const std::optional<IndexList> coefficient_owners =
        coefficients.is_read_by(e) ? coefficients.find_row_elements(e, row_count) : std::nullopt;
    const std::optional<IndexList> indicator_owners =
        coefficient_owners && indicators.is_read_by(e) ? indicators.find_row_elements(e, row_count) : std::nullopt;
    for (std::size_t i = 0; indicator_owners && i < row_count; ++i)
      coefficient_indices[(*indicator_owners)[i]] = (*coefficient_owners)[i];
  }
  const IndexList result(std::move(coefficient_indices));
  return result.get_min() != kInvalidIndex && find_unique(result).values.size() == result.size() ? std::optional(result)
                                                                                                 : std::nullopt;
}

std::optional<Update> make_pair_update(const LatentVariable& indicator, const LatentVariable& coefficient,
                                       const JointDensity& joint, StateAllocator& allocator) {
  const FiniteSupport values = find_finite_support(indicator).value();
  const std::size_t size = indicator.elements.size();
  ElementSet pair_elements(concatenate({indicator.elements, coefficient.elements}));
  const std::vector<Factor> factors = joint.select_factors_reading(pair_elements);
  ElementSet indicators(indicator.elements);
  Rewriter replace_with_indicator = make_substitution({{make_load(indicator.elements), coefficient.elements}});
  std::vector<IndexList> owners;
  for (const Factor& factor : factors) {
    const auto indicator_owners =
        size == 1 ? IndexList::make_repeated(0, factor.row_count)
                  : indicators.find_row_elements(replace_with_indicator(factor.value), factor.row_count);
    if (!indicator_owners) return std::nullopt;
    owners.push_back(*indicator_owners);
  }
  std::vector<Expr> log_weights;
  std::vector<Expr> means;
  std::vector<Expr> precisions;
  for (std::size_t k = 0; k < values.count; ++k) {
    const Expr value = values.first + static_cast<double>(k);
    Rewriter substitute_value = make_substitution({{value, indicator.elements}});
    Rewriter substitute_zero = make_substitution({{0, coefficient.elements}});
    JointDensity conditioned;
    std::vector<IndexedValues> base_terms;
    for (const Factor& factor : factors) {
      conditioned.factors.emplace_back(substitute_value(factor.value), factor.row_count, factor.span);
      base_terms.push_back({substitute_zero(conditioned.factors.back().value), owners[base_terms.size()]});
    }
    const std::optional<NormalConditional> normal = match_normal_conditional(coefficient, conditioned, allocator);
    if (!normal) return std::nullopt;
    means.push_back(normal->mean);
    precisions.push_back(normal->precision);
    log_weights.push_back(scatter_add(base_terms, size) +
                          0.5 * (precisions[k] * square(means[k]) - log(precisions[k])) +
                          make_log_support_indicator(indicator, value, IndexList::make_identity(size)));
  }
  const Expr indicator_draw = EnumerationWeights(values, size, std::move(log_weights)).make_draw();
  const IndexList normal_elements = allocator.allocate(size);
  const Expr case_index = indicator_draw - values.first;
  const Expr coefficient_draw =
      select(case_index, 0, means) + make_load(normal_elements) / sqrt(select(case_index, 0, precisions));
  return Update{
      .step = {{indicator.name, coefficient.name},
               "collapsed",
               "",
               "Each indicator is drawn with its normal coefficient integrated out, and then the coefficient."},
      .elements = pair_elements.get_elements(),
      .factors = factors,
      .make_kernel = make_direct_draw_factory(
          {{indicator_draw, indicator.elements}, {coefficient_draw, coefficient.elements}}, normal_elements),
      .add_derivation = [=](const Model& model, Step& step) { derive_density(model, factors, step); }};
}

// The factors that read either variable, with each coefficient replaced by its indicator.
std::vector<Column> collect_pair_columns(const IndicatorPair& pair, const JointDensity& joint) {
  ElementSet pair_elements(concatenate({pair.indicator.elements, pair.coefficient.elements}));
  Rewriter replace_with_indicator =
      make_substitution({{make_load(pair.indicator.elements), pair.coefficient.elements}});
  std::vector<Column> columns = collect_columns(joint.select_factors_reading(pair_elements));
  for (Column& column : columns) column.values = replace_with_indicator(column.values);
  return columns;
}

}  // namespace

std::vector<IndicatorPair> find_indicator_pairs(std::span<const LatentVariable> candidates, const JointDensity& joint,
                                                const GibbsTuning& tuning) {
  std::vector<std::pair<const LatentVariable*, std::size_t>> coefficients;  // each with its indicator count so far
  for (const LatentVariable& latent : joint.latents) {
    if (latent.is_unbounded_real()) coefficients.emplace_back(&latent, 0);
  }
  std::vector<IndicatorPair> pairs;
  if (coefficients.empty() || std::ranges::none_of(candidates, &LatentVariable::is_discrete)) return pairs;
  const auto add_pair = [&](const LatentVariable& indicator, std::span<const Factor> factors, bool is_direct) {
    for (auto& [coefficient, indicator_count] : coefficients) {
      if (indicator_count == tuning.max_indicators_per_coefficient) continue;
      const std::optional<IndexList> indices = match_coefficients(indicator, *coefficient, factors, is_direct);
      if (!indices) continue;
      ++indicator_count;
      pairs.push_back({indicator, coefficient->select_elements(*indices)});
      return true;
    }
    return false;
  };
  const std::vector<JointDensity> blankets = find_markov_blankets(candidates, joint);
  for (std::size_t k = 0; k < candidates.size(); ++k) {
    const std::optional<FiniteSupport> values = find_finite_support(candidates[k]);
    if (!values || values->count > tuning.max_indicator_value_count) continue;
    ElementSet indicators(candidates[k].elements);
    const std::vector<Factor> factors = blankets[k].select_factors_reading(indicators);
    if (!add_pair(candidates[k], factors, true)) add_pair(candidates[k], factors, false);
  }
  return pairs;
}

CostEstimate estimate_collapsed_indicator_cost(const IndicatorPair& pair, const JointDensity& joint,
                                               const GibbsTuning& tuning, const EvaluationTuning& evaluation) {
  ElementSet coefficients(pair.coefficient.elements);
  const std::vector<Column> columns = collect_columns(joint.select_factors_reading(coefficients));
  const GraphCost passes = estimate_single_site_graph_cost(columns, coefficients, evaluation);
  const bool is_coupled = std::ranges::any_of(
      columns, [&](const Column& column) { return !coefficients.find_row_elements(column.values, column.size); });
  // For each value: the log density at zero, the precision and the shift.
  const auto copy_count = static_cast<double>(3 * find_finite_support(pair.indicator).value().count);
  return {.setup_ns = copy_count * evaluation.node_compile_ns * passes.node_count,
          .sweep_ns = copy_count * passes.evaluation_ns,
          .ess_per_sweep = is_coupled ? tuning.coupled_pair_ess : tuning.independent_pair_ess,
          .memory_bytes = copy_count * evaluation.node_memory_bytes * passes.node_count +
                          evaluation.entry_memory_bytes * passes.entry_count};
}

std::expected<std::vector<Update>, Rejection> make_collapsed_indicator_updates(const IndicatorPair& pair,
                                                                               const JointDensity& joint,
                                                                               StateAllocator& allocator) {
  ElementSet indicators(pair.indicator.elements);
  std::vector<Update> updates;
  for (const IndexList& group : colour_elements(indicators, collect_pair_columns(pair, joint))) {
    std::optional<Update> update = make_pair_update(pair.indicator.select_elements(group),
                                                    pair.coefficient.select_elements(group), joint, allocator);
    if (!update) {
      return std::unexpected(
          Rejection{"the full conditional of " + pair.coefficient.name + " is not normal", pair.coefficient.span});
    }
    updates.push_back(std::move(*update));
  }
  return updates;
}

}  // namespace conjux
