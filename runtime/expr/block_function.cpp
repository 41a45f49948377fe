#include "runtime/expr/block_function.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "runtime/expr/rows.hpp"

namespace conjux {

Expr apply_blockwise(std::shared_ptr<const BlockFunction> block_function, std::vector<Expr> args, std::size_t count) {
  const std::size_t output_size = block_function->output_size;
  if (count > 1 && std::all_of(args.begin(), args.end(), std::mem_fn(&Expr::is_uniform))) {
    return take(apply_blockwise(std::move(block_function), std::move(args), 1),
                IndexList::make_tiled(output_size, count));
  }
  Expr node =
      intern({.kind = Kind::Block, .row_count = count * output_size, .args = args, .block_function = block_function});
  if (!std::all_of(args.begin(), args.end(), std::mem_fn(&Expr::is_constant))) return node;
  return make_folded_constant(evaluate_blocks(*block_function, args, count), node);
}

std::vector<double> evaluate_blocks(const BlockFunction& block_function, std::span<const Expr> args,
                                    std::size_t count) {
  const std::size_t output_size = block_function.output_size;
  std::vector<std::vector<double>> blocks(args.size());
  std::vector<const double*> inputs(args.size());
  std::vector<double> values(count * output_size);
  for (std::size_t block = 0; block < count; ++block) {
    for (std::size_t k = 0; k < args.size(); ++k) {
      const std::size_t size = block_function.input_sizes[k];
      blocks[k].resize(size);
      for (std::size_t i = 0; i < size; ++i) blocks[k][i] = args[k].at(block * size + i);
      inputs[k] = blocks[k].data();
    }
    block_function.run(inputs, &values[block * output_size]);
  }
  return values;
}

double estimate_block_cost_ns(const BlockFunction& block_function) {
  const auto& sizes = block_function.input_sizes;
  return block_function.cost_ns > 0 ? block_function.cost_ns
                                    : 50 + 5 * std::accumulate(sizes.begin(), sizes.end(), 0.0);
}

Expr slice_argument_gradient(const Expr& gradient, const Expr& node, std::size_t argument) {
  const auto sizes = std::span(node->block_function->input_sizes).first(argument + 1);
  return gather(gradient,
                IndexList::make_strided(std::accumulate(sizes.begin(), sizes.end() - 1, std::size_t{0}), sizes.back()));
}

Expr make_scalar_call(std::string name, const void* identity, std::function<double(std::span<const double>)> function,
                      std::vector<Expr> args) {
  std::size_t row_count = 1;
  for (const Expr& arg : args) row_count = std::max(row_count, arg->row_count);
  const auto run = [function = std::move(function)](std::span<const double* const> inputs, double* output) {
    std::array<double, 8> stack_buffer;  // avoids an allocation in the common case
    std::vector<double> heap_buffer(inputs.size() > stack_buffer.size() ? inputs.size() : 0);
    double* values = heap_buffer.empty() ? stack_buffer.data() : heap_buffer.data();
    std::transform(inputs.begin(), inputs.end(), values, [](const double* input) { return *input; });
    *output = function({values, inputs.size()});
  };
  auto block_function = std::make_shared<const BlockFunction>(
      BlockFunction{std::move(name), identity, std::vector<std::size_t>(args.size(), 1), 1, run});
  return apply_blockwise(std::move(block_function), std::move(args), row_count);
}

}  // namespace conjux
