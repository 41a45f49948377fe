// The one comparison of costs among the updates that rules propose for the same variables.
#pragma once

#include <expected>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "runtime/mcmc/update.hpp"
#include "runtime/sampling/rule.hpp"
#include "runtime/types/tuning.hpp"

namespace conjux {

using Updates = std::vector<Update>;

// Analysis that is too costly for an estimate is deferred to the build, which may therefore still reject.
using BuiltUpdates = std::expected<Updates, Rejection>;
using UpdateCandidate = Candidate<BuiltUpdates>;

struct RuleMatch {
  std::string_view rule_name;
  RuleResult<BuiltUpdates> result;
  bool is_fallback = false;  // exempt from the budget, as nothing else could update the variables
};

struct UpdateSelector {
  const Tuning& tuning;
  const BudgetTuning& budget;
  std::vector<CandidateReport>* reports = nullptr;

  [[nodiscard]] bool is_enabled(std::string_view rule_name) const;
  // Builds the enabled matches within the budget in order of total cost, until one succeeds. Reports all of them.
  [[nodiscard]] std::optional<Updates> build_cheapest(std::span<const LatentVariable> latents,
                                                      std::vector<RuleMatch> matches) const;
  // The same for updates of `latents` as a block, which also compete with single-site updates. Empty if those win.
  [[nodiscard]] Updates build_cheapest_block(std::span<const LatentVariable> latents, const JointDensity& joint,
                                             std::vector<RuleMatch> matches) const;
};

// Forward filtering and backward sampling for the discrete elements of one variable.
RuleResult<BuiltUpdates> match_forward_backward(std::span<const LatentVariable> variable, const JointDensity& joint,
                                                const Tuning& tuning);

}  // namespace conjux
