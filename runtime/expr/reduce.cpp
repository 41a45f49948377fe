// Reductions, with subexpressions that depend only on the data hoisted out.
#include <algorithm>
#include <cmath>

#include "runtime/expr/rows.hpp"
#include "runtime/expr/traverse.hpp"
#include "runtime/math/kernels.hpp"
#include "runtime/platform/stack.hpp"

namespace conjux {
namespace {

Expr make_reduce_node(Op op, const Expr& e, const IndexList& groups, std::size_t size) {
  Expr node = intern({.kind = Kind::Reduce, .op = op, .row_count = size, .args = {e}, .index = groups});
  if (!e.is_constant()) return node;
  if (op == Op::Add && size == 1) {
    const std::size_t row_count = groups.size();
    return make_folded_constant(
        {e.is_uniform() ? e.at(0) * static_cast<double>(row_count) : sum(e->values.data(), row_count)}, node);
  }
  std::vector<double> values(size, get_identity_element(op));
  for (std::size_t i = 0; i < groups.size(); ++i) {
    double& value = values[groups[i]];
    value = op == Op::Add ? value + e.at(i) : apply(op, value, e.at(i));
  }
  return make_folded_constant(std::move(values), node);
}

std::optional<ScaledData> match_scaled_data_to_depth(const Expr& e, int depth) {
  if (e.is_constant()) return ScaledData{e, 1};
  if (e.is_uniform()) return ScaledData{1, e};
  if (depth == 0 || !(e.is(Op::Mul) || e.is(Op::Div) || e.is(Op::Square) || e.is(Op::Neg))) return std::nullopt;
  const std::optional<ScaledData> a = match_scaled_data_to_depth(e[0], depth - 1);
  if (!a) return std::nullopt;
  if (e.is(Op::Neg)) return ScaledData{-a->data, a->factor};
  if (e.is(Op::Square)) return ScaledData{square(a->data), square(a->factor)};
  const std::optional<ScaledData> b = match_scaled_data_to_depth(e[1], depth - 1);
  if (!b) return std::nullopt;
  return ScaledData{apply(e->op, {a->data, b->data}), apply(e->op, {a->factor, b->factor})};
}

// Sums weight * e by group, where `weight` is data.
class GroupedSum {
 public:
  GroupedSum(const IndexList& groups, std::size_t size)
      : groups_(groups), group_count_(size), representatives_(size, 0) {
    for (std::size_t i = groups.is_uniform() ? 1 : groups.size(); i-- > 0;)
      representatives_[groups[i]] = static_cast<Position>(i);
  }

  Expr sum_weighted(const Expr& e, const Expr& weight) {
    if (platform::is_stack_low()) return platform::call_on_new_stack([&] { return sum_weighted(e, weight); });
    if (auto hoisted = hoist_sum(e, weight)) return *hoisted;
    if (--visit_budget_ > 0) {
      if (e.is(Op::Neg)) return -sum_weighted(e[0], weight);
      if (const auto parts = e.is(Op::Log) ? match_scaled_data(e[0]) : std::nullopt;
          parts && std::ranges::min(parts->data->values) > 0)
        return sum_weighted(log(parts->data), weight) + sum_weighted(log(parts->factor), weight);
      if (e.is(Op::Mul) && e[0].is_constant()) return sum_weighted(e[1], weight * e[0]);
      for (const std::size_t k : {0, 1}) {
        if (e.is(Op::Mul) && is_group_invariant(e[k])) return take_per_group(e[k]) * sum_weighted(e[1 - k], weight);
      }
      if (e.is(Op::Div) && e[1].is_uniform()) return sum_weighted(e[0], weight) / e[1];
      if (e.is(Op::Div) && e[1].is_constant()) return sum_weighted(e[0], weight * (1 / e[1]));
      if (e.is(Op::Div) && is_group_invariant(e[1])) return sum_weighted(e[0], weight) * (1 / take_per_group(e[1]));
      if (e.is(Op::Square) && is_scaled_residual(e[0]))
        return sum_weighted(apply(e[0]->op, {square(e[0][0]), square(e[0][1])}), weight);
      if ((e.is(Op::Add) || e.is(Op::Sub)) && should_split(e, weight)) {
        return apply(e->op, {sum_weighted(e[0], weight), sum_weighted(e[1], weight)});
      }
      if (auto pieces = split_segments(e); !pieces.empty() && pieces.size() <= kMaxSegments) {
        for (IndexedValues& piece : pieces)
          piece = {take(weight, piece.indices) * piece.values, groups_.take(piece.indices)};
        return scatter_add(pieces, group_count_);
      }
    }
    if (auto deduplicated = sum_over_unique_rows(e, weight)) return *deduplicated;
    if (weight.is_uniform()) return weight * make_reduce_node(Op::Add, e, groups_, group_count_);
    return make_reduce_node(Op::Add, weight * e, groups_, group_count_);
  }

