#include "runtime/analysis/conjugacy.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/distributions/distribution_sampler.hpp"
#include "runtime/distributions/registry.hpp"
#include "runtime/expr/block_function.hpp"
#include "runtime/expr/matrix.hpp"

namespace conjux {
namespace {

// The terms of a log density, summed by element.
struct TermSums {
  StatisticExpansion coefficients;
  Interval bounds;
  bool has_extra_bounds = false;  // beyond the initial support
};

std::variant<TermSums, Rejection> collect_terms(std::span<const Factor> factors, ElementSet& target,
                                                const Interval& support, bool is_positive, bool discrete = false) {
  TermSums collected{{}, support};
  std::map<Statistic, std::vector<IndexedValues>> contributions;
  StatisticExpander expand(target, is_positive);
  for (const Term& term : expand_terms(factors, target, true)) {
    const std::optional<IndexList> row_elements = find_term_elements(term, target);
    if (!row_elements) return Rejection{"its elements are coupled", term.span, term.value};
    try {
      if (is_condition(term.value)) {
        const auto [lower, upper] = derive_bounds(term, target, discrete);
        if (!lower.equals(-kInfinity))
          collected.bounds.lower = max(collected.bounds.lower, reduce(Op::Max, lower, *row_elements, target.size()));
        if (!upper.equals(kInfinity))
          collected.bounds.upper = min(collected.bounds.upper, reduce(Op::Min, upper, *row_elements, target.size()));
        collected.has_extra_bounds = true;
        continue;
      }
      for (const auto& [statistic, coefficient] : expand(term.value)) {
        if (statistic != kOne)
          contributions[statistic].push_back({sum_by_index(term, term.weight * coefficient), *row_elements});
      }
    } catch (const ExpansionError& error) {
      return Rejection{"the term is not a sufficient statistic of any family", term.span, error.offending_term};
    }
  }
  for (const auto& [statistic, parts] : contributions) {
    const Expr sum = scatter_add(parts, target.size());
    if (!sum.equals(0)) collected.coefficients[statistic] = sum;
  }
  return collected;
}

bool may_be_valid(const Distribution& distribution) {
  for (std::size_t k = 0; k < distribution.arguments.size(); ++k) {
    const Array& argument = distribution.arguments[k];
    if (!argument.cells.is_constant()) continue;
    std::vector<double> values(argument.size());
    for (std::size_t row = 0; row < argument.row_count; ++row) {
      for (std::size_t j = 0; j < values.size(); ++j) values[j] = argument.cells.at(row * values.size() + j);
      if (!satisfies_constraint(distribution.family->parameters[k].constraint, values)) return false;
    }
  }
  return true;
}

// Truncates the distribution to `bounds` if necessary. Returns false if its support does not cover them.
bool truncate_to_bounds(Distribution& distribution, const Interval& bounds, const Range& range) {
  const Interval family_support = distribution.family->get_support(distribution.get_arguments());
  const auto is_same_bound = [](const Expr& a, const Expr& b) {
    return a == b || (a.get_number() && a.get_number() == b.get_number());
  };
  const bool lower_matches = is_same_bound(family_support.lower, bounds.lower);
  const bool upper_matches = is_same_bound(family_support.upper, bounds.upper);
  if (!(lower_matches || family_support.lower.get_number() <= range.lower) ||
      !(upper_matches || family_support.upper.get_number() >= range.upper))
    return false;
  if (!lower_matches && !family_support.lower.get_number()) return false;
  if (!lower_matches || !upper_matches)
    distribution.truncation = {lower_matches ? -kInfinity : bounds.lower, upper_matches ? kInfinity : bounds.upper};
  return true;
}

// The prior's own family is tried first, and a family that needs no truncation is preferred.
std::optional<Distribution> recognise_distribution(const LatentVariable& latent,
                                                   const StatisticCoefficients& coefficients, const Interval& bounds,
                                                   const Range& range) {
  const Distribution* prior = latent.prior ? latent.prior->distribution.get_single_branch() : nullptr;
  std::vector<const Family*> candidates = get_all_families();
  if (prior != nullptr) candidates.insert(candidates.begin(), prior->family);
  std::optional<Distribution> truncated;
  for (const Family* family : candidates) {
    if (!family->recognition || family->domain != latent.domain ||
        family->rank != static_cast<int>(latent.shape.size()))
      continue;
    auto arguments = match_family_arguments(*family, coefficients, bounds, {0, latent.shape});
    if (!arguments) continue;
    Distribution distribution{.family = family,
                              .arguments = std::move(*arguments),
                              .parameterisations = prior != nullptr && prior->family == family
                                                       ? prior->parameterisations
                                                       : get_default_parameterisations(*family)};
    if (!may_be_valid(distribution) || (family->rank == 0 && !truncate_to_bounds(distribution, bounds, range)))
      continue;
    if (!distribution.truncation) return distribution;
    if (!truncated) truncated = distribution;
  }
  return truncated;
}

// Replaces each call of `function_name` on complete matrices of the target by a load of `placeholders`.
Rewriter make_placeholder_rewriter(std::string_view function_name, ElementSet& matrices, std::size_t size,
                                   const IndexList& placeholders) {
  return Rewriter([=, &matrices](const Expr& e, Rewriter&) -> std::optional<Expr> {
    if (!matrices.is_read_by(e)) return e;
    if (e->kind != Kind::Block || e->block_function->name != function_name ||
        e->block_function->input_sizes[0] != size || e[0]->kind != Kind::Load) {
      return std::nullopt;
    }
    const IndexList& elements = e[0]->index;
    if (elements.size() != count_blocks(e) * size) return e;
    const IndexList matrix_indices = IndexList::generate(
        count_blocks(e), [&](std::size_t k) { return std::max(matrices.find_index(elements[k * size]), 0) / size; });
    return matrices.get_elements().take(matrix_indices.expand_blocks(size)) == elements
               ? make_load(placeholders.take(matrix_indices.expand_blocks(e->block_function->output_size)))
               : e;
  });
}

// With log det X and the inverse of X treated as additional variables, a conjugate log density is linear.
std::variant<StatisticCoefficients, Rejection> collect_matrix_terms(const LatentVariable& latent,
                                                                    std::span<const Factor> factors,
                                                                    StateAllocator& allocator) {
  const std::size_t size = get_shape_size(latent.shape);
  const std::size_t element_count = latent.elements.size();
  const std::size_t row_count = element_count / size;
  const IndexList inverses = allocator.allocate(element_count);
  const IndexList log_dets = allocator.allocate(row_count);
  ElementSet matrices(latent.elements);
  Rewriter replace_inverses = make_placeholder_rewriter(kInverseFunctionName, matrices, size, inverses);
  Rewriter replace_log_dets = make_placeholder_rewriter(kLogDetFunctionName, matrices, size, log_dets);
  std::vector<Factor> rewritten;
  for (const Factor& factor : factors)
    rewritten.emplace_back(replace_inverses(replace_log_dets(factor.value)), factor.row_count, factor.span);
  StatisticCoefficients coefficients;
  for (const auto& [statistic, placeholders] :
       {std::pair(kIdentity, latent.elements), std::pair(Statistic{.power = -1}, inverses),
        std::pair(kLog, log_dets)}) {
    ElementSet target(placeholders);
    const auto result = collect_terms(rewritten, target, {}, false);
    if (const auto* rejection = std::get_if<Rejection>(&result)) return *rejection;
    const TermSums& collected = std::get<TermSums>(result);
    const Expr linear_coefficient = get_coefficient(collected.coefficients, kIdentity);
    const bool coupled =
        matrices.is_read_by(linear_coefficient) ||
        ElementSet(IndexList::make_strided(inverses[0], element_count + row_count)).is_read_by(linear_coefficient);
    if (collected.has_extra_bounds || coupled ||
        collected.coefficients.size() > collected.coefficients.count(kIdentity)) {
      return Rejection{"the density is not linear in it, its inverse and its log determinant", latent.span};
    }
    if (linear_coefficient.equals(0)) continue;
    const Array matrix{linear_coefficient, latent.shape, row_count};
    coefficients.emplace_back(
        statistic, statistic == kLog ? make_scalar(linear_coefficient)
                                     : matrix.with_values(0.5 * (linear_coefficient + transpose(matrix).cells)));
  }
  return coefficients;
}

Expr make_interior_point(const Interval& bounds, bool discrete) {
  const auto& [lower, upper] = bounds;
  const Expr above = discrete ? ceil(lower) : min(lower + 1 + abs(lower), 0.5 * (lower + upper));
  const Expr below = discrete ? floor(upper) : upper - 1 - abs(upper);
  return if_else(is_finite(lower), above, if_else(is_finite(upper), below, 0));
}

}  // namespace

std::optional<std::vector<Array>> match_family_arguments(const Family& family, const StatisticCoefficients& collected,
                                                         const Interval& bounds, const Array& zero) {
  const Recognition& recognition = *family.recognition;
  const auto& expected = recognition.statistics;
  std::vector<Array> coefficients;
  for (const Statistic& statistic : expected)
    coefficients.push_back(family.rank == 2 && statistic == kLog ? make_scalar(0) : zero);
  std::vector<bool> filled(expected.size());
  double power = 0;
  for (const auto& [statistic, coefficient] : collected) {
    auto slot = std::find(expected.begin(), expected.end(), statistic);
    if (slot == expected.end() && statistic.kind == Statistic::Kind::Power) {
      slot = std::find_if(expected.begin(), expected.end(), [](const Statistic& s) { return std::isnan(s.power); });
      power = statistic.power;
    }
    if (slot == expected.end() || filled[slot - expected.begin()]) return std::nullopt;
    filled[slot - expected.begin()] = true;
    coefficients[slot - expected.begin()] = coefficient;
  }
  if (std::count(filled.begin(), filled.begin() + static_cast<std::ptrdiff_t>(recognition.required_count), false) > 0)
    return {};
  return recognition.arguments({coefficients, bounds, power});
}

Parameterisations get_default_parameterisations(const Family& family) {
  Parameterisations parameterisations;
  for (const Parameter& parameter : family.parameters) {
    parameterisations.push_back(parameter.parameterisations.size() > 1 ? parameter.parameterisations.data() : nullptr);
  }
  return parameterisations;
}

Interval derive_bounds(const Term& condition, ElementSet& target, bool is_discrete) {
  const Expr& comparison = condition.value[0];
  const StatisticExpansion difference = StatisticExpander(target, false)(comparison[1] - comparison[0]);
  if (difference.size() > difference.count(kOne) + difference.count(kIdentity)) throw ExpansionError{comparison};
  const Expr linear_coefficient = get_coefficient(difference, kIdentity);
  const Expr boundary = -get_coefficient(difference, kOne) / linear_coefficient;
  const Expr is_active = less(0, abs(condition.weight));
  const bool strict = comparison.is(Op::Less);
  const Expr lower_bound = !is_discrete ? boundary : strict ? floor(boundary) + 1 : ceil(boundary);
  const Expr upper_bound = !is_discrete ? boundary : strict ? ceil(boundary) - 1 : floor(boundary);
  return {if_else(is_active * less(0, linear_coefficient), lower_bound, -kInfinity),
          if_else(is_active * less(linear_coefficient, 0), upper_bound, kInfinity)};
}

std::optional<ConjugateConditional> derive_truncated_prior(const LatentVariable& latent, const JointDensity& joint) {
  const Distribution* prior = latent.prior ? latent.prior->distribution.get_single_branch() : nullptr;
  if (prior == nullptr || prior->family->rank > 0 || !prior->family->proper) return std::nullopt;
  ElementSet target(latent.elements);

  const std::vector<Factor> factors = joint.select_factors_reading(target);
  const Expr prior_density = latent.prior->build_log_density();
  std::vector<Factor> conditions;
  std::size_t density_count = 0;
  for (const Factor& factor : factors) {
    if (is_condition(factor.value)) {
      conditions.push_back(factor);
    } else if (factor.value != prior_density || factor.row_count != target.size() || ++density_count > 1) {
      return std::nullopt;
    }
  }
  if (latent.depends_on(target)) return std::nullopt;
  const auto result =
      collect_terms(conditions, target, prior->truncation.value_or(Interval{}), false, latent.is_discrete());
  if (std::holds_alternative<Rejection>(result)) return std::nullopt;
  ConjugateConditional conditional{*prior, target.size(), factors, {}, std::get<TermSums>(result).bounds, true};
  if (prior->truncation || !conditions.empty()) conditional.distribution.truncation = conditional.bounds;
  conditional.distribution.renormalised = true;
  return conditional;
}

std::optional<std::vector<Factor>> marginalise_conjugate(const LatentVariable& latent,
                                                         const ConjugateConditional& conditional) {
  const Distribution& distribution = conditional.distribution;
  const Family& family = *distribution.family;
  if (conditional.is_truncated_prior) {
    // A flat density does not read the variable, so it remains among the other factors and must be subtracted.
    const Expr prior_density = latent.prior->build_log_density();
    const Expr flat_density = ElementSet(latent.elements).is_read_by(prior_density) ? 0 : prior_density;
    if (!distribution.truncation)
      return flat_density.equals(0) ? std::vector<Factor>{}
                                    : std::vector{Factor{-flat_density, conditional.row_count, latent.span}};
    if (!family.log_cdf) return std::nullopt;
    const Distribution& prior = latent.prior->distribution.branches[0];
    const Distribution untruncated{distribution.family, distribution.arguments};
    const Expr prior_log_mass =
        prior.truncation && prior.renormalised ? log_probability(untruncated, *prior.truncation) : 0;
    std::vector<Factor> remaining_factors{
        {log_probability(untruncated, *distribution.truncation) - prior_log_mass - flat_density, conditional.row_count,
         latent.span}};
    // A condition whose active branch does not read this variable still constrains the others.
    Rewriter at_interior_point =
        make_substitution({{make_interior_point(*distribution.truncation, latent.is_discrete()), latent.elements}});
    for (const Factor& factor : conditional.factors) {
      const Expr remainder = is_condition(factor.value) ? at_interior_point(factor.value) : 0;
      if (!remainder.equals(0)) remaining_factors.emplace_back(remainder, factor.row_count, factor.span);
    }
    return remaining_factors;
  }
  if (distribution.truncation || !family.mean) return std::nullopt;
  // The ratio of joint to conditional density is constant; a central point minimises rounding error.
  Expr centre = family.mean(distribution.get_arguments());
  if (family.mode && (centre->kind == Kind::Select || centre.is_constant()))
    centre = if_else(equal(centre, centre), centre, family.mode(distribution.get_arguments()));
  const std::size_t size = get_shape_size(latent.shape);
  if (!centre.is_uniform())
    centre = broadcast_array({centre, latent.shape, centre->row_count / size}, conditional.row_count, latent.shape);
  Rewriter at_centre = make_substitution({{centre, latent.elements}});
  std::vector<Factor> remaining_factors{
      {-log_density(distribution, {centre, latent.shape, conditional.row_count}), conditional.row_count, latent.span}};
  for (const Factor& factor : conditional.factors)
    remaining_factors.emplace_back(at_centre(factor.value), factor.row_count, factor.span);
  return remaining_factors;
}

std::variant<ConjugateConditional, Rejection> derive_conjugate_conditional(const LatentVariable& latent,
                                                                           const JointDensity& joint,
                                                                           StateAllocator& allocator) {
  ElementSet target(latent.elements);
  ConjugateConditional conditional{.row_count = target.size() / get_shape_size(latent.shape),
                                   .factors = joint.select_factors_reading(target)};
  Range range = latent.range;
  if (latent.shape.size() == 2) {
    auto result = collect_matrix_terms(latent, conditional.factors, allocator);
    if (const auto* rejection = std::get_if<Rejection>(&result)) return *rejection;
    conditional.coefficients = std::get<StatisticCoefficients>(std::move(result));
  } else {
    // Bounds that are not constant appear as conditions.
    const auto& [lower, upper] = latent.support;
    const Interval fixed_bounds{is_fixed_bound(lower) ? lower : -kInfinity, is_fixed_bound(upper) ? upper : kInfinity};
    const auto result = collect_terms(conditional.factors, target, fixed_bounds, range.lower >= 0);
    if (const auto* rejection = std::get_if<Rejection>(&result)) return *rejection;
    const TermSums& collected = std::get<TermSums>(result);
    if (collected.has_extra_bounds && !latent.is_elementwise())
      return Rejection{"its elements are bounded", latent.span};
    conditional.bounds = collected.bounds;
    if (conditional.bounds.lower.is_constant())
      range.lower = std::max(range.lower, compute_constant_range(conditional.bounds.lower).lower);
    if (conditional.bounds.upper.is_constant())
      range.upper = std::min(range.upper, compute_constant_range(conditional.bounds.upper).upper);
    for (const auto& [statistic, sum] : collected.coefficients)
      conditional.coefficients.emplace_back(statistic, Array{sum, latent.shape, conditional.row_count});
  }
  const std::optional<Distribution> distribution =
      recognise_distribution(latent, conditional.coefficients, conditional.bounds, range);
  if (!distribution) return Rejection{"no proper family has these sufficient statistics on this support", latent.span};
  conditional.distribution = *distribution;
  return conditional;
}

}  // namespace conjux
