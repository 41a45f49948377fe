// Independent draws of one element from a tabulated density.
#pragma once

#include <utility>
#include <vector>

#include "runtime/distributions/density_extrema.hpp"
#include "runtime/mcmc/update.hpp"

namespace conjux {

// From values and their probabilities.
KernelFactory make_table_kernel_factory(const std::vector<std::pair<double, double>>& table, Position element);

// Rejection sampling under a piecewise-constant envelope, refined from the quadrature `nodes` until it is tight.
// `density` is `univariate` compiled as a program of the element. Empty unless the envelope and the squeeze agree with
// `log_mass`.
KernelFactory make_rejection_kernel_factory(const UnivariateDensity& univariate,
                                            const std::vector<std::pair<double, double>>& nodes, double log_mass,
                                            const Program& density, Position element);

}  // namespace conjux
