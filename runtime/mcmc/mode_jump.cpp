#include "runtime/mcmc/mode_jump.hpp"

#include <algorithm>
#include <cmath>
#include <memory>
#include <optional>

#include "runtime/analysis/concavity.hpp"
#include "runtime/analysis/enumeration_weights.hpp"
#include "runtime/analysis/terms.hpp"
#include "runtime/distributions/distribution_sampler.hpp"

namespace conjux {
namespace {

enum class JumpKind : std::uint8_t { PriorDraw, SignChange, ModeDifference };

struct JumpProposals {
  IndexList elements;
  Program log_densities;  // of each element: its full conditional, then its prior
  std::vector<JumpKind> kinds;
  std::optional<CompiledDistribution> prior;
  std::vector<std::vector<double>> modes;
};

class ModeJumpKernel final : public TransitionKernel {
 public:
  ModeJumpKernel(std::shared_ptr<const JumpProposals> proposals, ChainState& chain)
      : proposals_(std::move(proposals)),
        chain_(chain),
        log_densities_(proposals_->log_densities, chain.state),
        current_(proposals_->elements.size()),
        proposed_(current_.size()),
        thresholds_(current_.size()) {
    if (proposals_->prior) prior_.emplace(*proposals_->prior, chain.state);
  }

  void run_step() override {
    const IndexList& elements = proposals_->elements;
    const JumpKind kind = proposals_->kinds[chain_.random.below(proposals_->kinds.size())];
    chain_.cost_ns += 2 * proposals_->log_densities.get_cost_ns() + 20 * static_cast<double>(elements.size() + 2);
    load_elements(chain_.state, elements, current_);
    if (!propose_values(kind)) return;
    const auto get_log_weight = [&](std::size_t i) {
      return log_densities_[0][i] - (kind == JumpKind::PriorDraw ? log_densities_[1][i] : 0);
    };
    log_densities_.run();
    for (std::size_t i = 0; i < elements.size(); ++i) thresholds_[i] = get_log_weight(i) - chain_.random.exponential();
    store_elements(proposed_, elements, chain_.state);
    log_densities_.run();
    for (std::size_t i = 0; i < elements.size(); ++i) {
      if (get_log_weight(i) > thresholds_[i] && std::isfinite(get_log_weight(i))) current_[i] = proposed_[i];
    }
    store_elements(current_, elements, chain_.state);
  }

 private:
  bool propose_values(JumpKind kind) {
    Random& random = chain_.random;
    if (kind == JumpKind::PriorDraw) {
      if (prior_->prepare() != kInvalidIndex) return false;
      prior_->draw(random, proposed_);
      return true;
    }
    const auto& modes = proposals_->modes;
    for (std::size_t i = 0; i < current_.size(); ++i) {
      if (kind == JumpKind::SignChange) {
        proposed_[i] = -current_[i];
        continue;
      }
      const double origin = modes[random.below(modes.size())][i];
      proposed_[i] = current_[i] + (modes[random.below(modes.size())][i] - origin);
    }
    return true;
  }

  std::shared_ptr<const JumpProposals> proposals_;
  ChainState& chain_;
  Evaluator log_densities_;
  std::optional<DistributionSampler> prior_;
  std::vector<double> current_;
  std::vector<double> proposed_;
  std::vector<double> thresholds_;
};

// No row of `joint` may read two elements of `latent`.
std::optional<Update> make_mode_jump_update(const LatentVariable& latent, const JointDensity& joint,
                                            const IndexList& mode_elements,
                                            std::span<const std::vector<double>> modes) {
  ElementSet target(latent.elements);
  const std::vector<Factor> factors = joint.select_factors_reading(target);
  if (is_log_concave(factors, target, joint.latents)) return std::nullopt;

  JumpProposals proposals{.elements = latent.elements};
  Expr log_prior = 0;
  const Distribution* prior = latent.prior ? latent.prior->distribution.get_single_branch() : nullptr;
  if (prior != nullptr && prior->family->proper && latent.prior->get_width() == 1) {
    proposals.kinds.push_back(JumpKind::PriorDraw);
    proposals.prior.emplace(*prior, target.size());
    log_prior = latent.prior->build_log_density();
  }
  if (latent.range.lower < 0 && latent.range.upper > 0) proposals.kinds.push_back(JumpKind::SignChange);
  if (modes.size() > 1 && find_indices_in(latent.elements, mode_elements).size() == target.size()) {
    proposals.kinds.push_back(JumpKind::ModeDifference);
    const IndexLookup lookup(mode_elements);
    for (const std::vector<double>& mode : modes) {
      std::vector<double>& values = proposals.modes.emplace_back(target.size());
      for (std::size_t i = 0; i < values.size(); ++i) values[i] = mode[lookup(latent.elements[i])];
    }
  }
  if (proposals.kinds.empty()) return std::nullopt;
  const Expr log_conditional =
      make_conditional_log_density(expand_terms(factors, target), target) +
      make_log_support_indicator(latent, make_load(latent.elements), IndexList::make_identity(target.size()));
  proposals.log_densities = Program({{log_conditional, target.size()}, {log_prior, target.size()}});

  return Update{.step = {{latent.name},
                         "mode jump",
                         "",
                         "Its full conditional may have several modes, so a Metropolis-Hastings step proposes a draw "
                         "from the prior, a change of sign, or a shift from one known mode to another."},
                .elements = latent.elements,
                .factors = factors,
                .make_kernel = [shared = std::make_shared<const JumpProposals>(std::move(proposals))](
                                   ChainState& chain) { return std::make_unique<ModeJumpKernel>(shared, chain); }};
}

}  // namespace

std::vector<Update> make_mode_jump_updates(const JointDensity& joint, const IndexList& mode_elements,
                                           std::span<const std::vector<double>> modes, const ModeJumpTuning& tuning) {
  std::vector<Update> updates;
  for (const LatentVariable& latent : joint.latents) {
    if (latent.is_discrete() || !latent.is_elementwise()) continue;
    ElementSet target(latent.elements);
    const std::vector<IndexList> colours =
        colour_elements(target, collect_columns(expand_terms(joint.select_factors_reading(target), target)));
    if (colours.size() > tuning.max_colour_count) continue;
    for (const IndexList& indices : colours) {
      if (auto update = make_mode_jump_update(latent.select_elements(indices), joint, mode_elements, modes))
        updates.push_back(std::move(*update));
    }
  }
  return updates;
}

}  // namespace conjux
