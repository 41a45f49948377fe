#include "tests/expr/reference.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "runtime/expr/block_function.hpp"
#include "runtime/expr/scan.hpp"
#include "runtime/expr/traverse.hpp"

namespace conjux::reference {
namespace {

std::size_t get_max_row_count(const std::vector<Values>& columns) {
  std::size_t row_count = 1;
  for (const Values& column : columns) row_count = std::max(row_count, column.size());
  return row_count;
}

bool is_valid_index(double x, std::size_t size) {
  return x >= 0 && x < static_cast<double>(size) && x == std::floor(x);
}

Values apply_blockwise(const BlockFunction& block_function, const std::vector<Values>& args, std::size_t count) {
  Values result(count * block_function.output_size);
  for (std::size_t block = 0; block < count; ++block) {
    std::vector<Values> blocks(args.size());
    std::vector<const double*> inputs;
    for (std::size_t k = 0; k < args.size(); ++k) {
      blocks[k] =
          take(args[k], IndexList::make_strided(block * block_function.input_sizes[k], block_function.input_sizes[k]));
      inputs.push_back(blocks[k].data());
    }
    block_function.run(inputs, &result[block * block_function.output_size]);
  }
  return result;
}

// The table offset that a row of a DynamicGather or ScatterAdd addresses, or NaN.
double compute_table_offset(const Expr& e, const Values& selector, std::size_t row) {
  const double branch = get_row(selector, row) - e->first;
  return is_valid_index(branch, e->extent) ? e->index[e->index.size() == 1 ? 0 : row] * e->extent + branch : kNaN;
}

Values evaluate_with_placeholders(const Expr& root, const State& state, const std::vector<Values>& placeholders);

// Fixed-point iteration: each pass makes at least one more row correct.
Values solve_scan(const Expr& e, std::vector<Values> placeholders, const State& state) {
  placeholders.insert(placeholders.begin(), Values(e->row_count));
  for (std::size_t pass = 0; pass < e->row_count; ++pass)
    placeholders[0] = evaluate_with_placeholders(e->scan->expression, state, placeholders);
  return placeholders[0];
}

Values evaluate_node(const Expr& e, const std::vector<Values>& args, const State& state) {
  Values result;
  switch (e->kind) {
    case Kind::Constant:
      return {e->values.data(), e->values.data() + e->row_count};
    case Kind::Load:
      return take({state.data(), state.data() + state.size()}, e->index);
    case Kind::Apply:
      return reference::apply(e->op, args);
    case Kind::Select:
      return select(args[0], e->first, {args.begin() + 1, args.end()});
    case Kind::Lookup:
      return look_up(args[0], args[1], e->first);
    case Kind::Gather:
      return take(args[0], e->index);
    case Kind::Concat:
      for (std::size_t k = 0; k < args.size(); ++k) {
        for (std::size_t i = 0; i < e->get_segment_size(k); ++i) result.push_back(get_row(args[k], i));
      }
      return result;
    case Kind::Reduce:
      return reduce(e->op, args[0], e->index, e->row_count);
    case Kind::Block:
      return apply_blockwise(*e->block_function, args, count_blocks(e));
    case Kind::Scan:
      return solve_scan(e, args, state);
    case Kind::DynamicGather:
      for (std::size_t i = 0; i < e->row_count; ++i) result.push_back(compute_table_offset(e, args[0], i));
      return look_up(result, args[1], args[1].size());
    case Kind::ScatterAdd:
      result.resize(e->row_count);
      for (std::size_t i = 0; i < e->index.size(); ++i) {
        const double offset = compute_table_offset(e, args[0], i);
        if (!std::isnan(offset)) result.at(static_cast<std::size_t>(offset)) += get_row(args[1], i);
      }
      return result;
    default:
      throw std::logic_error("a uniform draw has no reference value");
  }
}

Values evaluate_with_placeholders(const Expr& root, const State& state, const std::vector<Values>& placeholders) {
  ExprMap<Values> cache;
  for (const Expr& e : collect_nodes(root)) {
    std::vector<Values> args;
    for (const Expr& arg : e->args) args.push_back(cache.at(arg));
    cache[e] = e->kind == Kind::Placeholder ? placeholders.at(e->first) : evaluate_node(e, args, state);
  }
  return cache.at(root);
}

}  // namespace

Values apply(Op op, const std::vector<Values>& args) {
  Values result(get_max_row_count(args));
  for (std::size_t i = 0; i < result.size(); ++i) {
    const auto get_operand = [&](std::size_t k) { return k < args.size() ? get_row(args[k], i) : 0; };
    result[i] = conjux::apply(op, get_operand(0), get_operand(1), get_operand(2));
  }
  return result;
}

Values select(const Values& selector, Position first, const std::vector<Values>& branches) {
  Values result(std::max(selector.size(), get_max_row_count(branches)));
  for (std::size_t i = 0; i < result.size(); ++i) {
    const double branch = get_row(selector, i) - first;
    result[i] = is_valid_index(branch, branches.size()) ? get_row(branches[static_cast<std::size_t>(branch)], i) : kNaN;
  }
  return result;
}

Values look_up(const Values& position, const Values& table, std::size_t size) {
  Values result;
  for (const double x : position)
    result.push_back(is_valid_index(x, size) ? get_row(table, static_cast<std::size_t>(x)) : kNaN);
  return result;
}

Values take(const Values& values, const IndexList& rows) {
  Values result(rows.size());
  for (std::size_t i = 0; i < rows.size(); ++i) result[i] = get_row(values, rows[i]);
  return result;
}

Values reduce(Op op, const Values& values, const IndexList& groups, std::size_t size) {
  Values result(size, op == Op::Add ? 0 : op == Op::Min ? kInfinity : -kInfinity);
  for (std::size_t i = 0; i < groups.size(); ++i) {
    result.at(groups[i]) = conjux::apply(op, result.at(groups[i]), get_row(values, i));
  }
  return result;
}

Values evaluate(const Expr& root, const State& state) { return evaluate_with_placeholders(root, state, {}); }

State make_state(const Values& values) {
  State state(values.size());
  std::copy(values.begin(), values.end(), state.data());
  return state;
}

bool is_close(double actual, double expected, double tolerance) {
  if (!std::isfinite(expected)) return actual == expected || (std::isnan(actual) && std::isnan(expected));
  return std::abs(actual - expected) <= tolerance * (1 + std::abs(expected));
}

}  // namespace conjux::reference
