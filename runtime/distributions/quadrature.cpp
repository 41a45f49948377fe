// Adaptive Gauss-Kronrod panels between local extrema. A sum is treated as the area under the linear interpolant of its
// terms, plus half of its first and last term.
#include "runtime/distributions/quadrature.hpp"

#include <algorithm>
#include <boost/math/quadrature/gauss_kronrod.hpp>
#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>

#include "runtime/math/special.hpp"

namespace conjux {
namespace {

using special::log_add_exp;

constexpr double kLogNegligibleFraction = -38;       // a smaller log fraction is lost to rounding
constexpr double kMinTabulatedLogProbability = -12;  // further out, the mass omitted from the table could matter
constexpr double kEpsilon = std::numeric_limits<double>::epsilon();

struct Panel {
  double start;
  double log_area;
};

// The integral of density * |x - centre|^power, accumulated panel by panel.
class PanelIntegrator {
 public:
  PanelIntegrator(const UnivariateDensity& density, const DensityExtrema& extrema, double centre = 0, int power = 0)
      : density_(density), knots_(extrema.knots), centre_(centre), power_(power) {}

  // For a discrete density, includes the half terms that turn the area into a sum.
  double compute_log_total(double from, double to) {
    add_interval(from, to);
    return log_add_exp(log_total_, log_add_exp(compute_log_half_term(from), compute_log_half_term(to)));
  }

  double add_interval(double from, double to) {
    for (auto knot = std::upper_bound(knots_.begin(), knots_.end(), from); knot != knots_.end() && *knot < to; ++knot) {
      add_monotone_interval(from, *knot);
      from = *knot;
    }
    if (from < to) add_monotone_interval(from, to);
    return log_total_;
  }

  [[nodiscard]] double compute_log_half_term(double x) const {
    return density_.is_discrete && std::isfinite(x) ? evaluate_point(x).log_density + log_weight(x) - std::numbers::ln2
                                                    : -kInfinity;
  }

  std::vector<Panel>* panels = nullptr;  // optional output

 private:
  struct Point {
    double x;
    double log_density;
  };

  [[nodiscard]] Point evaluate_point(double x) const {
    const double log_density = density_.log_density(x);
    return {x, std::isnan(log_density) ? -kInfinity : log_density};
  }
  [[nodiscard]] double log_weight(double x) const { return power_ == 0 ? 0 : power_ * std::log(std::abs(x - centre_)); }

  double record_panel(double start, double log_area) {
    if (panels != nullptr) panels->push_back({start, log_area});
    log_total_ = log_add_exp(log_total_, log_area);
    return log_area;
  }

  void add_monotone_interval(double from, double to) {
    const auto is_singular = [&](double x) { return std::isinf(x) || evaluate_point(x).log_density == kInfinity; };
    if (is_singular(from)) {
      add_improper_interval(to, from);
    } else if (is_singular(to)) {
      add_improper_interval(from, to);
    } else {
      add_finite_interval(from, to);
    }
  }

  // Integrates towards infinity or a pole, in panels whose widths form a geometric series. Their areas are
  // asymptotically geometric too, unless they become negligible first, and the ratio gives the remainder or shows
  // divergence.
  void add_improper_interval(double from, double end) {
    constexpr int kMaxPanels = 160;
    const bool is_infinite = std::isinf(end);
    const double origin = is_infinite ? from : end;
    double offset = is_infinite ? std::copysign(std::max(std::abs(from), 16.0), end) / 4 : from - end;
    double previous_log_area = kNaN;
    double log_ratio = kNaN;
    for (int count = 0; count < kMaxPanels; ++count) {
      offset *= is_infinite ? 4 : 0.25;
      const double next = origin + offset;
      const bool is_resolved =
          is_infinite ? std::isfinite(next) : std::abs(offset) > std::max(1e-9 * std::abs(end), 1e-300);
      if (!is_resolved && count >= 2) break;
      const double log_area = add_finite_interval(std::min(from, next), std::max(from, next));
      from = next;
      log_ratio = log_area - std::exchange(previous_log_area, log_area);
      if (log_area == -kInfinity || (log_ratio < 0 && log_area - log_total_ < kLogNegligibleFraction)) return;
    }
    record_panel(std::min(from, end),
                 log_ratio < -1e-7 ? previous_log_area + log_ratio - special::log1m_exp(log_ratio) : kInfinity);
  }

