#include "runtime/expr/scan_schedule.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <new>
#include <numeric>
#include <utility>

#include "runtime/expr/block_function.hpp"
#include "runtime/expr/traverse.hpp"

namespace conjux {
namespace {

using ScanCode = ScanSchedule::Code;
using ScanInstruction = ScanSchedule::Instruction;

// A depth-first search over the rows of the body's nodes. Nodes that only move values emit no instruction.
class ScanScheduler {
 public:
  ScanScheduler(const Expr& body, std::span<const std::size_t> input_sizes) {
    schedule_.input_starts.push_back(0);
    for (const std::size_t size : input_sizes)
      schedule_.input_starts.push_back(schedule_.input_starts.back() + static_cast<Position>(size));
    IdMap<const Node*> ids;
    for (const Expr& e : collect_nodes(body)) {
      ids.insert(&*e);
      NodeState& state = nodes_.emplace_back(NodeState{.e = e, .results = std::vector<Result>(e->row_count)});
      for (const Expr& arg : e->args) state.args.push_back(ids(&*arg));
      if (e->kind == Kind::Reduce) list_group_members(state);
    }
  }

  std::optional<ScanSchedule> run(std::size_t row_count) && {
    std::vector<Position> outputs(row_count);
    for (std::size_t row = 0; row < row_count; ++row) {
      const NodeRow root = get_root_row(static_cast<Position>(row));
      if (!resolve_row(root)) return std::nullopt;
      outputs[row] = get_result(root).slot;
      schedule_.step_count = std::max<std::size_t>(schedule_.step_count, get_result(root).depth + 1);
    }
    nodes_ = {};
    fuse_products(outputs);
    schedule_.outputs = IndexList(std::move(outputs));
    return std::move(schedule_);
  }

 private:
  static constexpr Position kInProgress = -2;

  struct NodeRow {
    Position node;
    Position row;
  };
  struct Result {
    Position slot = kInvalidIndex;
    Position depth = 0;
  };
  struct NodeState {
    Expr e;
    std::vector<Result> results;
    std::vector<Position> args{};
    std::vector<Position> first_members{};  // of each group of a Reduce
    std::vector<Position> next_members{};   // linked lists
  };

  static void list_group_members(NodeState& state) {
    const IndexList& groups = state.e->index;
    state.first_members.assign(state.e->row_count, kInvalidIndex);
    state.next_members.resize(groups.size());
    for (std::size_t i = groups.size(); i-- > 0;)
      state.next_members[i] = std::exchange(state.first_members[groups[i]], static_cast<Position>(i));
  }

  [[nodiscard]] NodeRow make_node_row(Position node, std::size_t row) const {
    return {node, nodes_[node].e.is_uniform() ? 0 : static_cast<Position>(row)};
  }
  [[nodiscard]] NodeRow get_root_row(Position row) const {
    return make_node_row(static_cast<Position>(nodes_.size() - 1), row);
  }
  Result& get_result(NodeRow at) { return nodes_[at.node].results[at.row]; }

  void list_operands(NodeRow at) {
    const NodeState& state = nodes_[at.node];
    const Node& node = *state.e;
    const auto add_operand = [&](std::size_t k, std::size_t row) {
      operands_.push_back(make_node_row(state.args[k], row));
    };
    operands_.clear();
    switch (node.kind) {
      case Kind::Placeholder:
        if (node.first == 0) operands_.push_back(get_root_row(at.row));
        break;
      case Kind::Gather:
        add_operand(0, node.index[at.row]);
        break;
      case Kind::Concat: {
        const std::size_t segment = node.find_segment(at.row);
        add_operand(segment, at.row - node.index[segment]);
        break;
      }
      case Kind::Reduce:
        for (Position i = state.first_members[at.row]; i != kInvalidIndex; i = state.next_members[i]) add_operand(0, i);
        break;
      case Kind::Lookup:
        add_operand(0, at.row);
        add_operand(1, 0);
        break;
      case Kind::Block:
        for (std::size_t k = 0; k < node.args.size(); ++k) {
          const std::size_t size = node.block_function->input_sizes[k];
          for (std::size_t i = 0; i < size; ++i) add_operand(k, at.row / node.block_function->output_size * size + i);
        }
        break;
      default:
        for (std::size_t k = 0; k < node.args.size(); ++k) add_operand(k, at.row);
    }
  }

