// Finds the modes of a large or partly discrete density, by comparing short Gibbs chains from many starts.
#include <algorithm>
#include <cmath>
#include <utility>

#include "runtime/diagnostics/statistics.hpp"
#include "runtime/planner/part_search.hpp"

namespace conjux {
namespace {

class ChainSearch final : public PartSearch {
 public:
  ChainSearch(const JointDensity& part, const Symmetries& symmetries, std::size_t sweep_count, std::size_t state_size,
              const ModeSearchTuning& tuning)
      : symmetries_(symmetries),
        tuning_(tuning),
        sweep_count_(sweep_count),
        elements_(collect_elements(part.latents)),
        has_changed_(elements_.size()),
        state_(state_size),
        density_({{sum_merged_factors(part.factors), 1}}),
        evaluator_(density_, state_) {
    for (const LabelSymmetry& symmetry : symmetries.inexact) {
      if (ComponentAligner aligner(symmetry, elements_); aligner.is_usable()) aligners_.push_back(std::move(aligner));
    }
    for (const LatentVariable& latent : part.latents)
      ranges_.insert(ranges_.end(), latent.elements.size(),
                     Range{latent.range.lower, latent.range.upper, latent.is_discrete()});
  }

  void follow_start(StartGenerator& generator, bool is_independent) override {
    if (chains_.size() == tuning_.max_chain_count) return;
    ChainState& chain = generator.get_chain();
    // Every third chain leaves the best one by force, through a discrete element that has never changed.
    const Position held =
        chains_.size() > 3 && chains_.size() % 3 == 1 ? change_constant_element(generator) : kInvalidIndex;
    const std::size_t warmup_count = sweep_count_ / 2;
    for (std::size_t sweep = 0; sweep < warmup_count; ++sweep)
      generator.run_sweep(2 * sweep < warmup_count ? held : kInvalidIndex);
    align_labels(generator);
    ShortChain result = record_chain(generator, sweep_count_ - warmup_count);
    result.is_independent = is_independent && held == kInvalidIndex;
    if (!std::isfinite(result.log_mass)) return;
    if (chains_.empty() || result.log_mass > chains_[0].log_mass) {
      best_state_.assign(chain.state.data(), chain.state.data() + chain.state.size());
    }
    chains_.push_back(std::move(result));
    std::ranges::stable_sort(chains_, std::greater(), &ShortChain::log_mass);
  }

  void store_best_point(State& state) const override {
    if (!chains_.empty()) store_elements(chains_[0].last, elements_, state);
  }

  [[nodiscard]] bool is_unsaturated(std::size_t /*hit_count*/) const override { return false; }

  PartModes finish_search() override {
    PartModes result;
    std::vector<const ShortChain*> leaders;
    for (const ShortChain& chain : chains_) {
      const auto leader =
          std::ranges::find_if(leaders, [&](const ShortChain* other) { return !are_separated(*other, chain); });
      if (leader == leaders.end()) {
        leaders.push_back(&chain);
        result.modes.push_back({chain.last, {chain.last}, chain.log_mass, chain.log_mass_error});
        continue;
      }
      // A lower chain of the same basin has not converged yet.
      if (chain.log_mass + chain.log_mass_error < (*leader)->log_mass) continue;
      Mode& mode = result.modes[static_cast<std::size_t>(leader - leaders.begin())];
      mode.hit_count += chain.is_independent ? 1 : 0;
      mode.initial_points.push_back(chain.last);
    }
    result.has_other_basins = leaders.size() > 1;
    return result;
  }

 private:
  struct ShortChain {
    std::vector<double> last;
    std::vector<double> centre;  // the mean of a continuous element; the last value of a discrete one
    double log_mass = 0;
    double log_mass_error = 0;
    bool is_independent = true;
  };

  [[nodiscard]] bool is_discrete(std::size_t i) const { return ranges_[i].is_integer; }

  double compute_log_density(std::span<const double> values) {
    store_elements(values, elements_, state_);
    evaluator_.run();
    return evaluator_[0][0];
  }

  // Returns the address of the element, or kInvalidIndex if the chain is left as it was.
  Position change_constant_element(StartGenerator& generator) {
    ChainState& chain = generator.get_chain();
    // Few indicators of a sparse model are on, so the two sides are chosen equally often.
    std::array<std::vector<std::size_t>, 2> candidates;
    for (std::size_t i = 0; i < elements_.size(); ++i) {
      if (is_discrete(i) && !has_changed_[i] && ranges_[i].lower < ranges_[i].upper)
        candidates[chains_[0].last[i] > ranges_[i].lower ? 1 : 0].push_back(i);
    }
    std::size_t side = chains_.size() / 3 % 2;
    if (candidates[side].empty()) side = 1 - side;
    if (candidates[side].empty()) return kInvalidIndex;
    const Position address = elements_[candidates[side][chain.random.below(candidates[side].size())]];
    std::ranges::copy(best_state_, chain.state.data());
    const double step = side == 1 ? -1 : 1;
    chain.state[address] += step;
    if (std::isfinite(generator.compute_log_density())) return address;
    chain.state[address] -= step;
    return kInvalidIndex;
  }

