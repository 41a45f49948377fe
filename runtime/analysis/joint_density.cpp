#include "runtime/analysis/joint_density.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "lang/error.hpp"
#include "runtime/analysis/compaction.hpp"
#include "runtime/analysis/scan_dataflow.hpp"
#include "runtime/analysis/sum_constraints.hpp"

namespace conjux {
namespace {

// Rewrites z * p, for binary z, as a selection between 0 and p, which the analysis can split into cases.
Rewriter make_indicator_rewriter(const DependencyGraph& graph) {
  return Rewriter([&graph](const Expr& e, Rewriter& rewrite) -> std::optional<Expr> {
    if (!e.is(Op::Mul) && !e.is(Op::Pow)) return std::nullopt;
    for (std::size_t k = e.is(Op::Mul) ? 0 : 1; k < 2; ++k) {
      if (e[0].is_constant() || e[1].is_constant() || !graph.compute_range(e[k]).is_binary()) continue;
      const Expr on = rewrite(e[1 - k]);
      const Expr off = e.is(Op::Mul) ? 0 : 1;
      return e[k].is(Op::Sub) && e[k][0].equals(1) ? if_else(rewrite(e[k][1]), off, on)
                                                   : if_else(rewrite(e[k]), on, off);
    }
    return std::nullopt;
  });
}

void add_condition(JointDensity& joint, const Requirement& requirement, const Span& span) {
  const Array holds = map(requirement.low, requirement.high, requirement.strict ? less : less_equal);
  if (!holds.cells.equals(1)) joint.factors.emplace_back(log(holds.cells), holds.row_count * holds.size(), span);
}

// A subset of rows may simplify so far that it no longer reads the target.
IndexList find_reading_rows(const Factor& factor, ElementSet& target) {
  const IndexList rows = target.find_reading_rows(factor.value, factor.row_count);
  return rows.empty() || rows.size() == factor.row_count
             ? rows
             : rows.take(find_reading_rows(factor.select_rows(rows), target));
}

// The argument of an observable function whose value equals that argument, as with a sum.
std::optional<Expr> find_identity_argument(const DistributionSwitch& distribution_switch) {
  const Distribution* distribution = distribution_switch.get_single_branch();
  if (distribution == nullptr || !distribution->family->determined ||
      distribution->family->determined(distribution->get_arguments()) != distribution->get_arguments()[0])
    return std::nullopt;
  return distribution->get_arguments()[0];
}

void add_latent(JointDensity& joint, const Model& model, const DependencyGraph& graph, const Relation& relation) {
  const Family& family = relation.distribution.get_family();
  if (relation.distribution.branches[0].censoring) {
    throw Error(relation.span, "this censored value is not observed, but other observations depend on it",
                "Leave out Censored, and apply the bound where the value is used, with min or max.");
  }
  const Interval bounds = relation.get_support();
  const auto broadcast_bound = [&](const Expr& bound) {
    return bound->row_count == relation.row_count
               ? broadcast_array(make_scalar(bound), relation.row_count, relation.value.shape)
               : bound;
  };
  LatentVariable latent{.name = model.variables[relation.variable].name,
                        .span = relation.span,
                        .elements = model.get_addresses(relation),
                        .domain = family.domain,
                        .support = {broadcast_bound(bounds.lower), broadcast_bound(bounds.upper)}};
  if (relation.status == ObservationStatus::PartlyObserved) {
    if (family.rank == 2) throw Error(relation.span, "a matrix must be fully observed or fully missing");
    if (!latent.is_discrete()) latent.domain = Domain::Real;
    const IndexList all_elements = latent.elements;
    latent = latent.select_elements(IndexList::find_all(
        all_elements.size(), [&](std::size_t i) { return graph.find_relation(all_elements[i]) != nullptr; }));
  } else {
    latent.prior = relation;
    if (family.domain != Domain::Real && family.domain != Domain::Integer) latent.shape = relation.value.shape;
  }
  const Expr value = make_load(latent.elements);
  latent.range = graph.compute_range(value);
  const auto& [lower, upper] = latent.support;
  if (!is_fixed_bound(lower)) add_condition(joint, {make_scalar(lower), make_scalar(value)}, relation.span);
  if (!is_fixed_bound(upper)) add_condition(joint, {make_scalar(value), make_scalar(upper)}, relation.span);
  joint.latents.push_back(std::move(latent));
}

}  // namespace

Factor::Factor(Expr density, std::size_t count, const Span& source_span)
    : value(std::move(density)), row_count(count), span(source_span) {
  std::vector<Expr> nodes = collect_nodes(value);
  if (std::ranges::any_of(nodes, [](const Expr& node) { return node->kind == Kind::Scan; })) {
    value = prune_scan_inputs(value);
    nodes = collect_nodes(value);
  }
  std::vector<std::pair<Position, Position>> load_ranges;
  for (const Expr& node : nodes) {
    if (node->kind == Kind::Load) load_ranges.emplace_back(node->index.get_min(), node->index.get_max());
  }
  std::ranges::sort(load_ranges);
  for (const auto& [first, last] : load_ranges) {
    if (extents.empty() || first > extents.back().second + 1) extents.emplace_back(first, last);
    extents.back().second = std::max(extents.back().second, last);
  }
}

bool Factor::may_read(const IndexList& elements) const {
  return std::any_of(extents.begin(), extents.end(), [&](const auto& extent) {
    return extent.first <= elements.get_max() && elements.get_min() <= extent.second;
  });
}

bool is_always_satisfied(const Requirement& requirement, const DependencyGraph& graph) {
  const Range low = graph.compute_range(requirement.low.cells);
  const Range high = graph.compute_range(requirement.high.cells);
  return requirement.strict && low.is_integer && high.is_integer ? low.upper < high.lower : low.upper <= high.lower;
}

bool is_condition(const Expr& e) { return e.is(Op::Log) && (e[0].is(Op::Less) || e[0].is(Op::LessEqual)); }

bool is_fixed_bound(const Expr& bound) {
  return bound.is_constant() &&
         std::all_of(bound->values.begin(), bound->values.end(), [](double x) { return std::isfinite(x); });
}

bool LatentVariable::depends_on(ElementSet& target) const {
  return prior && std::ranges::any_of(collect_inputs(*prior),
                                      [&](const Array& input) { return target.is_read_by(input.cells); });
}

LatentVariable LatentVariable::select_elements(const IndexList& indices) const {
  if (indices.is_identity(elements.size())) return *this;
  LatentVariable result{name,   span, elements.take(indices),
                        domain, {},   {take(support.lower, indices), take(support.upper, indices)},
                        range};
  if (prior && prior->get_width() == 1) result.prior = take_rows(*prior, indices);
  return result;
}

std::vector<Factor> JointDensity::select_factors_reading(ElementSet& target) const {
  std::vector<Factor> result;
  for (const Factor& factor : factors) {
    if (!factor.may_read(target.get_elements()) || !target.is_read_by(factor.value)) continue;
    const IndexList rows = find_reading_rows(factor, target);
    if (rows.empty()) continue;
    result.push_back(rows.size() == factor.row_count ? factor : factor.select_rows(rows));
    // The selected rows may fold to zero, as a bound does that is infinite in all of them.
    if (result.back().value.equals(0)) result.pop_back();
  }
  return result;
}

std::vector<Factor> JointDensity::select_factors_not_reading(ElementSet& target) const {
  std::vector<Factor> result;
  for (const Factor& factor : factors) {
    if (!factor.may_read(target.get_elements()) || !target.is_read_by(factor.value)) {
      result.push_back(factor);
      continue;
    }
    const IndexLookup reading_rows(find_reading_rows(factor, target));
    const IndexList rows = IndexList::find_all(
        factor.row_count, [&](std::size_t i) { return reading_rows(static_cast<Position>(i)) == kInvalidIndex; });
    if (!rows.empty()) result.push_back(factor.select_rows(rows));
  }
  return result;
}

JointDensity JointDensity::eliminate_latents(ElementSet& target, std::span<const Factor> remaining_factors) const {
  JointDensity rest{latents, select_factors_not_reading(target), determined};
  std::erase_if(rest.latents,
                [&](const LatentVariable& latent) { return target.find_index(latent.elements[0]) != kInvalidIndex; });
  for (LatentVariable& latent : rest.latents) {
    if (latent.depends_on(target)) latent.prior.reset();
    if (target.is_read_by(latent.support.lower)) latent.support.lower = latent.range.lower;
    if (target.is_read_by(latent.support.upper)) latent.support.upper = latent.range.upper;
  }
  rest.factors.insert(rest.factors.end(), remaining_factors.begin(), remaining_factors.end());
  return rest;
}

std::vector<JointDensity> find_markov_blankets(std::span<const LatentVariable> latents, const JointDensity& joint) {
  const auto get_min_address = [&](std::size_t k) { return latents[k].elements.get_min(); };
  std::vector<std::size_t> order(latents.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, get_min_address);
  std::vector<Position> running_max;  // of the element addresses
  for (const std::size_t k : order)
    running_max.push_back(std::max(latents[k].elements.get_max(), running_max.empty() ? 0 : running_max.back()));
  std::vector<JointDensity> blankets(latents.size());
  std::vector<const Factor*> last_factor(latents.size());
  for (const Factor& factor : joint.factors) {
    for (const auto& [first, last] : factor.extents) {
      auto k = order.begin() + (std::ranges::lower_bound(running_max, first) - running_max.begin());
      for (; k != order.end() && get_min_address(*k) <= last; ++k) {
        if (latents[*k].elements.get_max() >= first && std::exchange(last_factor[*k], &factor) != &factor)
          blankets[*k].factors.push_back(factor);
      }
    }
  }
  return blankets;
}

std::vector<bool> find_elements_with_observed_descendants(const Model& model, const DependencyGraph& graph) {
  std::vector<Expr> roots;
  for (const Relation& relation : model.relations) {
    const auto has_unnormalised_truncation = [](const Distribution& distribution) {
      return distribution.truncation && !distribution.renormalised;
    };
    const auto& distributions = relation.distribution.branches;
    if (relation.status == ObservationStatus::Latent &&
        std::none_of(distributions.begin(), distributions.end(), has_unnormalised_truncation))
      continue;
    roots.push_back(relation.value.cells);
    for (const Array& input : collect_inputs(relation)) roots.push_back(prune_scan_inputs(input.cells));
  }
  return graph.find_ancestors(find_read_elements(roots));
}

JointDensity build_joint_density(const Model& model, const DependencyGraph& graph, const std::vector<bool>& elements,
                                 bool compact) {
  JointDensity joint;
  Rewriter rewrite = make_indicator_rewriter(graph);
  std::vector<Factor> sum_constraints;
  std::vector<Relation> relations = graph.select_relations(elements);
  const std::vector<IndexedValues> fixed_components = remove_zero_components(relations, model);
  std::copy_if(model.relations.begin(), model.relations.end(), std::back_inserter(relations),
               [](const Relation& relation) { return relation.status == ObservationStatus::Observed; });
  for (const Relation& original : relations) {
    const Relation relation = transform_expressions(original, std::ref(rewrite));
    const bool observed = relation.status == ObservationStatus::Observed;
    const Family& family = relation.distribution.get_family();
    const std::size_t first_factor = joint.factors.size();
    if (observed && compact) {
      for (const Factor& part : compact_factor({original.build_log_density(), original.row_count, original.span})) {
        joint.factors.emplace_back(rewrite(part.value), part.row_count, part.span);
      }
    } else {
      joint.factors.emplace_back(relation.build_log_density(), relation.row_count, relation.span);
    }
    for (Factor& factor : std::span(joint.factors).subspan(first_factor))
      factor.is_likelihood = observed && !is_condition(factor.value);
    const std::optional<Expr> identity_argument = find_identity_argument(relation.distribution);
    const std::vector<BoundConstraint> constraints =
        observed && !identity_argument ? relation.collect_bound_constraints() : relation.distribution.bound_constraints;
    if (identity_argument) {
      if (!identity_argument->is_constant())
        sum_constraints.emplace_back(*identity_argument - relation.value.cells, relation.row_count, relation.span);
    } else if (family.total && (family.is_discrete() || relation.status == ObservationStatus::PartlyObserved)) {
      const Expr excess =
          sum(relation.value) - relation.distribution.select_by_branch([](const Distribution& distribution) {
            return distribution.family->total(distribution.get_arguments());
          });
      if (!excess.is_constant()) sum_constraints.emplace_back(excess, relation.row_count, relation.span);
    }
    for (const BoundConstraint& constraint : constraints) {
      if (!is_always_satisfied(constraint.requirement, graph))
        add_condition(joint, constraint.requirement, constraint.span);
    }
    if (!observed) add_latent(joint, model, graph, relation);
  }
  for (const IndexedValues& components : fixed_components) substitute_solution(joint, components, sum_constraints);
  impose_sum_constraints(joint, std::move(sum_constraints), graph);
  return joint;
}

IndexList collect_elements(std::span<const LatentVariable> latents) {
  std::vector<IndexList> element_lists;
  for (const LatentVariable& latent : latents) element_lists.push_back(latent.elements);
  return concatenate(element_lists);
}

std::vector<std::vector<LatentVariable>> group_by_variable(std::span<const LatentVariable> latents) {
  std::vector<std::vector<LatentVariable>> groups;
  std::map<std::string, std::size_t> group_indices;
  for (const LatentVariable& latent : latents) {
    const std::size_t group = group_indices.emplace(latent.name, groups.size()).first->second;
    groups.resize(group_indices.size());
    groups[group].push_back(latent);
  }
  return groups;
}

std::vector<std::string> collect_names(std::span<const LatentVariable> latents) {
  std::vector<std::string> names;
  for (const auto& group : group_by_variable(latents)) names.push_back(group[0].name);
  return names;
}

std::vector<Column> collect_columns(std::span<const Factor> factors) {
  std::vector<Column> tables;
  for (const Factor& factor : factors) tables.push_back({factor.value, factor.row_count});
  return tables;
}

Expr sum_factors(std::span<const Factor> factors) {
  Expr sum = 0;
  for (const Factor& factor : factors) sum += sum_rows(factor.value, factor.row_count);
  return sum;
}

Expr sum_merged_factors(std::span<const Factor> factors) {
  Expr sum = 0;
  for (const Factor& factor : factors) {
    const Factor merged = merge_duplicate_rows(factor);
    sum += sum_rows(merged.value, merged.row_count);
  }
  return sum;
}

}  // namespace conjux