  // Returns false on a cycle.
  bool resolve_row(NodeRow root) {
    for (stack_.push_back(root); !stack_.empty();) {
      const NodeRow at = stack_.back();
      Result& result = get_result(at);
      if (result.slot >= 0) {
        stack_.pop_back();
        continue;
      }
      result.slot = kInProgress;
      list_operands(at);
      const std::size_t stack_size = stack_.size();
      for (const NodeRow operand : operands_) {
        const Result& operand_result = get_result(operand);
        if (operand_result.slot == kInProgress) return false;
        if (operand_result.slot == kInvalidIndex) stack_.push_back(operand);
        result.depth = std::max(result.depth, operand_result.depth);
      }
      if (stack_.size() == stack_size) result.slot = emit_row(at);
    }
    return true;
  }

  Position emit(ScanCode code, std::array<Position, 3> operands, Op op = Op::Add) {
    if (schedule_.get_slot_count() >= std::numeric_limits<Position>::max()) throw std::bad_alloc();
    schedule_.instructions.push_back({code, op, operands});
    return static_cast<Position>(schedule_.get_slot_count() - 1);
  }

  Position emit_literal(double value) {
    const auto [index, is_new] = literal_ids_.insert(std::bit_cast<std::uint64_t>(value));
    if (!is_new) return literal_slots_[index];
    schedule_.literals.push_back(value);
    if (value == 0) zero_slot_ = static_cast<Position>(schedule_.get_slot_count());
    return literal_slots_.emplace_back(emit(ScanCode::Literal, {index}));
  }

  Position emit_operation(Op op, Position a, Position b, Position c) {
    if (op == Op::Add && (a == zero_slot_ || b == zero_slot_)) return a == zero_slot_ ? b : a;
    return emit(ScanCode::Apply, {a, b, c}, op);
  }

  // Operands past the last are ignored when the instruction runs.
  Position get_operand_slot(std::size_t k) { return get_result(operands_[k < operands_.size() ? k : 0]).slot; }

  Position emit_select(const Expr& e) {
    const Position selector = get_operand_slot(0);
    if (operands_.size() == 3 && e->first == 0 && (e[0].is(Op::Less) || e[0].is(Op::LessEqual) || e[0].is(Op::Equal)))
      return emit_operation(Op::IfElse, selector, get_operand_slot(2), get_operand_slot(1));
    Position slot = emit_literal(kNaN);
    for (std::size_t k = 1; k < operands_.size(); ++k) {
      const Position value = emit_literal(e->first + static_cast<double>(k) - 1);
      slot =
          emit_operation(Op::IfElse, emit_operation(Op::Equal, selector, value, selector), get_operand_slot(k), slot);
    }
    return slot;
  }

  Position emit_call(NodeRow at) {
    NodeState& state = nodes_[at.node];
    const auto [function, is_new] = function_ids_.insert(at.node);
    if (is_new) schedule_.functions.push_back(state.e->block_function);
    const Position first_slot = emit(ScanCode::Call, {static_cast<Position>(schedule_.call_operands.size()),
                                                      static_cast<Position>(operands_.size()), function});
    for (std::size_t k = 0; k < operands_.size(); ++k) schedule_.call_operands.push_back(get_operand_slot(k));
    schedule_.max_call_operands = std::max(schedule_.max_call_operands, operands_.size());
    const std::size_t size = state.e->block_function->output_size;
    const Position depth = get_result(at).depth;
    for (std::size_t i = 0; i < size; ++i)
      state.results[at.row / size * size + i] = {i == 0 ? first_slot : emit(ScanCode::CallResult, {first_slot}), depth};
    return get_result(at).slot;
  }

