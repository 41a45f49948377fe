// The batch evaluator: expressions are compiled once, then run by each chain in its own scratch memory.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "runtime/expr/expr.hpp"
#include "runtime/expr/rows.hpp"
#include "runtime/math/kernels.hpp"

namespace conjux {

class Random;

// Zero-initialised doubles, aligned and padded for the SIMD kernels. Untouched pages are never committed.
class Buffer {
 public:
  explicit Buffer(std::size_t size = 0);
  Buffer(const Buffer& other) : Buffer(other.size_) { *this = other; }
  Buffer(Buffer&&) = default;
  // Copies the values in place: evaluators point into a buffer. The sizes must match.
  Buffer& operator=(const Buffer& other);
  ~Buffer() = default;

  [[nodiscard]] double* data() const { return data_; }
  [[nodiscard]] std::size_t size() const { return size_; }
  double& operator[](std::size_t i) const { return data_[i]; }

 private:
  std::unique_ptr<void, void (*)(void*)> memory_;
  double* data_;
  std::size_t size_;
};

// The value of every latent element, followed by the elements that updates reserve.
using State = Buffer;

void store_elements(std::span<const double> values, const IndexList& elements, State& state);
void load_elements(const State& state, const IndexList& elements, std::span<double> values);

class Program {
 public:
  static constexpr std::size_t kBatchRows = 256;

  enum class Code : std::uint8_t {
    // On one value. The most frequent operations avoid the indirect call.
    Add,
    Sub,
    Mul,
    Div,
    Neg,
    Square,
    MulAdd,
    Scalar,
    // On full columns
    Fill,
    Copy,
    Block,
    // On a batch of rows
    Map,
    Gather,
    Lookup,
    UniformDraw,
    Sum,
    Dot,
    Scatter,
    SumRuns,  // a Scatter by Add; `indices` holds each row's group, then the row at which its run ends
  };

  struct MemoryOperand {
    enum class Space : std::uint8_t { Scratch, State, Constant };
    Space space = Space::Scratch;
    std::size_t offset = 0;
    const double* constant = nullptr;
    bool advances = false;  // from batch to batch
  };

  struct Instruction {
    Code code = Code::Copy;
    Op op = Op::Add;
    unsigned scalar_operands = 0;
    std::size_t count = 1;
    MemoryOperand out;
    std::vector<MemoryOperand> in;
    std::shared_ptr<const std::vector<Position>> indices;
    std::shared_ptr<const BlockFunction> block_function;
  };

  // Instructions that run once, or once for each batch of `row_count`.
  struct Loop {
    std::size_t begin = 0;
    std::size_t end = 0;
    std::size_t row_count = 0;  // 0 for straight-line code
  };

  Program() = default;
  // If `varying_elements` is not empty, nodes that depend on none of them are computed only by Evaluator::prepare.
  explicit Program(const std::vector<Column>& outputs, const IndexList& varying_elements = {});

  // The estimated cost of one run in nanoseconds; the same on every machine.
  [[nodiscard]] double get_cost_ns() const { return code_ ? code_->cost_ns : 0; }
  [[nodiscard]] double get_preparation_cost_ns() const { return code_ ? code_->preparation_cost_ns : 0; }

  [[nodiscard]] std::size_t get_scratch_size() const { return code_ ? code_->scratch_size : 0; }

 private:
  friend class Evaluator;
  friend class Compiler;

  struct CompiledCode {
    std::vector<Instruction> instructions;
    std::vector<Loop> preparation_loops;
    std::vector<Loop> loops;
    std::vector<std::pair<MemoryOperand, std::size_t>> outputs;
    std::vector<Expr> constants;
    std::size_t scratch_size = 0;
    double cost_ns = 0;
    double preparation_cost_ns = 0;
  };
  std::shared_ptr<const CompiledCode> code_;
};

class Evaluator {
 public:
  // `state` must outlive the evaluator. So must `random`, if the program makes uniform draws, and `shared_scratch`,
  // which replaces the evaluator's own scratch memory.
  Evaluator(Program program, const State& state, Random* random = nullptr, const Buffer* shared_scratch = nullptr);

  void prepare() { run_loops(program_.code_->preparation_loops); }
  void run() { run_loops(program_.code_->loops); }

  // Valid until the next run or change of state; an output may point into the state itself.
  std::span<const double> operator[](std::size_t output) const { return outputs_[output]; }

 private:
  struct Step {
    Program::Code code;
    Op op;
    std::uint8_t advances;  // a bit for each operand, then one for the result
    double* out;
    std::array<const double*, 3> in;
    Kernel kernel;
    ScalarFunction scalar;
    const Position* indices;
    std::size_t count;
  };

  void run_loops(const std::vector<Program::Loop>& loops);
  void run_straight_line(const Program::Loop& loop);
  void run_batch(const Step& step, std::size_t first_row, std::size_t row_count);
  void run_blocks(const Step& step);
  [[nodiscard]] double* resolve_operand(const Program::MemoryOperand& operand) const;

  Program program_;
  double* state_;
  Random* random_;
  std::unique_ptr<Buffer> scratch_;  // the steps point into it, so an evaluator can be moved but not copied
  double* memory_;
  std::vector<Step> steps_;
  std::vector<std::span<const double>> outputs_;
  std::vector<const double*> block_inputs_;
};

// Compiles and runs in one call, for expressions that are evaluated once.
std::vector<double> evaluate(const Column& column, const State& state);
inline double evaluate(const Expr& scalar, const State& state) { return evaluate(Column{scalar, 1}, state)[0]; }

}  // namespace conjux
