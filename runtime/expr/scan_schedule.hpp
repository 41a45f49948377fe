// The body of a Scan, compiled to scalar instructions in dependency order.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "runtime/expr/expr.hpp"

namespace conjux {

// Values live in numbered slots: the rows of every input, then one result for each instruction.
struct ScanSchedule {
  enum class Code : std::uint8_t {
    Apply,       // op(operands...)
    Literal,     // literals[operands[0]]
    Lookup,      // at index operands[0], in the constant table of operands[2] slots from operands[1]
    Call,        // functions[operands[2]] on the operands[1] slots listed from call_operands[operands[0]]
    CallResult,  // a further result of the Call in slot operands[0]
  };
  struct Instruction {
    Code code = Code::Apply;
    Op op = Op::Add;
    std::array<Position, 3> operands{};
  };

  std::vector<Position> input_starts;  // the first slot of each input, then that of the instructions
  std::vector<Instruction> instructions;
  std::vector<double> literals;
  std::vector<std::shared_ptr<const BlockFunction>> functions;
  std::vector<Position> call_operands;
  std::size_t max_call_operands = 0;
  IndexList outputs;           // the slot of each row
  std::size_t step_count = 0;  // the length of the longest chain of rows that read one another

  [[nodiscard]] std::size_t get_input_slot_count() const { return input_starts.back(); }
  [[nodiscard]] std::size_t get_slot_count() const { return get_input_slot_count() + instructions.size(); }
  // The slots that `instruction` reads, apart from a constant table.
  [[nodiscard]] std::span<const Position> get_operands(const Instruction& instruction) const;
};

// In `body`, placeholder 0 is the result and placeholder k + 1 is input k. Returns nullopt if a row depends on itself.
std::optional<ScanSchedule> schedule_scan(const Expr& body, std::size_t row_count,
                                          std::span<const std::size_t> input_sizes);

// A function of the inputs whose output starts with the value of every slot.
BlockFunction make_scan_function(std::shared_ptr<const ScanSchedule> schedule);

}  // namespace conjux
