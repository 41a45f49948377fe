#include "runtime/analysis/spike_slab_regression.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/analysis/conjugacy.hpp"
#include "runtime/analysis/enumeration_weights.hpp"
#include "runtime/types/tuning/spike_slab.hpp"

namespace conjux {
namespace {

bool are_factors_quadratic(std::span<const LatentVariable> latents, const JointDensity& joint) {
  ElementSet target(collect_elements(latents));
  AffineAnalyser analyser(target);
  return std::ranges::all_of(expand_terms(joint.select_factors_reading(target), target),
                             [&](const Term& term) { return is_quadratic(term, analyser); });
}

// Splits a joint density into the coefficients' priors, the indicators' priors and the likelihood.
class SpikeSlabAnalysis {
 public:
  SpikeSlabAnalysis(std::span<const IndicatorLink> links, const JointDensity& joint) : joint_(joint) {
    for (const IndicatorLink& link : links) add_link(link);
  }

  std::expected<SpikeSlabRegression, Rejection> derive_regression(StateAllocator& allocator,
                                                                  const SpikeSlabTuning& tuning) {
    const IndexList coefficient_elements = collect_elements(coefficients_);
    if (find_unique(coefficient_elements).values.size() < coefficient_elements.size())
      return std::unexpected(Rejection{"a coefficient has several indicators", coefficients_[0].span});
    result_.owners = concatenate(owners_);
    remaining_.factors = joint_.factors;
    if (auto rejection = extract_priors(allocator)) return std::unexpected(*rejection);
    if (auto rejection = extract_likelihood(coefficient_elements)) return std::unexpected(*rejection);
    if (auto rejection = extract_indicator_priors()) return std::unexpected(*rejection);

    std::vector<LatentVariable> members = coefficients_;
    members.insert(members.end(), unselected_.begin(), unselected_.end());
    for (const LatentVariable& member : unselected_) {
      if (is_read_by_priors(member.elements))
        return std::unexpected(Rejection{"the priors of the coefficients are not independent", member.span});
    }
    if (!are_factors_quadratic(members, remaining_))
      return std::unexpected(Rejection{"the likelihood is not normal in the coefficients", likelihood_[0].span});
    add_extra_members(members, tuning);
    auto block = derive_gaussian_block(std::move(members), remaining_);
    if (const auto* rejection = std::get_if<Rejection>(&block)) return std::unexpected(*rejection);
    result_.block = std::get<GaussianBlock>(std::move(block));
    ElementSet updated(concatenate({collect_elements(result_.indicators), result_.block.elements}));
    result_.factors = joint_.select_factors_reading(updated);
    return std::move(result_);
  }

 private:
  void add_link(const IndicatorLink& link) {
    std::vector<LatentVariable>& indicators = result_.indicators;
    if (indicators.empty() || indicators.back().elements != link.indicator.elements)
      indicators.push_back(link.indicator);
    const auto offset = collect_elements(indicators).size() - link.indicator.elements.size();
    const auto find_elements = [&](bool is_owned) {
      return IndexList::find_all(link.owners.size(),
                                 [&](std::size_t j) { return (link.owners[j] != kInvalidIndex) == is_owned; });
    };
    const IndexList owned = find_elements(true);
    coefficients_.push_back(link.coefficient.select_elements(owned));
    owners_.push_back(link.owners.take(owned).add_offset(static_cast<std::ptrdiff_t>(offset)));
    if (owned.size() < link.owners.size())
      unselected_.push_back(link.coefficient.select_elements(find_elements(false)));
  }

  // Removes from `remaining_`, and returns, the rows that read `elements` in the factors that `is_eligible` accepts.
  template <class Predicate>
  std::vector<Factor> extract_factors(ElementSet& elements, Predicate is_eligible) {
    JointDensity eligible;
    std::ranges::copy_if(remaining_.factors, std::back_inserter(eligible.factors), is_eligible);
    std::erase_if(remaining_.factors, is_eligible);
    std::ranges::move(eligible.select_factors_not_reading(elements), std::back_inserter(remaining_.factors));
    return eligible.select_factors_reading(elements);
  }

