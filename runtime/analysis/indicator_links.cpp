#include "runtime/analysis/indicator_links.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

#include "runtime/analysis/affine.hpp"

namespace conjux {
namespace {

bool is_two_valued(const LatentVariable& latent) {
  return latent.is_discrete() && std::floor(latent.range.upper) - std::ceil(latent.range.lower) == 1;
}

bool is_product(const Expr& e) { return e->kind == Kind::Select || e.is(Op::Mul) || e.is(Op::Div); }

// Calls `visit(indicator, coefficient)` for each coefficient in each row of `e` that reads an indicator. Returns false
// if a row reads several indicators.
template <class Visit>
bool visit_row_pairs(const Column& column, ElementSet& indicators, ElementSet& coefficients, Visit visit) {
  const Incidence row_indicators = indicators.compute_incidence(column.values, column.size);
  const Incidence row_coefficients = coefficients.compute_incidence(column.values, column.size);
  for (std::size_t row = 0; row < column.size; ++row) {
    const std::span<const Position> local = row_indicators.get_row_indices(row);
    if (local.size() + row_indicators.shared.size() > 1) return false;
    const Position indicator = !local.empty()                   ? local[0]
                               : !row_indicators.shared.empty() ? row_indicators.shared[0]
                                                                : kInvalidIndex;
    for (const Position coefficient : row_coefficients.shared) visit(indicator, coefficient);
    for (const Position coefficient : row_coefficients.get_row_indices(row)) visit(indicator, coefficient);
  }
  return true;
}

// `products` are the products and selections that read `indicators`. Returns nullopt if no element has an owner, or if
// one has several.
std::optional<IndexList> find_owners(ElementSet& indicators, const LatentVariable& coefficient,
                                     std::span<const Expr> products) {
  ElementSet coefficients(coefficient.elements);
  const auto reads_both = [&](const Expr& e) { return coefficients.is_read_by(e) && indicators.is_read_by(e); };
  std::vector<Column> interactions;
  if (coefficient.prior && coefficient.depends_on(indicators))
    interactions.push_back({coefficient.prior->build_log_density(), coefficient.prior->row_count});
  for (const Expr& product : products) {
    if (reads_both(product) && std::ranges::none_of(product->args, reads_both))
      interactions.push_back({product, product->row_count});
  }
  std::vector<Position> owners(coefficients.size(), kInvalidIndex);
  bool has_conflict = false;
  const auto record_owner = [&](Position indicator, Position index) {
    if (indicator == kInvalidIndex) return;
    has_conflict |= owners[index] != kInvalidIndex && owners[index] != indicator;
    owners[index] = indicator;
  };
  for (const Column& interaction : interactions) {
    if (!visit_row_pairs(interaction, indicators, coefficients, record_owner) || has_conflict) return std::nullopt;
  }
  const IndexList result(std::move(owners));
  return result.get_max() == kInvalidIndex ? std::nullopt : std::optional(result);
}

// Recognises subexpressions that equal a function of scale * coefficient, where the indicator chooses the scale.
class ScaleMatcher {
 public:
  ScaleMatcher(std::span<const LatentVariable> indicators, const IndexList& coefficients, IndexList owners)
      : indicators_(collect_elements(indicators)),
        coefficients_(coefficients),
        owners_(std::move(owners)),
        set_state_{make_indicator_substitution(indicators, 0), make_indicator_substitution(indicators, 1)},
        set_to_zero_(make_substitution({{0, coefficients}})),
        set_to_one_(make_substitution({{1, coefficients}})),
        scalings_(coefficients.size(), Scaling::None) {}

  // The same function of the coefficient alone, or nullopt.
  std::optional<Expr> match_product(const Expr& e) {
    if (!is_product(e) || !reads_only_owned_pairs(e)) return std::nullopt;
    const IndexList rows = indicators_.find_reading_rows(e, e->row_count);
    const Expr selected = take(e, rows);
    for (const std::size_t off_state : {0U, 1U}) {
      if (!set_state_[off_state](selected).equals(0) || !set_to_zero_(set_state_[1 - off_state](selected)).equals(0))
        continue;
      record_scaling(selected, off_state == 0 ? Scaling::ZeroAtLower : Scaling::ZeroAtUpper);
      return set_state_[1 - off_state](e);
    }
    if (const std::optional<Expr> coefficient = match_general_scale(e)) return coefficient;
    // A choice between two coefficients is the sum of two products.
    if (e->kind != Kind::Select || e->args.size() != 3 || e[1].equals(0) || e[2].equals(0)) return std::nullopt;
    const std::optional<Expr> first = match_product(select(e[0], e->first, {e[1], 0}));
    const std::optional<Expr> second = first ? match_product(select(e[0], e->first, {0, e[2]})) : std::nullopt;
    return second ? std::optional(*first + *second) : std::nullopt;
  }

