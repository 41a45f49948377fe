#include "runtime/assessment/fundamental_domain.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <tuple>

#include "runtime/analysis/enumeration_weights.hpp"
#include "runtime/diagnostics/statistics.hpp"
#include "runtime/math/special.hpp"

namespace conjux {
namespace {

// A mixture may have no label variable, as when a distribution marginalises the labels or the means are sorted. So
// short vectors are also candidates: all those of one length jointly, and each alone.
std::vector<LabelSymmetry> propose_symmetries(const JointDensity& joint) {
  constexpr std::size_t kMaxLength = 12;
  std::map<std::size_t, std::vector<IndexList>> by_length;
  std::vector<Position> weights;
  for (const auto& variable : group_by_variable(joint.latents)) {
    const IndexList elements = find_unique(collect_elements(variable)).values;
    const LatentVariable& first = variable[0];
    if (first.is_discrete() || first.shape.size() > 1 || elements.size() > kMaxLength) continue;
    if (elements.size() > 1) by_length[elements.size()].push_back(elements);
    if (elements.size() == 1 && first.range.lower >= 0 && first.range.upper <= 1) weights.push_back(elements[0]);
  }
  std::vector<LabelSymmetry> candidates;
  for (const auto& [length, vectors] : by_length) {
    candidates.push_back(make_permutation_symmetry(vectors));
    for (std::size_t k = 0; length == 2 && k < weights.size(); ++k)
      candidates.emplace_back(make_permutation_symmetry(vectors)).swaps[0].reflections.emplace_back(weights[k], 1);
    for (std::size_t k = 0; vectors.size() > 1 && k < vectors.size(); ++k)
      candidates.push_back(make_permutation_symmetry({&vectors[k], 1}));
  }
  return candidates;
}

std::set<Position> find_permuted_elements(const LabelSymmetry& symmetry, const IndexLookup& retained) {
  std::set<Position> permuted;
  for (const ComponentSwap& component_swap : symmetry.swaps) {
    for (const auto& [left, other] : component_swap.pairs) permuted.insert({left, other});
  }
  std::erase_if(permuted, [&](Position element) { return retained(element) == kInvalidIndex; });
  return permuted;
}

// The factors of the density, with the supports of its variables.
std::vector<Column> collect_density_terms(const JointDensity& joint) {
  std::vector<Column> terms;
  for (const Factor& factor : joint.factors) terms.push_back({sum_merged_factors({&factor, 1}), 1});
  for (const LatentVariable& latent : joint.latents) {
    const std::size_t size = latent.elements.size();
    if (!latent.is_elementwise()) continue;
    const Expr indicator =
        make_log_support_indicator(latent, make_load(latent.elements), IndexList::make_identity(size));
    terms.push_back({sum_rows(indicator, size), 1});
  }
  return terms;
}

// Whether a swap of two components leads from one of `states` to a separate mode that is not negligible.
bool reaches_other_mode(const Program& density, const LabelSymmetry& symmetry, const IndexList& elements,
                        std::span<const State> states) {
  constexpr double kMaxLogDensityDrop = 15;
  constexpr double kMinValleyDepth = 2;
  constexpr std::size_t kMaxSwapDistance = 12;
  State state = states[0];
  Evaluator evaluator(density, state);
  const auto compute_log_density = [&] {
    evaluator.run();
    return evaluator[0][0];
  };
  for (const State& origin : states) {
    state = origin;
    const double origin_log_density = compute_log_density();
    for (std::size_t a = 0; a < symmetry.get_component_count(); ++a) {
      for (std::size_t b = a + 1; b < std::min(symmetry.get_component_count(), a + kMaxSwapDistance); ++b) {
        state = origin;
        symmetry.swap_components(a, b, state);
        const double swapped_log_density = compute_log_density();
        if (!(swapped_log_density > origin_log_density - kMaxLogDensityDrop)) continue;
        for (std::size_t i = 0; i < elements.size(); ++i)
          state[elements[i]] = (state[elements[i]] + origin[elements[i]]) / 2;
        if (!(compute_log_density() > std::min(origin_log_density, swapped_log_density) - kMinValleyDepth)) return true;
      }
    }
  }
  return false;
}

// The distinct symmetries under which the density is invariant, then those that lead to other modes.
std::vector<LabelSymmetry> find_symmetries(const JointDensity& full, const JointDensity& collapsed,
                                           const Column& density, std::span<const State> states) {
  const IndexList elements = collect_elements(collapsed.latents);
  const IndexLookup retained(elements);
  std::vector<LabelSymmetry> candidates = find_label_symmetries(full);
  std::ranges::move(propose_symmetries(collapsed), std::back_inserter(candidates));
  if (candidates.empty()) return {};
  const Program program({density});
  std::vector<LabelSymmetry> result;
  for (const bool is_exact : {true, false}) {
    for (LabelSymmetry& symmetry : candidates) {
      if (!retained.overlaps(symmetry.elements)) symmetry.elements = {};
      const std::set<Position> permuted = find_permuted_elements(symmetry, retained);
      const auto is_duplicate = [&](const LabelSymmetry& existing) {
        const bool is_heuristic = symmetry.name.empty() || !is_exact;
        return is_heuristic ? std::ranges::any_of(find_permuted_elements(existing, retained),
                                                  [&](Position element) { return permuted.contains(element); })
                            : find_permuted_elements(existing, retained) == permuted &&
                                  find_ordering_keys(existing) == find_ordering_keys(symmetry);
      };
      if ((permuted.empty() && (symmetry.elements.empty() || !is_exact)) || std::ranges::any_of(result, is_duplicate))
        continue;
      if (is_exact ? is_invariant({&density, 1}, symmetry, states)
                   : reaches_other_mode(program, symmetry, elements, states))
        result.push_back(symmetry);
    }
  }
  return result;
}

}  // namespace

std::optional<FundamentalDomain> FundamentalDomain::create(const JointDensity& full, const JointDensity& collapsed,
                                                           std::vector<std::vector<double>> points, State& state) {
  constexpr std::size_t kTestStateCount = 3;
  constexpr std::size_t kRoundCount = 4;
  const IndexList elements = collect_elements(collapsed.latents);
  const IndexLookup retained(elements);
  std::vector<State> states;
  for (std::size_t k = 0; k < kTestStateCount; ++k)
    store_elements(points[k * points.size() / kTestStateCount], elements, states.emplace_back(state));
  const std::vector<Column> terms = collect_density_terms(collapsed);
  Column density;
  for (const Column& term : terms) density.values += term.values;
  const std::vector<LabelSymmetry> symmetries = find_symmetries(full, collapsed, density, states);
  std::vector<bool> is_asymmetric(terms.size());
  FundamentalDomain domain;
  for (const LabelSymmetry& symmetry : symmetries) {
    SymmetryGroup group{symmetry, find_ordering_keys(symmetry)};
    std::erase_if(group.keys, [&](const std::vector<Position>& key) {
      const auto permutes_key = [&](const LabelSymmetry& other) {
        return &other != &symmetry && find_permuted_elements(other, retained).contains(key[0]);
      };
      return retained(key[0]) == kInvalidIndex || std::ranges::any_of(symmetries, permutes_key);
    });
    if (group.keys.empty()) return std::nullopt;
    if (!is_invariant({&density, 1}, symmetry, states)) {
      Column asymmetric_density;
      for (std::size_t k = 0; k < terms.size(); ++k) {
        if (terms[k].values.is_constant() || is_invariant({&terms[k], 1}, symmetry, states)) continue;
        // The sums over two groups factorise only if no term changes under both.
        if (is_asymmetric[k]) return std::nullopt;
        is_asymmetric[k] = true;
        asymmetric_density.values += terms[k].values;
      }
      group.asymmetric_density.emplace(std::vector{asymmetric_density});
    }
    domain.groups_.push_back(std::move(group));
  }
  // A short segment of one chain is unlikely to switch labels, so the references are initialised from it.
  for (std::size_t round = 0; round < kRoundCount && !symmetries.empty(); ++round) {
    const std::size_t count = round == 0 ? std::min<std::size_t>(10, points.size()) : points.size();
    for (SymmetryGroup& group : domain.groups_) group.fit_references(elements, std::span(points).first(count));
    for (std::vector<double>& point : points) {
      store_elements(point, elements, state);
      domain.relabel_state(state);
      load_elements(state, elements, point);
    }
  }
  return domain;
}

bool FundamentalDomain::relabel_state(State& state) const {
  bool relabelled = false;
  for (const SymmetryGroup& group : groups_) {
    for (const auto& [a, b] : group.find_swaps(state)) {
      group.symmetry.swap_components(a, b, state);
      relabelled = true;
    }
  }
  return relabelled;
}

double FundamentalDomain::compute_log_permutation_count() const {
  double sum = 0;
  for (const SymmetryGroup& group : groups_) {
    if (!group.asymmetric_density)
      sum += special::log_gamma(static_cast<double>(group.symmetry.get_component_count()) + 1);
  }
  return sum;
}

std::vector<PermutationSum> FundamentalDomain::make_permutation_sums(ChainState& chain) const {
  std::vector<PermutationSum> sums;
  for (const SymmetryGroup& group : groups_) {
    if (group.asymmetric_density) sums.emplace_back(group.symmetry, *group.asymmetric_density, chain);
  }
  return sums;
}

// Greedy matching, closest pairs first. Any rule that is independent of the labels is valid.
Transpositions FundamentalDomain::SymmetryGroup::find_swaps(const State& state) const {
  const std::size_t count = symmetry.get_component_count();
  std::vector<std::tuple<double, std::size_t, std::size_t>> costs;
  for (std::size_t reference = 0; reference < count; ++reference) {
    for (std::size_t component = 0; component < count; ++component) {
      double cost = 0;
      for (std::size_t k = 0; k < keys.size(); ++k) {
        const double sd = sds[k * count + reference];
        const double z_score = (state[keys[k][component]] - means[k * count + reference]) / sd;
        cost += 0.5 * z_score * z_score + std::log(sd);
      }
      costs.emplace_back(std::isnan(cost) ? kInfinity : cost, reference, component);
    }
  }
  std::ranges::sort(costs);
  std::vector<std::size_t> target(count, count);
  for (const auto& [cost, reference, component] : costs) {
    if (target[component] == count && std::ranges::count(target, reference) == 0) target[component] = reference;
  }
  return decompose_permutation(std::move(target));
}

void FundamentalDomain::SymmetryGroup::fit_references(const IndexList& elements,
                                                      std::span<const std::vector<double>> points) {
  const IndexLookup lookup(elements);
  means.clear();
  sds.clear();
  for (const std::vector<Position>& key : keys) {
    for (const Position element : key) {
      std::vector<double> series;
      for (const std::vector<double>& point : points) series.push_back(point[lookup(element)]);
      const SampleMoments moments = compute_sample_moments(series);
      means.push_back(moments.mean);
      sds.push_back(moments.variance > 0 ? std::sqrt(moments.variance) : 1);
    }
  }
}

}  // namespace conjux
