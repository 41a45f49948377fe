// The second phase of compilation: fuses tasks into loops over batches and allocates their memory.
#include <algorithm>
#include <limits>
#include <tuple>

#include "runtime/expr/block_function.hpp"
#include "runtime/expr/lowering.hpp"
#include "runtime/expr/program.hpp"

namespace conjux {
namespace {

using Code = Program::Code;
using Form = Task::Form;

// Approximate nanoseconds per row in a SIMD loop.
double estimate_row_cost_ns(const Program::Instruction& instruction) {
  if (instruction.code == Code::Sum || instruction.code == Code::Dot) return 0.1;
  if (instruction.code == Code::SumRuns) return 0.2;
  if (instruction.code != Code::Map && instruction.code != Code::Scalar) return 0.6;
  switch (instruction.op) {
    case Op::Neg:
    case Op::Abs:
    case Op::Square:
    case Op::Floor:
    case Op::Add:
    case Op::Sub:
    case Op::Mul:
    case Op::Min:
    case Op::Max:
    case Op::Less:
    case Op::LessEqual:
    case Op::Equal:
    case Op::IfElse:
    case Op::MulAdd:
      return 0.15;
    case Op::Div:
    case Op::Sqrt:
      return 0.4;
    case Op::LogGammaP:
    case Op::LogGammaQ:
    case Op::LogBetaI:
      return 200;
    case Op::LogPoisson:
      return 25;
    case Op::LogGamma:
    case Op::Digamma:
    case Op::LogPhi:
    case Op::Pow:
    case Op::Softplus:
    case Op::LogAddExp:
    case Op::Log1mExp:
    case Op::Phi:
      return 4;
    default:
      return 1.5;
  }
}

double estimate_cost_ns(const Program::Instruction& instruction, std::size_t row_count) {
  const auto count = static_cast<double>(instruction.count);
  if (row_count > 0)
    return (3 + estimate_row_cost_ns(instruction) * Program::kBatchRows) * static_cast<double>(row_count) /
               Program::kBatchRows +
           3;
  if (instruction.code == Code::Scalar) return 2 + std::min(5 * estimate_row_cost_ns(instruction), 200.0);
  if (instruction.code != Code::Block) return 2 + 0.1 * count;
  return count * estimate_block_cost_ns(*instruction.block_function);
}

}  // namespace

// Straight-line code runs at even stages, loops at odd stages. Tasks with equal stage and row count share a loop, and a
// column that is used only inside its loop is stored in a batch-sized buffer.
class Compiler {
 public:
  explicit Compiler(TaskGraph lowered)
      : lowered_(std::move(lowered)), tasks_(lowered_.tasks), task_info_(tasks_.size()) {}

  Program::CompiledCode compile() && {
    for (const std::size_t output : lowered_.outputs)
      task_info_[output].is_live = task_info_[output].is_materialised = true;
    schedule_tasks();
    std::vector<std::size_t> order;
    for (std::size_t id = 0; id < tasks_.size(); ++id) {
      if (task_info_[id].is_live) order.push_back(id);
    }
    std::stable_sort(order.begin(), order.end(),
                     [&](std::size_t a, std::size_t b) { return get_loop_key(a) < get_loop_key(b); });
    for (const std::size_t id : order) {
      for (std::size_t k = 0; k < tasks_[id].inputs.size(); ++k) {
        const std::size_t input = tasks_[id].inputs[k];
        task_info_[input].is_materialised |= !is_streamed(id, k) || get_loop_key(input) != get_loop_key(id);
        ++task_info_[input].use_count;
      }
    }
    for (std::size_t i = 0; i < order.size(); ++i) {
      if (i == 0 || get_loop_key(order[i]) != get_loop_key(order[i - 1])) begin_loop(tasks_[order[i]]);
      emit_task(order[i]);
    }
    for (const std::size_t output : lowered_.outputs)
      code_.outputs.emplace_back(tasks_[output].operand, tasks_[output].row_count);
    for (auto* loops : {&code_.preparation_loops, &code_.loops}) {
      std::erase_if(*loops, [](const Program::Loop& loop) { return loop.begin == loop.end; });
    }
    code_.constants = std::move(lowered_.constants);
    return std::move(code_);
  }

 private:
  struct TaskInfo {
    int stage = 0;
    int latest_stage = std::numeric_limits<int>::max();
    int use_count = 0;
    bool is_live = false;
    bool is_materialised = false;  // needs memory for all its rows
  };

  [[nodiscard]] std::tuple<bool, int, std::size_t> get_loop_key(std::size_t id) const {
    return {tasks_[id].is_varying, task_info_[id].stage, tasks_[id].loop_row_count};
  }

  // Whether a task in a loop reads its input k row by row.
  [[nodiscard]] bool reads_by_row(std::size_t id, std::size_t k) const {
    const Task& task = tasks_[id];
    const Code code = task.instruction.code;
    return task.loop_row_count > 0 && code != Code::Gather && !(code == Code::Lookup && k == 1) &&
           tasks_[task.inputs[k]].row_count == task.loop_row_count;
  }
  [[nodiscard]] bool is_streamed(std::size_t id, std::size_t k) const {
    return reads_by_row(id, k) && tasks_[tasks_[id].inputs[k]].form == Form::Row;
  }

