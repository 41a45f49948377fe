#include "tests/expr/random_graph.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/expr/block_function.hpp"
#include "runtime/expr/matrix.hpp"

namespace conjux {
namespace {

using reference::Values;
using Sample = RandomGraph::Sample;

template <class Reference>
Sample make_sample(Expr e, Reference compute_reference) {
  return {std::move(e), {compute_reference(0), compute_reference(1)}};
}

Sample make_constant_sample(const Values& values) { return {make_constant(values), {values, values}}; }

std::vector<Expr> get_exprs(const std::vector<Sample>& samples) {
  std::vector<Expr> exprs(samples.size());
  std::transform(samples.begin(), samples.end(), exprs.begin(), [](const Sample& s) { return s.e; });
  return exprs;
}

std::vector<Values> get_values(const std::vector<Sample>& samples, std::size_t version) {
  std::vector<Values> values(samples.size());
  std::transform(samples.begin(), samples.end(), values.begin(), [=](const Sample& s) { return s.values[version]; });
  return values;
}

Sample apply_op(Op op, const std::vector<Sample>& args) {
  return make_sample(apply(op, get_exprs(args)),
                     [&](std::size_t v) { return reference::apply(op, get_values(args, v)); });
}

bool is_within(const Sample& s, double low, double high) {
  const auto is_in_range = [=](double x) { return x >= low && x <= high; };
  return std::ranges::all_of(s.values, [&](const Values& values) { return std::ranges::all_of(values, is_in_range); });
}

Sample map_to_unit_interval(const Sample& s) {
  if (is_within(s, 0.02, 0.98)) return s;
  return apply_op(Op::InvLogit, {is_within(s, -3, 3) ? s : apply_op(Op::Atan, {s})});
}

Sample map_to_positive(const Sample& s) { return is_within(s, 0.05, 20) ? s : map_to_unit_interval(s); }

// Brings operand k into the domain of the operation.
Sample map_to_domain(Op op, std::size_t k, const Sample& s) {
  switch (op) {
    case Op::Sqrt:
    case Op::Log:
    case Op::LogGamma:
    case Op::Digamma:
    case Op::Trigamma:
    case Op::LogGammaP:
    case Op::LogGammaQ:
    case Op::LogPoisson:
      return map_to_positive(s);
    case Op::Log1p:
      return is_within(s, -0.9, kInfinity) ? s : map_to_positive(s);
    case Op::Log1mExp:
      return apply_op(Op::Neg, {map_to_positive(s)});
    case Op::Probit:
    case Op::Asin:
      return map_to_unit_interval(s);
    case Op::Div:
      return k == 1 ? map_to_positive(s) : s;
    case Op::Pow:
      return k == 0 ? map_to_positive(s) : s;
    case Op::LogBetaI:
      return k == 2 ? map_to_unit_interval(s) : map_to_positive(s);
    default:
      return s;
  }
}

bool is_discontinuous(Op op) {
  return op == Op::Floor || op == Op::Less || op == Op::LessEqual || op == Op::Equal || op == Op::IfElse;
}

double hypotenuse(std::span<const double> sides) { return std::hypot(sides[0], sides[1], 1.0); }

}  // namespace

RandomGraph::RandomGraph(unsigned seed, bool is_smooth) : engine_(seed), is_smooth_(is_smooth) {
  const std::size_t element_count = kRealElementCount + kBinaryElementCount;
  const auto draw_value = [this](std::size_t element) {
    return element < kRealElementCount ? draw_real() : static_cast<double>(draw_below(2));
  };
  for (std::size_t element = 0; element < element_count; ++element) states[0].push_back(draw_value(element));
  const std::size_t start = draw_below(8);
  varying_elements =
      draw_below(2) == 0 ? IndexList::make_strided(start, 3) : IndexList::make_strided(start, element_count / 500, 500);
  states[1] = states[0];
  for (std::size_t i = 0; i < varying_elements.size(); ++i)
    states[1][varying_elements[i]] = draw_value(varying_elements[i]);
}

std::size_t RandomGraph::draw_row_count() { return kRowCounts[draw_below(kRowCounts.size())]; }

IndexList RandomGraph::generate_indices(std::size_t count, std::size_t limit) {
  const std::size_t style = draw_below(6);
  if (style == 0 && count <= limit)
    return IndexList::make_strided(draw_below(std::min<std::size_t>(limit - count + 1, 9)), count);
  if (style == 1 && 2 * count <= limit) return IndexList::make_strided(2 * count - 1, count, -2);
  if (style == 2) return IndexList::generate(count, [=](std::size_t i) { return i * limit / count; });
  const std::size_t range = style == 3 ? std::min(limit, 1 + draw_below(4)) : limit;
  return IndexList::generate(count, [&](std::size_t) { return draw_below(range); });
}

Sample RandomGraph::make_load_sample(const IndexList& elements) {
  return make_sample(make_load(elements), [&](std::size_t v) { return reference::take(states[v], elements); });
}

Sample RandomGraph::generate_data(std::size_t row_count) {
  Values values(row_count);
  const bool is_binary = draw_below(4) == 0;
  for (double& value : values) value = is_binary ? static_cast<double>(draw_below(2)) : draw_real();
  return make_constant_sample(values);
}

Sample RandomGraph::generate_leaf(std::size_t row_count) {
  constexpr std::array kSpecial{0.0, 1.0, 1.0, -1.0, 2.0, -2.0, 0.5, -0.5};
  const std::size_t style = draw_below(8);
  if (style == 0) return make_constant_sample({kSpecial[draw_below(kSpecial.size())]});
  if (style < 3) return generate_data(row_count);
  return make_load_sample(generate_indices(row_count, style < 6 ? 12 : kRealElementCount));
}

// Integers from `first` to `first + count - 1`.
Sample RandomGraph::generate_selector(std::size_t row_count, std::size_t count, Position first) {
  const std::size_t size = draw_below(4) == 0 ? 1 : row_count;
  const Sample bit = make_load_sample(generate_indices(size, kBinaryElementCount).add_offset(kRealElementCount));
  if (count == 2 && first == 0 && draw_below(2) == 0) return apply_op(Op::Less, {bit, make_constant_sample({0.5})});
  const bool is_constant = draw_below(4) == 0;
  Values offsets(draw_below(2) == 0 ? 1 : size);
  for (double& offset : offsets) offset = first + static_cast<double>(draw_below(is_constant ? count : count - 1));
  return is_constant ? make_constant_sample(offsets) : apply_op(Op::Add, {bit, make_constant_sample(offsets)});
}

Sample RandomGraph::generate_operation(std::size_t row_count, int depth) {
  constexpr std::array kCommon{Op::Add, Op::Sub, Op::Sub,    Op::Mul, Op::Mul,
                               Op::Div, Op::Neg, Op::Square, Op::Exp, Op::Log};
  const Op op = draw_below(2) == 0 ? kCommon[draw_below(kCommon.size())] : static_cast<Op>(draw_below(kOpCount));
  std::vector<Sample> args;
  for (int k = 0; k < get_arity(op); ++k) {
    // Rounding error could cross a discontinuity, so only leaves are operands of a discontinuous operation.
    if (!is_discontinuous(op) || (op == Op::IfElse && k > 0)) {
      args.push_back(map_to_domain(op, k, generate_column(row_count, depth)));
    } else {
      args.push_back(is_smooth_ || draw_below(2) == 0 ? generate_selector(row_count, 2, 0) : generate_leaf(row_count));
    }
  }
  return apply_op(op, args);
}

Sample RandomGraph::generate_select(std::size_t row_count, int depth) {
  const std::size_t count = draw_below(2) == 0 ? 2 : 2 + draw_below(7);
  const auto first = static_cast<Position>(draw_below(2));
  const Sample selection = generate_selector(row_count, count, first);
  const std::size_t size = draw_below(2) == 0 ? 1 : row_count;
  std::vector<Sample> branches;
  for (std::size_t k = 0; k < count; ++k) branches.push_back(generate_column(size, count > 3 ? depth / 2 : depth));
  return make_sample(select(selection.e, first, get_exprs(branches)), [&](std::size_t v) {
    return reference::select(selection.values[v], first, get_values(branches, v));
  });
}

Sample RandomGraph::generate_merge(std::size_t row_count, int depth) {
  const bool is_sum = draw_below(3) == 0;
  std::vector<IndexList> index_lists = partition_rows(generate_indices(row_count, 3));
  if (is_sum)
    index_lists = {generate_indices(draw_row_count(), row_count), generate_indices(draw_row_count(), row_count),
                   generate_indices(1, row_count)};
  std::vector<IndexedValues> pieces;
  Sample result{0, {Values(row_count), Values(row_count)}};
  for (const IndexList& indices : index_lists) {
    const Sample part = generate_column(indices.size(), depth);
    pieces.push_back({part.e, indices});
    for (std::size_t v = 0; v < kVersionCount; ++v) {
      for (std::size_t i = 0; i < indices.size(); ++i)
        result.values[v][indices[i]] += reference::get_row(part.values[v], i);
    }
  }
  result.e = is_sum ? scatter_add(pieces, row_count) : merge_rows(pieces, row_count);
  return result;
}

Sample RandomGraph::generate_reduction(std::size_t row_count, int depth) {
  const Op op = draw_below(3) > 0 ? Op::Add : draw_below(2) == 0 ? Op::Min : Op::Max;
  IndexList groups = generate_indices(draw_row_count(), row_count);
  if (op != Op::Add)
    groups = concatenate({groups, IndexList::make_identity(row_count)});  // an empty group would be infinite
  Sample terms = generate_column(groups.size(), depth);
  if (draw_below(2) == 0) {
    // The patterns that are hoisted: data and group-invariant values.
    const Sample shared = make_load_sample(groups);
    const Sample residual = apply_op(draw_below(2) == 0 ? Op::Sub : Op::Add, {generate_data(groups.size()), shared});
    const Sample scale = map_to_positive(draw_below(2) == 0 ? shared : generate_leaf(groups.size()));
    const Sample scaled =
        draw_below(2) == 0 ? residual : apply_op(draw_below(2) == 0 ? Op::Mul : Op::Div, {residual, scale});
    const Sample other = draw_below(2) == 0 ? terms : generate_data(groups.size());
    terms = apply_op(draw_below(2) == 0 ? Op::Mul : Op::Sub, {other, apply_op(Op::Square, {scaled})});
  }
  return make_sample(reduce(op, terms.e, groups, row_count),
                     [&](std::size_t v) { return reference::reduce(op, terms.values[v], groups, row_count); });
}

Sample RandomGraph::generate_block(std::size_t row_count, int depth) {
  const Sample a = generate_column(row_count, depth);
  if (draw_below(2) == 0) {
    const Sample b = generate_column(row_count, depth);
    return make_sample(make_scalar_call("hypot", nullptr, hypotenuse, {a.e, b.e}), [&](std::size_t v) {
      Values result(row_count);
      for (std::size_t i = 0; i < row_count; ++i) {
        result[i] = hypotenuse(std::array{reference::get_row(a.values[v], i), reference::get_row(b.values[v], i)});
      }
      return result;
    });
  }
  const std::size_t width = row_count % 2 == 0 ? 2 : row_count % 3 == 0 ? 3 : row_count;
  return make_sample(cumulative_sum({a.e, {width}, row_count / width}).cells, [&](std::size_t v) {
    Values result(row_count);
    for (std::size_t i = 0; i < row_count; ++i)
      result[i] = reference::get_row(a.values[v], i) + (i % width == 0 ? 0 : result[i - 1]);
    return result;
  });
}

Sample RandomGraph::generate_node(std::size_t row_count, int depth) {
  switch (draw_below(16)) {
    case 0:
    case 1:
      return generate_select(row_count, depth);
    case 2: {
      const Sample table = generate_data(20);
      const Sample position = generate_selector(row_count, 20, 0);
      return make_sample(make_lookup(position.e, {table.e, 20}),
                         [&](std::size_t v) { return reference::look_up(position.values[v], table.values[v], 20); });
    }
    case 3:
    case 4: {
      const std::size_t size = draw_row_count();
      const Sample source = generate_column(size, depth);
      const IndexList selection = generate_indices(row_count, size);
      return make_sample(draw_below(2) == 0 ? take(source.e, selection) : gather(source.e, selection),
                         [&](std::size_t v) { return reference::take(source.values[v], selection); });
    }
    case 5:
      return generate_merge(row_count, depth);
    case 6:
    case 7:
      return generate_reduction(row_count, depth);
    case 8:
      return generate_block(row_count, depth);
    default:
      return generate_operation(row_count, depth);
  }
}

Sample RandomGraph::generate_column(std::size_t row_count, int depth) {
  if (draw_below(6) == 0) row_count = 1;
  if (const auto& earlier = generated_[row_count]; !earlier.empty() && draw_below(5) == 0) {
    return earlier[earlier.size() - 1 - draw_below(std::min<std::size_t>(earlier.size(), 4))];
  }
  Sample result = depth == 0 || draw_below(10) == 0 ? generate_leaf(row_count) : generate_node(row_count, depth - 1);
  if (!is_within(result, -12, 12)) result = apply_op(Op::Atan, {result});
  generated_[row_count].push_back(result);
  return result;
}

}  // namespace conjux
