#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <new>

#include "runtime/expr/block_function.hpp"
#include "runtime/expr/program.hpp"
#include "runtime/math/random.hpp"

namespace conjux {
namespace {

using Code = Program::Code;

double multiply(double a, double b) {
  const double product = a * b;
  return std::isnan(product) && (a == 0 || b == 0) ? 0 : product;
}

void scatter(Op op, double* out, const double* values, const Position* groups, std::size_t row_count) {
  if (op != Op::Add) {
    const double sign = op == Op::Max ? 1 : -1;
    for (std::size_t i = 0; i < row_count; ++i) {
      double& extremum = out[groups[i]];
      if (sign * values[i] > sign * extremum || std::isnan(values[i])) extremum = values[i];
    }
    return;
  }
  // Groups often come in runs: interleaving four ranges of rows breaks the dependency chain on one output element.
  const std::size_t quarter = row_count / 4;
  for (std::size_t i = 0; i < quarter; ++i) {
    for (std::size_t part = 0; part < 4; ++part) out[groups[part * quarter + i]] += values[part * quarter + i];
  }
  for (std::size_t i = 4 * quarter; i < row_count; ++i) out[groups[i]] += values[i];
}

void sum_runs(double* out, const double* values, const Position* runs, std::size_t first, std::size_t row_count) {
  for (std::size_t i = 0; i < row_count;) {
    const Position* run = runs + 2 * (first + i);
    const std::size_t end = std::min(run[1] - first, row_count);
    out[run[0]] += sum(values + i, end - i);
    i = end;
  }
}

void look_up_rows(double* out, const double* indices, const double* table, std::size_t size, std::size_t row_count) {
  for (std::size_t i = 0; i < row_count; ++i) {
    const double index = indices[i];
    const auto integer_index = index >= 0 && index < static_cast<double>(size) ? static_cast<std::ptrdiff_t>(index) : 0;
    out[i] = static_cast<double>(integer_index) == index ? table[integer_index] : kNaN;
  }
}

}  // namespace

Buffer::Buffer(std::size_t size) : memory_(std::calloc(size + 2 * kLanes, sizeof(double)), std::free), size_(size) {
  if (!memory_) throw std::bad_alloc();
  void* start = memory_.get();
  std::size_t space = (size + 2 * kLanes) * sizeof(double);
  data_ = static_cast<double*>(std::align(kLanes * sizeof(double), sizeof(double), start, space));
}

Buffer& Buffer::operator=(const Buffer& other) {
  if (this != &other) std::copy_n(other.data_, std::min(size_, other.size_), data_);
  return *this;
}

void store_elements(std::span<const double> values, const IndexList& elements, State& state) {
  if (elements.is_contiguous()) {
    std::copy_n(values.data(), elements.size(), &state[elements[0]]);
    return;
  }
  for (std::size_t i = 0; i < elements.size(); ++i) state[elements[i]] = values[i];
}

void load_elements(const State& state, const IndexList& elements, std::span<double> values) {
  for (std::size_t i = 0; i < elements.size(); ++i) values[i] = state[elements[i]];
}

Evaluator::Evaluator(Program program, const State& state, Random* random, const Buffer* shared_scratch)
    : program_(program.code_ ? std::move(program) : Program(std::vector<Column>{})),
      state_(state.data()),
      random_(random),
      scratch_(shared_scratch != nullptr ? nullptr : std::make_unique<Buffer>(program_.get_scratch_size())),
      memory_(shared_scratch != nullptr ? shared_scratch->data() : scratch_->data()) {
  steps_.reserve(program_.code_->instructions.size());
  for (const Program::Instruction& instruction : program_.code_->instructions) {
    Step step{.code = instruction.code,
              .op = instruction.op,
              .out = resolve_operand(instruction.out),
              .count = instruction.count};
    step.in.fill(step.out);
    for (std::size_t k = 0; k < std::min(step.in.size(), instruction.in.size()); ++k) {
      step.in[k] = resolve_operand(instruction.in[k]);
      step.advances |= static_cast<unsigned>(instruction.in[k].advances) << k;
    }
    step.advances |= static_cast<unsigned>(instruction.out.advances) << 3U;
    if (step.code == Code::Map) step.kernel = get_kernel(step.op, instruction.scalar_operands);
    if (step.code == Code::Scalar) step.scalar = get_scalar_function(step.op);
    if (instruction.indices) step.indices = instruction.indices->data();
    steps_.push_back(step);
  }
  for (const auto& [operand, size] : program_.code_->outputs) outputs_.emplace_back(resolve_operand(operand), size);
}

double* Evaluator::resolve_operand(const Program::MemoryOperand& operand) const {
  using Space = Program::MemoryOperand::Space;
  if (operand.space == Space::Constant) return const_cast<double*>(operand.constant) + operand.offset;  // never written
  return (operand.space == Space::State ? state_ : memory_) + operand.offset;
}

inline void Evaluator::run_batch(const Step& step, std::size_t first_row, std::size_t row_count) {
  const auto get_offset = [&](unsigned operand) { return first_row * ((step.advances >> operand) & 1U); };
  double* out = step.out + get_offset(3);
  const double* a = step.in[0] + get_offset(0);
  const double* b = step.in[1] + get_offset(1);
  if (step.code == Code::Map) {
    step.kernel(out, a, b, step.in[2] + get_offset(2), row_count);
    return;
  }
  switch (step.code) {
    case Code::Gather:
      gather(out, a, step.indices + first_row, row_count);
      break;
    case Code::Lookup:
      look_up_rows(out, a, b, step.count, row_count);
      break;
    case Code::UniformDraw:
      random_->fill_uniform({out, row_count});
      break;
    case Code::Sum:
      *out = (first_row == 0 ? 0 : *out) + sum(a, row_count);
      break;
    case Code::Dot:
      *out = (first_row == 0 ? 0 : *out) + dot(a, b, row_count);
      break;
    case Code::SumRuns:
      if (first_row == 0) std::fill_n(out, step.count, 0);
      sum_runs(out, a, step.indices, first_row, row_count);
      break;
    default:
      if (first_row == 0) std::fill_n(out, step.count, get_identity_element(step.op));
      scatter(step.op, out, a, step.indices + first_row, row_count);
  }
}

void Evaluator::run_blocks(const Step& step) {
  const Program::Instruction& instruction = program_.code_->instructions[&step - steps_.data()];
  const BlockFunction& block_function = *instruction.block_function;
  block_inputs_.resize(instruction.in.size());
  for (std::size_t block = 0; block < step.count; ++block) {
    for (std::size_t k = 0; k < block_inputs_.size(); ++k) {
      block_inputs_[k] = resolve_operand(instruction.in[k]) + block * block_function.input_sizes[k];
    }
    block_function.run(block_inputs_, step.out + block * block_function.output_size);
  }
}

inline void Evaluator::run_straight_line(const Program::Loop& loop) {
  const Step* const end = steps_.data() + loop.end;
  for (const Step* step = steps_.data() + loop.begin; step != end; ++step) {
    const auto& [a, b, c] = step->in;
    switch (step->code) {
      case Code::Add:
        *step->out = *a + *b;
        break;
      case Code::Sub:
        *step->out = *a - *b;
        break;
      case Code::Mul:
        *step->out = multiply(*a, *b);
        break;
      case Code::Div:
        *step->out = *a / *b;
        break;
      case Code::Neg:
        *step->out = -*a;
        break;
      case Code::Square:
        *step->out = *a * *a;
        break;
      case Code::MulAdd:
        *step->out = multiply(*a, *b) + *c;
        break;
      case Code::Scalar:
        *step->out = step->scalar(*a, *b, *c);
        break;
      case Code::Fill:
        *step->out = *a;
        if (step->count > 1) std::fill_n(step->out, step->count, *a);
        break;
      case Code::Copy:
        std::copy_n(a, step->count, step->out);
        break;
      case Code::Block:
        run_blocks(*step);
        break;
      default:
        run_batch(*step, 0, 1);
    }
  }
}

void Evaluator::run_loops(const std::vector<Program::Loop>& loops) {
  for (const Program::Loop& loop : loops) {
    if (loop.row_count == 0) run_straight_line(loop);
    for (std::size_t first = 0; first < loop.row_count; first += Program::kBatchRows) {
      const std::size_t row_count = std::min(Program::kBatchRows, loop.row_count - first);
      for (std::size_t i = loop.begin; i < loop.end; ++i) run_batch(steps_[i], first, row_count);
    }
  }
}

std::vector<double> evaluate(const Column& column, const State& state) {
  Evaluator evaluator(Program({column}), state);
  evaluator.run();
  return {evaluator[0].begin(), evaluator[0].end()};
}

}  // namespace conjux