  void schedule_tasks() {
    for (std::size_t id = 0; id < tasks_.size(); ++id) {
      const Task& task = tasks_[id];
      int stage = 0;
      for (std::size_t k = 0; k < task.inputs.size(); ++k) {
        const std::size_t input = task.inputs[k];
        if (tasks_[input].is_varying != task.is_varying) continue;
        stage = std::max(stage,
                         task_info_[input].stage + (tasks_[input].loop_row_count > 0 && !is_streamed(id, k) ? 1 : 0));
      }
      task_info_[id].stage = stage + ((stage % 2 == 1) != (task.loop_row_count > 0) ? 1 : 0);
    }
    // Schedule each column as late as possible, so that it is more often consumed in the loop that produces it.
    for (std::size_t id = tasks_.size(); id-- > 0;) {
      TaskInfo& info = task_info_[id];
      if (!info.is_live) continue;
      const Task& task = tasks_[id];
      if (task.form == Form::Row && info.latest_stage != std::numeric_limits<int>::max()) {
        info.stage = std::max(info.stage, info.latest_stage - (info.latest_stage % 2 == 0 ? 1 : 0));
      }
      for (std::size_t k = 0; k < task.inputs.size(); ++k) {
        TaskInfo& input = task_info_[task.inputs[k]];
        input.is_live = true;
        if (tasks_[task.inputs[k]].is_varying != task.is_varying) continue;
        input.latest_stage = std::min(input.latest_stage, info.stage - (is_streamed(id, k) ? 0 : 1));
      }
    }
  }

  void begin_loop(const Task& first) {
    loops_ = first.is_varying ? &code_.loops : &code_.preparation_loops;
    loops_->push_back({code_.instructions.size(), code_.instructions.size(), first.loop_row_count});
  }

  Program::MemoryOperand allocate_scratch(std::size_t row_count) {
    if (row_count > 1) code_.scratch_size = pad_to_lanes(code_.scratch_size);
    const Program::MemoryOperand operand{.offset = code_.scratch_size};
    code_.scratch_size += row_count > 1 ? pad_to_lanes(row_count) : 1;
    return operand;
  }

  Program::MemoryOperand acquire_batch_buffer() {
    if (free_buffers_.empty()) return allocate_scratch(Program::kBatchRows);
    const Program::MemoryOperand operand = free_buffers_.back();
    free_buffers_.pop_back();
    return operand;
  }

  void append_instruction(Program::Instruction instruction) {
    (loops_ == &code_.loops ? code_.cost_ns : code_.preparation_cost_ns) +=
        estimate_cost_ns(instruction, loops_->back().row_count);
    code_.instructions.push_back(std::move(instruction));
    ++loops_->back().end;
  }

  void emit_task(std::size_t id) {
    Task& task = tasks_[id];
    if (task.form == Form::Input) return;
    if (task.form == Form::View) {
      task.operand = tasks_[task.inputs[0]].operand;
      task.operand.offset += task.offset;
      return;
    }
    if (task.form == Form::Concat) {
      Program::MemoryOperand out = task.operand = allocate_scratch(task.row_count);
      for (std::size_t k = 0; k < task.inputs.size(); out.offset += task.sizes[k++]) {
        const Task& input = tasks_[task.inputs[k]];
        if (task.sizes[k] == 0) continue;
        append_instruction({.code = input.row_count == 1 ? Code::Fill : Code::Copy,
                            .count = task.sizes[k],
                            .out = out,
                            .in = {input.operand}});
      }
      return;
    }
    Program::Instruction instruction = std::move(task.instruction);
    task.instruction.code = instruction.code;
    for (std::size_t k = 0; k < task.inputs.size(); ++k) {
      const std::size_t input = task.inputs[k];
      const bool uses_batch_buffer = tasks_[input].form == Form::Row && !task_info_[input].is_materialised;
      instruction.in.push_back(tasks_[input].operand);
      instruction.in.back().advances = reads_by_row(id, k) && !uses_batch_buffer;
      if (--task_info_[input].use_count == 0 && uses_batch_buffer) free_buffers_.push_back(tasks_[input].operand);
    }
    const bool uses_batch_buffer = task.form == Form::Row && !task_info_[id].is_materialised;
    instruction.out = task.operand = uses_batch_buffer ? acquire_batch_buffer() : allocate_scratch(task.row_count);
    instruction.out.advances = task.form == Form::Row && !uses_batch_buffer;
    append_instruction(std::move(instruction));
  }

  TaskGraph lowered_;
  std::vector<Task>& tasks_;
  std::vector<TaskInfo> task_info_;
  Program::CompiledCode code_;
  std::vector<Program::Loop>* loops_ = nullptr;
  std::vector<Program::MemoryOperand> free_buffers_;
};

Program::Program(const std::vector<Column>& outputs, const IndexList& varying_elements)
    : code_(std::make_shared<const CompiledCode>(Compiler(lower_to_tasks(outputs, varying_elements)).compile())) {}

}  // namespace conjux