  Position emit_row(NodeRow at) {
    const Expr& e = nodes_[at.node].e;
    switch (e->kind) {
      case Kind::Constant:
        return emit_literal(e.at(at.row));
      case Kind::Placeholder:
        if (e->first > 0) return schedule_.input_starts[e->first - 1] + at.row;
        ++get_result(at).depth;
        return get_operand_slot(0);
      case Kind::Apply:
        return emit_operation(e->op, get_operand_slot(0), get_operand_slot(1), get_operand_slot(2));
      case Kind::Select:
        return emit_select(e);
      case Kind::Lookup:
        if (e[1].is_uniform()) return get_operand_slot(1);
        return emit(ScanCode::Lookup, {get_operand_slot(0), get_operand_slot(1), e->first});
      case Kind::Reduce: {
        Position slot = operands_.empty() ? emit_literal(get_identity_element(e->op)) : get_operand_slot(0);
        for (std::size_t k = 1; k < operands_.size(); ++k)
          slot = emit_operation(e->op, slot, get_operand_slot(k), slot);
        return slot;
      }
      case Kind::Block:
        return emit_call(at);
      default:
        return get_operand_slot(0);
    }
  }

  // Fuses each product that has a single use into the addition that uses it, and renumbers the slots.
  void fuse_products(std::vector<Position>& outputs) {
    std::vector<ScanInstruction>& instructions = schedule_.instructions;
    const Position first = schedule_.input_starts.back();
    std::vector<Position> use_counts(instructions.size());
    const auto count_uses = [&](std::span<const Position> slots) {
      for (const Position slot : slots) {
        if (slot >= first) ++use_counts[slot - first];
      }
    };
    count_uses(outputs);
    for (const ScanInstruction& instruction : instructions) count_uses(schedule_.get_operands(instruction));
    const auto is_operation = [](const ScanInstruction& x, Op op) { return x.code == ScanCode::Apply && x.op == op; };
    std::vector<bool> is_fused(instructions.size());
    for (ScanInstruction& sum : instructions) {
      for (std::size_t k = 0; k < 2 && is_operation(sum, Op::Add); ++k) {
        const Position index = sum.operands[k] - first;
        if (index < 0 || use_counts[index] != 1 || !is_operation(instructions[index], Op::Mul)) continue;
        const auto& factors = instructions[index].operands;
        sum = {ScanCode::Apply, Op::MulAdd, {factors[0], factors[1], sum.operands[1 - k]}};
        is_fused[index] = true;
      }
    }
    std::vector<Position>& new_slots = use_counts;
    const auto renumber_slots = [&](std::span<Position> slots) {
      for (Position& slot : slots) slot = slot < first ? slot : new_slots[slot - first];
    };
    std::size_t kept_count = 0;
    for (std::size_t i = 0; i < instructions.size(); ++i) {
      if (is_fused[i]) continue;
      ScanInstruction& instruction = instructions[kept_count] = instructions[i];
      new_slots[i] = first + static_cast<Position>(kept_count++);
      if (instruction.code == ScanCode::Literal || instruction.code == ScanCode::Call) continue;
      renumber_slots(std::span(instruction.operands).first(instruction.code == ScanCode::Apply ? 3 : 1));
    }
    renumber_slots(schedule_.call_operands);
    renumber_slots(outputs);
    instructions.resize(kept_count);
    instructions.shrink_to_fit();
  }