  bool reads_both(const Expr& e) { return indicators_.is_read_by(e) && coefficients_.is_read_by(e); }
  [[nodiscard]] bool has_conflict() const { return has_conflict_; }

  [[nodiscard]] IndexList find_scaled_elements() const {
    return coefficients_.get_elements().take(
        IndexList::find_all(scalings_.size(), [&](std::size_t j) { return scalings_[j] != Scaling::None; }));
  }

  [[nodiscard]] Expr make_scale(std::size_t state) const {
    const Scaling zero_scaling = state == 0 ? Scaling::ZeroAtLower : Scaling::ZeroAtUpper;
    const IndexList is_one = IndexList::generate(scalings_.size(), [&](std::size_t j) {
      return scalings_[j] != zero_scaling && scalings_[j] != Scaling::General;
    });
    return make_constant(is_one) + scatter_add(general_scales_[state], scalings_.size());
  }

 private:
  enum class Scaling : std::uint8_t { None, ZeroAtLower, ZeroAtUpper, General };

  // Whether each row of `e` reads at most one indicator, and then only coefficients that it owns. A row without an
  // indicator may read no owned coefficient.
  bool reads_only_owned_pairs(const Expr& e) {
    bool is_owned = true;
    return visit_row_pairs({e, e->row_count}, indicators_, coefficients_,
                           [&](Position indicator, Position index) { is_owned &= owners_[index] == indicator; }) &&
           is_owned;
  }

  void record_scaling(const Expr& e, Scaling scaling) {
    const IndexList indices = find_indices_in(coefficients_.get_elements(), find_read_elements({&e, 1}));
    for (std::size_t i = 0; i < indices.size(); ++i) {
      Scaling& recorded = scalings_[indices[i]];
      has_conflict_ |= recorded != Scaling::None && (recorded != scaling || scaling == Scaling::General);
      recorded = scaling;
    }
  }

  // Matches scale * coefficient itself, with a scale that is the same in every row that reads the coefficient.
  std::optional<Expr> match_general_scale(const Expr& e) {
    const std::optional<IndexList> row_coefficients = coefficients_.find_row_elements(e, e->row_count);
    if (!row_coefficients) return std::nullopt;
    const auto [indices, inverse] = find_unique(*row_coefficients);
    std::vector<Position> first_rows(indices.size());
    for (std::size_t row = inverse.size(); row-- > 0;) first_rows[inverse[row]] = static_cast<Position>(row);
    const IndexList representatives(std::move(first_rows));
    std::array<IndexedValues, 2> scales;
    for (const std::size_t state : {0U, 1U}) {
      const Expr product = set_state_[state](e);
      if (!AffineAnalyser(coefficients_)(product, e->row_count) || !set_to_zero_(product).equals(0))
        return std::nullopt;
      const Expr row_scales = set_to_one_(product);
      scales[state] = {take(row_scales, representatives), indices};
      if (indices.size() < inverse.size() && take(scales[state].values, inverse) != row_scales) return std::nullopt;
    }
    // Another selection of rows from the same product has the same scales.
    const auto is_recorded = [&](std::size_t state) {
      return std::ranges::any_of(general_scales_[state], [&](const IndexedValues& recorded) {
        return recorded.values == scales[state].values && recorded.indices == scales[state].indices;
      });
    };
    if (!is_recorded(0) || !is_recorded(1)) {
      record_scaling(e, Scaling::General);
      for (const std::size_t state : {0U, 1U}) general_scales_[state].push_back(scales[state]);
    }
    return make_load(coefficients_.get_elements().take(*row_coefficients));
  }

