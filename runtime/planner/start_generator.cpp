#include "runtime/planner/start_generator.hpp"

#include <algorithm>
#include <cmath>

#include "lang/error.hpp"
#include "runtime/mcmc/forward.hpp"
#include "runtime/mcmc/sign_flip.hpp"
#include "runtime/types/tuning/plan_estimates.hpp"

namespace conjux {

std::vector<Update> make_prior_draw(const Problem& problem, const ModeSearchTuning& tuning) {
  const auto has_plain_prior = [](const LatentVariable& latent) {
    return latent.prior && !has_unnormalised_truncation(*latent.prior);
  };
  if (!problem.joint.determined.empty() || !std::ranges::all_of(problem.joint.latents, has_plain_prior)) return {};
  const std::vector<Relation> stages = problem.dependency_graph.split_into_stages(problem.has_observed_descendant);
  if (stages.size() > tuning.max_prior_stage_count) return {};
  std::vector<Update> updates;
  for (const Relation& stage : stages) {
    if (stage.distribution.get_family().proper) {
      updates.push_back(
          make_forward_update(problem.model, problem.dependency_graph, stage, problem.model.get_addresses(stage)));
    } else if (const Interval support = stage.get_support();
               !support.lower.is_constant() || !support.upper.is_constant()) {
      return {};
    }
  }
  return updates;
}

StartGenerator::StartGenerator(const Problem& problem, const Plan& gibbs, std::span<const LabelSymmetry> symmetries,
                               const ModeSearchTuning& tuning)
    : problem_(problem),
      gibbs_(gibbs),
      tuning_(tuning),
      chain_(problem.state_allocator.end, problem.options.seed, kFirstAuxiliaryStream - 100),
      saved_(chain_.state.size()),
      density_({{sum_factors(problem.joint.factors), 1}}),
      density_evaluator_(density_, chain_.state),
      sweep_kernels_(make_kernels(gibbs.sweep, chain_)),
      sign_flip_groups_(find_sign_flip_groups(problem.joint)) {
  for (const LabelSymmetry& symmetry : symmetries) {
    if (auto partition = LabelPartition::find_partition(symmetry, problem.model))
      partitions_.push_back(std::move(*partition));
  }
  using enum StartKind;
  kinds_ = partitions_.empty() ? std::vector{Moderate, Prior}
                               : std::vector{Partition, MovedCentre, Partition, Prior, MovedCentre, Moderate};
  if (!sign_flip_groups_.empty()) kinds_.insert(kinds_.begin(), SignFlip);
}

bool StartGenerator::is_next_perturbation() const {
  const StartKind kind = kinds_[start_count_ % kinds_.size()];
  return kind == StartKind::MovedCentre || kind == StartKind::SignFlip;
}

void StartGenerator::generate_start() {
  saved_ = chain_.state;
  if (!try_start(kinds_[start_count_ % kinds_.size()]) && !try_start(StartKind::Moderate)) chain_.state = saved_;
  // A sweep lets conjugate updates jump towards the data; without it, the start is more dispersed.
  const bool is_swept = !partitions_.empty() || start_count_ / kinds_.size() % 2 == 1;
  for (std::size_t sweep = 0; sweep < 2 && is_swept; ++sweep) run_sweep();
  ++start_count_;
}

bool StartGenerator::try_start(StartKind kind) {
  constexpr std::size_t kFirstChainIndex = 4;  // after those of the pilot chains
  const std::size_t round = start_count_ / kinds_.size();
  try {
    switch (kind) {
      case StartKind::Moderate:
        chain_.cost_ns += kDefaultStartTuning.initialiser_cost_ns * static_cast<double>(problem_.joint.latents.size()) +
                          4 * density_.get_cost_ns();
        gibbs_.initialise_chain(chain_, kFirstChainIndex + start_count_ + round);
        break;
      case StartKind::Prior:
        if (!prior_kernels_) prior_kernels_ = make_kernels(make_prior_draw(problem_, tuning_), chain_);
        if (prior_kernels_->empty()) return false;
        for (const auto& kernel : *prior_kernels_) kernel->run_step();
        break;
      case StartKind::Partition:
        for (const LabelPartition& partition : partitions_) partition.assign_by_centres(chain_);
        fit_parameters_to_labels();
        break;
      case StartKind::MovedCentre:
        partitions_[chain_.random.below(partitions_.size())].move_one_centre(chain_);
        fit_parameters_to_labels();
        break;
      case StartKind::SignFlip: {
        const IndexList& group = sign_flip_groups_[round % sign_flip_groups_.size()];
        for (std::size_t i = 0; i < group.size(); ++i) chain_.state[group[i]] *= -1;
        break;
      }
    }
  } catch (const Error&) {  // invalid arguments, or no feasible state near this start
    return false;
  }
  const double log_density = compute_log_density();
  return log_density > tuning_.absurd_log_density && log_density < kInfinity;
}

void StartGenerator::fit_parameters_to_labels() {
  for (std::size_t sweep = 0; sweep < kDefaultStartTuning.parameter_sweep_count; ++sweep) {
    for (std::size_t k = 0; k < sweep_kernels_.size(); ++k) {
      const IndexList& elements = gibbs_.sweep[k].elements;
      if (!elements.empty() &&
          !problem_.dependency_graph.find_relation(elements[0])->distribution.get_family().is_discrete())
        sweep_kernels_[k]->run_step();
    }
  }
}

void StartGenerator::run_sweep(Position held) {
  for (const auto& kernel : sweep_kernels_) {
    const double value = held == kInvalidIndex ? 0 : chain_.state[held];
    kernel->run_step();
    if (held == kInvalidIndex || chain_.state[held] == value) continue;
    const double drawn = std::exchange(chain_.state[held], value);
    if (!std::isfinite(compute_log_density())) chain_.state[held] = drawn;
  }
}

double StartGenerator::compute_log_density() {
  density_evaluator_.run();
  chain_.cost_ns += density_.get_cost_ns();
  return density_evaluator_[0][0];
}

}  // namespace conjux
