#include "runtime/distributions/branch_and_bound.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <optional>
#include <queue>

#include "runtime/expr/enclosure_evaluator.hpp"

namespace conjux {
namespace {

constexpr double kLogNegligibleMass = -34;  // as a fraction of the total
constexpr double kMinMagnitude = 1e-100;
constexpr double kMaxMagnitude = 1e100;

struct Subinterval {
  DensityPoint left;
  DensityPoint right;
  double log_width = std::log(right.x - left.x);
  double log_mass_estimate = get_max_log_density() + log_width;  // an upper bound, if the density is monotone

  [[nodiscard]] double get_max_log_density() const { return std::max(left.log_density, right.log_density); }
  [[nodiscard]] double get_magnitude() const { return std::max(-left.x, right.x); }
  [[nodiscard]] double get_relative_width() const { return (right.x - left.x) / get_magnitude(); }
  friend bool operator<(const Subinterval& a, const Subinterval& b) {
    return a.log_mass_estimate < b.log_mass_estimate;
  }
};

// By the natural interval extension, and by the mean value theorem from each end.
double bound_log_density(const Subinterval& interval, const Enclosure& enclosure) {
  if (enclosure.value.is_empty()) return -kInfinity;
  double bound = enclosure.value.upper;
  const double width = interval.right.x - interval.left.x;
  for (const auto& [end, slope] :
       {std::pair(interval.left, enclosure.slope.upper), {interval.right, -enclosure.slope.lower}}) {
    // The margin covers the cancellation between a far tail's log density and its rise.
    if (std::isfinite(end.log_density))
      bound = std::min(bound, end.log_density + (1 + 1e-12) * std::max(slope, 0.0) * width);
  }
  return bound;
}

// Best-first search: intervals with the most mass are divided first, so that the others prove negligible sooner.
class BranchAndBound {
 public:
  BranchAndBound(const UnivariateDensity& density, std::span<const DensityPoint> scanned_points) : density_(density) {
    for (std::size_t i = 1; i < scanned_points.size(); ++i) update_log_mass({scanned_points[i - 1], scanned_points[i]});
  }

  DensityPartition run() && {
    constexpr double kBudgetNs = 4e9;
    constexpr double kMinIntervalCount = 100;
    constexpr double kStrictIntervalCount = 256;
    const double max_count = std::min(kBudgetNs / density_.enclosure->get_cost_ns(), 2e5);
    if (max_count < kMinIntervalCount || bulk_magnitude_ > kMaxMagnitude) return {};
    density_.enclosure->prepare();
    if (do_bounds_diverge()) return {};
    const double lower = std::isfinite(density_.lower) ? density_.lower : std::min(density_.upper, 0.0) - kMaxMagnitude;
    const double upper = std::isfinite(density_.upper) ? density_.upper : std::max(density_.lower, 0.0) + kMaxMagnitude;
    std::priority_queue<Subinterval> pending;
    if (lower < upper) pending.push({add_point(lower), add_point(upper)});
    for (double count = 0; !pending.empty() && count < max_count; ++count) {
      const Subinterval interval = pending.top();
      pending.pop();
      if (is_resolved(interval, count > std::min(kStrictIntervalCount, max_count / 4))) continue;
      const double middle = choose_split(interval.left.x, interval.right.x);
      if (middle > interval.left.x && middle < interval.right.x) {
        const DensityPoint split = add_point(middle);
        pending.push({interval.left, split});
        pending.push({split, interval.right});
      } else if (!density_.is_discrete && interval.log_mass_estimate < kInfinity) {
        indivisible_log_mass_ = std::max(indivisible_log_mass_, interval.log_mass_estimate);
      }
    }
    // A pole between two neighbouring doubles may hold mass that no quadrature can reach.
    partition_.is_complete = pending.empty() && !(indivisible_log_mass_ > log_mass_ + std::log(1e-6));
    remove_negligible_points();
    return std::move(partition_);
  }

 private:
  DensityPoint add_point(double x) {
    return partition_.points.emplace_back(x, std::fmax(density_.log_density(x), -kInfinity));
  }

