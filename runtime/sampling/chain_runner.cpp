#include "runtime/sampling/chain_runner.hpp"

#include <algorithm>

#include "runtime/mcmc/nuts_history.hpp"
#include "runtime/types/tuning/chains.hpp"

namespace conjux {

ChainRunner::ChainRunner(const Plan& plan, const OutputPlan& output_plan, std::size_t element_count, std::uint64_t seed,
                         std::uint64_t stream)
    : plan_(plan),
      output_plan_(output_plan),
      seed_(seed),
      stream_(stream),
      chain_(element_count, seed, stream),
      values_(output_plan.values, chain_.state) {
  if (plan.initialise_chain) plan.initialise_chain(chain_, stream % kFirstAuxiliaryStream);
}

ChainRunner::Kernels ChainRunner::make_kernels(std::span<const Update> updates) {
  Kernels kernels;
  for (const Update& update : updates) kernels.push_back(update.make_kernel(chain_));
  return kernels;
}

void ChainRunner::enable_stats(const DrawDensity& density, std::vector<TransitionStats>& output) {
  draw_density_ = std::make_unique<DrawDensityEvaluator>(density, chain_.state.size(), seed_, stream_);
  stats_ = &output;
}

// A sweep may take less time than reading the clock, so it is read only at intervals of the chain's cost.
bool ChainRunner::is_past_deadline(Deadline deadline) {
  if (deadline == kNoDeadline) return false;
  const SchedulingTuning& tuning = kDefaultChainTuning.scheduling;
  const double cost_ns =
      chain_.cost_ns + tuning.min_sweep_cost_ns * static_cast<double>(warmup_sweep_count_ + sweep_count_);
  if (cost_ns < last_clock_cost_ns_ + tuning.clock_interval_ns) return false;
  last_clock_cost_ns_ = cost_ns;
  return Deadline::clock::now() >= deadline;
}

std::size_t ChainRunner::count_initial_sweeps() const {
  return plan_.initial_sweep.empty() ? 0 : plan_.initial_sweep_count;
}

std::size_t ChainRunner::count_required_warmup_sweeps(std::size_t iteration_count) const {
  return count_initial_sweeps() + std::min(iteration_count * plan_.sweeps_per_iteration, plan_.max_warmup_sweeps);
}

bool ChainRunner::adapt_kernels(const Kernels& kernels, std::size_t first, std::size_t end,
                                const Cancellation& cancellation, Deadline deadline) {
  while (warmup_sweep_count_ < end) {
    if (cancellation.is_requested()) return false;
    for (const auto& kernel : kernels) kernel->run_warmup_step(warmup_sweep_count_ - first, end - first);
    ++warmup_sweep_count_;
    if (is_past_deadline(deadline)) return false;
  }
  return true;
}

void ChainRunner::relabel_state() {
  for (const RelabellingReference& reference : plan_.relabelling_references) reference.relabel_state(chain_.state);
}

bool ChainRunner::run_warmup(std::size_t iteration_count, const Cancellation& cancellation, Deadline deadline) {
  if (is_warmed_up_) return true;
  if (!has_sweep_kernels_) {
    if (!plan_.initial_sweep.empty()) {
      if (initial_kernels_.empty()) initial_kernels_ = make_kernels(plan_.initial_sweep);
      if (!adapt_kernels(initial_kernels_, 0, count_initial_sweeps(), cancellation, deadline)) return false;
      initial_kernels_.clear();
      relabel_state();
    }
    sweep_kernels_ = make_kernels(plan_.sweep);
    collapsed_kernels_ = make_kernels(output_plan_.collapsed_updates);
    forward_kernels_ = make_kernels(output_plan_.forward_updates);
    has_sweep_kernels_ = true;
  }
  if (adapt_kernels(sweep_kernels_, count_initial_sweeps(), count_required_warmup_sweeps(iteration_count), cancellation,
                    deadline))
    finish_warmup();
  return is_warmed_up_;
}

void ChainRunner::finish_warmup() {
  // A Gibbs chain behaves identically under every permutation, and the reference one avoids relabelling each draw.
  if (plan_.initialise_chain && plan_.initial_sweep.empty()) relabel_state();
  chain_.failure_count = chain_.divergence_count = chain_.label_swap_count = 0;
  chain_.range_overflow_count = chain_.large_shape_count = chain_.large_ratio_count = 0;
  for (std::size_t k = 0; k < sweep_kernels_.size() && nuts_history_ == nullptr; ++k) {
    nuts_history_ = sweep_kernels_[k]->get_nuts_history();
    if (nuts_history_ != nullptr) nuts_update_ = &plan_.sweep[k];
  }
  is_warmed_up_ = true;
}

void ChainRunner::run_sweep() {
  for (const auto& kernel : sweep_kernels_) kernel->run_step();
  ++sweep_count_;
}

void ChainRunner::record_draw(std::vector<double>& output) {
  State& state = chain_.state;
  for (const auto& kernel : collapsed_kernels_) kernel->run_step();
  if (stats_ != nullptr) {
    stats_->push_back(nuts_history_ != nullptr ? nuts_history_->take_draw_stats() : TransitionStats{});
    stats_->back().log_density = draw_density_->compute_log_density(state);
  }
  // The chain continues in its own permutation, to which its kernels are adapted.
  std::vector<std::tuple<const LabelSymmetry*, std::size_t, std::size_t>> applied_swaps;
  std::vector<std::pair<Position, double>> saved_complements;
  for (const RelabellingReference& reference : output_plan_.relabelling_references) {
    for (const auto& [a, b] : reference.find_transpositions(state)) {
      for (const auto& complement : reference.symmetry.swaps[0].reflections)
        saved_complements.emplace_back(complement.first, state[complement.first]);
      reference.symmetry.swap_components(a, b, state);
      applied_swaps.emplace_back(&reference.symmetry, a, b);
    }
  }
  for (const auto& kernel : forward_kernels_) kernel->run_step();
  values_.run();
  chain_.cost_ns += output_plan_.values.get_cost_ns();
  for (std::size_t k = 0; k < output_plan_.output_count; ++k) {
    for (const double value : values_[k]) output.push_back(value);
  }
  for (; !applied_swaps.empty(); applied_swaps.pop_back())
    std::get<0>(applied_swaps.back())
        ->swap_components(std::get<1>(applied_swaps.back()), std::get<2>(applied_swaps.back()), state);
  for (; !saved_complements.empty(); saved_complements.pop_back())
    state[saved_complements.back().first] = saved_complements.back().second;
}

std::size_t ChainRunner::append_draws(std::size_t draw_count, std::size_t thin, std::vector<double>& output,
                                      const Cancellation& cancellation, Deadline deadline) {
  const std::size_t sweeps_per_draw = thin * plan_.sweeps_per_iteration;
  std::size_t appended_count = 0;
  while (appended_count < draw_count && !cancellation.is_requested()) {
    run_sweep();
    if (++unrecorded_sweep_count_ >= sweeps_per_draw) {
      record_draw(output);
      unrecorded_sweep_count_ = 0;
      ++appended_count;
    }
    if (is_past_deadline(deadline)) break;
  }
  return appended_count;
}

std::vector<Update> ChainRunner::make_adapted_sweep() const {
  std::vector<Update> updates = plan_.sweep;
  for (std::size_t k = 0; k < updates.size(); ++k) {
    if (KernelFactory factory = sweep_kernels_[k]->make_adapted_factory()) updates[k].make_kernel = std::move(factory);
  }
  return updates;
}

}  // namespace conjux
