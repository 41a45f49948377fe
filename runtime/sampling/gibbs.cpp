#include "runtime/sampling/gibbs.hpp"

#include <algorithm>
#include <array>
#include <iterator>
#include <tuple>

#include "runtime/analysis/evaluation_cost.hpp"
#include "runtime/mcmc/gaussian_block.hpp"
#include "runtime/sampling/gibbs_rules.hpp"

namespace conjux {
namespace {

Updates select_forest_updates(std::span<const LatentVariable> pending, const GibbsContext& context) {
  Updates updates;
  if (context.blocking != Blocking::Largest) return updates;
  for (const auto& variable : group_by_variable(pending)) {
    if (!variable[0].is_discrete() || collect_elements(variable).size() < 2) continue;
    const RuleMatch match{"forward-backward", match_forward_backward(variable, context.joint, context.selector.tuning)};
    append_updates(updates, context.selector.build_cheapest_block(variable, context.joint, {match}));
  }
  return updates;
}

UpdateCandidate make_normal_block_candidate(const GaussianBlock& block, const GibbsContext& context) {
  const EvaluationTuning& tuning = context.selector.tuning.evaluation;
  const std::array inputs{block.solver_input, Column{block.shift, block.elements.size()}};
  const GraphCost graph = estimate_graph_cost(inputs, tuning);
  return {{.setup_ns = tuning.node_compile_ns * graph.node_count,
           .sweep_ns = graph.evaluation_ns + block.solver->cost_ns,
           .memory_bytes = tuning.entry_memory_bytes * static_cast<double>(block.row.size())},
          [&] { return Updates{make_gaussian_update(block, context.allocator)}; }};
}

Updates select_normal_block_updates(std::span<const LatentVariable> pending, const GibbsContext& context) {
  Updates updates;
  const auto sets = context.blocking == Blocking::Largest ? std::vector(1, std::vector(pending.begin(), pending.end()))
                                                          : group_by_variable(pending);
  for (const auto& set : sets) {
    std::vector<RejectedBlock> rejected_blocks;
    const std::vector<GaussianBlock> blocks = find_gaussian_blocks(set, context.joint, false, &rejected_blocks);
    for (const auto& [latents, rejection] : rejected_blocks)
      std::ignore = context.selector.build_cheapest(latents, {{"normal-block", std::unexpected(rejection)}});
    for (const GaussianBlock& block : blocks) {
      const RuleMatch match{"normal-block", make_normal_block_candidate(block, context)};
      append_updates(updates,
                     context.selector.build_cheapest_block(block.latents, {.factors = block.factors}, {match}));
    }
  }
  return updates;
}

// Larger blocks come first, and leave to the later stages what they do not win.
constexpr std::array kStages{select_indicator_updates, select_forest_updates, select_normal_block_updates,
                             select_single_variable_updates};

}  // namespace

void append_updates(Updates& destination, Updates source) {
  std::ranges::move(source, std::back_inserter(destination));
}

std::optional<std::vector<Update>> make_gibbs_schedule(std::span<const LatentVariable> latents,
                                                       const JointDensity& joint, Blocking blocking,
                                                       StateAllocator& allocator, std::vector<CandidateReport>* reports,
                                                       const Tuning& tuning) {
  std::vector<LatentVariable> pending(latents.begin(), latents.end());
  std::vector<bool> is_assigned(allocator.end);
  std::vector<bool> is_discrete(allocator.end);
  for (const LatentVariable& latent : joint.latents) {
    for (std::size_t i = 0; i < latent.elements.size(); ++i) is_discrete[latent.elements[i]] = latent.is_discrete();
  }
  const GibbsContext context{joint, blocking, allocator, {tuning, tuning.budget, reports}};
  Updates updates;
  for (const auto select_updates : kStages) {
    for (Update& update : pending.empty() ? Updates{} : select_updates(pending, context)) {
      for (std::size_t i = 0; i < update.elements.size(); ++i) is_assigned[update.elements[i]] = true;
      updates.push_back(std::move(update));
    }
    std::erase_if(pending, [&](const LatentVariable& latent) { return is_assigned[latent.elements[0]]; });
  }
  if (!pending.empty()) return std::nullopt;
  std::stable_partition(updates.begin(), updates.end(),
                        [&](const Update& update) { return !is_discrete[update.elements[0]]; });
  return updates;
}

}  // namespace conjux
