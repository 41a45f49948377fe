#include "runtime/problem/initial_values.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "lang/error.hpp"
#include "runtime/distributions/distribution_sampler.hpp"
#include "runtime/mcmc/transformed_density.hpp"
#include "runtime/model/interpreter.hpp"
#include "runtime/model/validate.hpp"
#include "runtime/problem/feasibility_search.hpp"
#include "runtime/problem/label_partition.hpp"
#include "runtime/types/tuning/initial_values.hpp"

namespace conjux {
namespace {

constexpr const InitialValueTuning& kInitialValue = kDefaultInitialValueTuning;

// Draws from a vague prior are extreme, so a point near the origin of the unconstrained space is used instead, wherever
// its prior density is comparable.
class VariableInitialiser {
 public:
  VariableInitialiser(const LatentVariable& latent, StateAllocator& state_allocator) : latent_(latent) {
    const std::optional<Relation>& prior = latent.prior;
    if (prior && prior->distribution.get_family().proper) {
      for (const Distribution& distribution : prior->distribution.branches)
        distributions_.emplace_back(distribution, prior->row_count);
      if (distributions_.size() > 1)
        selector_.emplace(std::vector<Column>{{prior->distribution.selector, prior->row_count}});
    }
    if (latent.is_discrete()) return;
    const ParameterTransform transform =
        make_parameter_transform({&latent, 1}, CoordinateKind::Unconstrained, state_allocator);
    Column log_density{0, 1};
    if (!distributions_.empty()) {
      const Column& jacobian = transform.log_jacobians[0];
      log_density = {make_substitution(transform.values)(prior->build_log_density()) +
                         (jacobian.size == prior->row_count ? jacobian.values : 0),
                     prior->row_count};
    }
    if (!transform.coordinates.empty())
      density_ = std::make_shared<const TransformedDensity>(transform, log_density, false);
  }

  void initialise(ChainState& chain, std::size_t chain_index, double radius, double log_density_tolerance) const {
    const bool has_prior_draw = draw_from_prior(chain);
    if (latent_.is_discrete() && radius > 1 && chain_index % 4 > 1) set_to_bound(chain.state, chain_index % 4 == 3);
    if (!density_) return;
    DensityEvaluator density(*density_, chain);
    const std::span<double> u = density.load_coordinates();
    const std::vector<double> prior_draw(u.begin(), u.end());
    const std::span<const double> log_densities = density.compute_log_densities();
    const std::vector<double> prior_log_densities(log_densities.begin(), log_densities.end());
    // Each pair of chains starts with opposite signs, so that finding mirrored modes does not depend on chance.
    for (std::size_t i = 0; i < u.size(); ++i) {
      const double sign =
          (mix_hash(mix_hash(1, chain_index / 2), latent_.elements[0] + i) / 256 + chain_index) % 2 == 0 ? 1 : -1;
      u[i] = (latent_.shape.size() == 2 ? 0.25 : 1) * radius * sign * chain.random.uniform();
    }
    density.compute_log_densities();
    const std::size_t width = u.size() / log_densities.size();
    for (std::size_t i = 0; i < u.size() && has_prior_draw; ++i) {
      const double prior_log_density = prior_log_densities[i / width];
      if (std::isfinite(prior_log_density) &&
          !(log_densities[i / width] > prior_log_density - log_density_tolerance * static_cast<double>(width)))
        u[i] = prior_draw[i];
    }
    density.write_back_elements();
  }

 private:
  // An indicator that mixes poorly given its children would appear certain if every chain started at its prior mode.
  void set_to_bound(State& state, bool use_upper) const {
    const Expr& bound = use_upper ? latent_.support.upper : latent_.support.lower;
    if (latent_.elements.size() > kInitialValue.max_indicator_size ||
        !(latent_.range.upper - latent_.range.lower < kInitialValue.max_indicator_size) || !is_fixed_bound(bound))
      return;
    for (std::size_t i = 0; i < latent_.elements.size(); ++i)
      state[latent_.elements[i]] = use_upper ? std::floor(bound.at(i)) : std::ceil(bound.at(i));
  }

