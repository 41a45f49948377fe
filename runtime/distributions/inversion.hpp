// Quantiles from a distribution function.
#pragma once

#include <functional>

#include "runtime/distributions/density_extrema.hpp"
#include "runtime/distributions/family.hpp"

namespace conjux {

// The smallest x whose log_cdf(x) reaches `target`. `density` must be normalised; the search starts from
// `initial_guess`.
double invert_cdf(const UnivariateDensity& density, const std::function<double(double)>& log_cdf, Tail tail,
                  double target, double initial_guess);

}  // namespace conjux
