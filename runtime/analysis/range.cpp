#include "runtime/analysis/range.hpp"

#include <cmath>
#include <span>
#include <utility>

#include "runtime/expr/block_function.hpp"
#include "runtime/expr/matrix.hpp"
#include "runtime/expr/scan.hpp"
#include "runtime/platform/stack.hpp"

namespace conjux {
namespace {

Range make_range(double lower, double upper, bool is_integer = false) {
  return {std::isnan(lower) ? -kInfinity : lower, std::isnan(upper) ? kInfinity : upper, is_integer};
}

Range multiply_ranges(const Range& a, const Range& b) {
  const auto [lower, upper] = std::minmax({apply(Op::Mul, a.lower, b.lower), apply(Op::Mul, a.lower, b.upper),
                                           apply(Op::Mul, a.upper, b.lower), apply(Op::Mul, a.upper, b.upper)});
  return make_range(lower, upper, a.is_integer && b.is_integer);
}

Range invert_range(const Range& a) {
  if (a.lower >= 0) return {1 / a.upper, 1 / std::abs(a.lower)};
  return a.upper <= 0 ? Range{-1 / std::abs(a.upper), 1 / a.lower} : Range{};
}

Range compute_abs_range(const Range& a) {
  return {std::max({a.lower, -a.upper, 0.0}), std::max(-a.lower, a.upper), a.is_integer};
}

Range compute_operation_range(Op op, const Range& a, const Range& b) {
  const auto apply_increasing = [&](const Range& x) {
    return make_range(apply(op, x.lower, b.lower), apply(op, x.upper, b.upper));
  };
  switch (op) {
    case Op::Neg:
      return {-a.upper, -a.lower, a.is_integer};
    case Op::Abs:
      return compute_abs_range(a);
    case Op::Square:
      return multiply_ranges(compute_abs_range(a), compute_abs_range(a));
    case Op::Sqrt:
      return apply_increasing({std::max(a.lower, 0.0), a.upper});
    case Op::Exp:
    case Op::Expm1:
    case Op::Log:
    case Op::Log1p:
    case Op::Softplus:
    case Op::InvLogit:
    case Op::Phi:
    case Op::LogPhi:
    case Op::Atan:
    case Op::Tanh:
    case Op::Asinh:
    case Op::LogAddExp:
      return apply_increasing(a);
    case Op::Floor:
      return {std::floor(a.lower), std::floor(a.upper), true};
    case Op::Sin:
    case Op::Cos:
      return {-1, 1};
    case Op::Add:
    case Op::Min:
    case Op::Max:
      return {apply_increasing(a).lower, apply_increasing(a).upper, a.is_integer && b.is_integer};
    case Op::Sub:
      return make_range(a.lower - b.upper, a.upper - b.lower, a.is_integer && b.is_integer);
    case Op::Mul:
      return multiply_ranges(a, b);
    case Op::Div:
      return multiply_ranges(a, invert_range(b));
    case Op::Pow:
      return a.lower < 0 ? Range{} : Range{0, a.upper <= 1 && b.lower >= 0 ? 1 : kInfinity};
    case Op::Less:
    case Op::LessEqual:
    case Op::Equal:
      return {0, 1, true};
    case Op::Log1mExp:
    case Op::LogGammaP:
    case Op::LogGammaQ:
    case Op::LogBetaI:
      return {-kInfinity, 0};
    default:
      return {};
  }
}

Range compute_instruction_range(const ScanSchedule& schedule, const ScanSchedule::Instruction& instruction,
                                std::span<const Range> slots) {
  const auto& [a, b, c] = instruction.operands;
  if (instruction.code == ScanSchedule::Code::Literal) return compute_constant_range(schedule.literals[a]);
  if (instruction.code == ScanSchedule::Code::Lookup) return slots[b];
  if (instruction.code != ScanSchedule::Code::Apply) return {};
  if (instruction.op == Op::IfElse) return slots[b] | slots[c];
  if (instruction.op == Op::MulAdd)
    return compute_operation_range(Op::Add, multiply_ranges(slots[a], slots[b]), slots[c]);
  return compute_operation_range(instruction.op, slots[a], slots[schedule.get_operands(instruction).back()]);
}

}  // namespace

Range compute_constant_range(const Expr& e) {
  Range range = kEmptyRange;
  for (const double x : e->values) {
    if (!std::isnan(x)) range = range | Range{x, x, x == std::floor(x)};
  }
  return range;
}

// Interval arithmetic along the schedule.
Range RangeAnalyser::compute_scan_range(const Expr& scan, const IndexList& rows) {
  if (!scan_row_ranges_.contains(scan)) {
    const ScanSchedule& schedule = *scan->scan->schedule;
    std::vector<Range> slots;
    slots.reserve(schedule.get_slot_count());
    for (std::size_t k = 0; k < scan->args.size(); ++k)
      slots.insert(slots.end(), scan->scan->get_input_size(k), (*this)(scan[k]));
    for (const ScanSchedule::Instruction& instruction : schedule.instructions)
      slots.push_back(compute_instruction_range(schedule, instruction, slots));
    std::vector<Range> row_ranges(scan->row_count);
    for (std::size_t row = 0; row < row_ranges.size(); ++row) row_ranges[row] = slots[schedule.outputs[row]];
    scan_row_ranges_[scan] = std::move(row_ranges);
  }
  const std::vector<Range>& row_ranges = scan_row_ranges_.at(scan);
  Range combined = kEmptyRange;
  for (std::size_t i = 0; i < rows.size(); ++i) combined = combined | row_ranges[rows[i]];
  return combined;
}

Range RangeAnalyser::compute_range(const Expr& e) {
  if (platform::is_stack_low()) return platform::call_on_new_stack([&] { return compute_range(e); });
  if (e->kind == Kind::Gather && e[0]->kind == Kind::Scan) return compute_scan_range(e[0], e->index);
  switch (e->kind) {
    case Kind::Constant:
      return compute_constant_range(e);
    case Kind::Load:
      return get_element_range_(e->index);
    case Kind::Apply:
      return compute_operation_range(e->op, (*this)(e[0]), (*this)(e->args.back()));
    case Kind::Reduce: {
      const Range operand = (*this)(e[0]);
      return e->op == Op::Add ? multiply_ranges(operand, {0, static_cast<double>(e->index.size()), true}) : operand;
    }
    case Kind::Scan:
      return compute_scan_range(e, IndexList::make_identity(e->row_count));
    case Kind::ScatterAdd:
      return multiply_ranges((*this)(e[1]), {0, static_cast<double>(e->index.size()), true});
    case Kind::DynamicGather:
    case Kind::Select:
    case Kind::Lookup:
    case Kind::Gather:
    case Kind::Concat: {
      Range combined = kEmptyRange;
      for (std::size_t k = e->reads_by_row(0) ? 1 : 0; k < e->args.size(); ++k) combined = combined | (*this)(e[k]);
      return combined;
    }
    case Kind::Block: {
      const BlockFunction& function = *e->block_function;
      const bool is_permutation = function.name == kArgsortFunctionName && function.identity == nullptr;
      return is_permutation ? Range{1, static_cast<double>(function.output_size), true} : Range{};
    }
    default:
      return {};
  }
}

Range RangeAnalyser::operator()(const Expr& e) {
  const Range* const cached = cache_.find(e);
  return cached != nullptr ? *cached : cache_.insert(e, compute_range(e));
}

}  // namespace conjux