  bool draw_from_prior(ChainState& chain) const {
    std::vector<double> values(latent_.elements.size(), kNaN);
    bool has_prior_draw = false;
    for (std::size_t k = 0; k < distributions_.size(); ++k) {
      DistributionSampler sampler(distributions_[k], chain.state);
      if (sampler.prepare() != kInvalidIndex) continue;
      if (!std::exchange(has_prior_draw, true)) {
        sampler.draw(chain.random, values);
        continue;
      }
      std::vector<double> other(values.size());
      sampler.draw(chain.random, other);
      Evaluator selector(*selector_, chain.state);
      selector.run();
      for (std::size_t i = 0; i < values.size(); ++i) {
        if (selector[0][i / distributions_[k].value_size] == static_cast<double>(k)) values[i] = other[i];
      }
    }
    const double fallback = latent_.is_discrete() ? 1 : 0.5;
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (std::abs(values[i]) < (latent_.is_discrete() ? kInitialValue.max_prior_count : kInfinity)) continue;
      const auto& [lower, upper] = latent_.support;
      values[i] = std::min(std::max(fallback, lower.is_constant() ? lower.at(i) : latent_.range.lower),
                           upper.is_constant() ? upper.at(i) : latent_.range.upper);
    }
    store_elements(values, latent_.elements, chain.state);
    return has_prior_draw;
  }

  const LatentVariable& latent_;
  std::vector<CompiledDistribution> distributions_;
  std::optional<Program> selector_;  // selects among `distributions_`
  std::shared_ptr<const TransformedDensity> density_;
};

void apply_inits(const Model& model, const DataSet& inits, const LatentVariable& latent, State& state) {
  const auto entry = inits.find(latent.name);
  if (entry == inits.end()) return;
  const Variable& variable = *model.find_variable(latent.name);
  const DataArray& array = entry->second;
  if (!is_same_shape(array.shape, variable.shape)) {
    throw Error(variable.span,
                fmt::format("{} is {}, but {} starts it at {}", variable.name, describe_shape(variable.shape),
                            array.origin, describe_shape(array.shape)),
                "Correct the initial values, or leave them out.");
  }
  for (std::size_t i = 0; i < latent.elements.size(); ++i) {
    const double value = array.values[latent.elements[i] - variable.address];
    const auto& [lower, upper] = latent.support;
    if (std::isnan(value)) continue;
    if ((latent.is_discrete() && value != std::floor(value)) || (lower.is_constant() && value < lower.at(i)) ||
        (upper.is_constant() && value > upper.at(i))) {
      throw Error(latent.span,
                  fmt::format("{} starts {} at {}, which is outside its support", array.origin,
                              model.format_address_name(latent.elements[i]), value),
                  "Correct the initial values, or leave them out.");
    }
    state[latent.elements[i]] = value;
  }
}

class InitialValueSearch {
 public:
  InitialValueSearch(Problem& problem, std::span<const LabelSymmetry> symmetries)
      : problem_(problem), density_({{sum_factors(problem.joint.factors), 1}}) {
    for (const LatentVariable& latent : problem.joint.latents)
      initialisers_.emplace_back(latent, problem.state_allocator);
    for (const LabelSymmetry& symmetry : symmetries) {
      if (auto partition = LabelPartition::find_partition(symmetry, problem.model))
        partitions_.push_back(std::move(*partition));
    }
  }

  void initialise(ChainState& chain, std::size_t chain_index) {
    const Random saved_random = chain.random;
    const double loose_log_density = search_initial_values(chain, chain_index, kInitialValue.loose_tolerance);
    const double tight_log_density = search_initial_values(chain, chain_index, kInitialValue.tight_tolerance);
    if (tight_log_density == -kInfinity && loose_log_density == -kInfinity) reject_infeasible_model(chain.state);
    if (tight_log_density < loose_log_density) {
      chain.random = saved_random;
      search_initial_values(chain, chain_index, kInitialValue.loose_tolerance);
    }
    if (std::exchange(is_validated_, true)) return;
    compute_determined_elements(chain.state);
    for (const Relation& relation : collect_relations())
      validate_structural_constraints(problem_.model, relation, chain.state);
  }

 private:
  void draw_candidate(ChainState& chain, std::size_t chain_index, double radius, double log_density_tolerance,
                      bool use_partitions) const {
    const std::vector<DataSet>& inits = problem_.options.inits;
    const auto apply_user_values = [&](const LatentVariable& latent) {
      if (!inits.empty()) apply_inits(problem_.model, inits[chain_index % inits.size()], latent, chain.state);
    };
    for (std::size_t k = 0; k < initialisers_.size(); ++k) {
      initialisers_[k].initialise(chain, chain_index, radius, log_density_tolerance);
      apply_user_values(problem_.joint.latents[k]);
    }
    if (!use_partitions) return;
    for (const LabelPartition& partition : partitions_) partition.assign_by_quantiles(chain);
    std::ranges::for_each(problem_.joint.latents, apply_user_values);
  }

