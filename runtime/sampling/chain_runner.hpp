// Runs a plan on one chain. Warm-up and sampling can be interrupted between any two sweeps, and then resumed.
#pragma once

#include <memory>
#include <vector>

#include "runtime/sampling/chain_options.hpp"
#include "runtime/sampling/draw_density.hpp"
#include "runtime/sampling/plan.hpp"

namespace conjux {

class ChainRunner {
 public:
  // Initialises the chain. The arguments must outlive the runner; the other methods may be called on any thread.
  ChainRunner(const Plan& plan, const OutputPlan& output_plan, std::size_t element_count, std::uint64_t seed,
              std::uint64_t stream);

  // Each later draw appends its statistics to `output`. Both arguments must outlive the runner.
  void enable_stats(const DrawDensity& density, std::vector<TransitionStats>& output);

  // Must return true before the chain samples. If it is interrupted, call it again with the same `iteration_count`.
  // Each call runs at least one sweep, even after `deadline`.
  bool run_warmup(std::size_t iteration_count, const Cancellation& cancellation = {}, Deadline deadline = kNoDeadline);
  void run_sweep();
  // Appends rows of draws, and returns their number, which is below `draw_count` only if it is interrupted.
  std::size_t append_draws(std::size_t draw_count, std::size_t thin, std::vector<double>& output,
                           const Cancellation& cancellation = {}, Deadline deadline = kNoDeadline);

  ChainState& get_chain() { return chain_; }
  [[nodiscard]] bool is_warmed_up() const { return is_warmed_up_; }
  [[nodiscard]] std::size_t count_required_warmup_sweeps(std::size_t iteration_count) const;
  [[nodiscard]] std::size_t get_warmup_sweep_count() const { return warmup_sweep_count_; }
  [[nodiscard]] std::size_t get_sweep_count() const { return sweep_count_; }  // since warm-up
  // The sweep's first NUTS update and its history; null if it has none, or until warm-up ends.
  [[nodiscard]] const Update* get_nuts_update() const { return nuts_update_; }
  [[nodiscard]] const NutsHistory* get_nuts_history() const { return nuts_history_; }
  // The plan's sweep, starting from this runner's adaptation state.
  [[nodiscard]] std::vector<Update> make_adapted_sweep() const;

 private:
  using Kernels = std::vector<std::unique_ptr<TransitionKernel>>;

  Kernels make_kernels(std::span<const Update> updates);
  [[nodiscard]] std::size_t count_initial_sweeps() const;
  // Resumes the stage that consists of the warm-up sweeps from `first` to `end`. Returns false if it is interrupted.
  bool adapt_kernels(const Kernels& kernels, std::size_t first, std::size_t end, const Cancellation& cancellation,
                     Deadline deadline);
  void finish_warmup();
  bool is_past_deadline(Deadline deadline);
  void relabel_state();
  void record_draw(std::vector<double>& output);

  const Plan& plan_;
  const OutputPlan& output_plan_;
  std::uint64_t seed_;
  std::uint64_t stream_;
  ChainState chain_;
  Kernels initial_kernels_;
  Kernels sweep_kernels_;
  Kernels collapsed_kernels_;
  Kernels forward_kernels_;
  Evaluator values_;
  const Update* nuts_update_ = nullptr;
  NutsHistory* nuts_history_ = nullptr;
  std::unique_ptr<DrawDensityEvaluator> draw_density_;
  std::vector<TransitionStats>* stats_ = nullptr;
  bool has_sweep_kernels_ = false;
  bool is_warmed_up_ = false;
  std::size_t warmup_sweep_count_ = 0;
  std::size_t sweep_count_ = 0;
  std::size_t unrecorded_sweep_count_ = 0;  // since the last draw
  double last_clock_cost_ns_ = 0;           // the chain's cost when the clock was last read
};

}  // namespace conjux
