#include "runtime/sampling/relabelling_reference.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "runtime/types/tuning/symmetry.hpp"

namespace conjux {
namespace {

// Maximises agreement greedily: the strongest pairs first, then any swap that improves it.
std::vector<std::size_t> find_best_permutation(const std::vector<double>& agreement, std::size_t component_count) {
  std::vector<std::size_t> entries(agreement.size());
  std::iota(entries.begin(), entries.end(), 0);
  std::ranges::sort(
      entries, [&](std::size_t a, std::size_t b) { return std::pair(agreement[a], b) > std::pair(agreement[b], a); });
  std::vector<std::size_t> permutation(component_count, component_count);
  std::vector<bool> is_taken(component_count);
  for (const std::size_t entry : entries) {
    if (permutation[entry / component_count] != component_count || is_taken[entry % component_count]) continue;
    permutation[entry / component_count] = entry % component_count;
    is_taken[entry % component_count] = true;
  }
  const auto compute_gain = [&](std::size_t from, std::size_t other) {
    return agreement[from * component_count + permutation[other]] -
           agreement[from * component_count + permutation[from]];
  };
  for (bool has_swapped = true; std::exchange(has_swapped, false);) {
    for (std::size_t a = 0; a < component_count; ++a) {
      for (std::size_t b = 0; b < a; ++b) {
        if (compute_gain(a, b) + compute_gain(b, a) < 0.5) continue;
        std::swap(permutation[a], permutation[b]);
        has_swapped = true;
      }
    }
  }
  return permutation;
}

}  // namespace

std::vector<std::size_t> compute_ranks(const std::vector<double>& values) {
  std::vector<std::size_t> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t k) { return values[k]; });
  std::vector<std::size_t> ranks(values.size());
  for (std::size_t rank = 0; rank < order.size(); ++rank) ranks[order[rank]] = rank;
  return ranks;
}

Transpositions decompose_permutation(std::vector<std::size_t> permutation) {
  Transpositions swaps;
  for (std::size_t k = 0; k < permutation.size(); ++k) {
    while (permutation[k] != k) {
      swaps.emplace_back(k, permutation[k]);
      std::swap(permutation[k], permutation[permutation[k]]);
    }
  }
  return swaps;
}

std::vector<std::vector<Position>> find_ordering_keys(const LabelSymmetry& symmetry) {
  std::map<Position, std::vector<Position>> partners;
  for (const ComponentSwap& component_swap : symmetry.swaps) {
    for (const auto& [first, second] : component_swap.pairs) {
      partners[first].push_back(second);
      partners[second].push_back(first);
    }
  }
  std::vector<std::vector<Position>> keys;
  for (const auto& [element, others] : partners) {
    const auto is_swapped_once = [&](Position other) { return partners.at(other).size() == 1; };
    if (others.size() + 1 != symmetry.get_component_count() || !std::ranges::all_of(others, is_swapped_once) ||
        (others.size() == 1 && others[0] < element))
      continue;
    keys.emplace_back(1, element).insert(keys.back().end(), others.begin(), others.end());
  }
  return keys;
}

std::vector<std::vector<Position>> find_ordering_keys(const LabelSymmetry& symmetry, const IndexList& elements) {
  std::vector<std::vector<Position>> keys = find_ordering_keys(symmetry);
  std::erase_if(keys, [lookup = IndexLookup(elements)](const std::vector<Position>& key) {
    return std::ranges::any_of(key, [&](Position element) { return lookup(element) == kInvalidIndex; });
  });
  return keys;
}

bool can_swap_components(const LabelSymmetry& symmetry, const IndexList& elements) {
  const IndexLookup lookup(elements);
  bool moves_any = false;
  for (const ComponentSwap& component_swap : symmetry.swaps) {
    for (const auto& [first, second] : component_swap.pairs) {
      if ((lookup(first) == kInvalidIndex) != (lookup(second) == kInvalidIndex)) return false;
      moves_any |= lookup(first) != kInvalidIndex;
    }
  }
  return moves_any;
}

ComponentAligner::ComponentAligner(const LabelSymmetry& symmetry, const IndexList& elements)
    : symmetry_(&symmetry), lookup_(elements) {
  if (can_swap_components(symmetry, elements)) keys_ = find_ordering_keys(symmetry, elements);
}

