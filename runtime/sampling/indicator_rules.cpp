// The rules that draw indicators with their normal coefficients integrated out.
#include <algorithm>
#include <iterator>

#include "runtime/mcmc/collapsed_indicator.hpp"
#include "runtime/mcmc/spike_slab.hpp"
#include "runtime/sampling/gibbs_rules.hpp"

namespace conjux {
namespace {

// One update for all the links if possible. Otherwise, one for each link that qualifies alone.
BuiltUpdates build_spike_slab_updates(std::span<const IndicatorLink> links, const GibbsContext& context) {
  const SpikeSlabTuning& tuning = context.selector.tuning.spike_slab;
  const auto regression = derive_spike_slab_regression(links, context.joint, context.allocator, tuning);
  if (regression) return Updates{make_spike_slab_update(*regression, tuning)};
  Updates updates;
  for (const IndicatorLink& link : links) {
    const auto shares_coefficient = [&](const IndicatorLink& other) {
      return other.coefficient.elements == link.coefficient.elements;
    };
    if (links.size() == 1 || std::ranges::count_if(links, shares_coefficient) > 1) continue;
    append_updates(updates, build_spike_slab_updates({&link, 1}, context).value_or(Updates{}));
  }
  if (updates.empty()) return std::unexpected(regression.error());
  return updates;
}

RuleMatch match_spike_slab(std::span<const IndicatorLink> links, const GibbsContext& context) {
  return {"spike-slab", UpdateCandidate{estimate_spike_slab_cost(links, context.selector.tuning.spike_slab),
                                        [links, &context] { return build_spike_slab_updates(links, context); }}};
}

RuleMatch match_collapsed_indicators(std::vector<IndicatorPair> pairs, const GibbsContext& context) {
  const Tuning& tuning = context.selector.tuning;
  CostEstimate total;
  for (const IndicatorPair& pair : pairs) {
    const CostEstimate cost = estimate_collapsed_indicator_cost(pair, context.joint, tuning.gibbs, tuning.evaluation);
    total = {total.setup_ns + cost.setup_ns, total.sweep_ns + cost.sweep_ns,
             pairs.size() > 1 ? tuning.gibbs.coupled_pair_ess : cost.ess_per_sweep,
             total.memory_bytes + cost.memory_bytes};
  }
  const auto build = [pairs = std::move(pairs), &context]() -> BuiltUpdates {
    Updates updates;
    for (const IndicatorPair& pair : pairs) {
      BuiltUpdates built = make_collapsed_indicator_updates(pair, context.joint, context.allocator);
      if (!built) return built;
      append_updates(updates, std::move(*built));
    }
    return updates;
  };
  return {"collapsed-indicator", UpdateCandidate{total, build}};
}

}  // namespace

Updates select_indicator_updates(std::span<const LatentVariable> pending, const GibbsContext& context) {
  Updates updates;
  if (context.blocking != Blocking::Largest) return updates;
  std::vector<IndicatorPair> pairs = find_indicator_pairs(pending, context.joint, context.selector.tuning.gibbs);
  for (const std::vector<IndicatorLink>& links : find_indicator_links(pending, context.joint)) {
    const auto is_linked = [&](const IndicatorPair& pair) {
      return std::ranges::any_of(
          links, [&](const IndicatorLink& link) { return link.indicator.elements == pair.indicator.elements; });
    };
    std::vector<IndicatorPair> linked_pairs;
    std::ranges::copy_if(pairs, std::back_inserter(linked_pairs), is_linked);
    std::vector<RuleMatch> matches{match_spike_slab(links, context)};
    if (!linked_pairs.empty()) matches.push_back(match_collapsed_indicators(linked_pairs, context));
    std::vector<LatentVariable> indicators;
    for (const IndicatorLink& link : links) {
      if (indicators.empty() || indicators.back().elements != link.indicator.elements)
        indicators.push_back(link.indicator);
    }
    append_updates(updates, context.selector.build_cheapest_block(indicators, context.joint, std::move(matches)));
    // One pair has now been considered. Each of several may still qualify alone.
    if (linked_pairs.size() == 1) std::erase_if(pairs, is_linked);
  }
  for (const IndicatorPair& pair : pairs) {
    const auto updates_indicator = [&](const Update& update) {
      return IndexLookup(update.elements)(pair.indicator.elements[0]) != kInvalidIndex;
    };
    if (std::ranges::any_of(updates, updates_indicator)) continue;
    append_updates(updates, context.selector.build_cheapest_block({&pair.indicator, 1}, context.joint,
                                                                  {match_collapsed_indicators({pair}, context)}));
  }
  return updates;
}

}  // namespace conjux