  double add_finite_interval(double from, double to) {
    constexpr int kMaxRefinements = 150;
    remaining_refinements_ = kMaxRefinements;
    return add_panel(evaluate_point(from), evaluate_point(to));
  }

  double add_panel(const Point& a, const Point& b) {
    constexpr double kMaxTerms = 1024;
    constexpr double kMaxLogDensityChange = 10;
    const double width = b.x - a.x;
    const double magnitude = std::max(std::abs(a.x), std::abs(b.x));
    if (density_.is_discrete && width <= kMaxTerms && magnitude < 1 / kEpsilon)
      return record_panel(a.x, log_trapezoid_sum(a.x, b.x));
    const double log_upper_bound = std::max(a.log_density, b.log_density) + std::max(log_weight(a.x), log_weight(b.x));
    if (!std::isfinite(log_upper_bound + std::log(width)) ||
        log_upper_bound + std::log(width) - log_total_ < kLogNegligibleFraction)
      return -kInfinity;
    // Far from zero, rounding error alone makes the log densities differ.
    const double rounding_error = 16 * kEpsilon * (magnitude / width + std::abs(log_upper_bound));
    const double middle = density_.is_discrete ? std::floor(std::midpoint(a.x, b.x)) : std::midpoint(a.x, b.x);
    const bool is_divisible = rounding_error < 1 && middle > a.x && middle < b.x;
    if (!is_divisible && std::abs(log_upper_bound) * kEpsilon > 1e-2)
      return record_panel(a.x, log_upper_bound + std::log(width));
    if (!is_divisible || std::abs(a.log_density - b.log_density) < kMaxLogDensityChange) {
      double error = 0;
      const auto scaled_integrand = [&](double t) {
        return evaluate_integrand(a.x + 0.5 * width * (1 + t), log_upper_bound);
      };
      const double estimate =
          boost::math::quadrature::gauss_kronrod<double, 21>::integrate(scaled_integrand, -1.0, 1.0, 0, 0, &error);
      // The rule has no node at the endpoints, so it misses a discontinuity just inside one.
      for (const Point& end : {a, b}) {
        const Point inner = density_.is_discrete ? end : evaluate_point(std::lerp(end.x, middle, 0.005));
        if (std::abs(end.log_density - inner.log_density) < 0.2) continue;
        error += 0.005 * std::exp(std::max(end.log_density, inner.log_density) + log_weight(inner.x) - log_upper_bound);
      }
      const double log_area = log_upper_bound + std::log(0.5 * width * estimate);
      const double interpolation_error = density_.is_discrete ? 1 / (width * width) : 0;
      const double tolerance =
          1e-10 * std::exp(std::max(log_total_ - log_area, 0.0)) + rounding_error + interpolation_error;
      if (!is_divisible || error <= tolerance * estimate || --remaining_refinements_ < 0)
        return record_panel(a.x, log_area);
    }
    // Integrate the higher half first, which may show that the other is negligible.
    const Point split = evaluate_point(middle);
    const bool is_decreasing = a.log_density > b.log_density;
    const double higher_log_area = is_decreasing ? add_panel(a, split) : add_panel(split, b);
    return log_add_exp(higher_log_area, is_decreasing ? add_panel(split, b) : add_panel(a, split));
  }

