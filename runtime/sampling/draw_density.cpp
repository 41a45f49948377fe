#include "runtime/sampling/draw_density.hpp"

namespace conjux {
namespace {

constexpr std::uint64_t kFirstDensityStream = std::uint64_t{1} << 62U;  // above the streams of every pilot run

}  // namespace

DrawDensity::DrawDensity(const Problem& problem, const Plan& plan, const OutputPlan& output_plan)
    : log_density({{sum_merged_factors(problem.joint.factors), 1}}) {
  std::vector<bool> is_drawn(problem.state_allocator.end);
  for (const Update& update : output_plan.collapsed_updates) {
    for (std::size_t i = 0; i < update.elements.size(); ++i) is_drawn[update.elements[i]] = true;
  }
  std::vector<Factor> factors = problem.joint.factors;
  for (const Update& update : plan.collapsed_updates) {
    const IndexList indices =
        IndexList::find_all(update.elements.size(), [&](std::size_t i) { return !is_drawn[update.elements[i]]; });
    if (indices.empty()) continue;
    collapsed_updates.push_back(indices.size() < update.elements.size() ? update.make_subset_update(indices) : update);
    factors.append_range(update.factors);
  }
  input_elements = find_read_elements(factors);
}

DrawDensityEvaluator::DrawDensityEvaluator(const DrawDensity& density, std::size_t element_count, std::uint64_t seed,
                                           std::uint64_t stream)
    : density_(density),
      chain_(element_count, seed, kFirstDensityStream + stream),
      log_density_(density.log_density, chain_.state) {}

double DrawDensityEvaluator::compute_log_density(const State& state) {
  const IndexList& inputs = density_.input_elements;
  for (std::size_t i = 0; i < inputs.size(); ++i) chain_.state[inputs[i]] = state[inputs[i]];
  // A kernel may read the state when it is constructed.
  while (kernels_.size() < density_.collapsed_updates.size())
    kernels_.push_back(density_.collapsed_updates[kernels_.size()].make_kernel(chain_));
  for (const auto& kernel : kernels_) kernel->run_step();
  log_density_.run();
  return log_density_[0][0];
}

void compute_log_densities(const Problem& problem, const Draws& draws, SamplerStats& stats) {
  const std::vector<Position>& elements = problem.quantities.elements;
  std::vector<bool> is_monitored(problem.state_allocator.end);
  for (const Position element : elements) {
    if (element != kInvalidIndex) is_monitored[element] = true;
  }
  const IndexList inputs = find_read_elements(problem.joint.factors);
  const bool is_computable =
      IndexList::find_all(inputs.size(), [&](std::size_t i) { return !is_monitored[inputs[i]]; }).empty();
  State state(problem.state_allocator.end);
  Evaluator log_density(Program({{is_computable ? sum_merged_factors(problem.joint.factors) : Expr(kNaN), 1}}), state);
  stats = {};
  for (const std::vector<double>& chain : draws.chains) {
    std::vector<TransitionStats>& chain_stats = stats.chains.emplace_back();
    for (std::size_t row = 0; row < draws.get_iteration_count(); ++row) {
      for (std::size_t column = 0; column < elements.size(); ++column) {
        if (elements[column] != kInvalidIndex) state[elements[column]] = chain[row * elements.size() + column];
      }
      log_density.run();
      chain_stats.push_back({.log_density = log_density[0][0]});
    }
  }
}

}  // namespace conjux