  // For an interval in which the density is no lower than at its ends.
  void update_log_mass(const Subinterval& interval) {
    const double log_density = std::min(interval.left.log_density, interval.right.log_density);
    if (!(log_density + interval.log_width > log_mass_) || log_density == kInfinity) return;
    log_mass_ = log_density + interval.log_width;
    bulk_log_density_ = log_density;
    bulk_magnitude_ = interval.get_magnitude();
    bulk_ = interval;
  }

  // Bounds widen at every step of a recurrence. If they say nothing about a sliver of the bulk, no budget suffices.
  [[nodiscard]] bool do_bounds_diverge() const {
    constexpr double kSliverFraction = 1e-5;
    constexpr double kUselessExcess = 100;
    if (!bulk_ || density_.is_discrete) return false;
    return std::ranges::all_of(std::array{0.31, 0.67}, [&](double position) {
      const double left = std::lerp(bulk_->left.x, bulk_->right.x, position);
      const double right = std::lerp(bulk_->left.x, bulk_->right.x, position + kSliverFraction);
      const Enclosure enclosure = density_.enclosure->enclose(left, right);
      return !enclosure.is_estimated && !(enclosure.variation < kInfinity) &&
             enclosure.value.upper > density_.log_density(left) + kUselessExcess;
    });
  }

  // The geometric mean, if the ends differ greatly in magnitude.
  [[nodiscard]] double choose_split(double left, double right) const {
    if (left < 0 && right > 0) return 0;
    const double largest = std::max(-left, right);
    const double smallest = std::max({left, -right, density_.is_discrete ? 1 : kMinMagnitude});
    const double middle = largest > 4 * smallest ? std::copysign(std::sqrt(smallest) * std::sqrt(largest), left + right)
                                                 : std::midpoint(left, right);
    return density_.is_discrete ? std::floor(middle) : middle;
  }

  bool is_resolved(const Subinterval& interval, bool allows_interpolation) {
    constexpr double kMaxChange = 0.1;
    if (interval.get_magnitude() <= 4 * kMinMagnitude) return true;
    const Enclosure enclosure = density_.enclosure->enclose(interval.left.x, interval.right.x);
    // The less mass an interval has, the less accurately it need be known.
    const double deficit = std::fmax(log_mass_ - interval.log_mass_estimate, 0);
    const bool is_smooth =
        enclosure.variation < kInfinity && std::log(enclosure.variation) <= std::max(0.7, deficit / 4);
    if (!enclosure.is_estimated || is_smooth) {
      const Bounds& slope = enclosure.slope;
      if (slope.lower >= 0 || slope.upper <= 0 ||
          slope.get_max_magnitude() * (interval.right.x - interval.left.x) < kMaxChange) {
        update_log_mass(interval);
        return true;
      }
    }
    const bool is_narrow = interval.get_relative_width() < 1e-6;
    const double log_upper_bound = bound_log_density(interval, enclosure);
    const double log_threshold = log_mass_ + (is_narrow ? 0.7 : 1) * kLogNegligibleMass - interval.log_width;
    if ((!enclosure.is_estimated || is_smooth || is_narrow) && log_upper_bound <= log_threshold) {
      record_discontinuity(interval, enclosure);
      return true;
    }
    // An estimate is rounding error in an interval this narrow, so only the values at its ends are informative.
    if (enclosure.is_estimated && is_narrow && deficit > 16) return true;
    if (!allows_interpolation && !enclosure.is_estimated) return false;
    const bool has_bound = log_upper_bound < kInfinity && !enclosure.is_estimated;
    // Where the arithmetic overflows, neither the density nor a bound on it can be computed.
    if (!has_bound && deficit > 16 && interval.get_relative_width() < 1e-2 &&
        std::min(interval.left.log_density, interval.right.log_density) == -kInfinity)
      return true;
    return is_smooth && is_cubic(interval, has_bound);
  }

