#include "runtime/analysis/affine.hpp"
#include "runtime/expr/dynamic_gather.hpp"
#include "runtime/expr/scan.hpp"
#include "runtime/platform/stack.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "runtime/types/tuning/expansion.hpp"

namespace conjux {
namespace {

AffineForm scale_form(AffineForm form, const Expr& factor) {
  form.offset = form.offset * factor;
  for (JacobianBlock& block : form.jacobian) block.coefficient = block.coefficient * take(factor, block.rows);
  return form;
}

AffineForm gather_form(AffineForm form, const IndexList& rows) {
  form.offset = gather(form.offset, rows);
  for (JacobianBlock& block : form.jacobian) {
    const auto [to, entries] = find_matching_pairs(rows, block.rows);
    block = {gather(block.coefficient, entries), to, block.columns.take(entries)};
  }
  std::erase_if(form.jacobian, [](const JacobianBlock& block) { return block.rows.empty(); });
  return form;
}

// The sum of the given `columns` of the Jacobian.
Expr sum_columns(const AffineForm& form, const IndexList& columns, std::size_t row_count) {
  std::vector<IndexedValues> pieces;
  for (const JacobianBlock& block : form.jacobian) {
    const IndexList entries = find_indices_in(block.columns, columns);
    pieces.push_back({gather(block.coefficient, entries), block.rows.take(entries)});
  }
  return scatter_add(pieces, row_count);
}

}  // namespace

std::pair<IndexList, IndexList> find_matching_pairs(const IndexList& left, const IndexList& right) {
  if (right.is_identity(right.size()) && static_cast<std::size_t>(left.get_max()) < right.size()) {
    return {IndexList::make_identity(left.size()), left};
  }
  std::vector<Position> head(right.get_max() + 1, kInvalidIndex);
  std::vector<Position> next(right.size());
  for (std::size_t j = right.size(); j-- > 0;) next[j] = std::exchange(head[right[j]], static_cast<Position>(j));
  std::vector<Position> left_indices;
  std::vector<Position> right_indices;
  for (std::size_t i = 0; i < left.size(); ++i) {
    for (Position j = left[i] <= right.get_max() ? head[left[i]] : kInvalidIndex; j != kInvalidIndex; j = next[j]) {
      left_indices.push_back(static_cast<Position>(i));
      right_indices.push_back(j);
    }
  }
  return {IndexList(std::move(left_indices)), IndexList(std::move(right_indices))};
}

std::optional<AffineForm> AffineAnalyser::expand_operation(const Expr& e) {
  const auto expand_argument = [&](std::size_t k) { return (*this)(e[k], e->row_count); };
  const auto expand_scaled = [&](std::size_t k, const Expr& factor) {
    const std::optional<AffineForm> operand = expand_argument(k);
    return operand ? std::optional(scale_form(*operand, factor)) : std::nullopt;
  };
  if (e.is(Op::Neg)) return expand_scaled(0, -1);
  if (e.is(Op::Mul) && !target_.is_read_by(e[0])) return expand_scaled(1, e[0]);
  if (e.is(Op::Mul) && !target_.is_read_by(e[1])) return expand_scaled(0, e[1]);
  if (e.is(Op::Div) && !target_.is_read_by(e[1])) return expand_scaled(0, 1 / e[1]);
  if (!e.is(Op::Add) && !e.is(Op::Sub)) return std::nullopt;
  std::optional<AffineForm> sum = expand_argument(0);
  const std::optional<AffineForm> other = !sum            ? std::nullopt
                                          : e.is(Op::Add) ? expand_argument(1)
                                                          : expand_scaled(1, -1);
  if (!other) return std::nullopt;
  sum->offset += other->offset;
  for (const JacobianBlock& block : other->jacobian) {
    const auto recent =
        std::span(sum->jacobian).last(std::min(sum->jacobian.size(), kDefaultExpansionTuning.max_searched_blocks));
    const auto duplicate = std::ranges::find_if(recent, [&](const JacobianBlock& existing) {
      return existing.columns == block.columns && existing.rows == block.rows;
    });
    duplicate != recent.end() ? void(duplicate->coefficient += block.coefficient) : sum->jacobian.push_back(block);
  }
  return sum;
}

// For a Select or Concat node.
std::optional<AffineForm> AffineAnalyser::expand_parts(const Expr& e) {
  const bool is_select = e->kind == Kind::Select;
  if (is_select && target_.is_read_by(e[0])) return std::nullopt;
  AffineForm result;
  std::vector<Expr> offsets = e->args;
  for (std::size_t k = is_select ? 1 : 0; k < e->args.size(); ++k) {
    std::optional<AffineForm> part = (*this)(e[k], is_select ? e->row_count : e->get_segment_size(k));
    if (!part) return std::nullopt;
    offsets[k] = part->offset;
    if (is_select) part = scale_form(*part, equal(e[0], e->first + static_cast<double>(k) - 1));
    for (JacobianBlock& block : part->jacobian) {
      if (!is_select) block.rows = block.rows.add_offset(e->index[k]);
      result.jacobian.push_back(std::move(block));
    }
  }
  result.offset = rebuild_node(e, std::move(offsets));
  return result;
}

// A compressed Jacobian: elements that no row reads together share one directional derivative.
std::optional<AffineForm> AffineAnalyser::expand_scan(const Expr& e) {
  std::vector<AffineForm> inputs;
  std::vector<Expr> offsets;
  std::vector<std::optional<Expr>> directions;
  for (std::size_t k = 0; k < e->args.size(); ++k) {
    std::optional<AffineForm> input = (*this)(e[k], e->scan->get_input_size(k));
    if (!input) return std::nullopt;
    offsets.push_back(input->offset);
    directions.push_back(target_.is_read_by(e[k]) ? std::optional<Expr>(0) : std::nullopt);
    inputs.push_back(std::move(*input));
  }
  if (!make_linear_scan(e, directions)) return std::nullopt;
  const std::vector<IndexList> colours = colour_elements(target_, std::array{Column{e, e->row_count}});
  const double cost_ns =
      static_cast<double>(colours.size()) *
      (kDefaultExpansionTuning.scan_setup_ns +
       kDefaultExpansionTuning.scan_setup_ns_per_slot * static_cast<double>(e->scan->schedule->get_slot_count()));
  if (colours.size() > kDefaultExpansionTuning.max_random_blocks && (budget_ns_ -= cost_ns) < 0) return std::nullopt;
  std::vector<std::size_t> element_colours(target_.size());
  for (std::size_t colour = 0; colour < colours.size(); ++colour) {
    for (std::size_t i = 0; i < colours[colour].size(); ++i) element_colours[colours[colour][i]] = colour;
  }
  std::vector<std::vector<Position>> rows(colours.size());
  std::vector<std::vector<Position>> columns(colours.size());
  const Incidence incidence = target_.compute_incidence(e, e->row_count);
  for (std::size_t row = 0; row < e->row_count; ++row) {
    for (const auto elements : {std::span(incidence.shared), incidence.get_row_indices(row)}) {
      for (const Position element : elements) {
        rows[element_colours[element]].push_back(static_cast<Position>(row));
        columns[element_colours[element]].push_back(element);
      }
    }
  }
  AffineForm form{make_scan(instantiate_body(e, std::move(offsets)), e->row_count), {}};
  for (std::size_t colour = 0; colour < colours.size(); ++colour) {
    if (rows[colour].empty()) continue;
    for (std::size_t k = 0; k < inputs.size(); ++k) {
      if (directions[k]) directions[k] = sum_columns(inputs[k], colours[colour], e->scan->get_input_size(k));
    }
    const Expr derivative = make_linear_scan(e, directions).value();
    if (colours.size() > kDefaultExpansionTuning.max_random_blocks && !derivative.is_constant()) return std::nullopt;
    const IndexList block_rows(std::move(rows[colour]));
    form.jacobian.push_back({gather(derivative, block_rows), block_rows, IndexList(std::move(columns[colour]))});
  }
  return form;
}

std::optional<AffineForm> AffineAnalyser::compute_form(const Expr& e) {
  if (platform::is_stack_low()) return platform::call_on_new_stack([&] { return compute_form(e); });
  switch (e->kind) {
    case Kind::Load: {
      const IndexList rows = target_.find_reading_rows(e, e->row_count);
      const IndexList indices =
          IndexList::generate(rows.size(), [&](std::size_t i) { return target_.find_index(e->index[rows[i]]); });
      return AffineForm{target_.replace_loads(e, [](const IndexList&) { return Expr(0); }).value(),
                        {{1, rows, indices}}};
    }
    case Kind::Apply:
      return expand_operation(e);
    case Kind::Select:
    case Kind::Concat:
      return expand_parts(e);
    case Kind::Scan:
      return expand_scan(e);
    case Kind::DynamicGather:
    case Kind::ScatterAdd:
      return target_.is_read_by(e[0]) ? std::nullopt : (*this)(expand_dynamic_index(e), e->row_count);
    case Kind::Gather: {
      const std::optional<AffineForm> source_form = (*this)(e[0], e[0]->row_count);
      return source_form ? std::optional(gather_form(*source_form, e->index)) : std::nullopt;
    }
    case Kind::Reduce: {
      std::optional<AffineForm> form = e->op == Op::Add ? (*this)(e[0], e->index.size()) : std::nullopt;
      if (!form) return std::nullopt;
      form->offset = sum_by_group(form->offset, e->index, e->row_count);
      for (JacobianBlock& block : form->jacobian) block.rows = e->index.take(block.rows);
      return form;
    }
    default:
      return std::nullopt;
  }
}

std::optional<AffineForm> AffineAnalyser::operator()(const Expr& e, std::size_t row_count) {
  if (!target_.is_read_by(e)) return AffineForm{e, {}};
  auto cached = cache_.find(e);
  if (cached == cache_.end()) cached = cache_.emplace(e, budget_ns_ > 0 ? compute_form(e) : std::nullopt).first;
  const std::optional<AffineForm>& form = cached->second;
  if (!form || (budget_ns_ -= 1000 * static_cast<double>(form->jacobian.size())) < 0) return std::nullopt;
  return e->row_count == row_count ? *form : gather_form(*form, IndexList::make_repeated(0, row_count));
}

}  // namespace conjux
