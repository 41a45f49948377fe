#include "runtime/distributions/density_extrema.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "runtime/distributions/branch_and_bound.hpp"
#include "runtime/expr/expr.hpp"

namespace conjux {
namespace {

DensityPoint evaluate_point(const UnivariateDensity& density, double x) {
  if (density.is_discrete) x = std::round(x);
  const double log_density = density.log_density(x);
  return {x, std::isnan(log_density) ? -kInfinity : log_density};
}

// Whether `a` exceeds `b` by more than rounding error.
bool has_higher_density(const DensityPoint& a, const DensityPoint& b) {
  if (std::isinf(a.log_density) || std::isinf(b.log_density)) return a.log_density > b.log_density;
  return a.log_density - b.log_density > 1e-10 * (1 + std::abs(a.log_density));
}

std::vector<DensityPoint> scan_grid(const UnivariateDensity& density, std::span<const double> hints) {
  constexpr int kUniformStepCount = 64;
  constexpr int kFineOctaveCount = 12;
  std::vector<double> anchors{0, density.lower, density.upper};
  anchors.insert(anchors.end(), hints.begin(), hints.end());
  std::vector<double> grid;
  const auto add_grid_point = [&](double x) {
    if (std::isfinite(x) && x >= density.lower && x <= density.upper)
      grid.push_back(density.is_discrete ? std::round(x) : x);
  };
  for (const double anchor : anchors) {
    add_grid_point(anchor);
    if (!std::isfinite(anchor)) continue;
    for (int octave = 0; octave < 1000; octave += octave < kFineOctaveCount ? 1 : octave / 3) {
      for (const double distance : {std::ldexp(1, octave), std::ldexp(1, -octave)}) {
        add_grid_point(anchor - distance);
        add_grid_point(anchor + distance);
      }
    }
  }
  for (int step = 1; step < kUniformStepCount; ++step)
    add_grid_point(density.lower + (density.upper - density.lower) * step / kUniformStepCount);
  std::sort(grid.begin(), grid.end());
  grid.erase(std::unique(grid.begin(), grid.end()), grid.end());
  std::vector<DensityPoint> points(grid.size());
  std::transform(grid.begin(), grid.end(), points.begin(), [&](double x) { return evaluate_point(density, x); });
  return points;
}

// Searches to the last bit: a relative tolerance, as in Boost's minimiser, would miss a narrow, distant mode.
DensityPoint maximise_by_golden_section(const UnivariateDensity& density, double left, DensityPoint best,
                                        double right) {
  constexpr int kMaxSteps = 400;
  for (int step = 0; step < kMaxSteps; ++step) {
    const bool search_right = right - best.x > best.x - left;
    double& end = search_right ? right : left;
    const DensityPoint trial = evaluate_point(density, best.x + (2 - std::numbers::phi) * (end - best.x));
    if (trial.x == best.x || trial.x == end) break;
    if (trial.log_density > best.log_density) {
      (search_right ? left : right) = best.x;
      best = trial;
    } else {
      end = trial.x;
    }
  }
  return best;
}

struct LocalMode {
  DensityPoint maximum;
  bool is_flat;
};

LocalMode refine_mode(const UnivariateDensity& density, const std::vector<DensityPoint>& points, std::size_t index) {
  std::size_t left = index;
  std::size_t right = index;
  while (left > 0 && !has_higher_density(points[index], points[left])) --left;
  while (right + 1 < points.size() && !has_higher_density(points[index], points[right])) ++right;
  const DensityPoint maximum = maximise_by_golden_section(density, points[left].x, points[index], points[right].x);
  if (density.is_discrete) {
    const auto is_tie = [&](double x) {
      return x >= density.lower && x <= density.upper && !has_higher_density(maximum, evaluate_point(density, x));
    };
    return {maximum, is_tie(maximum.x - 1) || is_tie(maximum.x + 1)};
  }
  // A density may overflow very near a bound, as at an sd of 0, and be level up to there.
  const auto is_level_up_to = [&](double bound, std::size_t end, std::size_t nearest, std::size_t farthest) {
    return std::isfinite(bound) && points[end].log_density == -kInfinity &&
           !has_higher_density(maximum, points[nearest]) &&
           std::abs(points[nearest].x - bound) < 1e-6 * std::abs(points[farthest].x - bound);
  };
  if (right > left + 2) {
    if (is_level_up_to(density.lower, left, left + 1, right - 1)) return {{density.lower, maximum.log_density}, false};
    if (is_level_up_to(density.upper, right, right - 1, left + 1)) return {{density.upper, maximum.log_density}, false};
  }
  const bool is_left_tie = !has_higher_density(maximum, points[left]);
  const bool is_right_tie = !has_higher_density(maximum, points[right]);
  if (is_left_tie != is_right_tie) return {{points[is_left_tie ? left : right].x, maximum.log_density}, false};
  return {maximum, is_left_tie};
}

double compute_log_plateau_mass(const std::vector<DensityPoint>& points, const DensityPoint& maximum) {
  double width = 0;
  for (const DensityPoint& point : points) {
    if (point.log_density == maximum.log_density) width = std::max(width, std::abs(point.x - maximum.x));
  }
  return std::isfinite(maximum.log_density) ? maximum.log_density + std::log(width) : -kInfinity;
}

// The point with the most mass near it, which need not be the mode if that is on the boundary of the support.
double find_bulk_centre(const UnivariateDensity& density, const std::vector<DensityPoint>& points,
                        const DensityPoint& global_mode) {
  if (density.is_discrete ||
      (global_mode.x > density.lower && global_mode.x < density.upper && std::isfinite(global_mode.log_density)))
    return global_mode.x;
  DensityPoint best{std::midpoint(density.lower, density.upper), -kInfinity};
  for (const auto& [x, log_density] : points) {
    const double log_mass =
        log_density + std::log(std::min({x - density.lower, density.upper - x, std::abs(x - global_mode.x)}));
    if (log_mass > best.log_density && log_mass < kInfinity) best = {x, log_mass};
  }
  return std::isfinite(best.x) ? best.x : global_mode.x;
}

}  // namespace

DensityExtrema find_extrema(const UnivariateDensity& density, std::span<const double> hints) {
  std::vector<DensityPoint> points = scan_grid(density, hints);
  if (points.empty()) return {{0}, 0, kNaN};
  DensityExtrema extrema;
  if (density.enclosure != nullptr) {
    DensityPartition partition = partition_by_bounds(density, points);
    extrema.is_verified = partition.is_complete;
    extrema.knots = std::move(partition.discontinuities);
    points.insert(points.end(), partition.points.begin(), partition.points.end());
    std::ranges::sort(points, {}, &DensityPoint::x);
    const auto duplicates = std::ranges::unique(points, {}, &DensityPoint::x);
    points.erase(duplicates.begin(), duplicates.end());
  }
  std::vector<LocalMode> modes;
  bool is_increasing = true;
  std::size_t extremum_index = 0;
  for (std::size_t i = 1; i < points.size(); ++i) {
    if (is_increasing ? has_higher_density(points[extremum_index], points[i])
                      : has_higher_density(points[i], points[extremum_index])) {
      if (is_increasing) modes.push_back(refine_mode(density, points, extremum_index));
      extrema.knots.push_back(is_increasing ? modes.back().maximum.x : points[extremum_index].x);
      is_increasing = !is_increasing;
      extremum_index = i;
    } else if (is_increasing == (points[i].log_density > points[extremum_index].log_density)) {
      extremum_index = i;
    }
  }
  if (is_increasing) {
    modes.push_back(refine_mode(density, points, extremum_index));
    extrema.knots.push_back(modes.back().maximum.x);
  }
  const LocalMode& global_mode = *std::max_element(
      modes.begin(), modes.end(),
      [](const LocalMode& a, const LocalMode& b) { return a.maximum.log_density < b.maximum.log_density; });
  const auto tied_mode_count = std::count_if(modes.begin(), modes.end(), [&](const LocalMode& p) {
    return !has_higher_density(global_mode.maximum, p.maximum);
  });
  extrema.mode = global_mode.is_flat || tied_mode_count > 1 ? kNaN : global_mode.maximum.x;
  extrema.log_plateau_mass = compute_log_plateau_mass(points, global_mode.maximum);
  extrema.centre = find_bulk_centre(density, points, global_mode.maximum);
  extrema.knots.push_back(extrema.centre);
  std::sort(extrema.knots.begin(), extrema.knots.end());
  extrema.knots.erase(std::unique(extrema.knots.begin(), extrema.knots.end()), extrema.knots.end());
  return extrema;
}

}  // namespace conjux
