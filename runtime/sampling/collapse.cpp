#include "runtime/sampling/collapse.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <tuple>

#include "runtime/analysis/evaluation_cost.hpp"
#include "runtime/analysis/spike_slab_regression.hpp"
#include "runtime/mcmc/conjugate.hpp"
#include "runtime/mcmc/enumeration.hpp"
#include "runtime/mcmc/gaussian_block.hpp"
#include "runtime/sampling/update_selection.hpp"

namespace conjux {
namespace {

constexpr const char* kReservedReason = "only the spike-slab update can swap collinear predictors";

bool is_leaf(std::span<const LatentVariable> latents, const JointDensity& joint) {
  ElementSet element_set(collect_elements(latents));
  return std::ranges::none_of(joint.latents, [&](const LatentVariable& other) {
    return element_set.find_index(other.elements[0]) == kInvalidIndex && other.depends_on(element_set);
  });
}

// An element fixed by a sum constraint is computed from the others, so none of them may be marginalised.
bool is_in_sum_constraint(const IndexList& elements, const JointDensity& joint) {
  ElementSet element_set(elements);
  return std::ranges::any_of(
      joint.determined, [&](const IndexedValues& determined) { return element_set.is_read_by(determined.values); });
}

// The version of `latent` that `joint` now holds.
LatentVariable find_current_latent(const LatentVariable& latent, const JointDensity& joint) {
  return *std::ranges::find(joint.latents, latent.elements[0],
                            [](const LatentVariable& other) { return other.elements[0]; });
}

// Of the sum of `factors` over `value_count` values of each element.
CostEstimate estimate_sum_cost(std::span<const Factor> factors, double value_count, const Tuning& tuning) {
  const GraphCost graph = estimate_graph_cost(factors, tuning.evaluation);
  double row_count = 0;
  for (const Factor& factor : factors) row_count += static_cast<double>(factor.row_count);
  const double branch_count =
      std::min(value_count, static_cast<double>(tuning.marginalisation.max_distinct_branch_count));
  return {.setup_ns = tuning.marginalisation.node_setup_ns * graph.node_count * branch_count,
          .sweep_ns = tuning.evaluation.entry_cost_ns * tuning.evaluation.table_node_count * row_count * value_count,
          .memory_bytes = tuning.evaluation.entry_memory_bytes * row_count * value_count};
}

// Of evaluating `factors` at a closed-form conditional's centre.
CostEstimate estimate_integral_cost(std::span<const Factor> factors, const Tuning& tuning) {
  const GraphCost graph = estimate_graph_cost(factors, tuning.evaluation);
  return {.setup_ns = tuning.evaluation.node_compile_ns * graph.node_count,
          .sweep_ns = 2 * graph.evaluation_ns,
          .memory_bytes = tuning.evaluation.node_memory_bytes * graph.node_count};
}

// A candidate whose build marginalises the result of `make_update` out of `collapsed`.
UpdateCandidate make_marginalisation_candidate(CollapsedJoint& collapsed, const CostEstimate& cost, const Span& span,
                                               std::function<BuiltUpdates()> make_update) {
  return {cost, [&collapsed, span, make_update = std::move(make_update)] {
            return make_update().and_then([&](Updates updates) -> BuiltUpdates {
              if (collapsed.marginalise_update(std::move(updates[0]))) return Updates{};
              return std::unexpected(Rejection{"its integral has no closed form", span});
            });
          }};
}

// Returns whether `result` was built, which marginalises `latents`.
bool apply_rule(CollapsedJoint& collapsed, std::string_view rule_name, std::span<const LatentVariable> latents,
                RuleResult<BuiltUpdates> result, const Tuning& tuning, const BudgetTuning& budget) {
  const UpdateSelector selector{tuning, budget, &collapsed.candidates};
  return selector.build_cheapest(latents, {{rule_name, std::move(result)}}).has_value();
}

// `conditional` must outlive the candidate.
UpdateCandidate make_conjugate_candidate(CollapsedJoint& collapsed, const LatentVariable& latent,
                                         const ConjugateConditional& conditional, const Tuning& tuning) {
  return make_marginalisation_candidate(collapsed, estimate_integral_cost(conditional.factors, tuning), latent.span,
                                        [&] { return Updates{make_conjugate_update(latent, conditional)}; });
}

// Each marginalisation scans the joint density, and nested sums grow, so all of them share one time budget.
class DiscreteMarginaliser {
 public:
  DiscreteMarginaliser(const JointDensity& joint, const IndexList& reserved_elements, const Tuning& tuning)
      : joint_(joint), tuning_(tuning), options_(tuning.marginalisation), collapsed_{joint} {
    if (!reserved_elements.empty()) collapsed_.reserved_elements = IndexLookup(reserved_elements);
  }

