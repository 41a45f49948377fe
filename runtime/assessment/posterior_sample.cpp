#include "runtime/assessment/posterior_sample.hpp"

#include <algorithm>

#include "lang/error.hpp"
#include "runtime/inference/infer.hpp"

namespace conjux {

// Each variable is restricted to its requested elements, and then monitored in full.
PosteriorSample::PosteriorSample(Model model, const IndexList& elements, const InferenceOptions& options)
    : column_lookup_(elements) {
  if (elements.empty()) return;
  OutputRequest request{.needs_draws = true};
  for (std::size_t first = 0, end = 0; first < elements.size(); first = end) {
    Variable& variable = model.variables[&model.get_variable_at(elements[first]) - model.variables.data()];
    const Position end_address = variable.address + static_cast<Position>(get_shape_size(variable.shape));
    while (end < elements.size() && elements[end] < end_address) ++end;
    const IndexList variable_elements = elements.take(IndexList::make_strided(first, end - first));
    variable.defined = {make_load(variable_elements), variable_elements.add_offset(-variable.address)};
    request.monitors.names.push_back(variable.name);
  }
  model.estimates.clear();
  posterior_ = run_inference(model, options, request);
  require_running(options.problem.cancellation);
}

void PosteriorSample::restore_draw(std::size_t chain, std::size_t iteration, const IndexList& elements,
                                   State& state) const {
  const Draws& draws = posterior_.draws;
  const double* row = &draws.chains[chain][iteration * draws.columns.size()];
  for (std::size_t i = 0; i < elements.size(); ++i) state[elements[i]] = row[column_lookup_(elements[i])];
}

void require_running(const Cancellation& cancellation) {
  if (cancellation.is_requested()) throw Error("the comparison was stopped before it was complete");
}

}  // namespace conjux
