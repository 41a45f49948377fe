// The first phase of compilation: lowers an expression graph to a list of instruction-level tasks.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "runtime/expr/program.hpp"

namespace conjux {

struct Task {
  enum class Form : std::uint8_t {
    Input,      // a constant or elements of the state, at `operand`
    View,       // rows of inputs[0] from `offset` on
    Concat,     // the inputs concatenated, `sizes` rows each
    Single,     // one instruction, run once
    Row,        // one instruction in a loop, with a result for each row
    Reduction,  // one instruction in a loop, whose result is ready after it
  };
  Form form = Form::Input;
  Program::Instruction instruction;
  std::vector<std::size_t> inputs;
  std::vector<std::size_t> sizes;
  std::size_t row_count = 1;
  std::size_t loop_row_count = 0;
  std::size_t offset = 0;
  Program::MemoryOperand operand;
  bool is_varying = false;  // between Evaluator::prepare and Evaluator::run
};

// Inputs come before the tasks that use them. Some tasks may be unused.
struct TaskGraph {
  std::vector<Task> tasks;
  std::vector<std::size_t> outputs;
  std::vector<Expr> constants;
};

TaskGraph lower_to_tasks(const std::vector<Column>& outputs, const IndexList& varying_elements);

}  // namespace conjux