  CollapsedJoint marginalise() && {
    const std::vector<JointDensity> blankets = find_markov_blankets(joint_.latents, joint_);
    for (std::size_t k = joint_.latents.size(); k-- > 0 && !is_budget_spent();)
      marginalise_truncated_prior(joint_.latents[k], blankets[k]);
    auto variables = group_by_variable(collapsed_.joint.latents);
    std::erase_if(variables, [](const std::vector<LatentVariable>& variable) {
      return !std::ranges::all_of(variable, &LatentVariable::is_discrete);
    });
    for (; !variables.empty() && !is_budget_spent(); variables.pop_back()) marginalise_variable(variables.back());
    if (!variables.empty()) report_spent_budget(variables);
    return std::move(collapsed_);
  }

 private:
  [[nodiscard]] bool is_budget_spent() const { return spent_ns_ >= options_.budget.max_setup_ns; }
  void charge_for_scan() { spent_ns_ += options_.factor_visit_ns * static_cast<double>(joint_.factors.size()); }

  void report_spent_budget(std::span<const std::vector<LatentVariable>> variables) {
    std::vector<std::string> names;
    for (const auto& variable : variables) names.push_back(variable[0].name);
    const std::string reason = fmt::format("marginalising the other variables took {}, and the budget is {}",
                                           format_duration(spent_ns_), format_duration(options_.budget.max_setup_ns));
    collapsed_.candidates.push_back(
        make_candidate_report(kSumRule, std::move(names), Rejection{reason, variables.back()[0].span}));
  }

  void marginalise_truncated_prior(const LatentVariable& latent, const JointDensity& blanket) {
    const bool has_constant_prior =
        !latent.prior || std::ranges::all_of(collect_inputs(*latent.prior), &Expr::is_constant, &Array::cells);
    if (has_constant_prior && !latent.is_discrete() && latent.elements.size() < options_.min_effect_count) return;
    const bool is_unchanged = collapsed_.collapsed_updates.empty();
    if (!is_unchanged) charge_for_scan();
    if (const auto truncated = derive_truncated_prior(latent, is_unchanged ? blanket : collapsed_.joint)) {
      apply_rule(collapsed_, "marginalise-censored", {&latent, 1},
                 make_conjugate_candidate(collapsed_, latent, *truncated, tuning_), tuning_, tuning_.budget);
    }
  }

  void marginalise_variable(std::vector<LatentVariable>& variable) {
    ElementSet elements(collect_elements(variable));
    const bool is_reserved = collapsed_.reserved_elements.overlaps(elements.get_elements());
    if (is_reserved || is_in_sum_constraint(elements.get_elements(), joint_)) {
      const Rejection rejection{is_reserved ? kReservedReason : "a sum constraint determines another element from it",
                                variable[0].span};
      return void(apply_rule(collapsed_, kSumRule, variable, std::unexpected(rejection), tuning_, options_.budget));
    }
    charge_for_scan();
    for (LatentVariable& latent : variable) latent = find_current_latent(latent, collapsed_.joint);
    if (colour_elements(elements, collect_columns(collapsed_.joint.select_factors_reading(elements))).size() == 1) {
      for (const LatentVariable& latent : variable)
        apply_rule(collapsed_, kSumRule, {&latent, 1}, match_finite_sum(latent), tuning_, options_.budget);
      return;
    }
    const auto marginalise_forest = [&](const UpdateCandidate& forest) {
      return make_marginalisation_candidate(collapsed_, forest.cost, variable[0].span, forest.build);
    };
    const RuleMatch match{"marginalise-forest",
                          match_forward_backward(variable, collapsed_.joint, tuning_).transform(marginalise_forest)};
    const UpdateSelector selector{tuning_, options_.budget, &collapsed_.candidates};
    std::ignore = selector.build_cheapest_block(variable, collapsed_.joint, {match});
  }

