#include "runtime/planner/pilot_run.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/diagnostics/diagnostics.hpp"
#include "runtime/types/tuning/plan_estimates.hpp"

namespace conjux {

IndexList select_monitored_elements(std::span<const LatentVariable> latents, const PilotTuning& tuning) {
  const auto take_evenly_spaced = [](const IndexList& elements, std::size_t max_count) {
    const std::size_t count = std::min(elements.size(), max_count);
    return elements.take(IndexList::generate(count, [&](std::size_t i) { return i * elements.size() / count; }));
  };
  // Indicators that rarely change look stuck in a short run, and matter only through the variables that they select.
  const bool all_discrete = std::ranges::all_of(latents, &LatentVariable::is_discrete);
  std::vector<IndexList> parts;
  for (const LatentVariable& latent : latents) {
    if (!latent.is_discrete() || latent.elements.size() == 1 || all_discrete)
      parts.push_back(take_evenly_spaced(latent.elements, tuning.max_monitored_per_variable));
  }
  return take_evenly_spaced(concatenate(parts), tuning.max_monitored_total);
}

PilotRun::PilotRun(const Problem& problem, Plan plan, const PilotStatistics& statistics, std::size_t chain_count,
                   std::size_t stream_group, const PilotTuning& tuning)
    : problem_(problem),
      tuning_(tuning),
      plan_(std::move(plan)),
      element_column_count_(statistics.elements.size()),
      column_count_(element_column_count_),
      draws_(chain_count) {
  std::vector<Column> columns;
  if (!statistics.elements.empty()) columns.push_back({make_load(statistics.elements), statistics.elements.size()});
  for (const Column& column : statistics.modes) column_count_ += columns.emplace_back(column).size;
  output_plan_.values = Program(columns);
  output_plan_.output_count = columns.size();
  for (std::size_t chain = 0; chain < chain_count; ++chain) {
    runners_.push_back(std::make_unique<ChainRunner>(plan_, output_plan_, problem.state_allocator.end,
                                                     problem.options.seed,
                                                     (stream_group + 1) * kFirstAuxiliaryStream + chain));
  }
}

void PilotRun::run_warmup(std::size_t sweep_count) {
  for (std::size_t k = 0; k < runners_.size(); ++k) {
    runners_[k]->run_warmup(sweep_count, problem_.options.cancellation);
    problem_.options.cancellation.throw_if_requested();
    if (column_count_ == element_column_count_) continue;
    ChainState& chain = runners_[k]->get_chain();
    plan_.initialise_chain(chain, k);
    for (const RelabellingReference& reference : plan_.relabelling_references) reference.relabel_state(chain.state);
  }
}

void PilotRun::run_sweeps(std::size_t sweep_count, const std::function<void(const State&)>& visit) {
  for (std::size_t k = 0; k < runners_.size(); ++k) {
    ChainState& chain = runners_[k]->get_chain();
    const double start_cost_ns = chain.cost_ns;
    for (std::size_t iteration = 0; iteration < sweep_count; ++iteration) {
      problem_.options.cancellation.throw_if_requested();
      runners_[k]->append_draws(1, 1, draws_[k]);
      if (visit) visit(chain.state);
    }
    cost_ns_ += chain.cost_ns - start_cost_ns + 1;
    sweep_count_ += static_cast<double>(sweep_count);
  }
  estimate_ess();
}

void PilotRun::estimate_ess() {
  std::vector<double> element_ess;
  std::vector<double> series;
  ess_ = kDefaultPilotEssTuning.max_ess_per_sweep * sweep_count_;
  bool is_estimated = false;
  for (std::size_t column = 0; column < column_count_; ++column) {
    series.clear();
    for (const std::vector<double>& draws : draws_) {
      for (std::size_t i = column; i < draws.size(); i += column_count_) series.push_back(draws[i]);
    }
    const double ess = compute_split_ess(series, draws_.size());
    if (std::isnan(ess)) continue;
    is_estimated = true;
    column < element_column_count_ ? element_ess.push_back(ess) : void(ess_ = std::min(ess_, ess));
  }
  if (!is_estimated) ess_ = 1;
  if (element_ess.empty()) return;
  // The minimum of many noisy estimates is biased low, so it is averaged with the next smallest.
  std::ranges::sort(element_ess);
  ess_ = std::min(ess_, std::sqrt(element_ess[0] * element_ess[std::min(element_ess.size() / 6, std::size_t{2})]));
}

bool PilotRun::is_cheaper_than(double cost_ns) {
  while (get_cost_per_ess() < cost_ns ||
         (get_sweep_cost_ns() < cost_ns && ess_ < kDefaultPilotEssTuning.min_informative_ess &&
          cost_ns_ < kDefaultPilotEssTuning.max_uninformative_cost * cost_ns)) {
    if (ess_ >= tuning_.decisive_ess || sweep_count_ > tuning_.max_decision_sweeps) return get_cost_per_ess() < cost_ns;
    double_length();
  }
  return false;
}

bool PilotRun::reach_decisive_ess(double max_cost_ns) {
  while (ess_ < tuning_.decisive_ess && cost_ns_ < max_cost_ns) double_length();
  return ess_ >= tuning_.decisive_ess;
}

double PilotRun::compute_divergence_rate() const {
  double count = 0;
  for (const auto& runner : runners_) count += static_cast<double>(runner->get_chain().divergence_count);
  return count / sweep_count_;
}

Plan PilotRun::make_adapted_plan() const {
  Plan plan = plan_;
  plan.sweep = runners_[0]->make_adapted_sweep();
  return plan;
}

}  // namespace conjux
