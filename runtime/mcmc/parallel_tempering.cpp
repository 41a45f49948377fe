#include "runtime/mcmc/parallel_tempering.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>
#include <utility>

#include "lang/error.hpp"
#include "runtime/analysis/independent_parts.hpp"
#include "runtime/mcmc/kernel_list.hpp"
#include "runtime/types/tuning/kernel_costs.hpp"

namespace conjux {
namespace {

struct TemperedTarget {
  TemperingTuning tuning;
  Position beta_address;
  std::vector<Update> sweep;
  std::vector<Update> prior_draw;
  std::vector<IndexList> parts;  // the elements of each
  Program log_densities;         // of each part: the log likelihood, then the conditions
};

// A chain at one inverse temperature. States move between replicas; the adaptation of the kernels stays.
struct Replica {
  Replica(const TemperedTarget& target, ChainState& replica_chain, std::unique_ptr<ChainState> storage)
      : owned_chain(std::move(storage)),
        chain(replica_chain),
        kernels(make_kernels(target.sweep, chain)),
        log_densities(target.log_densities, chain.state),
        log_likelihoods(target.parts.size()) {}

  void evaluate_likelihoods() {
    log_densities.run();
    std::ranges::copy(log_densities[0], log_likelihoods.begin());
  }

  std::unique_ptr<ChainState> owned_chain;  // null for the replica at beta = 1
  ChainState& chain;
  KernelList kernels;
  Evaluator log_densities;
  std::vector<double> log_likelihoods;
};

class ParallelTemperingKernel final : public TransitionKernel {
 public:
  // `log_betas` descends from 0.
  ParallelTemperingKernel(std::shared_ptr<const TemperedTarget> target, std::vector<double> log_betas,
                          ChainState& chain)
      : target_(std::move(target)), chain_(chain), saved_(chain.state.size()) {
    replicas_.push_back(std::make_unique<Replica>(*target_, chain, nullptr));
    set_ladder(std::move(log_betas));
  }

  void run_step() override {
    run_scan([](TransitionKernel& kernel) { kernel.run_step(); });
  }

  void run_warmup_step(std::size_t iteration, std::size_t total) override {
    run_scan([&](TransitionKernel& kernel) { kernel.run_warmup_step(iteration, total); });
    // Rounds double in length, and the last quarter adapts the kernels to the final ladder.
    if (scan_count_ >= round_length_ && 4 * iteration < 3 * total) {
      round_length_ *= 2;
      adapt_ladder();
    }
  }

  [[nodiscard]] KernelFactory make_adapted_factory() const override {
    return [target = target_, log_betas = log_betas_](ChainState& chain) {
      return std::make_unique<ParallelTemperingKernel>(target, log_betas, chain);
    };
  }

 private:
  [[nodiscard]] double get_beta(std::size_t level) const {
    return replicas_[level]->chain.state[target_->beta_address];
  }

  void set_ladder(std::vector<double> log_betas) {
    log_betas_ = std::move(log_betas);
    prior_kernels_.clear();
    replicas_.resize(std::min(replicas_.size(), log_betas_.size()));
    while (replicas_.size() < log_betas_.size()) {
      auto storage = std::make_unique<ChainState>(chain_.state.size(), chain_.random.below(std::size_t{1} << 52U),
                                                  replicas_.size());
      ChainState& chain = *storage;
      chain.state = replicas_.back()->chain.state;
      replicas_.push_back(std::make_unique<Replica>(*target_, chain, std::move(storage)));
    }
    for (std::size_t level = 0; level < replicas_.size(); ++level)
      replicas_[level]->chain.state[target_->beta_address] = std::exp(log_betas_[level]);
    prior_kernels_ = make_kernels(target_->prior_draw, replicas_.back()->chain);
    rejection_sums_.assign(replicas_.size() - 1, std::vector<double>(target_->parts.size()));
    scan_count_ = 0;
  }

  // Equalises the rejection rates of neighbouring pairs. Their sum estimates the communication barrier.
  void adapt_ladder() {
    const TemperingTuning& tuning = target_->tuning;
    std::vector<double> barriers{0};
    for (const std::vector<double>& sums : rejection_sums_) {
      const double rate = std::ranges::max(sums) / static_cast<double>(scan_count_);
      // A rate saturates at 1, however far apart the pair is.
      barriers.push_back(barriers.back() + rate * (1 + std::pow(rate, 4)) + 1e-6);
    }
    const std::size_t count = std::clamp(static_cast<std::size_t>(barriers.back() / tuning.target_rejection_rate) + 2,
                                         tuning.min_replica_count, tuning.max_replica_count);
    std::vector<double> log_betas{0};
    for (std::size_t level = 1; level + 1 < count; ++level) {
      const double barrier = barriers.back() * static_cast<double>(level) / static_cast<double>(count - 1);
      const auto upper = static_cast<std::size_t>(std::ranges::upper_bound(barriers, barrier) - barriers.begin());
      log_betas.push_back(std::lerp(log_betas_[upper - 1], log_betas_[upper],
                                    (barrier - barriers[upper - 1]) / (barriers[upper] - barriers[upper - 1])));
    }
    log_betas.push_back(log_betas_.back());
    set_ladder(std::move(log_betas));
  }

  template <class RunKernel>
  void run_scan(RunKernel run_kernel) {
    for (const auto& replica : replicas_) {
      for (const auto& kernel : replica->kernels) run_kernel(*kernel);
      replica->evaluate_likelihoods();
    }
    if (!prior_kernels_.empty()) propose_prior_draw();
    swap_neighbours();
    for (const auto& replica : replicas_) {
      chain_.cost_ns += target_->log_densities.get_cost_ns() + static_cast<double>(chain_.state.size());
      if (replica->owned_chain) chain_.cost_ns += std::exchange(replica->chain.cost_ns, 0);
    }
    ++scan_count_;
    parity_ = 1 - parity_;
  }