  void align_labels(StartGenerator& generator) {
    State& state = generator.get_chain().state;
    if (references_.empty()) {
      for (const LabelSymmetry& symmetry : symmetries_.exact)
        references_.push_back(estimate_relabelling_reference(symmetry, state, 1, [] {}));
    }
    for (const RelabellingReference& reference : references_) reference.relabel_state(state);
  }

  // The mass is the mean log density plus the entropy of independent elements with the same marginal spread.
  ShortChain record_chain(StartGenerator& generator, std::size_t sweep_count) {
    ChainState& chain = generator.get_chain();
    ShortChain result{std::vector<double>(elements_.size()), std::vector<double>(elements_.size())};
    std::vector<double> previous(elements_.size());
    std::vector<double> spreads(elements_.size());  // sums of squared deviations, or counts of changes
    std::vector<double> log_densities;
    for (std::size_t sweep = 0; sweep < sweep_count; ++sweep) {
      generator.run_sweep();
      previous.swap(result.last);
      load_elements(chain.state, elements_, result.last);
      log_densities.push_back(compute_log_density(result.last));
      for (std::size_t i = 0; i < elements_.size(); ++i) {
        const double deviation = result.last[i] - result.centre[i];
        if (is_discrete(i)) {
          result.centre[i] = result.last[i];
          spreads[i] += sweep > 0 && result.last[i] != previous[i] ? 1 : 0;
        } else {
          result.centre[i] += deviation / static_cast<double>(sweep + 1);
          spreads[i] += deviation * (result.last[i] - result.centre[i]);
        }
      }
      chain.cost_ns += density_.get_cost_ns() + 3 * static_cast<double>(elements_.size());
    }
    const SampleMoments moments = compute_sample_moments(log_densities);
    result.log_mass = moments.mean;
    result.log_mass_error = tuning_.uncertain_log_mass + 3 * std::sqrt(moments.variance);
    for (std::size_t i = 0; i < elements_.size(); ++i) {
      if (!(spreads[i] > 0)) continue;
      const double spread = spreads[i] / static_cast<double>(sweep_count);
      has_changed_[i] = true;
      result.log_mass += is_discrete(i) ? 0.5 * spread * (1 - std::log(0.5 * spread)) : 0.5 * std::log(spread);
    }
    return result;
  }

  // By a discrete element that never changed within any chain, or by a valley between the continuous means.
  bool are_separated(const ShortChain& a, const ShortChain& b) {
    for (std::size_t i = 0; i < elements_.size(); ++i) {
      if (is_discrete(i) && !has_changed_[i] && a.last[i] != b.last[i]) return true;
    }
    std::vector<double> target = b.centre;
    if (!aligners_.empty()) {
      store_elements(b.centre, elements_, state_);
      for (const ComponentAligner& aligner : aligners_) aligner.align_parameters(a.centre, state_);
      load_elements(state_, elements_, target);
    }
    std::vector<double> point = a.centre;
    const auto interpolate_log_density = [&](double t) {
      for (std::size_t i = 0; i < point.size(); ++i)
        point[i] = is_discrete(i) ? a.centre[i] : std::lerp(a.centre[i], target[i], t);
      return compute_log_density(point);
    };
    const double level = std::min(interpolate_log_density(0), interpolate_log_density(1));
    return std::isfinite(level) && has_barrier(interpolate_log_density, level - 2 * tuning_.min_barrier);
  }

  const Symmetries& symmetries_;
  const ModeSearchTuning& tuning_;
  std::size_t sweep_count_;
  IndexList elements_;
  std::vector<Range> ranges_;      // of each element; `is_integer` marks the discrete ones
  std::vector<bool> has_changed_;  // while any chain was recorded
  State state_;
  Program density_;
  Evaluator evaluator_;
  std::vector<RelabellingReference> references_;  // for exact symmetries
  std::vector<ComponentAligner> aligners_;        // for the others
  std::vector<ShortChain> chains_;                // by descending mass
  std::vector<double> best_state_;                // of the first of them, with the marginalised variables
};

}  // namespace

std::unique_ptr<PartSearch> make_chain_search(const JointDensity& part, const Symmetries& symmetries,
                                              std::size_t sweep_count, const StateAllocator& allocator,
                                              const ModeSearchTuning& tuning) {
  return std::make_unique<ChainSearch>(part, symmetries, sweep_count, allocator.end, tuning);
}

}  // namespace conjux