  std::optional<Rejection> extract_priors(StateAllocator& allocator) {
    const IndexList indicator_elements = collect_elements(result_.indicators);
    ElementSet indicators(indicator_elements);
    std::array<std::vector<Column>, 2> means;
    std::array<std::vector<Column>, 2> sds;
    for (std::size_t k = 0; k < coefficients_.size(); ++k) {
      const LatentVariable& coefficient = coefficients_[k];
      const std::size_t size = coefficient.elements.size();
      ElementSet elements(coefficient.elements);
      const std::vector<Factor> factors = extract_factors(elements, [&](const Factor& factor) {
        return factor.span.source == coefficient.span.source && factor.span.begin == coefficient.span.begin;
      });
      Rejection rejection{"the prior of the coefficient is not an independent normal", coefficient.span};
      std::vector<IndexList> row_owners;
      bool reads_indicators = false;
      for (const Factor& factor : factors) {
        const std::optional<IndexList> row_elements = elements.find_row_elements(factor.value, factor.row_count);
        if (!row_elements) return rejection;
        row_owners.push_back(owners_[k].take(*row_elements));
        if (!indicators.is_read_by(factor.value)) continue;
        reads_indicators = true;
        if (indicators.find_row_elements(factor.value, factor.row_count) != row_owners.back()) return rejection;
      }
      for (const std::size_t state : {0U, 1U}) {
        Rewriter set_state = make_indicator_substitution(result_.indicators, state);
        JointDensity prior;
        for (const Factor& factor : factors)
          prior.factors.emplace_back(set_state(factor.value), factor.row_count, factor.span);
        const std::optional<NormalConditional> normal = match_normal_conditional(coefficient, prior, allocator);
        if (!normal) return rejection;
        means[state].push_back({normal->mean, size});
        sds[state].push_back({1 / sqrt(normal->precision), size});
        // The prior's integral over the coefficient, which need not be 1, weights the state.
        Rewriter set_to_mean = make_substitution({{normal->mean, coefficient.elements}});
        const double sign = state == 0 ? -1 : 1;
        for (std::size_t i = 0; i < factors.size(); ++i) {
          const Expr peak = set_to_mean(prior.factors[i].value);
          prior_inputs_.push_back(peak);
          if (reads_indicators) log_odds_terms_.push_back({sign * peak, row_owners[i]});
        }
        if (reads_indicators) log_odds_terms_.push_back({-0.5 * sign * log(normal->precision), owners_[k]});
        prior_inputs_.insert(prior_inputs_.end(), {normal->mean, normal->precision});
      }
    }
    for (const std::size_t state : {0U, 1U}) result_.priors[state] = {concat(means[state]), concat(sds[state]), 1};
    return std::nullopt;
  }

  std::optional<Rejection> extract_likelihood(const IndexList& coefficient_elements) {
    ElementSet coefficients(coefficient_elements);
    auto scaled = match_scaled_likelihood(extract_factors(coefficients, [](const Factor&) { return true; }),
                                          result_.indicators, coefficient_elements, result_.owners);
    if (!scaled) return scaled.error();
    if (scaled->factors.empty()) return Rejection{"no likelihood reads the coefficients", coefficients_[0].span};
    likelihood_ = std::move(scaled->factors);
    for (const std::size_t state : {0U, 1U}) {
      result_.priors[state].scale = scaled->scales[state];
      prior_inputs_.push_back(scaled->scales[state]);
    }
    remaining_.factors.insert(remaining_.factors.end(), likelihood_.begin(), likelihood_.end());
    if (!is_read_by_priors(coefficient_elements)) return std::nullopt;
    return Rejection{"the priors of the coefficients are not independent", coefficients_[0].span};
  }

  std::optional<Rejection> extract_indicator_priors() {
    ElementSet all_indicators(collect_elements(result_.indicators));
    const JointDensity priors{.factors = extract_factors(all_indicators, [](const Factor&) { return true; })};
    for (const Factor& factor : priors.factors) {
      if (!all_indicators.find_row_elements(factor.value, factor.row_count))
        return Rejection{"the priors of the indicators are not independent", factor.span};
      prior_inputs_.push_back(factor.value);
    }
    std::vector<Column> log_odds;
    for (const LatentVariable& indicator : result_.indicators) {
      ElementSet elements(indicator.elements);
      const std::vector<Factor> factors = priors.select_factors_reading(elements);
      const double lower = std::ceil(indicator.range.lower);
      log_odds.push_back({replace_nan_with_log_zero(make_log_weight(indicator, factors, lower + 1)) -
                              replace_nan_with_log_zero(make_log_weight(indicator, factors, lower)),
                          elements.size()});
    }
    result_.log_prior_odds = concat(log_odds) + scatter_add(log_odds_terms_, all_indicators.size());
    return std::nullopt;
  }