 private:
  static constexpr std::size_t kMaxSegments = 16;
  static constexpr int kMaxHoistedTerms = 32;

  Expr sum_data(const Expr& data) {
    if (!data.is_uniform()) return make_reduce_node(Op::Add, data, groups_, group_count_);
    return data * make_reduce_node(Op::Add, 1, groups_, group_count_);
  }

  // Whether `e` has one value throughout each group.
  bool is_group_invariant(const Expr& e, int depth = 0) {
    if (e.is_uniform()) return true;
    if (group_count_ == 1 || groups_.size() < 2 * group_count_ || depth == kMaxRecursionDepth) return false;
    if (const auto cached = invariance_cache_.find(e); cached != invariance_cache_.end()) return cached->second;
    bool is_invariant = e->kind == Kind::Load || e->kind == Kind::Apply || e.is_constant();
    if (e->kind == Kind::Apply) {
      is_invariant = std::all_of(e->args.begin(), e->args.end(),
                                 [&](const Expr& arg) { return is_group_invariant(arg, depth + 1); });
    } else {
      for (std::size_t i = 0; is_invariant && i < groups_.size(); ++i) {
        const Position representative = representatives_[groups_[i]];
        is_invariant = e.is_constant() ? e.at(i) == e.at(representative) : e->index[i] == e->index[representative];
      }
    }
    return invariance_cache_[e] = is_invariant;
  }

  Expr take_per_group(const Expr& e) { return e.is_uniform() ? e : take(e, IndexList(representatives_)); }

  // The data operand of a sum or difference, if the other is group-invariant and the groups are large enough to centre.
  std::optional<std::size_t> find_residual_data(const Expr& e) {
    if (!(e.is(Op::Sub) || e.is(Op::Add)) || groups_.size() < kMinRowsCentred * group_count_) return std::nullopt;
    const std::size_t data = e[0].is_constant() ? 0 : 1;
    return e[data].is_constant() && is_group_invariant(e[1 - data]) ? std::optional(data) : std::nullopt;
  }

  // Whether `e` is such a residual times a factor that can be hoisted, as in (y - mu) / sigma.
  bool is_scaled_residual(const Expr& e) {
    const auto is_scale_operand = [&](std::size_t k) {
      return (e[k].is_constant() || is_group_invariant(e[k])) &&
             (find_residual_data(e[1 - k]) || is_scaled_residual(e[1 - k]));
    };
    if (--visit_budget_ <= 0) return false;
    return (e.is(Op::Mul) && (is_scale_operand(0) || is_scale_operand(1))) || (e.is(Op::Div) && is_scale_operand(1));
  }

  // The number of sums over data that `e` reduces to, or 0 if a pass over the rows would remain.
  int count_hoisted_terms(const Expr& e, int depth = 0) {
    if (e.is_constant() || is_group_invariant(e)) return 1;
    if (e->kind != Kind::Apply || depth == kMaxRecursionDepth) return 0;
    if (const auto cached = hoisted_term_counts_.find(e); cached != hoisted_term_counts_.end()) return cached->second;
    const auto count_in_argument = [&](std::size_t k) { return count_hoisted_terms(e[k], depth + 1); };
    const auto is_factor = [&](std::size_t k) { return e[k].is_constant() || is_group_invariant(e[k]); };
    int term_count = 0;
    if (e.is(Op::Square)) {
      term_count = find_residual_data(e[0]) || is_scaled_residual(e[0]) ? 1 : 0;
    } else if (e.is(Op::Neg) || ((e.is(Op::Mul) || e.is(Op::Div)) && is_factor(1))) {
      term_count = count_in_argument(0);
    } else if (e.is(Op::Mul) && is_factor(0)) {
      term_count = count_in_argument(1);
    } else if ((e.is(Op::Add) || e.is(Op::Sub)) && count_in_argument(0) > 0 && count_in_argument(1) > 0) {
      term_count = std::min(count_in_argument(0) + count_in_argument(1), kMaxHoistedTerms + 1);
    }
    return hoisted_term_counts_[e] = term_count;
  }

  bool should_split(const Expr& e, const Expr& weight) {
    // An unweighted, ungrouped sum costs no more than the addition that it replaces; any other needs an extra pass.
    if (group_count_ == 1 && weight.is_uniform()) return true;
    return count_hoisted_terms(e) <= kMaxHoistedTerms &&
           (count_hoisted_terms(e[0]) > 0 || count_hoisted_terms(e[1]) > 0);
  }

