// Finds the local extrema of a log density.
#pragma once

#include <functional>
#include <span>
#include <vector>

namespace conjux {

class EnclosureEvaluator;

struct UnivariateDensity {
  std::function<double(double)> log_density;  // may be NaN where it is not defined
  double lower = 0;
  double upper = 0;
  bool is_discrete = false;                 // if so, it is evaluated at integers only
  EnclosureEvaluator* enclosure = nullptr;  // bounds on `log_density`, if it has any; used only to find the extrema
};

struct DensityExtrema {
  std::vector<double> knots;    // ascending, at least one; the density is monotone between them
  double centre = 0;            // a knot in the bulk of the mass
  double mode = 0;              // NaN unless the global maximum is unique
  double log_plateau_mass = 0;  // log mass of the points whose density equals that of the mode
  bool is_verified = false;     // whether bounds on the density exclude any other mode with non-negligible mass
};

// Scans every scale around zero, the bounds and `hints`, so a single mode is found however narrow or distant it is.
// With an enclosure, branch and bound finds the other modes.
DensityExtrema find_extrema(const UnivariateDensity& density, std::span<const double> hints);

}  // namespace conjux
