// The summary of the chains' draws, and the warnings that their diagnostics give.
#pragma once

#include "runtime/sampling/chains.hpp"
#include "runtime/types/posterior.hpp"

namespace conjux {

struct ConvergenceReport {
  std::vector<Marginal> variables;
  std::vector<std::string> warnings;  // from R-hat and ESS
};

// Also marks the columns that are legitimately constant.
ConvergenceReport diagnose_convergence(const Problem& problem, ChainGroup& chains, double target_ess);

// Whether divergent transitions, or a range of counts that is too short, may have biased the draws.
bool are_kernels_biased(const ChainGroup& chains, const WarningTuning& tuning = kDefaultChainTuning.warnings);

// Adds the warnings and notes of the transition kernels to those of `posterior.variables`, and sets `trustworthy`.
void add_sampler_diagnostics(const Problem& problem, const Plan& plan, const ChainGroup& chains, Posterior& posterior,
                             const WarningTuning& tuning = kDefaultChainTuning.warnings);

}  // namespace conjux
