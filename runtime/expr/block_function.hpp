// Functions that the elementwise operations cannot express, such as a matrix inverse, as graph nodes.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runtime/expr/expr.hpp"

namespace conjux {

struct BlockFunction {
  std::string name;
  const void* identity = nullptr;        // distinguishes functions with the same name
  std::vector<std::size_t> input_sizes;  // values in one block of each argument
  std::size_t output_size = 1;
  // Evaluates one block. Called concurrently; returns NaN for invalid input and does not throw.
  std::function<void(std::span<const double* const> inputs, double* output)> run;
  // The adjoint of an argument, given the node and its adjoint. If unset, a function of scalars is differentiated by
  // finite differences, and any other is treated as having zero derivative.
  std::function<Expr(const Expr& node, const Expr& adjoint, std::size_t argument)> adjoint;
  bool is_opaque = false;  // no adjoint, but a non-zero derivative
  double cost_ns = 0;      // estimate per block; 0 to derive it from the input sizes

  friend bool operator==(const BlockFunction& a, const BlockFunction& b) {
    return a.name == b.name && a.identity == b.identity && a.input_sizes == b.input_sizes &&
           a.output_size == b.output_size;
  }
};

// `block_function` on `count` blocks of the arguments.
Expr apply_blockwise(std::shared_ptr<const BlockFunction> block_function, std::vector<Expr> args, std::size_t count);

// The outputs of `count` blocks of constant arguments.
std::vector<double> evaluate_blocks(const BlockFunction& block_function, std::span<const Expr> args, std::size_t count);
double estimate_block_cost_ns(const BlockFunction& block_function);

// A function of scalars, applied in each row.
Expr make_scalar_call(std::string name, const void* identity, std::function<double(std::span<const double>)> function,
                      std::vector<Expr> args);

// The part of `gradient` for one argument; `gradient` concatenates all arguments of a single-block node.
Expr slice_argument_gradient(const Expr& gradient, const Expr& node, std::size_t argument);

inline std::size_t count_blocks(const Expr& node) { return node->row_count / node->block_function->output_size; }

}  // namespace conjux
