// A short run of a plan, which estimates the cost per effective draw from operation counts.
#pragma once

#include <memory>
#include <vector>

#include "runtime/sampling/chain_runner.hpp"
#include "runtime/types/tuning/planner.hpp"

namespace conjux {

struct PilotStatistics {
  IndexList elements;         // a sample of the latent elements
  std::vector<Column> modes;  // statistics that tell the modes apart; the slowest of them bounds the ESS
};

// Some elements of each latent variable.
IndexList select_monitored_elements(std::span<const LatentVariable> latents, const PilotTuning& tuning);

class PilotRun {
 public:
  // Each `stream_group` uses different random streams.
  PilotRun(const Problem& problem, Plan plan, const PilotStatistics& statistics, std::size_t chain_count,
           std::size_t stream_group, const PilotTuning& tuning);
  PilotRun(const PilotRun&) = delete;

  // If there are statistics of the modes, each chain then returns to its own mode, so that its escape is measured.
  void run_warmup(std::size_t sweep_count);
  // Each chain runs `sweep_count` more sweeps.
  void run_sweeps(std::size_t sweep_count, const std::function<void(const State&)>& visit = {});
  // Whether an effective draw costs less than `cost_ns`. Extends the run until the estimate is decisive.
  bool is_cheaper_than(double cost_ns);
  // Extends the run until its ESS is decisive, and returns false if that would cost more than `max_cost_ns`.
  bool reach_decisive_ess(double max_cost_ns);

  [[nodiscard]] double get_sweep_cost_ns() const { return cost_ns_ / sweep_count_; }
  [[nodiscard]] double get_ess_per_sweep() const { return ess_ / sweep_count_; }
  [[nodiscard]] double get_cost_per_ess() const { return cost_ns_ / ess_; }
  [[nodiscard]] double compute_divergence_rate() const;
  [[nodiscard]] std::span<const std::unique_ptr<ChainRunner>> get_runners() const { return runners_; }
  [[nodiscard]] Plan make_adapted_plan() const;

 private:
  void double_length() { run_sweeps(static_cast<std::size_t>(sweep_count_) / runners_.size()); }
  void estimate_ess();

  const Problem& problem_;
  const PilotTuning& tuning_;
  Plan plan_;
  std::size_t element_column_count_;
  std::size_t column_count_;
  OutputPlan output_plan_;
  std::vector<std::unique_ptr<ChainRunner>> runners_;
  std::vector<std::vector<double>> draws_;
  double cost_ns_ = 0;
  double sweep_count_ = 0;
  double ess_ = 0;
};

}  // namespace conjux
