#include "runtime/sampling/chains.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "lang/error.hpp"
#include "runtime/expr/context.hpp"
#include "runtime/types/tuning/output.hpp"

namespace conjux {
namespace {

// Moves the last `count` entries of `source` to the end of `destination`.
template <class Entry>
void move_last_entries(std::vector<Entry>& source, std::size_t count, std::vector<Entry>& destination) {
  destination.append_range(std::span(source).last(count));
  source.resize(source.size() - count);
}

// Keeps every `stride`th row from `first` on.
template <class Entry>
void keep_rows(std::vector<Entry>& table, std::size_t column_count, std::size_t first, std::size_t stride) {
  std::size_t kept_size = 0;
  for (std::size_t offset = first * column_count; offset < table.size(); offset += stride * column_count) {
    for (std::size_t column = 0; column < column_count; ++column) table[kept_size++] = table[offset + column];
  }
  table.resize(kept_size);
}

}  // namespace

ChainGroup::ChainGroup(const Plan& plan, const OutputPlan& output_plan, const std::vector<DrawColumn>& columns,
                       std::size_t element_count, std::uint64_t seed, ChainOptions options, DrawStream stream,
                       const SchedulingTuning& tuning)
    : options_(std::move(options)),
      stream_(std::move(stream)),
      tuning_(tuning),
      draws_{columns, std::vector<std::vector<double>>(options_.only_chain ? 1 : options_.chain_count)},
      surpluses_(draws_.chains.size()),
      thread_pool_(options_.thread_count) {
  request_draws(options_.draw_count.value_or(0));
  for (std::size_t k = 0; k < draws_.chains.size(); ++k) {
    runners_.push_back(
        std::make_unique<ChainRunner>(plan, output_plan, element_count, seed, options_.only_chain.value_or(1) - 1 + k));
  }
}

void ChainGroup::enable_stats(const DrawDensity& density) {
  stats_.chains.resize(runners_.size());
  for (std::size_t k = 0; k < runners_.size(); ++k) runners_[k]->enable_stats(density, stats_.chains[k]);
}

void ChainGroup::request_draws(std::size_t draw_count) {
  const double value_count =
      (static_cast<double>(completed_count_ + outstanding_count_) + static_cast<double>(draw_count)) *
      static_cast<double>(draws_.chains.size() * draws_.columns.size());
  if (!stream_ && value_count > kDefaultOutputTuning.max_stored_values) {
    throw Error(fmt::format("the run would hold {:g} values, and the limit is {:g}", value_count,
                            kDefaultOutputTuning.max_stored_values),
                "Monitor less, use --thin, or write the draws as they come with --output and --no-summary.");
  }
  if (outstanding_count_ == 0) {
    batch_size_ = 0;
    batch_start_cost_ns_ = get_cost_ns();
    draw_cost_ns_ = 0;
  }
  outstanding_count_ += draw_count;
  batch_size_ += draw_count;
}

bool ChainGroup::advance(const Cancellation& cancellation, Deadline deadline) {
  if (!is_warmed_up_ && !run_warmup(cancellation, deadline)) return false;
  // Each time slice should complete a round, even if the chains share one thread.
  const std::chrono::duration<double, std::nano> remaining_time = deadline - Deadline::clock::now();
  const double round_cost_ns =
      std::clamp(remaining_time.count() / static_cast<double>(2 * runners_.size()), 0.0, tuning_.round_cost_ns);
  while (outstanding_count_ > 0 && !cancellation.is_requested()) {
    run_round(cancellation, deadline, round_cost_ns);
    report_progress("sampling", batch_size_ - outstanding_count_, batch_size_);
    deliver_stream(false);
    if (Deadline::clock::now() >= deadline) break;
  }
  deliver_stream(true);
  return outstanding_count_ == 0;
}

bool ChainGroup::run_warmup(const Cancellation& cancellation, Deadline deadline) {
  const std::chrono::milliseconds report_interval(tuning_.progress_interval_ms);
  while (true) {
    const Progress progress = get_progress();
    report_progress("warm-up", progress.completed, progress.total);
    const Deadline pause = options_.progress ? std::min(deadline, Deadline::clock::now() + report_interval) : deadline;
    run_chain_tasks([&](std::size_t k) { runners_[k]->run_warmup(options_.warmup_count, cancellation, pause); }, true);
    if (std::ranges::all_of(runners_, [](const auto& runner) { return runner->is_warmed_up(); })) break;
    if (cancellation.is_requested() || Deadline::clock::now() >= deadline) return false;
  }
  report_progress("warm-up", 1, 1);
  is_warmed_up_ = true;
  batch_start_cost_ns_ = get_cost_ns();
  stats_.has_nuts = !stats_.chains.empty() && runners_[0]->get_nuts_history() != nullptr;
  return true;
}

// The chains are synchronised in short rounds, so that an interruption hides few draws.
void ChainGroup::run_round(const Cancellation& cancellation, Deadline deadline, double round_cost_ns) {
  const std::size_t column_count = draws_.columns.size();
  const std::size_t affordable_count = draw_cost_ns_ > 0 ? static_cast<std::size_t>(round_cost_ns / draw_cost_ns_) : 0;
  const std::size_t round_size =
      std::min({1 + affordable_count, outstanding_count_, 1 + tuning_.max_round_values / (column_count + 1)});
  const double start_cost_ns = get_cost_ns();
  const bool is_resumed =
      std::ranges::any_of(surpluses_, [](const Surplus& surplus) { return surplus.draw_count > 0; });
  const auto move_surplus = [&](std::size_t k, bool is_restored) {
    Surplus& surplus = surpluses_[k];
    const auto move_rows = [&](auto& visible, auto& hidden, std::size_t width) {
      move_last_entries(is_restored ? hidden : visible, surplus.draw_count * width, is_restored ? visible : hidden);
    };
    move_rows(draws_.chains[k], surplus.values, column_count);
    if (!stats_.chains.empty()) move_rows(stats_.chains[k], surplus.stats, 1);
  };
  run_chain_tasks(
      [&](std::size_t k) {
        move_surplus(k, true);
        std::size_t& count = surpluses_[k].draw_count;
        if (count < round_size)
          count +=
              runners_[k]->append_draws(round_size - count, options_.thin, draws_.chains[k], cancellation, deadline);
      },
      round_size > 1);
  const std::size_t common_count = std::ranges::min_element(surpluses_, {}, &Surplus::draw_count)->draw_count;
  for (std::size_t k = 0; k < runners_.size(); ++k) {
    surpluses_[k].draw_count -= common_count;
    move_surplus(k, false);
  }
  completed_count_ += common_count;
  outstanding_count_ -= common_count;
  if (common_count == round_size && !is_resumed) {
    draw_cost_ns_ = (get_cost_ns() - start_cost_ns) / static_cast<double>(round_size * runners_.size()) +
                    tuning_.value_cost_ns * static_cast<double>(column_count + 1);
  }
}

void ChainGroup::deliver_stream(bool is_forced) {
  const std::size_t value_count = draws_.chains[0].size() * runners_.size();
  if (!stream_ || value_count < (is_forced ? 1 : tuning_.max_round_values)) return;
  stream_(draws_);
  for (std::vector<double>& chain : draws_.chains) chain.clear();
}

void ChainGroup::discard_first_draws(std::size_t draw_count) {
  options_.warmup_count += draw_count * options_.thin;
  keep_draws(draw_count, 1);
}

void ChainGroup::double_thinning() {
  options_.thin *= 2;
  for (std::vector<TransitionStats>& chain : stats_.chains) {
    for (std::size_t row = 1; row < chain.size(); row += 2) {
      chain[row].is_divergent |= chain[row - 1].is_divergent;
      chain[row].reached_max_depth |= chain[row - 1].reached_max_depth;
    }
  }
  keep_draws(1, 2);
}

void ChainGroup::keep_draws(std::size_t first, std::size_t stride) {
  for (std::vector<double>& chain : draws_.chains) keep_rows(chain, draws_.columns.size(), first, stride);
  for (std::vector<TransitionStats>& chain : stats_.chains) keep_rows(chain, 1, first, stride);
  completed_count_ = (completed_count_ + stride - 1 - first) / stride;
}

Progress ChainGroup::get_progress() const {
  if (is_warmed_up_) {
    return {outstanding_count_ > 0 ? Phase::Sampling : Phase::Finished, completed_count_,
            completed_count_ + outstanding_count_,
            static_cast<std::size_t>(sum_counter(&ChainState::divergence_count))};
  }
  std::size_t sweep_count = 0;
  for (const auto& runner : runners_) sweep_count += runner->get_warmup_sweep_count();
  return {Phase::WarmUp, sweep_count / runners_.size(),
          runners_[0]->count_required_warmup_sweeps(options_.warmup_count)};
}

double ChainGroup::count_sweeps() const {
  double count = 0;
  for (const auto& runner : runners_) count += static_cast<double>(runner->get_sweep_count());
  return count;
}

void ChainGroup::report_progress(std::string_view stage, std::size_t completed, std::size_t total) const {
  if (options_.progress)
    options_.progress(stage, total > 0 ? static_cast<double>(completed) / static_cast<double>(total) : 0);
}

void ChainGroup::run_chain_tasks(const std::function<void(std::size_t)>& task, bool prefers_threads) {
  const double sweep_count = static_cast<double>(runners_[0]->get_sweep_count()) + tuning_.warmup_sweep_count;
  if (!prefers_threads && get_cost_ns() <= tuning_.slow_sweep_cost_ns * sweep_count) {
    for (std::size_t k = 0; k < runners_.size(); ++k) task(k);
    return;
  }
  const std::shared_ptr<ExprContext> context = ExprScope::get_current().get_context();
  thread_pool_.parallel_for(runners_.size(), [&](std::size_t k, std::size_t /*thread_index*/) {
    const ExprScope scope(context);  // kernels build expressions
    task(k);
  });
}

}  // namespace conjux