  ScanSchedule schedule_;
  std::vector<NodeState> nodes_;  // in post-order
  std::vector<NodeRow> stack_;
  std::vector<NodeRow> operands_;
  IdMap<std::uint64_t> literal_ids_;
  std::vector<Position> literal_slots_;
  Position zero_slot_ = kInvalidIndex;
  IdMap<Position> function_ids_;
};

// As Op::Mul.
double multiply_slots(double a, double b) {
  const double product = a * b;
  return std::isnan(product) && (a == 0 || b == 0) ? 0 : product;
}

void run_scan_call(const ScanSchedule& schedule, const ScanInstruction& call, double* slots, double* out,
                   std::vector<const double*>& inputs) {
  double* buffer = slots + schedule.get_slot_count();
  std::ranges::transform(schedule.get_operands(call), buffer, [&](Position slot) { return slots[slot]; });
  const BlockFunction& function = *schedule.functions[call.operands[2]];
  inputs.clear();
  for (const std::size_t size : function.input_sizes) inputs.push_back(std::exchange(buffer, buffer + size));
  function.run(inputs, out);
}

inline double run_scan_operation(const ScanInstruction& instruction, const double* slots) {
  const auto& [a, b, c] = instruction.operands;
  switch (instruction.op) {
    case Op::MulAdd:
      return multiply_slots(slots[a], slots[b]) + slots[c];
    case Op::Add:
      return slots[a] + slots[b];
    case Op::Sub:
      return slots[a] - slots[b];
    case Op::Mul:
      return multiply_slots(slots[a], slots[b]);
    case Op::Div:
      return slots[a] / slots[b];
    case Op::Neg:
      return -slots[a];
    case Op::Square:
      return slots[a] * slots[a];
    default:
      return apply(instruction.op, slots[a], slots[b], slots[c]);
  }
}

void run_scan(const ScanSchedule& schedule, std::span<const double* const> inputs, double* slots) {
  const std::vector<Position>& starts = schedule.input_starts;
  for (std::size_t k = 0; k < inputs.size(); ++k) std::copy_n(inputs[k], starts[k + 1] - starts[k], slots + starts[k]);
  std::vector<const double*> call_inputs;
  double* out = slots + starts.back();
  for (const ScanInstruction& instruction : schedule.instructions) {
    const auto& [a, b, c] = instruction.operands;
    if (instruction.code == ScanCode::Apply) [[likely]] {
      *out = run_scan_operation(instruction, slots);
    } else if (instruction.code == ScanCode::Literal) {
      *out = schedule.literals[a];
    } else if (instruction.code == ScanCode::Lookup) {
      const double index = slots[a];
      *out = index >= 0 && index < c && index == std::floor(index) ? slots[b + static_cast<Position>(index)] : kNaN;
    } else if (instruction.code == ScanCode::Call) {
      run_scan_call(schedule, instruction, slots, out, call_inputs);
    }
    ++out;
  }
}

// Each instruction usually waits for the previous result, so these are latencies.
double estimate_scan_cost_ns(const ScanSchedule& schedule) {
  constexpr double kArithmeticNs = 3;
  constexpr double kFunctionNs = 12;
  constexpr std::array kArithmetic{Op::MulAdd, Op::Add, Op::Sub, Op::Mul, Op::Div, Op::Neg, Op::Square};
  double cost_ns = 20 + 0.1 * static_cast<double>(schedule.get_input_slot_count());
  for (const ScanInstruction& instruction : schedule.instructions) {
    cost_ns += std::ranges::count(kArithmetic, instruction.op) > 0 ? kArithmeticNs : kFunctionNs;
    if (instruction.code == ScanCode::Call)
      cost_ns += estimate_block_cost_ns(*schedule.functions[instruction.operands[2]]);
  }
  return cost_ns;
}

}  // namespace

std::span<const Position> ScanSchedule::get_operands(const Instruction& instruction) const {
  const auto& operands = instruction.operands;
  if (instruction.code == Code::Call) return std::span(call_operands).subspan(operands[0], operands[1]);
  if (instruction.code == Code::Apply) return std::span(operands).first(get_arity(instruction.op));
  return std::span(operands).first(instruction.code == Code::Literal ? 0 : 1);
}

std::optional<ScanSchedule> schedule_scan(const Expr& body, std::size_t row_count,
                                          std::span<const std::size_t> input_sizes) {
  return ScanScheduler(body, input_sizes).run(row_count);
}

BlockFunction make_scan_function(std::shared_ptr<const ScanSchedule> schedule) {
  BlockFunction function{.name = "scan",
                         .identity = schedule.get(),
                         .output_size = schedule->get_slot_count() + schedule->max_call_operands,
                         .cost_ns = estimate_scan_cost_ns(*schedule)};
  for (std::size_t k = 1; k < schedule->input_starts.size(); ++k)
    function.input_sizes.push_back(schedule->input_starts[k] - schedule->input_starts[k - 1]);
  function.run = [schedule = std::move(schedule)](std::span<const double* const> inputs, double* slots) {
    run_scan(*schedule, inputs, slots);
  };
  return function;
}

}  // namespace conjux
