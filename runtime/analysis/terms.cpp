#include "runtime/analysis/terms.hpp"
#include "runtime/expr/dynamic_gather.hpp"
#include "runtime/platform/stack.hpp"

#include <algorithm>

#include "runtime/types/tuning/expansion.hpp"

namespace conjux {
namespace {

class TermExpander {
 public:
  // Terms that do not involve the target are added to `remainder`, if it is given.
  TermExpander(ElementSet& target, const Span& span, bool keep_gathers, std::vector<Term>& terms,
               Expr* remainder = nullptr)
      : target_(target), span_(span), keep_gathers_(keep_gathers), terms_(terms), remainder_(remainder) {}

  void add_term(const Expr& e, const Expr& weight, std::size_t row_count) {
    if (platform::is_stack_low()) return platform::call_on_new_stack([&] { return add_term(e, weight, row_count); });
    if (weight.equals(0)) return;
    if (is_independent(e)) {
      if (remainder_ != nullptr) *remainder_ += sum_rows(weight * e, row_count);
      return;
    }
    if (e.is_uniform() && row_count > 1) return add_term(e, sum_rows(weight, row_count), 1);
    if (--budget_ < 0 ||
        !(expand_algebra(e, weight, row_count) || expand_rows(e, weight) || split_cases(e, weight, row_count))) {
      emit_term(e, weight, row_count);
    }
  }

 private:
  bool is_independent(const Expr& e) { return !target_.is_read_by(e); }

  bool expand_algebra(const Expr& e, const Expr& weight, std::size_t row_count) {
    if (e.is(Op::Neg)) {
      add_term(e[0], -weight, row_count);
    } else if (e.is(Op::Add) || e.is(Op::Sub)) {
      add_term(e[0], weight, row_count);
      add_term(e[1], e.is(Op::Add) ? weight : -weight, row_count);
    } else if (e.is(Op::Mul) && (is_independent(e[0]) || is_independent(e[1]))) {
      const std::size_t independent = is_independent(e[0]) ? 0 : 1;
      add_term(e[1 - independent], weight * e[independent], row_count);
    } else if (e.is(Op::Div) && is_independent(e[1])) {
      add_term(e[0], weight * (1 / e[1]), row_count);
    } else {
      return false;
    }
    return true;
  }

  bool expand_rows(const Expr& e, const Expr& weight) {
    if (e->kind == Kind::Reduce && e->op == Op::Add) {
      add_term(e[0], gather(weight, e->index), e->index.size());
      return true;
    }
    if (e->kind == Kind::DynamicGather && is_independent(e[0])) {
      const std::size_t size = e[1]->row_count;
      add_term(e[1], make_scatter_add(get_dynamic_index(e), {weight, e->row_count}, size), size);
      return true;
    }
    const Expr& joined = e->kind == Kind::Gather ? e[0] : e;
    if (joined->kind == Kind::Concat && joined->args.size() <= kDefaultExpansionTuning.max_piece_count) {
      for (const IndexedValues& piece : split_segments(e))
        add_term(piece.values, take(weight, piece.indices), piece.indices.size());
      return true;
    }
    if (e->kind != Kind::Gather || joined->kind == Kind::Block || joined->kind == Kind::Scan ||
        joined->kind == Kind::ScatterAdd)
      return false;
    add_term(joined, sum_by_group(weight, e->index, joined->row_count), joined->row_count);
    return true;
  }

  // See Term::gather. A condition is excluded, since its bounds are not a sum.
  std::optional<Expr> find_common_gather(const Expr& e) {
    const std::vector<Expr> leaves = collect_row_leaves({&e, 1}, target_.get_read_predicate());
    const auto is_gather = [](const Expr& leaf) { return leaf->kind == Kind::DynamicGather; };
    if (leaves.empty() || is_condition(e) || !std::ranges::all_of(leaves, is_gather)) return std::nullopt;
    const auto find_elements = [&](const Expr& leaf) { return target_.find_row_elements(leaf[1], leaf[1]->row_count); };
    const std::optional<IndexList> elements = find_elements(leaves[0]);
    const auto matches_first = [&](const Expr& leaf) {
      return is_independent(leaf[0]) && get_dynamic_index(leaf) == get_dynamic_index(leaves[0]) &&
             find_elements(leaf) == elements;
    };
    return elements && std::ranges::all_of(leaves, matches_first) ? std::optional(leaves[0]) : std::nullopt;
  }

  static std::size_t count_branches(const Expr& e) {
    return e->kind == Kind::Select ? e->args.size() - 1 : static_cast<std::size_t>(e->extent);
  }