double ComponentAligner::estimate_cost_ns() const {
  const std::size_t count = symmetry_->get_component_count();
  return static_cast<double>(count * count * (30 + 3 * keys_.size()));
}

void ComponentAligner::align_parameters(std::span<const double> target, State& state) const {
  constexpr double kResolution = 1e4;  // `find_best_permutation` ignores gains below 0.5
  const std::size_t count = symmetry_->get_component_count();
  std::vector<double> agreement(count * count);
  std::vector<double> distances(count);
  for (const std::vector<Position>& key : keys_) {
    for (std::size_t from = 0; from < count; ++from) {
      // Distances are relative, so that no parameter's units decide.
      double total = 0;
      for (std::size_t to = 0; to < count; ++to)
        total += distances[to] = std::abs(state[key[from]] - target[lookup_(key[to])]);
      if (!(total > 0 && std::isfinite(total))) continue;
      for (std::size_t to = 0; to < count; ++to) agreement[from * count + to] -= kResolution * (distances[to] / total);
    }
  }
  for (const auto& [a, b] : decompose_permutation(find_best_permutation(agreement, count)))
    symmetry_->swap_parameters(a, b, state);
}

std::vector<std::size_t> RelabellingReference::find_permutation(const State& state) const {
  if (symmetry.elements.empty()) {
    std::vector<double> values{state[symmetry.swaps[0].pairs[0].first]};
    for (const ComponentSwap& component_swap : symmetry.swaps) values.push_back(state[component_swap.pairs[0].second]);
    return compute_ranks(values);
  }
  const std::size_t component_count = symmetry.get_component_count();
  std::vector<double> agreement(component_count * component_count);
  for (std::size_t i = 0; i < tracked_labels.size(); ++i) {
    const auto label = static_cast<std::size_t>(state[tracked_labels[i]] - symmetry.first_label);
    for (std::size_t k = 0; k < component_count; ++k)
      agreement[label * component_count + k] += allocation_counts[i * component_count + k];
  }
  return find_best_permutation(agreement, component_count);
}

void RelabellingReference::relabel_state(State& state) const {
  for (const auto& [a, b] : find_transpositions(state)) symmetry.swap_components(a, b, state);
}

void RelabellingReference::reorder_components(const std::vector<std::size_t>& order) {
  const auto reorder_rows = [&](std::vector<double>& table) {
    const std::vector<double> original = table;
    for (std::size_t i = 0; i < table.size(); ++i) table[i] = original[i - i % order.size() + order[i % order.size()]];
  };
  reorder_rows(allocation_counts);
  for (Key& key : keys) reorder_rows(key.means);
}

RelabellingReference estimate_relabelling_reference(const LabelSymmetry& symmetry, State& state, std::size_t step_count,
                                                    const std::function<void()>& run_step) {
  const std::size_t component_count = symmetry.get_component_count();
  const std::size_t size = std::min(symmetry.elements.size(), kDefaultSymmetryTuning.max_tracked_labels);
  RelabellingReference reference{symmetry,
                                 symmetry.elements.take(IndexList::generate(
                                     size, [&](std::size_t i) { return i * symmetry.elements.size() / size; })),
                                 std::vector<double>(size * component_count)};
  for (std::vector<Position>& key : find_ordering_keys(symmetry))
    reference.keys.push_back({std::move(key), std::vector<double>(component_count)});
  for (std::size_t iteration = 0; iteration < step_count; ++iteration) {
    run_step();
    reference.relabel_state(state);
    for (std::size_t i = 0; i < size; ++i)
      ++reference.allocation_counts[i * component_count + static_cast<std::size_t>(state[reference.tracked_labels[i]] -
                                                                                   symmetry.first_label)];
    for (RelabellingReference::Key& key : reference.keys) {
      for (std::size_t k = 0; k < component_count; ++k) {
        const double deviation = state[key.elements[k]] - key.means[k];
        key.means[k] += deviation / static_cast<double>(iteration + 1);
        key.sd += deviation * (state[key.elements[k]] - key.means[k]);
      }
    }
  }
  for (RelabellingReference::Key& key : reference.keys)
    key.sd = std::sqrt(key.sd / static_cast<double>(step_count * component_count));
  return reference;
}

}  // namespace conjux
