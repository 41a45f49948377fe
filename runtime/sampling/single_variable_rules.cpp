// The rules that update one variable given all the others.
#include <fmt/format.h>

#include <algorithm>

#include "runtime/analysis/evaluation_cost.hpp"
#include "runtime/derivation/derivation.hpp"
#include "runtime/mcmc/conjugate.hpp"
#include "runtime/mcmc/constrained_block.hpp"
#include "runtime/mcmc/enumeration.hpp"
#include "runtime/mcmc/nuts.hpp"
#include "runtime/mcmc/slice.hpp"
#include "runtime/sampling/gibbs_rules.hpp"

namespace conjux {
namespace {

Update add_rejection(Update update, const std::optional<Rejection>& rejection) {
  if (!rejection) return update;
  const std::string location_text =
      rejection->span.source == nullptr
          ? ""
          : fmt::format(", at {}\n{}", rejection->span.format_location(), rejection->span.format_excerpt());
  update.step.rejections.push_back(fmt::format("Not conjugate: {}{}", rejection->reason, location_text));
  update.add_derivation = [derive_base = update.add_derivation, offending_term = rejection->offending_term](
                              const Model& model, Step& step) {
    derive_base(model, step);
    if (offending_term) step.offending_term = make_short_formula(*offending_term);
  };
  return update;
}

class SingleVariableRules {
 public:
  // `context.joint` need hold only the Markov blanket of `latent`.
  SingleVariableRules(const LatentVariable& latent, const GibbsContext& context)
      : latent_(latent),
        context_(context),
        tuning_(context.selector.tuning.gibbs),
        elements_(latent.elements),
        factors_(context.joint.select_factors_reading(elements_)),
        graph_(estimate_graph_cost(factors_, context.selector.tuning.evaluation)) {}

  std::optional<Updates> select_updates() {
    if (!latent_.is_elementwise()) return build_cheapest({match_conjugate(latent_), match_nuts()});
    if (const std::optional<FiniteSupport> support = find_finite_support(latent_)) {
      if (std::optional<Updates> updates = build_cheapest({match_enumeration(*support)})) return updates;
    }
    const std::vector<IndexList> colours =
        colour_elements(elements_, collect_columns(expand_terms(factors_, elements_)));
    if (colours.size() == 1 || latent_.is_discrete()) return select_single_site_updates(colours);
    rejection_ = Rejection{"its elements are coupled"};
    const auto build = [&]() -> BuiltUpdates {
      if (std::optional<Updates> updates = select_single_site_updates(colours)) return std::move(*updates);
      return std::unexpected(Rejection{"the rules for its elements are disabled", latent_.span});
    };
    const CostEstimate cost = estimate_cost(tuning_.slice_evaluation_count * static_cast<double>(colours.size()));
    return build_cheapest({{"single-site", UpdateCandidate{cost, build}, true}, match_nuts()});
  }

 private:
  [[nodiscard]] std::optional<Updates> build_cheapest(std::vector<RuleMatch> matches) const {
    return context_.selector.build_cheapest({&latent_, 1}, std::move(matches));
  }

  [[nodiscard]] CostEstimate estimate_cost(double evaluation_count) const {
    const EvaluationTuning& tuning = context_.selector.tuning.evaluation;
    return {.setup_ns = tuning.node_compile_ns * graph_.node_count,
            .sweep_ns = evaluation_count * graph_.evaluation_ns,
            .memory_bytes = tuning.node_memory_bytes * graph_.node_count};
  }

  std::optional<Updates> select_single_site_updates(std::span<const IndexList> colours) {
    Updates updates;
    for (const IndexList& indices : colours) {
      const LatentVariable part = latent_.select_elements(indices);
      rejection_.reset();
      std::optional<Updates> chosen = build_cheapest({match_conjugate(part), match_slice(part)});
      if (!chosen) return std::nullopt;
      append_updates(updates, std::move(*chosen));
    }
    return updates;
  }

  RuleMatch match_conjugate(const LatentVariable& part) {
    const auto build = [this, &part]() -> BuiltUpdates {
      std::expected<Update, Rejection> update = derive_conjugate_update(part);
      if (update) return Updates{std::move(*update)};
      rejection_ = update.error();
      return std::unexpected(update.error());
    };
    return {"conjugate", UpdateCandidate{estimate_cost(tuning_.conjugate_evaluation_count), build}, true};
  }

  RuleMatch match_slice(const LatentVariable& part) {
    const auto build = [this, &part] {
      return Updates{add_rejection(make_slice_update(part, context_.joint, context_.allocator), rejection_)};
    };
    return {"slice", UpdateCandidate{estimate_cost(tuning_.slice_evaluation_count), build}, true};
  }