  // Returns the log density at the initial values, or -inf if none were found.
  double search_initial_values(ChainState& chain, std::size_t chain_index, double log_density_tolerance) {
    Evaluator density(density_, chain.state);
    for (const double radius : kInitialValue.radii) {
      draw_candidate(chain, chain_index, radius, log_density_tolerance, true);
      density.run();
      if (density[0][0] > kInitialValue.min_log_density && density[0][0] < kInfinity) return density[0][0];
    }
    if (!feasibility_search_) feasibility_search_.emplace(problem_.joint);
    for (std::size_t attempt = 0; attempt < kInitialValue.max_search_count; ++attempt) {
      // A density of exactly zero gives the feasibility search no direction, but prior draws may be feasible.
      const double max_cost_ns = chain.cost_ns + kInitialValue.restart_budget_ns;
      for (std::size_t restart = 0; attempt == kInitialValue.radii.size() && chain.cost_ns < max_cost_ns; ++restart) {
        draw_candidate(chain, chain_index + restart * std::max<std::size_t>(problem_.options.inits.size(), 1),
                       kInitialValue.radii[restart % 2], 0, false);
        density.run();
        chain.cost_ns += density_.get_cost_ns() + 3000 * static_cast<double>(initialisers_.size());
        if (density[0][0] > kInitialValue.min_log_density && density[0][0] < kInfinity) return density[0][0];
      }
      draw_candidate(chain, chain_index, kInitialValue.radii[attempt % kInitialValue.radii.size()],
                     log_density_tolerance, attempt == 0);
      if (feasibility_search_->run(chain, attempt < kInitialValue.radii.size() ? kInitialValue.short_round_count
                                                                               : kInitialValue.long_round_count) > 0)
        continue;
      density.run();
      if (density[0][0] > kInitialValue.min_log_density || attempt + 1 >= kInitialValue.radii.size())
        return density[0][0];
    }
    return -kInfinity;
  }

  void compute_determined_elements(State& state) const {
    for (const auto& [values, elements] : problem_.joint.determined)
      store_elements(evaluate({values, elements.size()}, state), elements, state);
  }

  // The observed relations, then those with an observed descendant.
  [[nodiscard]] std::vector<Relation> collect_relations() const {
    std::vector<Relation> all;
    std::ranges::copy_if(problem_.model.relations, std::back_inserter(all),
                         [](const Relation& r) { return r.status == ObservationStatus::Observed; });
    std::ranges::move(problem_.dependency_graph.select_relations(problem_.has_observed_descendant),
                      std::back_inserter(all));
    return all;
  }

  [[noreturn]] void reject_infeasible_model(State& state) const {
    constexpr std::string_view kMessage = "no parameter values were found that could give these data";
    constexpr std::string_view kHint =
        "Check the data against the distributions. If such values do exist, give them with --inits.";
    compute_determined_elements(state);
    for (const Relation& relation : collect_relations()) {
      validate_structural_constraints(problem_.model, relation, state);
      try {
        validate_at_state(problem_.model, relation, state);
      } catch (const Error& error) {
        throw Error(relation.span, fmt::format("{}. At the closest, {}", kMessage, error.get_cause()), kHint);
      }
    }
    for (const Factor& factor : problem_.joint.factors) {
      if (!std::isfinite(evaluate(sum_rows(factor.value, factor.row_count), state)))
        throw Error(factor.span, kMessage, kHint);
    }
    throw Error(kMessage, kHint);
  }

  const Problem& problem_;
  Program density_;
  std::vector<VariableInitialiser> initialisers_;
  std::vector<LabelPartition> partitions_;
  std::optional<FeasibilitySearch> feasibility_search_;
  bool is_validated_ = false;
};

}  // namespace

ChainInitialiser make_chain_initialiser(Problem& problem, std::span<const LabelSymmetry> symmetries) {
  return [search = std::make_shared<InitialValueSearch>(problem, symmetries)](
             ChainState& chain, std::size_t chain_index) { search->initialise(chain, chain_index); };
}

void validate_domain_constraints(Problem& problem) {
  const auto has_unchecked_constraint = [](const Relation& relation) {
    return std::ranges::any_of(relation.distribution.domain_constraints, is_unresolved_structural_constraint);
  };
  if (std::ranges::none_of(problem.model.relations, has_unchecked_constraint)) return;
  const ChainInitialiser initialise = make_chain_initialiser(problem);
  ChainState chain(problem.state_allocator.end, 1, 0);
  initialise(chain, 0);
}

}  // namespace conjux