  Expr compute_mean(const Expr& data, const Expr& weight, const Expr& total_weight) {
    const Expr weighted = sum_data(weight * data);
    const Expr first_pass_mean = weighted * (1 / total_weight);  // 0 in an empty group
    // A second pass corrects the rounding error of the first.
    const Expr mean = first_pass_mean + sum_data(weight * (data - take(first_pass_mean, groups_))) * (1 / total_weight);
    return make_folded_constant({mean->values.data(), mean->values.data() + mean->row_count}, first_pass_mean);
  }

  // Count data have few unique values, so lgamma is computed once for each.
  std::optional<Expr> sum_over_unique_rows(const Expr& e, const Expr& weight) {
    constexpr std::size_t kMinRows = 32;
    const std::size_t row_count = groups_.size();
    if (group_count_ > 1 || row_count < kMinRows) return std::nullopt;
    const auto is_column = [](const Expr& node) { return !node.is_uniform(); };
    const std::vector<Expr> nodes = collect_row_nodes({&e, 1}, is_column);
    const auto is_random_leaf = [](const Expr& node) { return !node->reads_by_row(0) && !node.is_constant(); };
    if (std::ranges::any_of(nodes, is_random_leaf) ||
        std::ranges::none_of(nodes, [](const Expr& node) { return node.is(Op::LogGamma); }))
      return std::nullopt;
    const IndexList classes = compute_row_classes({&e, 1}, row_count);
    const std::size_t count = classes.get_max() + 1;
    if (2 * count > row_count) return std::nullopt;
    return make_reduce_node(Op::Add,
                            make_reduce_node(Op::Add, weight, classes, count) * take(e, find_representatives(classes)),
                            IndexList::make_repeated(0, count), 1);
  }

  // The sum, if it needs no pass over the rows.
  std::optional<Expr> hoist_sum(const Expr& e, const Expr& weight) {
    if (e.is_constant()) return sum_data(weight * e);
    if (is_group_invariant(e)) return sum_data(weight) * take_per_group(e);
    const auto data_operand = e.is(Op::Square) ? find_residual_data(e[0]) : std::nullopt;
    if (!data_operand) return std::nullopt;
    const auto [min_weight, max_weight] = std::minmax_element(weight->values.begin(), weight->values.end());
    if (*min_weight < 0 && *max_weight > 0) return std::nullopt;
    // Centre the squares on the mean: raw sums of squares suffer cancellation on data far from zero.
    const Expr& data = e[0][*data_operand];
    const Expr total_weight = sum_data(weight);
    const Expr mean = compute_mean(data, weight, total_weight);
    if (!std::all_of(mean->values.begin(), mean->values.end(), [](double x) { return std::isfinite(x); })) {
      return std::nullopt;
    }
    return sum_data(weight * square(data - take(mean, groups_))) +
           total_weight * square(apply(e[0]->op, {mean, take_per_group(e[0][1 - *data_operand])}));
  }

  static constexpr std::size_t kMinRowsCentred = 16;

  const IndexList& groups_;
  std::size_t group_count_;
  std::vector<Position> representatives_;  // one row of each group
  ExprMap<bool> invariance_cache_;
  ExprMap<int> hoisted_term_counts_;
  int visit_budget_ = 128;  // shared subexpressions would otherwise be visited exponentially often
};

}  // namespace

std::optional<ScaledData> match_scaled_data(const Expr& e) {
  constexpr int kMaxDepth = 6;
  return match_scaled_data_to_depth(e, kMaxDepth);
}

Expr reduce(Op op, const Expr& e, const IndexList& groups, std::size_t size) {
  if (groups.empty()) return get_identity_element(op);
  if (groups.is_identity(size)) return e;
  if (op == Op::Add) return GroupedSum(groups, size).sum_weighted(e, 1);
  return size == 1 && e.is_uniform() ? e : make_reduce_node(op, e, groups, size);
}

Expr scatter_add(std::span<const IndexedValues> pieces, std::size_t size) {
  Expr result = 0;
  std::vector<Column> small_columns;
  std::vector<IndexList> destinations;
  for (const auto& [values, indices] : pieces) {
    if (indices.empty() || values.equals(0)) continue;
    if (size == 1 || indices.is_identity(size) || (indices.size() > size && !indices.is_uniform())) {
      result += sum_by_group(values, indices, size);
    } else if (indices.is_uniform()) {
      small_columns.push_back({sum_rows(values, indices.size()), 1});
      destinations.push_back(IndexList::make_single(indices[0]));
    } else {
      small_columns.push_back({values, indices.size()});
      destinations.push_back(indices);
    }
  }
  if (small_columns.empty()) return result;
  // Small contributions share one pass, so that the cost is proportional to their total row count.
  const IndexList indices = concatenate(destinations);
  return result + (indices.is_identity(size) ? concat(small_columns)
                                             : make_reduce_node(Op::Add, concat(small_columns), indices, size));
}

}  // namespace conjux