  [[nodiscard]] bool is_read_by_priors(const IndexList& elements) const {
    ElementSet element_set(elements);
    return std::ranges::any_of(prior_inputs_, element_set.get_read_predicate());
  }

  // Adds the other normal variables of the likelihood, since the coefficients may be correlated with them.
  void add_extra_members(std::vector<LatentVariable>& members, const SpikeSlabTuning& tuning) const {
    const IndexLookup linked(collect_elements(members));
    std::size_t extra_count = 0;
    for (const LatentVariable& other : joint_.latents) {
      const auto may_read = [&](const Factor& factor) { return factor.may_read(other.elements); };
      if (!other.is_unbounded_real() || linked(other.elements[0]) != kInvalidIndex ||
          extra_count + other.elements.size() > tuning.max_extra_element_count ||
          std::ranges::none_of(likelihood_, may_read) || is_read_by_priors(other.elements))
        continue;
      members.push_back(other);
      if (are_factors_quadratic(members, remaining_)) {
        extra_count += other.elements.size();
      } else {
        members.pop_back();
      }
    }
  }

  const JointDensity& joint_;
  std::vector<LatentVariable> coefficients_;
  std::vector<IndexList> owners_;           // of each of `coefficients_`
  std::vector<LatentVariable> unselected_;  // the elements of their variables that have no indicator
  JointDensity remaining_;                  // what has not been extracted, and the rewritten likelihood
  std::vector<Factor> likelihood_;
  std::vector<Expr> prior_inputs_;  // must not read the block
  std::vector<IndexedValues> log_odds_terms_;
  SpikeSlabRegression result_;
};

}  // namespace

std::expected<SpikeSlabRegression, Rejection> derive_spike_slab_regression(std::span<const IndicatorLink> links,
                                                                           const JointDensity& joint,
                                                                           StateAllocator& allocator,
                                                                           const SpikeSlabTuning& tuning) {
  return SpikeSlabAnalysis(links, joint).derive_regression(allocator, tuning);
}

IndexList find_coupled_selection_elements(const JointDensity& joint) {
  std::vector<IndexList> elements;
  for (const std::vector<IndicatorLink>& links : find_indicator_links(joint.latents, joint)) {
    std::vector<LatentVariable> coefficients;
    std::vector<IndexList> indicators;
    for (const IndicatorLink& link : links) {
      coefficients.push_back(link.coefficient);
      indicators.push_back(link.indicator.elements);
    }
    ElementSet target(find_unique(collect_elements(coefficients)).values);
    const IndexList indicator_elements = find_unique(concatenate(indicators)).values;
    const auto is_coupling = [&](const Factor& factor) {
      return !target.find_row_elements(factor.value, factor.row_count);
    };
    const bool has_shared_coefficients = target.size() < collect_elements(coefficients).size();
    if (!has_shared_coefficients && indicator_elements.size() > 1 &&
        std::ranges::any_of(joint.select_factors_reading(target), is_coupling) &&
        are_factors_quadratic(coefficients, joint))
      elements.insert(elements.end(), {indicator_elements, target.get_elements()});
  }
  return elements.empty() ? IndexList() : find_unique(concatenate(elements)).values;
}

std::optional<NormalConditional> match_normal_conditional(const LatentVariable& latent, const JointDensity& joint,
                                                          StateAllocator& allocator) {
  const auto result = derive_conjugate_conditional(latent, joint, allocator);
  const auto* conditional = std::get_if<ConjugateConditional>(&result);
  if (conditional == nullptr || !conditional->bounds.lower.equals(-kInfinity) ||
      !conditional->bounds.upper.equals(kInfinity))
    return std::nullopt;
  Expr shift = 0;
  std::optional<Expr> precision;
  for (const auto& [statistic, coefficient] : conditional->coefficients) {
    if (statistic == kIdentity) {
      shift = coefficient.cells;
    } else if (statistic == Statistic{.power = 2}) {
      precision = -2 * coefficient.cells;
    } else {
      return std::nullopt;
    }
  }
  return precision ? std::optional(NormalConditional{shift / *precision, *precision}) : std::nullopt;
}

}  // namespace conjux
