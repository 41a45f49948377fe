#include "runtime/sampling/simulate.hpp"

#include "runtime/sampling/chains.hpp"

namespace conjux {
namespace {

Draws generate_forward_draws(const Model& model, const DependencyGraph& graph, const MonitoredQuantities& quantities,
                             const ProblemOptions& problem_options, const ChainOptions& options,
                             const DrawStream& stream) {
  const OutputPlan output_plan =
      make_output_plan(model, graph, std::vector<bool>(model.element_count), quantities.values);
  const Plan empty_plan;
  ChainGroup chains(empty_plan, output_plan, quantities.columns, model.element_count, problem_options.seed,
                    options.make_independent(kDefaultChainTuning.output_draw_count), stream);
  chains.advance(problem_options.cancellation);
  return std::move(chains.get_draws());
}

}  // namespace

Draws simulate(const Model& model, const MonitorOptions& monitors, const ProblemOptions& problem_options,
               const ChainOptions& options, const DrawStream& stream) {
  const DependencyGraph graph(model);
  return generate_forward_draws(
      model, graph, select_quantities(model, graph, monitors.names, std::numeric_limits<std::size_t>::max()),
      problem_options, options, stream);
}

DataSet simulate_data(const Model& model, std::uint64_t seed) {
  const DependencyGraph graph(model);
  MonitoredQuantities all_quantities;
  for (const Variable& variable : model.variables) {
    if (!variable.defined.indices.empty())
      all_quantities.values.push_back({variable.defined.values, variable.defined.indices.size()});
  }
  const Draws draws = generate_forward_draws(model, graph, all_quantities, {.seed = seed},
                                             {.only_chain = kFirstAuxiliaryStream / 2, .draw_count = 1}, {});
  DataSet data;
  auto next = draws.chains[0].begin();
  for (const Variable& variable : model.variables) {
    DataArray& array =
        data[variable.name] = {variable.shape, std::vector<double>(get_shape_size(variable.shape), kNaN)};
    for (std::size_t i = 0; i < variable.defined.indices.size(); ++i)
      array.values[variable.defined.indices[i]] = *next++;
  }
  return data;
}

}  // namespace conjux