  // Bounds are loose where large terms cancel. An interval on which every operation is smooth is then resolved if the
  // log density at five points is close to a cubic, or cannot be computed at any of them.
  bool is_cubic(const Subinterval& interval, bool has_bound) {
    const double middle = choose_split(interval.left.x, interval.right.x);
    const std::array points{interval.left, add_point(choose_split(interval.left.x, middle)), add_point(middle),
                            add_point(choose_split(middle, interval.right.x)), interval.right};
    const auto [lowest, highest] = std::ranges::minmax(points, {}, &DensityPoint::log_density);
    if (highest.log_density == -kInfinity) return !has_bound;
    const double deficit = std::fmax(log_mass_ - highest.log_density - interval.log_width, 0);
    if (deficit > 1e6 && is_power_law_tail(points)) return true;
    const double fourth_difference = points[0].log_density - 4 * points[1].log_density + 6 * points[2].log_density -
                                     4 * points[3].log_density + points[4].log_density;
    if (!(highest.log_density - lowest.log_density <= 2 + 3 * deficit &&
          std::abs(fourth_difference) <= std::max(0.02, (deficit - 5) / 4)))
      return false;
    update_log_mass(interval);
    return true;
  }

  // Whether the points are many orders of magnitude from the bulk, where the log density is minus a power of x.
  [[nodiscard]] bool is_power_law_tail(const std::array<DensityPoint, 5>& points) const {
    const auto is_distant = [&](const DensityPoint& point) {
      return std::abs(std::log(std::abs(point.x) / bulk_magnitude_)) > 14;
    };
    const auto get_exponent = [&](std::size_t i) {
      return std::log(points[i + 1].log_density / points[i].log_density) / std::log(points[i + 1].x / points[i].x);
    };
    const auto has_same_exponent = [&](std::size_t i) { return std::abs(get_exponent(i) - get_exponent(0)) < 0.05; };
    return std::ranges::all_of(points, is_distant) && std::ranges::all_of(std::array{1U, 2U, 3U}, has_same_exponent);
  }

  void record_discontinuity(const Subinterval& interval, const Enclosure& enclosure) {
    if (density_.is_discrete || enclosure.variation < kInfinity ||
        !(std::abs(interval.left.log_density - interval.right.log_density) > 1e-6) ||
        interval.get_max_log_density() < bulk_log_density_ - 20)
      return;
    partition_.discontinuities.insert(partition_.discontinuities.end(), {interval.left.x, interval.right.x});
  }

  // Of each run of points between negligible intervals, keeps the lowest.
  void remove_negligible_points() {
    std::vector<DensityPoint> points = std::move(partition_.points);
    std::ranges::sort(points, {}, &DensityPoint::x);
    const auto duplicates = std::ranges::unique(points, {}, &DensityPoint::x);
    points.erase(duplicates.begin(), duplicates.end());
    const auto has_mass_before = [&](std::size_t i) {
      return i > 0 && i < points.size() &&
             Subinterval{points[i - 1], points[i]}.log_mass_estimate > log_mass_ + kLogNegligibleMass;
    };
    std::vector<DensityPoint> kept;
    bool is_in_run = false;
    for (std::size_t i = 0; i < points.size(); ++i) {
      const bool is_negligible = !has_mass_before(i) && !has_mass_before(i + 1);
      if (!is_negligible || !is_in_run) {
        kept.push_back(points[i]);
      } else if (points[i].log_density < kept.back().log_density) {
        kept.back() = points[i];
      }
      is_in_run = is_negligible;
    }
    partition_.points = std::move(kept);
  }

  const UnivariateDensity& density_;
  DensityPartition partition_;
  double log_mass_ = -kInfinity;  // of the heaviest interval so far, and so a lower bound on the total
  double bulk_log_density_ = -kInfinity;
  double bulk_magnitude_ = 0;
  std::optional<Subinterval> bulk_;
  double indivisible_log_mass_ = -kInfinity;
};

}  // namespace

DensityPartition partition_by_bounds(const UnivariateDensity& density, std::span<const DensityPoint> scanned_points) {
  return BranchAndBound(density, scanned_points).run();
}

}  // namespace conjux
