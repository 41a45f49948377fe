// A latent shape is rarely large enough to need the stable forms of the log densities, which are slower. So a run
// starts with the usual forms, and restarts if a draw shows that it needs the others.
#pragma once

#include "runtime/inference/solution.hpp"

namespace conjux {

struct LargeShapeReached {};

// Makes the output throw LargeShapeReached, unless the stable forms are in use or would change nothing.
void add_large_shape_monitor(const Problem& problem, OutputPlan& output_plan);
// The same test on one draw from an exact solution.
void check_for_large_shape(const Problem& problem, const Solution& solution);

Model select_stable_densities(Model model);

}  // namespace conjux
