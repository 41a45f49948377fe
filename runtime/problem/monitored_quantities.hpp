// The scalars that a run reports.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "runtime/analysis/dependency_graph.hpp"
#include "runtime/types/draws.hpp"

namespace conjux {

inline constexpr std::string_view kDeviance = "deviance";

struct MonitoredQuantities {
  std::vector<DrawColumn> columns;
  std::vector<Column> values;      // concatenated, one value per column
  std::vector<Position> elements;  // the state element of each column; `kInvalidIndex` if it is derived
  std::vector<std::string> notes;
};

// `names` are variables, elements such as "mu[2]", or "deviance". If empty, selects all unobserved variables except
// arrays of more than `max_elements` elements. `also_monitor` adds whole variables. Throws Error.
MonitoredQuantities select_quantities(const Model& model, const DependencyGraph& dependency_graph,
                                      std::span<const std::string> names, std::size_t max_elements,
                                      std::span<const std::string> also_monitor = {});

// Adds the deviance if it is absent. Returns its column index.
std::size_t add_deviance(const Model& model, MonitoredQuantities& quantities);

}  // namespace conjux
