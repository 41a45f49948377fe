// Draws from the prior and the prior predictive.
#pragma once

#include <cstdint>

#include "runtime/model/model.hpp"
#include "runtime/problem/problem.hpp"
#include "runtime/sampling/chain_options.hpp"

namespace conjux {

// For a model bound with Binding::Prior. By default every variable is recorded, with 1,000 draws per chain.
Draws simulate(const Model& model, const MonitorOptions& monitors, const ProblemOptions& problem_options,
               const ChainOptions& options, const DrawStream& stream);

// One draw of everything that the model defines, as data.
DataSet simulate_data(const Model& model, std::uint64_t seed);

}  // namespace conjux