  [[nodiscard]] double evaluate_integrand(double x, double log_scale) const {
    const auto evaluate_exactly = [&](double y) {
      return std::exp(evaluate_point(y).log_density + log_weight(y) - log_scale);
    };
    if (!density_.is_discrete) return evaluate_exactly(x);
    const double integer_part = std::floor(x);
    return x == integer_part
               ? evaluate_exactly(x)
               : std::lerp(evaluate_exactly(integer_part), evaluate_exactly(integer_part + 1), x - integer_part);
  }

  [[nodiscard]] double log_trapezoid_sum(double from, double to) const {
    double result = log_add_exp(compute_log_half_term(from), compute_log_half_term(to));
    for (double k = from + 1; k < to; ++k) result = log_add_exp(result, evaluate_point(k).log_density + log_weight(k));
    return result;
  }

  const UnivariateDensity& density_;
  const std::vector<double>& knots_;
  double centre_;
  int power_;
  double log_total_ = -kInfinity;
  int remaining_refinements_ = 0;
};

// Whether a power-law tail, towards the infinite `end`, still contributes to a moment where the density becomes NaN.
bool is_tail_uncomputable(const UnivariateDensity& density, double centre, double end, int power, double log_moment) {
  constexpr int kMinStepCount = 6;  // nearer the centre, NaN marks the edge of the domain
  double log_fraction = 0;
  double distance = std::ceil(1 + std::abs(centre));
  for (int step = 0; log_fraction > -30 && distance < 1e100; ++step, distance *= 4) {
    const double log_density = density.log_density(std::round(centre) + std::copysign(distance, end));
    if (std::isnan(log_density)) return step >= kMinStepCount && log_fraction > std::log(1e-4);
    log_fraction = log_density + (power + 1) * std::log(distance) - log_moment;
  }
  return false;
}

}  // namespace

Quadrature::Quadrature(UnivariateDensity density, std::span<const double> hints)
    : density_(std::move(density)), extrema_(find_extrema(density_, hints)) {
  density_.enclosure = nullptr;  // it need not outlive this object
  std::vector<Panel> panels;
  PanelIntegrator integrator(density_, extrema_);
  integrator.panels = &panels;
  log_mass_ = integrator.compute_log_total(density_.lower, density_.upper);
  std::sort(panels.begin(), panels.end(), [](const Panel& a, const Panel& b) { return a.start < b.start; });
  double below = integrator.compute_log_half_term(density_.lower);
  for (const Panel& panel : panels) {
    boundaries_.push_back({panel.start, below, 0});
    below = log_add_exp(below, panel.log_area);
  }
  double above = integrator.compute_log_half_term(density_.upper);
  for (std::size_t i = panels.size(); i-- > 0;)
    boundaries_[i].log_mass_above = above = log_add_exp(above, panels[i].log_area);
}

double Quadrature::log_cdf(double x, Tail tail) const {
  const bool is_lower_tail = tail == Tail::Lower;
  if (!is_lower_tail && density_.is_discrete) ++x;
  PanelIntegrator integrator(density_, extrema_);
  const auto next =
      std::partition_point(boundaries_.begin(), boundaries_.end(), [&](const PanelBoundary& e) { return e.x <= x; });
  if (next != (is_lower_tail ? boundaries_.begin() : boundaries_.end())) {
    const PanelBoundary& boundary = is_lower_tail ? *std::prev(next) : *next;
    const double log_mass_beyond = is_lower_tail ? boundary.log_mass_below : boundary.log_mass_above;
    if (log_mass_beyond - log_mass_ > kMinTabulatedLogProbability) {
      const double log_mass_between = integrator.add_interval(std::min(x, boundary.x), std::max(x, boundary.x));
      return log_add_exp(log_add_exp(log_mass_beyond, log_mass_between), integrator.compute_log_half_term(x)) -
             log_mass_;
    }
  }
  return (is_lower_tail ? integrator.compute_log_total(density_.lower, x)
                        : integrator.compute_log_total(x, density_.upper)) -
         log_mass_;
}

std::pair<double, double> Quadrature::bracket_quantile(double log_probability, Tail tail) const {
  if (log_probability < kMinTabulatedLogProbability) return {density_.lower, density_.upper};
  const double target = log_probability + log_mass_;
  const auto is_before_target = [&](const PanelBoundary& e) {
    return tail == Tail::Lower ? e.log_mass_below < target : e.log_mass_above > target;
  };
  const auto next = std::partition_point(boundaries_.begin(), boundaries_.end(), is_before_target);
  return {next == boundaries_.begin() ? density_.lower : std::prev(next)->x,
          next == boundaries_.end() ? density_.upper : next->x};
}

std::vector<std::pair<double, double>> Quadrature::compute_nodes(std::size_t max_count) const {
  using Rule = boost::math::quadrature::gauss<double, 10>;
  constexpr double kMinLogProbability = -32;
  std::vector<std::pair<double, double>> result;
  const auto add_node = [&](double x, double width) {
    const double weight = width * std::exp(density_.log_density(x) - log_mass_);
    result.emplace_back(x, std::isnan(weight) ? 0 : weight);
  };
  for (std::size_t i = 0; i < boundaries_.size(); ++i) {
    const bool is_last = i + 1 == boundaries_.size();
    const double from = boundaries_[i].x;
    const double to = is_last ? density_.upper : boundaries_[i + 1].x;
    const double log_mass_to_end = is_last ? log_mass_ : boundaries_[i + 1].log_mass_below;
    if (std::min(log_mass_to_end, boundaries_[i].log_mass_above) - log_mass_ < kMinLogProbability ||
        !std::isfinite(to - from))
      continue;
    if (static_cast<double>(result.size()) + (density_.is_discrete ? to - from : 0) > static_cast<double>(max_count))
      return {};
    for (double k = from; density_.is_discrete && k < to + (is_last ? 1 : 0); ++k) add_node(k, 1);
    for (std::size_t k = 0; !density_.is_discrete && k < Rule::abscissa().size(); ++k) {
      const double half_width = 0.5 * (to - from);
      for (const double signed_half_width : {-half_width, half_width})
        add_node(from + half_width + signed_half_width * Rule::abscissa()[k], half_width * Rule::weights()[k]);
    }
  }
  std::sort(result.begin(), result.end());
  return result;
}

std::pair<double, double> Quadrature::compute_partial_moments(double centre, int power) const {
  const auto compute_contribution = [&](double from, double to) {
    const double log_moment = PanelIntegrator(density_, extrema_, centre, power).compute_log_total(from, to);
    const double end = from < centre ? from : to;
    return std::isinf(end) && is_tail_uncomputable(density_, centre, end, power, log_moment)
               ? kNaN
               : std::exp(log_moment - log_mass_);
  };
  if (!density_.is_discrete)
    return {compute_contribution(density_.lower, centre), compute_contribution(centre, density_.upper)};
  const double integer_part = std::floor(centre);
  return {compute_contribution(density_.lower, integer_part),
          integer_part < density_.upper ? compute_contribution(integer_part + 1, density_.upper) : 0};
}

// Rounding makes the density constant very near any mode, so only a plateau with over 1% of the mass counts as a tie.
double Quadrature::compute_mode() const {
  return extrema_.log_plateau_mass - log_mass_ > std::log(0.01) ? kNaN : extrema_.mode;
}

double Quadrature::compute_mean() const {
  const auto [below, above] = compute_partial_moments(extrema_.centre, 1);
  return std::isfinite(below + above + log_mass_) ? extrema_.centre + (above - below) : kNaN;
}

double Quadrature::compute_variance() const {
  const double mean = compute_mean();
  if (std::isnan(mean)) return kNaN;
  const auto [below, above] = compute_partial_moments(std::clamp(mean, density_.lower, density_.upper), 2);
  return std::isfinite(below + above) ? below + above : kNaN;
}

}  // namespace conjux
