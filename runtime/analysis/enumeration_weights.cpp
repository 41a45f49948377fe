#include "runtime/analysis/enumeration_weights.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/analysis/affine.hpp"
#include "runtime/expr/matrix.hpp"
#include "runtime/types/tuning/enumeration.hpp"

namespace conjux {
namespace {

Expr reverse_rows(const Expr& e, std::size_t size) { return gather(e, IndexList::make_strided(size - 1, size, -1)); }

// The only comparison with data through which a factor reads a scalar element, as in a change-point model.
std::optional<Expr> find_threshold(const Factor& factor, ElementSet& target) {
  std::optional<Expr> comparison;
  const auto is_comparison = [](const Expr& e) { return e.is(Op::Less) || e.is(Op::LessEqual); };
  const auto should_descend = [&](const Expr& e) {
    if (!target.is_read_by(e)) return false;
    if (!is_comparison(e) || (comparison && *comparison != e)) return true;
    comparison = e;
    return false;
  };
  if (!collect_row_leaves({&factor.value, 1}, should_descend).empty() || !comparison) return std::nullopt;
  const std::optional<AffineForm> difference =
      AffineAnalyser(target)((*comparison)[1] - (*comparison)[0], factor.row_count);
  const auto is_constant_block = [](const JacobianBlock& block) { return block.coefficient.is_constant(); };
  const bool is_constant_affine =
      difference && difference->offset.is_constant() &&
      std::all_of(difference->jacobian.begin(), difference->jacobian.end(), is_constant_block);
  return is_constant_affine && target.replace_loads(*comparison, [](const IndexList&) { return Expr(0); })
             ? comparison
             : std::nullopt;
}

// Each row's comparison flips once as the value increases, so all the log weights come from two cumulative sums.
Expr compute_weights_by_cumulative_sums(const Factor& factor, const Expr& threshold, ElementSet& target,
                                        const FiniteSupport& values) {
  const auto evaluate_threshold = [&](const Expr& k) {
    return *target.replace_loads(threshold, [&](const IndexList&) { return values.first + k; });
  };
  const Expr final_outcome = evaluate_threshold(static_cast<double>(values.count - 1));
  Expr low = 0;
  Expr high = static_cast<double>(values.count - 1);
  for (std::size_t width = values.count; width > 1; width = (width + 1) / 2) {
    const Expr middle = floor(0.5 * (low + high));
    const Expr switched = equal(evaluate_threshold(middle), final_outcome);
    high = switched * middle + (1 - switched) * high;
    low = switched * low + (1 - switched) * (middle + 1);
  }
  const IndexList switch_index = IndexList::generate(factor.row_count, [&](std::size_t i) { return high.at(i); });
  const auto sum_by_switch_index = [&](const Expr& outcome) {
    Rewriter substitute([&](const Expr& e, Rewriter&) {
      return e == threshold ? std::optional(outcome) : target.is_read_by(e) ? std::nullopt : std::optional(e);
    });
    return sum_by_group(substitute(factor.value), switch_index, values.count + 1);
  };
  const std::size_t size = values.count + 1;
  const Expr prefix_sums = cumulative_sum({sum_by_switch_index(final_outcome), {size}}).cells;
  const Expr suffix_sums =
      reverse_rows(cumulative_sum({reverse_rows(sum_by_switch_index(1 - final_outcome), size), {size}}).cells, size);
  return gather(prefix_sums, IndexList::make_identity(values.count)) +
         gather(suffix_sums, IndexList::make_strided(1, values.count));
}

// Evaluates every row once per value, in a single table.
std::optional<Expr> compute_weights_by_repeating_rows(const Factor& factor, ElementSet& target,
                                                      const FiniteSupport& values) {
  const std::size_t count = values.count;
  if (factor.row_count * count > kDefaultEnumerationTuning.max_table_row_count) return std::nullopt;
  const IndexList repeated = IndexList::repeat_each(factor.row_count, count);
  const IndexList row_elements = target.find_row_elements(factor.value, factor.row_count).value().take(repeated);
  Expr candidate_values =
      take(values.first, row_elements) + make_constant(IndexList::make_tiled(count, factor.row_count));
  const std::optional<Expr> weights =
      target.replace_loads(take(factor.value, repeated), [&](const IndexList&) { return candidate_values; });
  if (!weights) return std::nullopt;
  return sum_by_group(
      *weights,
      IndexList::generate(row_elements.size(), [&](std::size_t i) { return row_elements[i] * count + i % count; }),
      target.size() * count);
}

}  // namespace

std::optional<FiniteSupport> find_finite_support(const LatentVariable& latent) {
  if (!latent.is_discrete()) return std::nullopt;
  const auto& [lower, upper] = latent.support;
  const Expr first = is_fixed_bound(lower) ? ceil(lower) : std::ceil(latent.range.lower);
  const double count =
      std::floor(compute_constant_range((is_fixed_bound(upper) ? upper : latent.range.upper) - first).upper) + 1;
  // Slice sampling is as efficient on a long ordered range, but cannot cross zeros in a probability vector.
  const auto is_vector_parameter = [](const Parameter& parameter) { return parameter.rank > 0; };
  const bool has_probability_vector =
      latent.prior && latent.prior->get_width() == 1 &&
      std::ranges::any_of(latent.prior->distribution.get_family().parameters, is_vector_parameter);
  const auto element_count = static_cast<double>(latent.elements.size());
  const double max_count = has_probability_vector ? kDefaultEnumerationTuning.max_total_value_count / element_count +
                                                        kDefaultEnumerationTuning.max_ordered_value_count
                           : element_count == 1   ? kDefaultEnumerationTuning.max_scalar_value_count
                                                  : kDefaultEnumerationTuning.max_ordered_value_count;
  if (!(count >= 1 && count <= max_count)) return std::nullopt;
  return FiniteSupport{first, static_cast<std::size_t>(count)};
}

Expr make_log_support_indicator(const LatentVariable& latent, const Expr& value, const IndexList& indices) {
  const auto& [lower, upper] = latent.support;
  const Expr in_support = (is_fixed_bound(lower) ? less_equal(take(lower, indices), value) : 1) *
                          (is_fixed_bound(upper) ? less_equal(value, take(upper, indices)) : 1);
  return in_support.equals(1) ? 0 : log(in_support);
}

Expr make_log_weight(const LatentVariable& latent, std::span<const Factor> factors, const Expr& value) {
  ElementSet target(latent.elements);
  Rewriter substitute = make_substitution({{value, latent.elements}});
  std::vector<IndexedValues> contributions;
  for (const Factor& factor : factors)
    contributions.push_back(
        {substitute(factor.value), target.find_row_elements(factor.value, factor.row_count).value()});
  return scatter_add(contributions, target.size()) +
         make_log_support_indicator(latent, value, IndexList::make_identity(target.size()));
}

EnumerationWeights::EnumerationWeights(const FiniteSupport& support, std::size_t element_count,
                                       std::vector<Expr> log_weights)
    : support_(support), element_count_(element_count), branches_(std::move(log_weights)) {
  for (Expr& branch : branches_) branch = replace_nan_with_log_zero(branch);
}

EnumerationWeights::EnumerationWeights(const LatentVariable& latent, const FiniteSupport& support,
                                       std::span<const Factor> factors)
    : support_(support), element_count_(latent.elements.size()) {
  const std::size_t count = support.count;
  const auto make_branch = [&](std::span<const Factor> selected_factors, std::size_t k) {
    return make_log_weight(latent, selected_factors, support.first + static_cast<double>(k));
  };
  if (count < kDefaultEnumerationTuning.min_table_value_count || count <= 2 * element_count_) {
    for (std::size_t k = 0; k < count; ++k) branches_.push_back(replace_nan_with_log_zero(make_branch(factors, k)));
    return;
  }
  ElementSet target(latent.elements);
  const IndexList element_indices = IndexList::repeat_each(element_count_, count);
  Expr sum = make_log_support_indicator(
      latent, take(support.first, element_indices) + make_constant(IndexList::make_tiled(count, element_count_)),
      element_indices);
  for (const Factor& factor : factors) {
    const std::optional<Expr> threshold = element_count_ == 1 ? find_threshold(factor, target) : std::nullopt;
    uses_cumulative_sums_ |= threshold.has_value();
    std::optional<Expr> weights = threshold ? compute_weights_by_cumulative_sums(factor, *threshold, target, support)
                                            : compute_weights_by_repeating_rows(factor, target, support);
    if (!weights) {
      std::vector<Array> columns;
      for (std::size_t k = 0; k < count; ++k) columns.push_back({make_branch({&factor, 1}, k), {}, element_count_});
      weights = concatenate_arrays(columns).cells;
    }
    sum += *weights;
  }
  table_ = Array{replace_nan_with_log_zero(sum), {count}, element_count_};
}

Array EnumerationWeights::make_table() const {
  if (table_) return *table_;
  std::vector<Array> columns;
  for (const Expr& branch : branches_) columns.push_back({branch, {}, element_count_});
  return concatenate_arrays(columns);
}

Expr EnumerationWeights::make_log_normaliser() const {
  if (table_) return log_sum_exp(*table_);
  if (branches_.size() <= 2) return branches_.size() == 1 ? branches_[0] : log_add_exp(branches_[0], branches_[1]);
  Expr largest = -1e300;
  for (const Expr& branch : branches_) largest = max(largest, branch);
  const Expr shift = floor(largest);  // rounded, so that no derivative flows through it
  Expr sum = 0;
  for (const Expr& branch : branches_) sum += exp(branch - shift);
  return shift + log(sum);
}

Expr EnumerationWeights::make_draw() const {
  if (branches_.size() == 2)
    return support_.first + less(make_uniform_draw(element_count_), inv_logit(branches_[1] - branches_[0]));
  if (table_) {
    const Array cumulative = cumulative_sum(map(*table_, make_scalar(reduce(Op::Max, *table_)),
                                                [](const Expr& w, const Expr& maximum) { return exp(w - maximum); }));
    const Expr total_mass = gather(
        cumulative.cells,
        IndexList::make_strided(support_.count - 1, element_count_, static_cast<std::ptrdiff_t>(support_.count)));
    const IndexList element_indices = IndexList::repeat_each(element_count_, support_.count);
    return support_.first +
           sum_by_group(less(cumulative.cells, gather(make_uniform_draw(element_count_) * total_mass, element_indices)),
                        element_indices, element_count_);
  }
  Expr largest = -kInfinity;
  for (const Expr& branch : branches_) largest = max(largest, branch);
  std::vector<Expr> cumulative{0};
  for (const Expr& branch : branches_) cumulative.push_back(cumulative.back() + exp(branch - largest));
  const Expr scaled_uniform = make_uniform_draw(element_count_) * cumulative.back();
  Expr value = support_.first;
  for (std::size_t k = 1; k < branches_.size(); ++k) value += less(cumulative[k], scaled_uniform);
  return value;
}

}  // namespace conjux
