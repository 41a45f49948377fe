#include "runtime/expr/enclosure_evaluator.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include "runtime/expr/scan.hpp"
#include "runtime/expr/traverse.hpp"

namespace conjux {
namespace {

// The hull of the branches, from 0 to `count` - 1, that `selector` - `offset` may select.
Enclosure enclose_branches(const Enclosure& selector, double offset, double count, const auto& get_branch) {
  const Bounds indices{selector.value.lower - offset, selector.value.upper - offset};
  const double first = std::max(std::ceil(indices.lower), 0.0);
  const double last = std::min(std::floor(indices.upper), count - 1);
  if (!(first <= last)) return Enclosure::make_constant(kNaN);
  const auto first_branch = static_cast<std::size_t>(first);
  Enclosure result = get_branch(first_branch);
  for (std::size_t k = first_branch + 1; k <= static_cast<std::size_t>(last); ++k)
    result = enclose_either(result, get_branch(k));
  result.may_be_nan |= selector.may_be_nan || indices.lower < 0 || indices.upper > count - 1;
  if (selector.is_estimated) {
    result.is_estimated = true;
    result.variation = std::max(result.variation, selector.variation);
  }
  return result;
}

// For any instruction of a Scan but a call.
Enclosure enclose_instruction(const ScanSchedule& schedule, const ScanSchedule::Instruction& instruction,
                              std::span<const Enclosure> slots, double interval_width) {
  const auto& [a, b, c] = instruction.operands;
  if (instruction.code == ScanSchedule::Code::Literal) return Enclosure::make_constant(schedule.literals[a]);
  if (instruction.code == ScanSchedule::Code::Lookup)
    return enclose_branches(slots[a], 0, c, [&](std::size_t k) { return slots[b + k]; });
  if (instruction.op == Op::IfElse)
    return enclose_branches(slots[a], 0, 2, [&](std::size_t k) { return slots[k == 0 ? c : b]; });
  const auto enclose_tightly = [&](Op op, const Enclosure& x, const Enclosure& y, const Enclosure& z) {
    Enclosure result = enclose_operation(op, x, y, z);
    if (get_arity(op) > 1 && !x.value.is_point() && !y.value.is_point()) result.tighten(interval_width);
    return result;
  };
  if (instruction.op == Op::MulAdd)
    return enclose_tightly(Op::Add, enclose_tightly(Op::Mul, slots[a], slots[b], slots[b]), slots[c], slots[c]);
  const std::span<const Position> operands = schedule.get_operands(instruction);
  return enclose_tightly(instruction.op, slots[a], slots[operands.size() > 1 ? b : a], slots[operands.back()]);
}

}  // namespace

EnclosureEvaluator::EnclosureEvaluator(const Expr& scalar, Position element, State& state)
    : element_(element), state_(state) {
  constexpr double kRowCostNs = 30;
  DependencyTest is_varying(IndexList::make_single(element));
  IdMap<const Node*> step_indices;
  std::vector<Column> fixed_columns;
  std::vector<Column> block_columns;
  const auto add_fixed_step = [&](const Expr& e) {
    if (!step_indices.insert(&*e).second) return;
    steps_.push_back({.node = e, .output = fixed_columns.size()});
    if (!e.is_constant()) fixed_columns.push_back({e, e->row_count});
  };
  for (const Expr& e : collect_nodes(scalar, std::ref(is_varying))) {
    Step step{.node = e, .is_varying = true, .output = block_columns.size()};
    for (const Expr& argument : e->args) {
      add_fixed_step(argument);
      step.operands.push_back(step_indices(&*argument));
    }
    const ScanSchedule* schedule = e->kind == Kind::Scan ? e->scan->schedule.get() : nullptr;
    if (schedule != nullptr) cost_ns_ += kRowCostNs * static_cast<double>(schedule->get_slot_count());
    if (e->kind == Kind::ScatterAdd || (schedule != nullptr && !schedule->functions.empty())) cost_ns_ = kInfinity;
    if (e->kind == Kind::Block) block_columns.push_back({e, e->row_count});
    cost_ns_ += kRowCostNs * static_cast<double>(std::max(e->row_count, e->index.size()));
    step_indices.insert(&*e);
    steps_.push_back(std::move(step));
  }
  add_fixed_step(scalar);
  if (!fixed_columns.empty()) fixed_values_.emplace(Program(fixed_columns), state);
  if (block_columns.empty()) return;
  const Program blocks(block_columns);
  block_values_.emplace(blocks, state);
  cost_ns_ += static_cast<double>(block_samples_.size()) * blocks.get_cost_ns();
  for (auto& samples : block_samples_) samples.resize(block_columns.size());
}

void EnclosureEvaluator::prepare() {
  if (fixed_values_) fixed_values_->run();
  for (Step& step : steps_) {
    step.rows.resize(step.node->row_count);
    for (std::size_t i = 0; i < step.rows.size() && !step.is_varying; ++i)
      step.rows[i] =
          Enclosure::make_constant(step.node.is_constant() ? step.node.at(i) : (*fixed_values_)[step.output][i]);
  }
}

Enclosure EnclosureEvaluator::enclose(double lower, double upper) {
  for (std::size_t k = 0; k < block_samples_.size() && block_values_; ++k) {
    state_[element_] = std::array{lower, std::midpoint(lower, upper), upper}[k];
    block_values_->run();
    for (std::size_t output = 0; output < block_samples_[k].size(); ++output)
      block_samples_[k][output].assign((*block_values_)[output].begin(), (*block_values_)[output].end());
  }
  for (Step& step : steps_) {
    if (step.is_varying) run_step(step, {lower, upper});
  }
  Enclosure result = steps_.back().rows[0];
  if (result.may_be_nan) result.slope = {};
  return result;
}

void EnclosureEvaluator::run_step(Step& step, const Bounds& interval) {
  const Node& node = *step.node;
  std::vector<Enclosure>& rows = step.rows;
  switch (node.kind) {
    case Kind::Load:
      for (std::size_t i = 0; i < rows.size(); ++i)
        rows[i] = node.index[i] == element_ ? Enclosure::make_variable(interval)
                                            : Enclosure::make_constant(state_[node.index[i]]);
      break;
    case Kind::Apply: {
      const std::size_t last = node.args.size() - 1;
      const bool has_varying_pair =
          last > 0 && steps_[step.operands[0]].is_varying && steps_[step.operands[1]].is_varying;
      for (std::size_t i = 0; i < rows.size(); ++i) {
        rows[i] = enclose_operation(node.op, get_operand(step, 0, i), get_operand(step, last > 0 ? 1 : 0, i),
                                    get_operand(step, last, i));
        if (has_varying_pair) rows[i].tighten(interval.upper - interval.lower);
      }
      break;
    }
    case Kind::Gather:
      for (std::size_t i = 0; i < rows.size(); ++i) rows[i] = get_operand(step, 0, node.index[i]);
      break;
    case Kind::Concat:
      for (std::size_t k = 0; k < node.args.size(); ++k) {
        for (std::size_t i = 0; i < node.get_segment_size(k); ++i) rows[node.index[k] + i] = get_operand(step, k, i);
      }
      break;
    case Kind::Reduce:
      std::ranges::fill(rows, Enclosure::make_constant(get_identity_element(node.op)));
      for (std::size_t i = 0; i < node.index.size(); ++i) {
        Enclosure& total = rows[node.index[i]];
        total = enclose_operation(node.op, total, get_operand(step, 0, i), total);
      }
      for (Enclosure& total : rows) total.tighten(interval.upper - interval.lower);
      break;
    case Kind::Block:
      estimate_block(step, interval);
      break;
    case Kind::Scan: {
      const ScanSchedule& schedule = *node.scan->schedule;
      std::vector<Enclosure> slots;
      slots.reserve(schedule.get_slot_count());
      for (std::size_t k = 0; k < node.args.size(); ++k) {
        for (std::size_t i = 0; i < node.scan->get_input_size(k); ++i) slots.push_back(get_operand(step, k, i));
      }
      for (const ScanSchedule::Instruction& instruction : schedule.instructions)
        slots.push_back(enclose_instruction(schedule, instruction, slots, interval.upper - interval.lower));
      for (std::size_t i = 0; i < rows.size(); ++i) rows[i] = slots[schedule.outputs[i]];
      break;
    }
    default:
      for (std::size_t i = 0; i < rows.size(); ++i) rows[i] = enclose_selection(step, i);
  }
}

// For a Select, a Lookup or a DynamicGather.
Enclosure EnclosureEvaluator::enclose_selection(const Step& step, std::size_t row) const {
  const Node& node = *step.node;
  const bool is_lookup = node.kind == Kind::Lookup;
  const bool is_select = node.kind == Kind::Select;
  const Enclosure& selector = get_operand(step, 0, row);
  const double offset = is_lookup ? 0 : node.first;
  const double count = is_select ? static_cast<double>(node.args.size() - 1) : is_lookup ? node.first : node.extent;
  const std::size_t table_start =
      is_select || is_lookup ? 0 : node.index[node.index.size() == 1 ? 0 : row] * node.extent;
  return enclose_branches(selector, offset, count, [&](std::size_t k) {
    return is_select ? get_operand(step, k + 1, row) : get_operand(step, 1, table_start + k);
  });
}

// A block function has no bounds, so they are estimated from three values. That is accurate if its arguments vary
// little, as the variation records.
void EnclosureEvaluator::estimate_block(Step& step, const Bounds& interval) {
  double variation = 1;
  for (const std::size_t operand : step.operands) {
    double max_width = 0;
    double norm = 0;
    for (const Enclosure& input : steps_[operand].rows) {
      if (input.value.is_empty() || input.value.is_point()) continue;
      variation = std::max(variation, input.variation);
      max_width = std::max(max_width, input.value.upper - input.value.lower);
      norm = std::max(norm, input.value.get_min_magnitude());
    }
    if (max_width > 0) variation = std::fmax(variation, 1 + max_width / norm);
  }
  const double half_width = 0.5 * (interval.upper - interval.lower);
  for (std::size_t i = 0; i < step.rows.size(); ++i) {
    const auto get_sample = [&](std::size_t k) { return block_samples_[k][step.output][i]; };
    const auto make_point = [](double x) { return Bounds{x, x}; };
    const double first_slope = (get_sample(1) - get_sample(0)) / half_width;
    const double last_slope = (get_sample(2) - get_sample(1)) / half_width;
    // The secants span half of the change in the slope of a parabola; this allows twice the whole.
    const double margin = 1.5 * (last_slope - first_slope);
    step.rows[i] = {make_point(get_sample(0)) | make_point(get_sample(1)) | make_point(get_sample(2)),
                    std::isnan(margin) ? Bounds{} : make_point(first_slope - margin) | make_point(last_slope + margin),
                    variation, std::isnan(get_sample(0) + get_sample(1) + get_sample(2)), true};
  }
}

}  // namespace conjux
