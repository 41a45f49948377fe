// Requests batches of draws until the convergence diagnostics pass or the budget is spent.
#pragma once

#include <cstdint>

#include "runtime/sampling/chain_diagnostics.hpp"

namespace conjux {

enum class StoppingDecision : std::uint8_t { Continue, Stop, ReplacePlan };

class StoppingRule {
 public:
  // Requests the first batch. `problem` and `chains` must outlive the rule.
  StoppingRule(const Problem& problem, ChainGroup& chains, std::optional<double> mixing_timeout_ns,
               const StoppingTuning& tuning = kDefaultChainTuning.stopping);

  // Call when a batch is complete. With `Continue` it has requested the next, and may have discarded or thinned draws.
  StoppingDecision evaluate_batch();

  // As of the last batch.
  [[nodiscard]] const ConvergenceReport& get_report() const { return report_; }

 private:
  StoppingDecision request_batch(std::size_t batch_size);
  StoppingDecision extend_unconverged_run();

  const Problem& problem_;
  ChainGroup& chains_;
  std::optional<double> mixing_timeout_ns_;
  StoppingTuning tuning_;
  ConvergenceReport report_;
  std::size_t batch_size_ = 0;
  bool has_transient_ = false;
};

}  // namespace conjux