  void propose_prior_draw() {
    Replica& replica = *replicas_.back();
    State& state = replica.chain.state;
    saved_ = state;
    try {
      for (const auto& kernel : prior_kernels_) kernel->run_step();
    } catch (const Error&) {  // a state with invalid arguments has zero density
      state = saved_;
      chain_.cost_ns += kDefaultKernelCostTuning.exception_cost_ns;
      return;
    }
    replica.log_densities.run();
    for (std::size_t part = 0; part < target_->parts.size(); ++part) {
      const double proposed = replica.log_densities[0][part];
      const double log_ratio =
          state[target_->beta_address] * (proposed - replica.log_likelihoods[part]) + replica.log_densities[1][part];
      const IndexList& elements = target_->parts[part];
      if (std::isfinite(proposed) && log_ratio > -chain_.random.exponential()) {
        replica.log_likelihoods[part] = proposed;
      } else {
        for (std::size_t i = 0; i < elements.size(); ++i) state[elements[i]] = saved_[elements[i]];
      }
    }
  }

  void swap_neighbours() {
    // Both parities are measured before either swaps, so that every scan gives a rate for every pair.
    for (const std::size_t parity : {1 - parity_, parity_}) {
      for (std::size_t level = parity; level + 1 < replicas_.size(); level += 2) {
        Replica& colder = *replicas_[level];
        Replica& hotter = *replicas_[level + 1];
        for (std::size_t part = 0; part < target_->parts.size(); ++part) {
          const double log_ratio =
              (get_beta(level) - get_beta(level + 1)) * (hotter.log_likelihoods[part] - colder.log_likelihoods[part]);
          const double acceptance = log_ratio < kInfinity ? std::exp(std::min(log_ratio, 0.0)) : 0;
          rejection_sums_[level][part] += 1 - acceptance;
          if (parity != parity_ || chain_.random.uniform() >= acceptance) continue;
          const IndexList& elements = target_->parts[part];
          for (std::size_t i = 0; i < elements.size(); ++i)
            std::swap(colder.chain.state[elements[i]], hotter.chain.state[elements[i]]);
        }
      }
    }
  }

  std::shared_ptr<const TemperedTarget> target_;
  ChainState& chain_;
  State saved_;
  std::vector<double> log_betas_;
  std::vector<std::unique_ptr<Replica>> replicas_;
  KernelList prior_kernels_;                         // of the hottest replica
  std::vector<std::vector<double>> rejection_sums_;  // by pair, then by part
  std::size_t scan_count_ = 0;                       // on this ladder
  std::size_t round_length_ = target_->tuning.first_round_length;
  std::size_t parity_ = 0;
};

}  // namespace

TemperedJoint temper_likelihood(const JointDensity& joint, StateAllocator& allocator) {
  const IndexList beta = allocator.allocate(1);
  TemperedJoint tempered{joint, beta[0]};
  for (Factor& factor : tempered.joint.factors) {
    if (factor.is_likelihood) factor = {make_load(beta, "beta") * factor.value, factor.row_count, factor.span};
  }
  return tempered;
}

Update make_parallel_tempering_update(const JointDensity& joint, const TemperedJoint& tempered,
                                      std::vector<Update> sweep, std::vector<Update> prior_draw,
                                      const TemperingTuning& tuning) {
  const IndependentParts parts = find_independent_parts(joint, std::numeric_limits<std::size_t>::max());
  Expr log_likelihoods = 0;
  Expr conditions = 0;
  for (std::size_t k = 0; k < joint.factors.size(); ++k) {
    const Factor& factor = joint.factors[k];
    if (factor.is_likelihood || is_condition(factor.value))
      (factor.is_likelihood ? log_likelihoods : conditions) +=
          sum_by_group(factor.value, parts.row_parts[k], parts.count);
  }
  std::vector<IndexList> part_elements = partition_rows(parts.element_parts);
  for (IndexList& indices : part_elements) indices = parts.elements.take(indices);

  const bool is_proper = std::ranges::all_of(joint.latents, [](const LatentVariable& latent) {
    return !latent.prior || latent.prior->distribution.get_family().proper;
  });
  const double min_log_beta = std::log(is_proper ? tuning.min_beta : tuning.min_beta_if_improper);
  std::vector<double> log_betas(tuning.initial_replica_count);
  for (std::size_t level = 0; level < log_betas.size(); ++level)
    log_betas[level] = min_log_beta * static_cast<double>(level) / static_cast<double>(log_betas.size() - 1);

  auto target = std::make_shared<const TemperedTarget>(
      TemperedTarget{tuning, tempered.beta_address, std::move(sweep), std::move(prior_draw), std::move(part_elements),
                     Program({{log_likelihoods, parts.count}, {conditions, parts.count}})});
  return {.step = {collect_names(joint.latents), "parallel tempering", "",
                   "The posterior has several modes. Gibbs chains run on the prior times a ladder of powers of the "
                   "likelihood, and neighbours swap states, so that the draws visit each mode in proportion to its "
                   "mass."},
          .elements = parts.elements,
          .factors = joint.factors,
          .make_kernel = [target, log_betas](ChainState& chain) {
            return std::make_unique<ParallelTemperingKernel>(target, log_betas, chain);
          }};
}

}  // namespace conjux
