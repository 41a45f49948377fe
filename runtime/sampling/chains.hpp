// The chains of one plan, run in parallel. An interruption never changes their draws.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runtime/math/thread_pool.hpp"
#include "runtime/sampling/chain_options.hpp"
#include "runtime/sampling/chain_runner.hpp"
#include "runtime/types/progress.hpp"
#include "runtime/types/tuning/chains.hpp"

namespace conjux {

class ChainGroup {
 public:
  // Initialises the chains, and requests `options.draw_count` draws if it is set. The plans must outlive the group.
  ChainGroup(const Plan& plan, const OutputPlan& output_plan, const std::vector<DrawColumn>& columns,
             std::size_t element_count, std::uint64_t seed, ChainOptions options, DrawStream stream = {},
             const SchedulingTuning& tuning = kDefaultChainTuning.scheduling);

  // Call before the first draw. `density` must outlive the group.
  void enable_stats(const DrawDensity& density);
  // Adds `draw_count` per chain to those requested. Throws Error if they could not be stored.
  void request_draws(std::size_t draw_count);
  // Completes warm-up, and then the requested draws. Returns false if it is interrupted first.
  bool advance(const Cancellation& cancellation, Deadline deadline = kNoDeadline);

  // These two require that all requested draws are complete. Discarded draws count as warm-up.
  void discard_first_draws(std::size_t draw_count);
  void double_thinning();

  // The chains are equally long: a chain's further draws stay hidden until the others have them too.
  [[nodiscard]] Draws& get_draws() { return draws_; }
  [[nodiscard]] SamplerStats& get_stats() { return stats_; }
  [[nodiscard]] Progress get_progress() const;
  [[nodiscard]] const ChainOptions& get_options() const { return options_; }  // with the current warm-up and thinning
  [[nodiscard]] std::span<const std::unique_ptr<ChainRunner>> get_runners() const { return runners_; }

  template <class Count>
  [[nodiscard]] double sum_counter(Count ChainState::* counter) const {
    double sum = 0;
    for (const auto& runner : runners_) sum += static_cast<double>(runner->get_chain().*counter);
    return sum;
  }
  [[nodiscard]] double get_cost_ns() const { return sum_counter(&ChainState::cost_ns); }
  // Since sampling began, or last resumed with no draws outstanding.
  [[nodiscard]] double get_batch_cost_ns() const { return get_cost_ns() - batch_start_cost_ns_; }
  [[nodiscard]] double count_sweeps() const;  // in all chains, since warm-up

 private:
  // The draws that one chain has made beyond those of the slowest.
  struct Surplus {
    std::size_t draw_count = 0;
    std::vector<double> values;
    std::vector<TransitionStats> stats;
  };

  bool run_warmup(const Cancellation& cancellation, Deadline deadline);
  void run_round(const Cancellation& cancellation, Deadline deadline, double round_cost_ns);
  void deliver_stream(bool is_forced);
  void keep_draws(std::size_t first, std::size_t stride);
  void report_progress(std::string_view stage, std::size_t completed, std::size_t total) const;
  void run_chain_tasks(const std::function<void(std::size_t)>& task, bool prefers_threads);

  ChainOptions options_;
  DrawStream stream_;
  SchedulingTuning tuning_;
  Draws draws_;
  SamplerStats stats_;
  std::vector<std::unique_ptr<ChainRunner>> runners_;
  std::vector<Surplus> surpluses_;
  bool is_warmed_up_ = false;
  std::size_t completed_count_ = 0;  // per chain, including streamed draws but not discarded ones
  std::size_t outstanding_count_ = 0;
  std::size_t batch_size_ = 0;
  double batch_start_cost_ns_ = 0;
  double draw_cost_ns_ = 0;  // in the last complete round; 0 before the first of a batch
  ThreadPool thread_pool_;
};

}  // namespace conjux