  RuleResult<BuiltUpdates> match_finite_sum(const LatentVariable& latent) {
    const std::optional<FiniteSupport> support = find_finite_support(latent);
    if (!support) return std::unexpected(Rejection{"its support is unbounded, or a long ordered range", latent.span});
    ElementSet elements(latent.elements);
    const std::vector<Factor> factors = collapsed_.joint.select_factors_reading(elements);
    const CostEstimate cost = estimate_sum_cost(factors, static_cast<double>(support->count), tuning_);
    const double new_node_count = cost.setup_ns / options_.node_setup_ns;
    spent_ns_ += options_.node_visit_ns * estimate_graph_cost(factors, tuning_.evaluation).node_count;
    return make_marginalisation_candidate(collapsed_, cost, latent.span, [=, this] {
      spent_ns_ += options_.node_visit_ns * new_node_count;
      return Updates{make_enumeration_update(latent, {latent, *support, factors}, factors)};
    });
  }

  static constexpr std::string_view kSumRule = "marginalise-finite";

  const JointDensity& joint_;
  const Tuning& tuning_;
  const MarginalisationTuning& options_;
  CollapsedJoint collapsed_;
  double spent_ns_ = 0;
};

}  // namespace

bool CollapsedJoint::marginalise_update(Update update) {
  const auto remaining_factors = update.closed_form ? update.closed_form->integrate_out() : std::nullopt;
  if (!remaining_factors) return false;
  ElementSet element_set(update.elements);
  joint = joint.eliminate_latents(element_set, *remaining_factors);
  collapsed_updates.insert(collapsed_updates.begin(), std::move(update));
  return true;
}

bool CollapsedJoint::is_continuous() const { return std::ranges::none_of(joint.latents, &LatentVariable::is_discrete); }

CollapsedJoint marginalise_discrete(const JointDensity& joint, const Tuning& tuning) {
  return DiscreteMarginaliser(joint, find_coupled_selection_elements(joint), tuning).marginalise();
}

CollapsedJoint marginalise_all_discrete(const JointDensity& joint, const Tuning& tuning) {
  return DiscreteMarginaliser(joint, {}, tuning).marginalise();
}

std::optional<Expr> marginalise_count(CollapsedJoint& collapsed, const LatentVariable& count, double max_value,
                                      const Tuning& tuning) {
  const LatentVariable latent = find_current_latent(count, collapsed.joint);
  ElementSet elements(latent.elements);
  const std::vector<Factor> factors = collapsed.joint.select_factors_reading(elements);
  const double support_size = std::min(max_value, latent.range.upper) - latent.range.lower + 1;
  Expr log_tail_mass;
  const auto make_update = [&] {
    const EnumerationWeights weights(latent, {latent.range.lower, static_cast<std::size_t>(support_size)}, factors);
    Update update = make_enumeration_update(latent, weights, factors);
    update.step.reason += " The larger values have negligible posterior mass, which is checked as the chains run.";
    const Expr next_log_weight =
        replace_nan_with_log_zero(make_log_weight(latent, factors, latent.range.lower + support_size));
    log_tail_mass = reduce(Op::Max, next_log_weight - weights.make_log_normaliser(),
                           IndexList::make_repeated(0, elements.size()), 1);
    return Updates{std::move(update)};
  };
  const auto match_count = [&]() -> RuleResult<BuiltUpdates> {
    if (collapsed.reserved_elements.overlaps(latent.elements))
      return std::unexpected(Rejection{kReservedReason, latent.span});
    if (!std::isfinite(support_size) || support_size < 2)
      return std::unexpected(Rejection{"no finite range holds its posterior mass", latent.span});
    if (is_in_sum_constraint(latent.elements, collapsed.joint) ||
        colour_elements(elements, collect_columns(factors)).size() > 1)
      return std::unexpected(Rejection{"its elements are coupled", latent.span});
    return make_marginalisation_candidate(collapsed, estimate_sum_cost(factors, support_size, tuning), latent.span,
                                          make_update);
  };
  const bool is_marginalised = apply_rule(collapsed, "marginalise-count", {&latent, 1}, match_count(), tuning,
                                          tuning.marginalisation.count_budget);
  return is_marginalised ? std::optional(log_tail_mass) : std::nullopt;
}

bool marginalise_conjugate_effects(CollapsedJoint& collapsed, StateAllocator& allocator, const Tuning& tuning) {
  const std::size_t initial_count = collapsed.collapsed_updates.size();
  for (std::size_t k = collapsed.joint.latents.size(); k-- > 0;) {
    const LatentVariable latent = collapsed.joint.latents[k];
    const bool belongs_in_normal_block = latent.is_elementwise() && latent.range.lower == -kInfinity;
    if (latent.is_discrete() || belongs_in_normal_block ||
        latent.elements.size() < tuning.marginalisation.min_effect_count || !is_leaf({&latent, 1}, collapsed.joint))
      continue;
    const auto result = derive_conjugate_conditional(latent, collapsed.joint, allocator);
    const auto* conditional = std::get_if<ConjugateConditional>(&result);
    apply_rule(collapsed, "marginalise-conjugate", {&latent, 1},
               conditional != nullptr
                   ? RuleResult<BuiltUpdates>(make_conjugate_candidate(collapsed, latent, *conditional, tuning))
                   : std::unexpected(std::get<Rejection>(result)),
               tuning, tuning.budget);
  }
  return collapsed.collapsed_updates.size() > initial_count;
}

bool marginalise_normal_block(CollapsedJoint& collapsed, StateAllocator& allocator, const Tuning& tuning) {
  const auto match_block = [&](const GaussianBlock& block) -> RuleResult<BuiltUpdates> {
    const Span& span = block.latents[0].span;
    if (collapsed.reserved_elements.overlaps(block.elements)) return std::unexpected(Rejection{kReservedReason, span});
    if (!is_leaf(block.latents, collapsed.joint))
      return std::unexpected(Rejection{"the prior of another variable depends on it", span});
    CostEstimate cost = estimate_integral_cost(block.factors, tuning);
    cost.sweep_ns += block.solver->cost_ns;
    return make_marginalisation_candidate(collapsed, cost, span,
                                          [&] { return Updates{make_gaussian_update(block, allocator)}; });
  };
  constexpr std::string_view kRuleName = "marginalise-normal";
  std::vector<RejectedBlock> rejected_blocks;
  const std::vector<GaussianBlock> blocks =
      find_gaussian_blocks(collapsed.joint.latents, collapsed.joint, true, &rejected_blocks);
  for (const auto& [latents, rejection] : rejected_blocks)
    apply_rule(collapsed, kRuleName, latents, std::unexpected(rejection), tuning, tuning.budget);
  const UpdateSelector selector{tuning, tuning.budget, &collapsed.candidates};
  const std::size_t initial_count = collapsed.collapsed_updates.size();
  return std::ranges::any_of(blocks, [&](const GaussianBlock& block) {
    std::ignore =
        selector.build_cheapest_block(block.latents, {.factors = block.factors}, {{kRuleName, match_block(block)}});
    return collapsed.collapsed_updates.size() > initial_count;
  });
}

}  // namespace conjux
