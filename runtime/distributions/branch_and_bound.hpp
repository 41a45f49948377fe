// Partitions the support of a density into intervals that cannot hide a mode.
#pragma once

#include <span>
#include <vector>

#include "runtime/distributions/density_extrema.hpp"

namespace conjux {

struct DensityPoint {
  double x;
  double log_density;  // never NaN
};

struct DensityPartition {
  // Ascending. Between neighbours the density is monotone or nearly constant, or its mass is negligible.
  std::vector<DensityPoint> points;
  std::vector<double> discontinuities;  // the ends of a short interval around each
  bool is_complete = false;
};

// `density` must have an enclosure. `scanned_points`, ascending, give a first estimate of its mass.
DensityPartition partition_by_bounds(const UnivariateDensity& density, std::span<const DensityPoint> scanned_points);

}  // namespace conjux