  ElementSet indicators_;
  ElementSet coefficients_;
  IndexList owners_;
  std::array<Rewriter, 2> set_state_;
  Rewriter set_to_zero_;
  Rewriter set_to_one_;
  std::vector<Scaling> scalings_;
  std::array<std::vector<IndexedValues>, 2> general_scales_;
  bool has_conflict_ = false;
};

}  // namespace

std::vector<std::vector<IndicatorLink>> find_indicator_links(std::span<const LatentVariable> candidates,
                                                             const JointDensity& joint) {
  std::vector<std::vector<IndicatorLink>> groups;
  if (std::ranges::none_of(candidates, is_two_valued)) return groups;
  std::vector<std::uint32_t> likelihood_offsets;  // of each group, in the source
  const std::vector<JointDensity> blankets = find_markov_blankets(candidates, joint);
  for (std::size_t k = 0; k < candidates.size(); ++k) {
    if (!is_two_valued(candidates[k])) continue;
    ElementSet indicators(candidates[k].elements);
    const std::vector<Factor>& factors = blankets[k].factors;
    std::vector<Expr> products;
    for (const Factor& factor : factors)
      std::ranges::copy_if(collect_nodes(factor.value, indicators.get_read_predicate()), std::back_inserter(products),
                           is_product);
    for (const LatentVariable& coefficient : joint.latents) {
      const auto may_read = [&](const Factor& factor) { return factor.may_read(coefficient.elements); };
      if (!coefficient.is_unbounded_real() || std::ranges::none_of(factors, may_read)) continue;
      const std::optional<IndexList> owners = find_owners(indicators, coefficient, products);
      if (!owners) continue;
      const auto likelihood = std::ranges::find_if(joint.factors, [&](const Factor& factor) {
        return factor.span.begin != coefficient.span.begin && may_read(factor);
      });
      if (likelihood == joint.factors.end()) continue;
      const auto group = static_cast<std::size_t>(std::ranges::find(likelihood_offsets, likelihood->span.begin) -
                                                  likelihood_offsets.begin());
      if (group == groups.size()) {
        likelihood_offsets.push_back(likelihood->span.begin);
        groups.emplace_back();
      }
      groups[group].push_back({candidates[k], coefficient, *owners});
    }
  }
  return groups;
}

Rewriter make_indicator_substitution(std::span<const LatentVariable> indicators, std::size_t state) {
  std::vector<double> values;
  for (const LatentVariable& indicator : indicators)
    values.insert(values.end(), indicator.elements.size(),
                  std::ceil(indicator.range.lower) + static_cast<double>(state));
  return make_substitution({{make_constant(std::move(values)), collect_elements(indicators)}});
}

std::expected<ScaledLikelihood, Rejection> match_scaled_likelihood(std::span<const Factor> factors,
                                                                   std::span<const LatentVariable> indicators,
                                                                   const IndexList& coefficients,
                                                                   const IndexList& owners) {
  ScaleMatcher matcher(indicators, coefficients, owners);
  ExprMap<bool> is_matched;
  Rewriter replace_products([&](const Expr& e, Rewriter&) -> std::optional<Expr> {
    if (!matcher.reads_both(e)) return e;
    std::optional<Expr> replacement = matcher.match_product(e);
    if (replacement) is_matched[e] = true;
    return replacement;
  });
  ElementSet indicator_elements(collect_elements(indicators));
  ScaledLikelihood likelihood;
  for (const Factor& factor : factors) {
    const Expr value = replace_products(factor.value);
    if (indicator_elements.is_read_by(value) || matcher.has_conflict())
      return std::unexpected(Rejection{"the indicator does more here than scale its coefficient", factor.span});
    likelihood.factors.emplace_back(value, factor.row_count, factor.span);
  }
  if (const IndexList scaled = matcher.find_scaled_elements(); !scaled.empty()) {
    ElementSet scaled_elements(scaled);
    const auto is_unmatched = [&](const Expr& e) { return !is_matched.contains(e) && scaled_elements.is_read_by(e); };
    const auto is_load = [](const Expr& e) { return e->kind == Kind::Load; };
    for (const Factor& factor : factors) {
      if (std::ranges::any_of(collect_nodes(factor.value, is_unmatched), is_load))
        return std::unexpected(Rejection{"the coefficient also appears here without its indicator", factor.span});
    }
  }
  likelihood.scales = {matcher.make_scale(0), matcher.make_scale(1)};
  return likelihood;
}

}  // namespace conjux
