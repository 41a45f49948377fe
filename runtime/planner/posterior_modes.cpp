#include "runtime/planner/posterior_modes.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>

#include "runtime/analysis/concavity.hpp"
#include "runtime/analysis/independent_parts.hpp"
#include "runtime/types/tuning/plan_estimates.hpp"

namespace conjux {
namespace {

// How many of the modes, which are in descending order, may hold more than `min_mass` of the largest one's mass.
std::size_t keep_heavy_modes(std::vector<Mode>& modes, double min_mass) {
  double lower_bound = -kInfinity;
  for (const Mode& mode : modes)
    lower_bound = std::max(lower_bound, mode.log_mass - (mode.has_hessian ? 0 : 0.5 * mode.log_mass_error));
  const auto light = std::ranges::stable_partition(modes, [&](const Mode& mode) {
    return &mode == modes.data() || mode.log_mass + 0.5 * mode.log_mass_error > lower_bound + std::log(min_mass);
  });
  return modes.size() - light.size();
}

class MultiStartSearch {
 public:
  MultiStartSearch(Problem& problem, const ModeSearchInput& input, const ModeSearchTuning& tuning)
      : problem_(problem), input_(input), tuning_(tuning) {
    result_.elements = collect_elements(input.collapsed.joint.latents);
  }

  PosteriorModes find_modes() && {
    if (!result_.elements.empty() && !is_log_concave(input_.collapsed.joint)) create_searches();
    result_.is_log_concave = parts_.empty();
    if (!parts_.empty()) {
      follow_starts();
      combine_parts();
    }
    return std::move(result_);
  }

 private:
  struct Part {
    IndexList elements;
    std::unique_ptr<PartSearch> search;
    bool is_optimised;
    PartModes found;
    std::size_t heavy_count = 0;
  };

  // Parts that cannot be optimised share one set of short chains, which come last because they move the start.
  void create_searches() {
    const JointDensity& joint = input_.collapsed.joint;
    const IndependentParts parts =
        find_independent_parts(joint, 1 + static_cast<std::size_t>(input_.budget_ns / tuning_.part_setup_ns));
    JointDensity remainder;
    for (std::size_t index = 0; index < parts.count; ++index) {
      JointDensity part = parts.select_part(joint, index);
      if (parts.count > 1 && is_log_concave(part)) continue;
      const IndexList elements = collect_elements(part.latents);
      auto search = elements.size() > tuning_.max_optimiser_dimension
                        ? nullptr
                        : make_optimiser_search(part, input_.symmetries, input_.get_pilot_draws(elements),
                                                problem_.state_allocator, problem_.options.cancellation, tuning_);
      if (search) {
        parts_.push_back({elements, std::move(search), true});
        continue;
      }
      std::ranges::move(part.latents, std::back_inserter(remainder.latents));
      std::ranges::move(part.factors, std::back_inserter(remainder.factors));
    }
    if (remainder.latents.empty()) return;
    const double affordable_sweeps = input_.budget_ns / input_.gibbs_sweep_cost_ns;
    const std::size_t sweep_count = std::clamp(static_cast<std::size_t>(affordable_sweeps) / tuning_.max_chain_count,
                                               tuning_.min_chain_sweeps, tuning_.max_chain_sweeps);
    parts_.push_back({collect_elements(remainder.latents),
                      make_chain_search(remainder, input_.symmetries, sweep_count, problem_.state_allocator, tuning_),
                      false});
  }

  void follow_starts() {
    std::vector<LabelSymmetry> symmetries = input_.symmetries.exact;
    std::ranges::copy(input_.symmetries.inexact, std::back_inserter(symmetries));
    StartGenerator generator(problem_, input_.gibbs, symmetries, tuning_);
    ChainState& chain = generator.get_chain();
    const IndexList all_elements = collect_elements(problem_.joint.latents);
    const std::size_t max_routine_count =
        parts_[0].is_optimised ? tuning_.max_unimodal_start_count : tuning_.max_chain_count;
    for (std::size_t& count = result_.start_count;; ++count) {
      problem_.options.cancellation.throw_if_requested();
      const bool is_routine = count == 0 || (count < max_routine_count && chain.cost_ns < input_.budget_ns) ||
                              (count < input_.effort.min_start_count && chain.cost_ns < input_.extended_budget_ns);
      const auto is_active = [&](const Part& part) {
        return is_routine ||
               (chain.cost_ns < input_.extended_budget_ns && part.search->is_unsaturated(input_.effort.hit_count));
      };
      if (std::ranges::none_of(parts_, is_active)) return;
      const bool is_pilot = count < input_.pilot_states.size();
      const bool is_independent = is_pilot || !generator.is_next_perturbation();
      if (is_pilot) {
        const State& state = *input_.pilot_states[count];
        for (std::size_t i = 0; i < all_elements.size(); ++i) chain.state[all_elements[i]] = state[all_elements[i]];
      } else {
        if (!is_independent) restore_best_state(chain);
        generator.generate_start();
      }
      for (const Part& part : parts_) {
        if (is_active(part)) part.search->follow_start(generator, is_independent);
      }
    }
  }

  void restore_best_state(ChainState& chain) const {
    for (const Part& part : parts_) part.search->store_best_point(chain.state);
    for (const Update& update : input_.collapsed.collapsed_updates) update.make_kernel(chain)->run_step();
  }