  // Splits a few selectors into one term per value; many would cause a combinatorial explosion.
  bool split_cases(const Expr& e, const Expr& weight, std::size_t row_count) {
    if (keep_gathers_ && find_common_gather(e)) return false;
    std::vector<Expr> selects;
    std::size_t case_count = 1;
    for (const Expr& node : collect_row_nodes({&e, 1}, target_.get_read_predicate())) {
      const auto has_same_selector = [&](const Expr& other) { return other[0] == node[0]; };
      if ((node->kind != Kind::Select && node->kind != Kind::DynamicGather) || !is_independent(node[0]) ||
          std::any_of(selects.begin(), selects.end(), has_same_selector))
        continue;
      selects.push_back(node);
      case_count *= count_branches(node);
      if (node == e) break;
      if (selects.size() > 2 || case_count > kDefaultExpansionTuning.max_case_count) return false;
    }
    if (selects.empty()) return false;
    const Expr& selector = selects[0][0];
    for (std::size_t k = 0; k < count_branches(selects[0]); ++k) {
      const double value = selects[0]->first + static_cast<double>(k);
      Rewriter fix_selector([&](const Expr& node, Rewriter& rewrite) -> std::optional<Expr> {
        if (node == selector) return Expr(value);
        if (node->kind == Kind::DynamicGather) return rebuild_node(node, {rewrite(node[0]), node[1]});
        return node->reads_by_row(0) ? std::nullopt : std::optional(node);
      });
      budget_ += 4;
      add_term(fix_selector(e), fix_selector(weight) * equal(selector, value), row_count);
    }
    return true;
  }

  void emit_term(const Expr& e, const Expr& weight, std::size_t row_count) {
    IndexList kept_rows = target_.find_reading_rows(e, row_count);
    if (remainder_ != nullptr && kept_rows.size() < row_count) {
      const IndexLookup reading_rows(kept_rows);
      const IndexList other_rows = IndexList::find_all(
          row_count, [&](std::size_t i) { return reading_rows(static_cast<Position>(i)) == kInvalidIndex; });
      *remainder_ += sum_rows(take(weight, other_rows) * take(e, other_rows), other_rows.size());
    }
    if (weight.is_constant() && !weight.is_uniform()) {
      kept_rows = kept_rows.take(
          IndexList::find_all(kept_rows.size(), [&](std::size_t i) { return weight.at(kept_rows[i]) != 0; }));
    }
    if (kept_rows.empty()) return;
    Term term{take(weight, kept_rows), take(e, kept_rows), kept_rows.size(), span_};
    // A subset of rows may simplify further, as one piece of a piecewise column does.
    if (kept_rows.size() < row_count) return add_term(term.value, term.weight, term.row_count);
    term.gather = find_common_gather(term.value);
    terms_.push_back(std::move(term));
  }

  ElementSet& target_;
  Span span_;
  bool keep_gathers_;
  std::vector<Term>& terms_;
  Expr* remainder_;
  int budget_ = kDefaultExpansionTuning.max_term_visits;
};

// The column whose rows read the target at fixed indices.
Column get_indexed_column(const Term& term) {
  return term.gather ? Column{(*term.gather)[1], (*term.gather)[1]->row_count} : Column{term.value, term.row_count};
}

}  // namespace

std::vector<Term> expand_terms(std::span<const Factor> factors, ElementSet& target, bool keep_gathers) {
  std::vector<Term> terms;
  for (const Factor& factor : factors)
    TermExpander(target, factor.span, keep_gathers, terms).add_term(factor.value, 1, factor.row_count);
  return terms;
}

TermExpansion expand_factor(const Factor& factor, ElementSet& target) {
  TermExpansion expansion;
  TermExpander(target, factor.span, false, expansion.terms, &expansion.remainder)
      .add_term(factor.value, 1, factor.row_count);
  return expansion;
}

IndexList find_read_elements(std::span<const Factor> factors) { return find_read_elements(collect_columns(factors)); }

std::vector<Column> collect_columns(std::span<const Term> terms) {
  std::vector<Column> tables;
  for (const Term& term : terms) tables.push_back(get_indexed_column(term));
  return tables;
}

std::optional<IndexList> find_term_elements(const Term& term, ElementSet& target) {
  const auto [values, row_count] = get_indexed_column(term);
  return target.find_row_elements(values, row_count);
}

Expr sum_by_index(const Term& term, const Expr& values) {
  if (!term.gather) return values;
  return make_scatter_add(get_dynamic_index(*term.gather), {values, term.row_count}, get_indexed_column(term).size);
}

Expr make_conditional_log_density(std::span<const Term> terms, ElementSet& target) {
  std::vector<IndexedValues> contributions;
  for (const Term& term : terms) {
    const IndexList row_elements = find_term_elements(term, target).value();
    const Expr value = sum_by_index(term, term.weight * term.value);
    // Terms with the same rows are summed first, so that they are scattered into elements once.
    !contributions.empty() && contributions.back().indices == row_elements
        ? void(contributions.back().values += value)
        : contributions.push_back({value, row_elements});
  }
  return scatter_add(contributions, target.size());
}

}  // namespace conjux