  RuleMatch match_nuts() {
    const auto build = [this]() -> BuiltUpdates {
      std::optional<Update> update = make_nuts_update({&latent_, 1}, context_.joint, context_.allocator);
      if (!update) return std::unexpected(Rejection{"the log density has no gradient", latent_.span});
      return Updates{add_rejection(std::move(*update), rejection_)};
    };
    return {"nuts", UpdateCandidate{estimate_cost(tuning_.nuts_evaluation_count), build}, true};
  }

  RuleMatch match_enumeration(const FiniteSupport& support) {
    const auto build = [this] { return make_enumeration_updates(); };
    return {"enumeration", UpdateCandidate{estimate_cost(static_cast<double>(support.count)), build}, true};
  }

  // For a structured value, or conditionally independent elements.
  [[nodiscard]] std::expected<Update, Rejection> derive_conjugate_update(const LatentVariable& part) const {
    const JointDensity& joint = context_.joint;
    const std::optional<ConjugateConditional> truncated =
        part.is_elementwise() ? derive_truncated_prior(part, joint) : std::nullopt;
    const bool uses_prior = truncated && (!truncated->distribution.truncation || part.is_discrete());
    const auto result = uses_prior ? *truncated : derive_conjugate_conditional(part, joint, context_.allocator);
    const auto* conditional = std::get_if<ConjugateConditional>(&result);
    if (truncated && (conditional == nullptr || conditional->distribution.truncation))
      return make_conjugate_update(part, *truncated);
    if (conditional == nullptr) return std::unexpected(std::get<Rejection>(result));
    // Terms from another family, or from a truncated one, may sometimes sum to invalid parameters.
    const bool is_always_valid = !conditional->distribution.truncation && part.prior &&
                                 &part.prior->distribution.get_family() == conditional->distribution.family;
    const bool has_constant_arguments =
        std::ranges::all_of(conditional->distribution.arguments, &Expr::is_constant, &Array::cells);
    return make_conjugate_update(part, *conditional,
                                 !part.is_elementwise() || is_always_valid || has_constant_arguments
                                     ? KernelFactory{}
                                     : make_slice_update(part, joint, context_.allocator).make_kernel);
  }

  Updates make_enumeration_updates() {
    Updates updates;
    for (const IndexList& indices : colour_elements(elements_, collect_columns(factors_))) {
      const LatentVariable part = latent_.select_elements(indices);
      ElementSet part_elements(part.elements);
      const std::vector<Factor> factors = context_.joint.select_factors_reading(part_elements);
      const std::optional<ConjugateConditional> truncated =
          factors.size() == 1 ? derive_truncated_prior(part, context_.joint) : std::nullopt;
      updates.push_back(
          truncated ? make_conjugate_update(part, *truncated)
                    : make_enumeration_update(part, {part, find_finite_support(part).value(), factors}, factors));
    }
    if (context_.blocking == Blocking::ByVariable || updates.size() < tuning_.min_constrained_block_colours)
      return updates;
    std::vector<Factor> weights;
    std::vector<Factor> constraints;
    for (const Factor& factor : factors_) {
      const bool is_joint_constraint =
          is_condition(factor.value) && !elements_.find_row_elements(factor.value, factor.row_count);
      (is_joint_constraint ? constraints : weights).push_back(factor);
    }
    if (constraints.empty() || colour_elements(elements_, collect_columns(weights)).size() > 1) return updates;
    return {make_constrained_block_update(
        make_enumeration_update(latent_, {latent_, find_finite_support(latent_).value(), weights}, weights),
        constraints, std::move(updates))};
  }

  const LatentVariable& latent_;
  const GibbsContext& context_;
  const GibbsTuning& tuning_;
  ElementSet elements_;
  std::vector<Factor> factors_;
  GraphCost graph_;
  std::optional<Rejection> rejection_;  // why the elements in hand are not conjugate
};

}  // namespace

Updates select_single_variable_updates(std::span<const LatentVariable> pending, const GibbsContext& context) {
  Updates updates;
  const std::vector<JointDensity> blankets = find_markov_blankets(pending, context.joint);
  for (std::size_t k = 0; k < pending.size(); ++k) {
    const GibbsContext local{blankets[k], context.blocking, context.allocator, context.selector};
    append_updates(updates, SingleVariableRules(pending[k], local).select_updates().value_or(Updates{}));
  }
  return updates;
}

}  // namespace conjux
