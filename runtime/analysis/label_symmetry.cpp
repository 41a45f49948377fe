#include "runtime/analysis/label_symmetry.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>

#include "runtime/expr/block_function.hpp"
#include "runtime/expr/matrix.hpp"
#include "runtime/types/tuning/symmetry.hpp"

namespace conjux {
namespace {

using Loads = std::vector<IndexList>;

// The loads of a factor for each combination of the labels that it reads: one label in a mixture, two in a Markov
// chain.
std::optional<std::vector<Loads>> collect_loads_by_label(const Factor& factor, ElementSet& labels, double first,
                                                         std::size_t component_count) {
  std::vector<Expr> label_loads = collect_nodes(factor.value, labels.get_read_predicate());
  std::erase_if(label_loads, [](const Expr& e) { return e->kind != Kind::Load; });
  if (label_loads.size() > 2) return std::nullopt;
  std::vector<Loads> loads(label_loads.size() == 1 ? component_count : component_count * component_count);
  for (std::size_t combination = 0; combination < loads.size(); ++combination) {
    Rewriter substitute([&](const Expr& e, Rewriter&) -> std::optional<Expr> {
      if (!labels.is_read_by(e)) return e;
      const std::size_t value = e == label_loads[0] ? combination % component_count : combination / component_count;
      return e->kind == Kind::Load ? std::optional<Expr>(first + static_cast<double>(value)) : std::nullopt;
    });
    for (const Expr& node : collect_nodes(substitute(factor.value))) {
      if (node->kind == Kind::Load) loads[combination].push_back(node->index);
    }
  }
  return loads;
}

// Pairs the elements that are loaded at the same position under the two label values.
bool pair_elements(const Loads& a, const Loads& b, std::map<Position, Position>& partner) {
  if (a.size() != b.size()) return false;
  for (std::size_t k = 0; k < a.size(); ++k) {
    if (a[k] == b[k]) continue;
    if (a[k].size() != b[k].size()) return false;
    for (std::size_t i = 0; i < a[k].size(); ++i) {
      if (partner.emplace(a[k][i], b[k][i]).first->second != b[k][i] ||
          partner.emplace(b[k][i], a[k][i]).first->second != a[k][i])
        return false;
    }
  }
  return true;
}

// The parents of paired elements move with them, as the means of each component's own random effects do.
void pair_parents(const JointDensity& joint, std::map<Position, Position>& partner) {
  const auto collect_loads = [](const Expr& e) {
    Loads loads;
    for (const Expr& node : collect_nodes(e)) {
      if (node->kind == Kind::Load) loads.push_back(node->index);
    }
    return loads;
  };
  for (const LatentVariable& latent : joint.latents | std::views::reverse) {
    if (!latent.prior || latent.is_discrete()) continue;
    const std::size_t width = latent.prior->get_width();
    std::vector<std::pair<Position, Position>> row_pairs;
    const IndexLookup lookup(latent.elements);
    for (std::size_t row = 0; row < latent.prior->row_count; ++row) {
      const auto entry = partner.find(latent.elements[row * width]);
      const Position index = entry == partner.end() ? kInvalidIndex : lookup(entry->second);
      if (index != kInvalidIndex && static_cast<std::size_t>(index) / width > row)
        row_pairs.emplace_back(row, static_cast<std::size_t>(index) / width);
    }
    const auto take_prior = [&](auto side) {
      return take(latent.prior->build_log_density(),
                  IndexList::generate(row_pairs.size(), [&](std::size_t i) { return row_pairs[i].*side; }));
    };
    using RowPair = std::pair<Position, Position>;
    if (row_pairs.empty() || std::ranges::all_of(collect_inputs(*latent.prior), &Expr::is_constant, &Array::cells))
      continue;
    std::map<Position, Position> extended = partner;
    if (pair_elements(collect_loads(take_prior(&RowPair::first)), collect_loads(take_prior(&RowPair::second)),
                      extended))
      partner = std::move(extended);
  }
}

// With two components, one parameter may give both probabilities: p, or its logit.
void add_reflections(std::span<const LatentVariable> labels, const JointDensity& joint, ComponentSwap& component_swap) {
  std::vector<Expr> priors;
  for (const LatentVariable& latent : labels) {
    if (latent.prior) priors.push_back(latent.prior->build_log_density());
  }
  const IndexLookup prior_inputs(find_read_elements(priors));
  for (const LatentVariable& latent : joint.latents) {
    const bool is_probability = latent.range.lower >= 0 && latent.range.upper <= 1;
    if (latent.domain != Domain::Real || !(is_probability || latent.is_unbounded_real())) continue;
    for (std::size_t i = 0; i < latent.elements.size(); ++i) {
      if (prior_inputs(latent.elements[i]) != kInvalidIndex)
        component_swap.reflections.emplace_back(latent.elements[i], is_probability ? 1 : 0);
    }
  }
}

// A swap must not move a value outside a support that no factor enforces.
bool preserves_supports(const ComponentSwap& component_swap, const JointDensity& joint) {
  const auto get_bounds = [&](Position element) {
    const auto owner = std::ranges::find_if(joint.latents, [&](const LatentVariable& u) {
      return IndexLookup(IndexList::make_single(element)).overlaps(u.elements);
    });
    const Position index = IndexLookup(owner->elements)(element);
    const auto get_bound = [&](const Expr& bound, double fallback) {
      return is_fixed_bound(bound) ? bound.at(index) : fallback;
    };
    return std::tuple(owner->domain, get_bound(owner->support.lower, -kInfinity),
                      get_bound(owner->support.upper, kInfinity));
  };
  return component_swap.pairs.size() <= kDefaultSymmetryTuning.max_swapped_pairs &&
         std::ranges::all_of(component_swap.pairs,
                             [&](const auto& pair) { return get_bounds(pair.first) == get_bounds(pair.second); }) &&
         std::ranges::all_of(component_swap.reflections, [&](const auto& reflection) {
           const auto [domain, lower, upper] = get_bounds(reflection.first);
           return reflection.second - lower == upper;
         });
}

// A swap must not split a simplex or a matrix. Each maps entirely to another of its kind, or to itself; only the
// elements of a simplex may also be permuted.
bool preserves_structures(const std::map<Position, Position>& partner, const JointDensity& joint) {
  std::map<Position, std::pair<Position, std::size_t>>
      locations;  // per element: the first element of its value, and its offset
  for (const LatentVariable& latent : joint.latents) {
    const std::size_t size = get_shape_size(latent.shape);
    for (std::size_t i = 0; i < latent.elements.size() && !latent.is_elementwise(); ++i)
      locations[latent.elements[i]] = {latent.elements[i - i % size], latent.domain == Domain::Simplex ? 0 : i % size};
  }
  const auto find_image = [&](Position element) {
    return locations.find(partner.contains(element) ? partner.at(element) : element);
  };
  return std::ranges::all_of(locations, [&](const auto& entry) {
    const auto element_image = find_image(entry.first);
    const auto first_image = find_image(entry.second.first);
    return element_image != locations.end() && first_image != locations.end() &&
           element_image->second == std::pair(first_image->second.first, entry.second.second);
  });
}

std::optional<LabelSymmetry> find_label_symmetry(std::span<const LatentVariable> latents, const JointDensity& joint) {
  const Range range = latents[0].range;
  const auto has_same_support = [&](const LatentVariable& u) {
    return u.is_discrete() && u.support.lower.equals(range.lower) && u.support.upper.equals(range.upper);
  };
  if (!std::ranges::all_of(latents, has_same_support) ||
      !(range.upper - range.lower < kDefaultSymmetryTuning.max_label_range) || range.upper == range.lower)
    return {};
  LabelSymmetry symmetry{latents[0].name, collect_elements(latents), range.lower};
  if (symmetry.elements.size() < 2) return std::nullopt;
  const auto component_count = static_cast<std::size_t>(range.upper - range.lower) + 1;
  ElementSet labels(symmetry.elements);
  std::vector<std::map<Position, Position>> partners(component_count - 1);
  for (const Factor& factor : joint.select_factors_reading(labels)) {
    const auto loads = collect_loads_by_label(factor, labels, symmetry.first_label, component_count);
    for (std::size_t other = 1; other < component_count; ++other) {
      const auto swap_label = [&](std::size_t k) { return k == 0 ? other : k == other ? 0 : k; };
      for (std::size_t combination = 0; loads && combination < loads->size(); ++combination) {
        const std::size_t image =
            swap_label(combination % component_count) +
            (loads->size() > component_count ? swap_label(combination / component_count) * component_count : 0);
        if (!pair_elements((*loads)[combination], (*loads)[image], partners[other - 1])) return std::nullopt;
      }
    }
    if (!loads) return std::nullopt;
  }
  for (auto& partner : partners) {
    pair_parents(joint, partner);
    ComponentSwap& component_swap = symmetry.swaps.emplace_back();
    std::copy_if(partner.begin(), partner.end(), std::back_inserter(component_swap.pairs),
                 [](const auto& p) { return p.first < p.second; });
    if (component_swap.pairs.empty()) return std::nullopt;
    if (component_count == 2) add_reflections(latents, joint, component_swap);
    // Both swapping and reflecting an element would not be an involution.
    std::erase_if(component_swap.reflections,
                  [&](const auto& reflection) { return partner.contains(reflection.first); });
    if (!preserves_supports(component_swap, joint) || !preserves_structures(partner, joint)) return std::nullopt;
  }
  return symmetry;
}

// The elements of a vector that is sorted before use are also components, although no label indexes them.
std::vector<LabelSymmetry> find_sorted_vector_symmetries(const JointDensity& joint) {
  std::vector<LabelSymmetry> result;
  std::vector<Expr> roots;
  for (const Factor& factor : joint.factors) roots.push_back(factor.value);
  for (const Expr& e : collect_nodes(roots)) {
    if (e->kind != Kind::Block || e->block_function->name != kArgsortFunctionName || e[0]->kind != Kind::Load) continue;
    const std::size_t length = e->block_function->output_size;
    const auto owner = std::ranges::find(joint.latents, e[0]->index, &LatentVariable::elements);
    if (owner == joint.latents.end() || owner->domain != Domain::Real || e->row_count != length || length < 2 ||
        length > kDefaultSymmetryTuning.max_sorted_length)
      continue;
    LabelSymmetry symmetry = make_permutation_symmetry({&owner->elements, 1});
    symmetry.name = owner->name;
    const auto is_valid_swap = [&](const ComponentSwap& component_swap) {
      return preserves_supports(component_swap, joint);
    };
    if (std::ranges::all_of(symmetry.swaps, is_valid_swap)) result.push_back(std::move(symmetry));
  }
  return result;
}

}  // namespace

LabelSymmetry make_permutation_symmetry(std::span<const IndexList> vectors) {
  LabelSymmetry symmetry{.swaps = std::vector<ComponentSwap>(vectors[0].size() - 1)};
  for (const IndexList& elements : vectors) {
    for (std::size_t k = 1; k < elements.size(); ++k)
      symmetry.swaps[k - 1].pairs.emplace_back(elements[0], elements[k]);
  }
  return symmetry;
}

void LabelSymmetry::swap_parameters(std::size_t a, std::size_t b, State& state) const {
  if (a > b) std::swap(a, b);
  for (const std::size_t other : {a, b, a}) {
    if (other == 0) continue;
    for (const auto& [left, right] : swaps[other - 1].pairs) std::swap(state[left], state[right]);
    for (const auto& [element, sum] : swaps[other - 1].reflections) state[element] = sum - state[element];
  }
}

void LabelSymmetry::swap_components(std::size_t a, std::size_t b, State& state) const {
  swap_parameters(a, b, state);
  const double label_a = first_label + static_cast<double>(a);
  const double label_b = first_label + static_cast<double>(b);
  for (std::size_t i = 0; i < elements.size(); ++i) {
    double& label = state[elements[i]];
    label += (label_b - label_a) * (static_cast<double>(label == label_a) - static_cast<double>(label == label_b));
  }
}

std::vector<LabelSymmetry> find_label_symmetries(const JointDensity& joint) {
  std::vector<LabelSymmetry> result = find_sorted_vector_symmetries(joint);
  for (const auto& latents : group_by_variable(joint.latents)) {
    if (auto symmetry = find_label_symmetry(latents, joint)) result.push_back(std::move(*symmetry));
  }
  return result;
}

std::vector<LabelSymmetry> find_unlabelled_mixtures(const JointDensity& joint) {
  std::vector<Expr> log_sums;
  for (const Factor& factor : joint.factors) {
    if (!factor.is_likelihood) continue;
    std::ranges::copy_if(collect_nodes(factor.value), std::back_inserter(log_sums), [](const Expr& e) {
      return e.is(Op::LogAddExp) || (e.is(Op::Log) && (e[0].is(Op::Add) || e[0]->kind == Kind::Reduce));
    });
  }
  const IndexLookup inputs(find_read_elements(log_sums));
  std::map<std::size_t, std::vector<IndexList>> vectors;  // by length
  std::map<std::size_t, std::string> names;
  std::vector<std::pair<Position, double>> reflections;
  for (const std::vector<LatentVariable>& variable : group_by_variable(joint.latents)) {
    const IndexList elements = collect_elements(variable);
    if (variable[0].is_discrete() || elements.size() > kDefaultSymmetryTuning.max_unlabelled_components ||
        !inputs.overlaps(elements))
      continue;
    if (elements.size() > 1) {
      std::vector<Position> ascending = *elements.to_vector();
      std::ranges::sort(ascending);
      vectors[elements.size()].emplace_back(std::move(ascending));
      names[elements.size()] = variable[0].name;
    } else if (variable[0].support.lower.equals(0) && variable[0].support.upper.equals(1)) {
      reflections.emplace_back(elements[0], 1);
    }
  }
  std::vector<LabelSymmetry> result;
  for (const auto& [length, members] : vectors) {
    LabelSymmetry symmetry = make_permutation_symmetry(members);
    symmetry.name = names[length];
    if (length == 2) symmetry.swaps[0].reflections = reflections;
    if (std::ranges::all_of(symmetry.swaps, [&](const ComponentSwap& swap) { return preserves_supports(swap, joint); }))
      result.push_back(std::move(symmetry));
  }
  return result;
}

bool is_invariant(std::span<const Column> columns, const LabelSymmetry& symmetry, std::span<const State> states) {
  State state(states[0].size());
  Evaluator evaluator(Program({columns.begin(), columns.end()}), state);
  const auto evaluate_columns = [&] {
    evaluator.run();
    std::vector<double> outputs;
    for (std::size_t k = 0; k < columns.size(); ++k)
      outputs.insert(outputs.end(), evaluator[k].begin(), evaluator[k].end());
    return outputs;
  };
  const auto is_close = [](double a, double b) {
    return a == b || (std::isnan(a) && std::isnan(b)) ||
           std::abs(a - b) <= 1e-10 * (1 + std::min(std::abs(a), std::abs(b)));
  };
  for (const State& start : states) {
    state = start;
    const std::vector<double> before = evaluate_columns();
    for (std::size_t other = 1; other < symmetry.get_component_count(); ++other) {
      symmetry.swap_components(0, other, state);
      if (!std::ranges::equal(before, evaluate_columns(), is_close)) return false;
    }
  }
  return true;
}

}  // namespace conjux
