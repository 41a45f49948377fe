#include "runtime/problem/feasibility_search.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/mcmc/enumeration.hpp"
#include "runtime/types/tuning/initial_values.hpp"

namespace conjux {
namespace {

Expr make_penalty(const Expr& density) {
  constexpr double kMaxViolation = 1e12;
  if (!is_condition(density)) return 1 - is_finite(density);
  const Expr violation = density[0][0] - density[0][1];
  return if_else(density[0], 0, 1e-3 + if_else(less(violation, kMaxViolation), violation, kMaxViolation));
}

// Proposes a random-walk step of random scale, or a uniform draw from a bounded support.
double propose_value(const LatentVariable& latent, std::size_t index, double x, Random& random) {
  const auto get_bound = [&](const Expr& limit, double fallback) {
    return limit.is_constant() ? limit.at(index) : fallback;
  };
  const double lower = get_bound(latent.support.lower, latent.range.lower);
  const double upper = get_bound(latent.support.upper, latent.range.upper);
  const bool is_discrete = latent.is_discrete();
  double proposal = std::lerp(lower, upper + (is_discrete ? 1 : 0), random.uniform());
  if (!std::isfinite(proposal) ||
      (upper - lower > kDefaultFeasibilitySearchTuning.max_uniform_width &&
       random.uniform() < kDefaultFeasibilitySearchTuning.wide_random_walk_probability) ||
      (!is_discrete && random.uniform() < 0.5)) {
    const double step_size =
        std::pow(10, (is_discrete ? 1.0 : 2.0) * random.normal()) *
        (random.uniform() < kDefaultFeasibilitySearchTuning.relative_step_probability ? std::abs(x) : 1);
    proposal = x + (random.uniform() < 0.5 ? -1 : 1) * (is_discrete ? std::ceil(step_size) : step_size);
  }
  if (is_discrete) return std::clamp(std::floor(proposal), lower, upper);
  return proposal > lower && proposal < upper ? proposal : x;
}

void reduce_penalty(const LatentVariable& latent, Evaluator& penalty, ChainState& chain) {
  const std::size_t size = latent.elements.size();
  std::vector<double> current(size);
  load_elements(chain.state, latent.elements, current);
  penalty.run();
  std::vector<double> current_penalty(penalty[0].begin(), penalty[0].end());
  for (int attempt = 0;
       attempt < kDefaultFeasibilitySearchTuning.max_proposal_count && std::ranges::max(current_penalty) > 0;
       ++attempt) {
    for (std::size_t i = 0; i < size; ++i)
      chain.state[latent.elements[i]] =
          current_penalty[i] > 0 ? propose_value(latent, i, current[i], chain.random) : current[i];
    penalty.run();
    for (std::size_t i = 0; i < size; ++i) {
      const bool accept_uphill = attempt == kDefaultFeasibilitySearchTuning.max_proposal_count - 1 &&
                                 latent.is_discrete() && penalty[0][i] < current_penalty[i] + 3 &&
                                 chain.random.uniform() < kDefaultFeasibilitySearchTuning.uphill_probability;
      // On a plateau a continuous element would only drift.
      const bool is_plateau_move = penalty[0][i] == current_penalty[i] && latent.is_discrete() &&
                                   std::abs(chain.state[latent.elements[i]] - current[i]) < 10;
      if (!(penalty[0][i] < current_penalty[i]) && !is_plateau_move && !accept_uphill) continue;
      current_penalty[i] = penalty[0][i];
      current[i] = chain.state[latent.elements[i]];
    }
  }
  store_elements(current, latent.elements, chain.state);
}

}  // namespace

FeasibilitySearch::FeasibilitySearch(const JointDensity& joint) : joint_(joint) {
  std::vector<Column> penalties;
  for (const Factor& factor : joint.factors) penalties.push_back({make_penalty(factor.value), factor.row_count});
  penalties_ = Program(penalties);
  for (const auto& variable : group_by_variable(joint.latents)) {
    if (const auto forest = DiscreteForest::try_build(variable, joint))
      forest_kernels_.push_back(make_forest_update(variable, *forest).make_kernel);
  }
}

const std::vector<FeasibilitySearch::Group>& FeasibilitySearch::get_groups(std::size_t latent_index) {
  const auto [entry, is_new] = groups_.try_emplace(latent_index);
  if (!is_new) return entry->second;
  const LatentVariable& latent = joint_.latents[latent_index];
  ElementSet all_elements(latent.elements);
  for (const IndexList& indices :
       colour_elements(all_elements, collect_columns(joint_.select_factors_reading(all_elements)))) {
    const LatentVariable part = latent.select_elements(indices);
    ElementSet part_elements(part.elements);
    std::vector<IndexedValues> pieces;
    for (const Factor& factor : joint_.select_factors_reading(part_elements))
      pieces.push_back(
          {make_penalty(factor.value), part_elements.find_row_elements(factor.value, factor.row_count).value()});
    entry->second.push_back({part, Program({{scatter_add(pieces, indices.size()), indices.size()}})});
  }
  return entry->second;
}

// The elements that the violated rows depend on.
IndexList FeasibilitySearch::find_violating_elements(const Evaluator& penalties) const {
  std::vector<Expr> violated;
  for (std::size_t k = 0; k < joint_.factors.size(); ++k) {
    if (std::ranges::any_of(penalties[k], [](double penalty) { return penalty != 0; }))
      violated.push_back(joint_.factors[k].value);
  }
  return find_read_elements(violated);
}

double FeasibilitySearch::run(ChainState& chain, std::size_t round_count) {
  Evaluator penalties(penalties_, chain.state);
  const auto compute_total_penalty = [&] {
    penalties.run();
    double total_penalty = 0;
    for (std::size_t k = 0; k < joint_.factors.size(); ++k)
      total_penalty += sum(penalties[k].data(), penalties[k].size());
    return total_penalty;
  };
  double cost_ns = 0;
  for (std::size_t round = 0; round < round_count && cost_ns < kDefaultFeasibilitySearchTuning.budget_ns; ++round) {
    for (const KernelFactory& forest : forest_kernels_) forest(chain)->run_step();
    if (compute_total_penalty() == 0) return 0;
    const IndexLookup violating(find_violating_elements(penalties));
    // Children first: a latent count or time is more likely to cause the violation than its parent parameters.
    for (std::size_t k = joint_.latents.size(); k-- > 0;) {
      const LatentVariable& latent = joint_.latents[k];
      if (!latent.is_elementwise() || !violating.overlaps(latent.elements)) continue;
      for (const Group& group : get_groups(k)) {
        Evaluator penalty(group.penalty, chain.state);
        reduce_penalty(group.latent, penalty, chain);
        cost_ns += 2000 + 12 * group.penalty.get_cost_ns();
      }
      if (round < round_count / 4 && round % 8 != 7) break;
    }
  }
  return compute_total_penalty();
}

}  // namespace conjux
