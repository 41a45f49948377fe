// Integrals and sums of a density, in logarithms so that no tail underflows.
#pragma once

#include <span>
#include <utility>
#include <vector>

#include "runtime/distributions/density_extrema.hpp"
#include "runtime/distributions/family.hpp"

namespace conjux {

class Quadrature {
 public:
  // `hints` are points near which the density may vary sharply, such as the values of the arguments.
  Quadrature(UnivariateDensity density, std::span<const double> hints);

  [[nodiscard]] double get_log_mass() const { return log_mass_; }  // +inf if it diverges
  // Whether no mode can have been missed.
  [[nodiscard]] bool is_verified() const { return extrema_.is_verified; }
  // The log probability of `tail`, for lower <= x < upper.
  [[nodiscard]] double log_cdf(double x, Tail tail) const;
  // An interval that contains the point whose `tail` has `log_probability`.
  [[nodiscard]] std::pair<double, double> bracket_quantile(double log_probability, Tail tail) const;

  // Ascending quadrature nodes with their weights, for the expectation of a smooth function. Empty if more than
  // `max_count` nodes are needed.
  [[nodiscard]] std::vector<std::pair<double, double>> compute_nodes(std::size_t max_count) const;

  // NaN where they do not exist.
  [[nodiscard]] double compute_mean() const;
  [[nodiscard]] double compute_variance() const;
  [[nodiscard]] double compute_mode() const;

 private:
  // Where two panels meet, with the log mass on each side.
  struct PanelBoundary {
    double x;
    double log_mass_below;
    double log_mass_above;
  };

  // The contributions to the expectation of |x - centre|^power from below and above `centre`.
  [[nodiscard]] std::pair<double, double> compute_partial_moments(double centre, int power) const;

  UnivariateDensity density_;
  DensityExtrema extrema_;
  std::vector<PanelBoundary> boundaries_;
  double log_mass_;
};

}  // namespace conjux