  // The point that has `get_values(part)` in each part, and a pilot chain's values in those that need no search.
  template <class GetValues>
  std::vector<double> assemble_point(std::size_t index, GetValues get_values) {
    std::vector<double> point(result_.elements.size());
    load_elements(*input_.pilot_states[index % input_.pilot_states.size()], result_.elements, point);
    const IndexLookup lookup(result_.elements);
    for (const Part& part : parts_) {
      const std::vector<double>* values = get_values(part);
      for (std::size_t i = 0; i < part.elements.size() && values != nullptr; ++i)
        point[lookup(part.elements[i])] = (*values)[i];
    }
    return point;
  }

  void classify_modes(Part& part) {
    std::vector<Mode>& modes = part.found.modes;
    modes.resize(keep_heavy_modes(modes, tuning_.min_proposal_mass));
    part.heavy_count = keep_heavy_modes(modes, tuning_.min_mode_mass);
    if (!part.found.has_other_basins) return;
    const auto is_repeated = [](const Mode& mode) { return mode.hit_count >= kDefaultMaximumTuning.min_hit_count; };
    result_.is_complete &= std::ranges::all_of(std::span(modes).first(part.heavy_count), is_repeated) &&
                           !(part.found.is_truncated && part.heavy_count == tuning_.max_mode_count);
    result_.count *= static_cast<double>(part.heavy_count);
    result_.are_optimised &= part.is_optimised;
  }

  void combine_parts() {
    for (Part& part : parts_) part.found = part.search->finish_search();
    std::erase_if(parts_, [](const Part& part) { return part.found.modes.empty(); });
    double peak_count = 1;
    std::vector<IndexList> maximised;
    std::vector<IndexList> separating;
    for (Part& part : parts_) {
      std::vector<Mode> all_modes = part.found.modes;
      classify_modes(part);
      // A best mode that no second start reached may not be the best. Chains from the others must then reach it.
      if (part.found.has_other_basins && part.heavy_count == 1 && part.found.modes[0].hit_count == 1) {
        part.found.modes = std::move(all_modes);
        part.heavy_count = std::min(part.found.modes.size(), input_.pilot_states.size());
        result_.count *= static_cast<double>(part.heavy_count);
      }
      peak_count *= static_cast<double>(part.found.modes.size());
      if (part.found.modes[0].has_hessian) maximised.push_back(part.elements);
      if (part.heavy_count > 1) separating.push_back(find_separating_elements(part));
    }
    result_.maximised_elements = concatenate(maximised);
    result_.separating_elements = concatenate(separating);
    add_peaks(peak_count <= static_cast<double>(tuning_.max_mode_count));
    if (std::ranges::any_of(parts_, [](const Part& part) { return part.found.has_other_basins; })) add_initial_points();
  }

  // Every combination of the parts' modes, the heaviest first.
  void add_peaks(bool includes_light_modes) {
    const auto count_modes = [&](const Part& part) {
      return includes_light_modes ? part.found.modes.size() : part.heavy_count;
    };
    if (result_.count > static_cast<double>(tuning_.max_mode_count)) return;
    std::size_t count = 1;
    for (const Part& part : parts_) count *= count_modes(part);
    for (std::size_t index = 0; index < count; ++index) {
      std::size_t digits = index;
      result_.peaks.push_back(assemble_point(0, [&](const Part& part) {
        return &part.found.modes[std::exchange(digits, digits / count_modes(part)) % count_modes(part)].peak;
      }));
    }
  }

  void add_initial_points() {
    std::size_t count = input_.pilot_states.size();
    for (const Part& part : parts_) count = std::max(count, part.heavy_count);
    for (std::size_t index = 0; index < count; ++index) {
      result_.initial_points.push_back(assemble_point(index, [&](const Part& part) {
        const Points& points = part.found.modes[index % part.heavy_count].initial_points;
        return part.found.has_other_basins ? &points[index / part.heavy_count % points.size()] : nullptr;
      }));
    }
  }

  // Those that differ most between the first two modes, relative to their spread within the first.
  static IndexList find_separating_elements(const Part& part) {
    const std::vector<Mode>& modes = part.found.modes;
    std::vector<std::pair<double, Position>> distances;
    for (std::size_t i = 0; i < part.elements.size(); ++i) {
      double spread = 0;
      for (const std::vector<double>& point : modes[0].initial_points) spread += std::abs(point[i] - modes[0].peak[i]);
      const double distance = std::abs(modes[1].peak[i] - modes[0].peak[i]);
      if (distance > 0) distances.emplace_back(-distance / (spread + 1e-3 * distance), part.elements[i]);
    }
    std::ranges::sort(distances);
    return IndexList::generate(std::min(kDefaultMaximumTuning.separating_element_count, distances.size()),
                               [&](std::size_t i) { return distances[i].second; });
  }

  Problem& problem_;
  const ModeSearchInput& input_;
  const ModeSearchTuning& tuning_;
  std::vector<Part> parts_;
  PosteriorModes result_;
};

}  // namespace

PosteriorModes find_posterior_modes(Problem& problem, const ModeSearchInput& input, const ModeSearchTuning& tuning) {
  return MultiStartSearch(problem, input, tuning).find_modes();
}

void store_collapsed_point(const CollapsedJoint& collapsed, std::span<const double> point, ChainState& chain) {
  store_elements(point, collect_elements(collapsed.joint.latents), chain.state);
  for (const Update& update : collapsed.collapsed_updates) update.make_kernel(chain)->run_step();
}

}  // namespace conjux
