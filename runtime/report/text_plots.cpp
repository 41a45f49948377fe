// Plots drawn with characters.
#include "runtime/report/text_plots.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "runtime/report/layout.hpp"
#include "runtime/report/numbers.hpp"

namespace conjux {
namespace {

constexpr std::size_t kHistogramWidth = 16;
constexpr std::size_t kPlotWidth = 73;
constexpr std::size_t kPlotHeight = 14;
constexpr std::size_t kIntervalWidth = 56;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Divides a range into equal bins.
struct AxisScale {
  std::size_t bin_count = 0;
  double lower = kInfinity;
  double upper = -kInfinity;

  void include_value(double x) {
    if (!std::isfinite(x)) return;
    lower = std::min(lower, x);
    upper = std::max(upper, x);
  }

  [[nodiscard]] std::size_t find_bin(double x) const {
    const double position = (x - lower) / (upper - lower) * static_cast<double>(bin_count);
    return position > 0 ? static_cast<std::size_t>(std::min(position, static_cast<double>(bin_count - 1))) : 0;
  }

  [[nodiscard]] double get_bin_centre(std::size_t bin) const {
    return lower + (upper - lower) * (static_cast<double>(bin) + 0.5) / static_cast<double>(bin_count);
  }
};

double interpolate_density(const DensityCurve& curve, double x) {
  if (curve.density.empty() || !(x >= curve.lower && x <= curve.upper)) return 0;
  const std::size_t last = curve.density.size() - 1;
  if (last == 0 || curve.lower == curve.upper) return curve.density[0];
  const double position = (x - curve.lower) / (curve.upper - curve.lower) * static_cast<double>(last);
  const std::size_t left = std::min(static_cast<std::size_t>(position), last - 1);
  const double density = std::lerp(curve.density[left], curve.density[left + 1], position - static_cast<double>(left));
  // Next to a singularity, use the finite neighbour.
  return std::isfinite(density) ? density : std::fmin(curve.density[left], curve.density[left + 1]);
}

std::vector<double> compute_bar_heights(const DensityCurve& curve) {
  if (curve.density.empty()) return {};
  constexpr std::size_t kSamplesPerBin = 8;  // so that a narrow mode is not missed
  const AxisScale sample_grid{kHistogramWidth * kSamplesPerBin, curve.lower, curve.upper};
  std::vector<double> heights(kHistogramWidth);
  for (std::size_t i = 0; i < sample_grid.bin_count; ++i)
    heights[i / kSamplesPerBin] += interpolate_density(curve, sample_grid.get_bin_centre(i));
  return heights;
}

// Every bar covers the same number of integers, to avoid aliasing.
std::vector<double> compute_bar_heights(std::span<const std::pair<double, double>> probabilities) {
  const double min_probability = std::ranges::max(probabilities, {}, &std::pair<double, double>::second).second / 1000;
  AxisScale range;
  bool is_integer = true;
  for (const auto& [value, probability] : probabilities) {
    if (probability >= min_probability || probabilities.size() <= kHistogramWidth) range.include_value(value);
    is_integer = is_integer && value == std::floor(value);
  }
  if (range.lower > range.upper) return {};
  range.bin_count = kHistogramWidth;
  if (is_integer) {
    const double value_count = range.upper - range.lower + 1;
    const double values_per_bar = std::ceil(value_count / kHistogramWidth);
    const double bar_count = std::ceil(value_count / values_per_bar);
    range = {static_cast<std::size_t>(bar_count), range.lower - 0.5, range.lower - 0.5 + bar_count * values_per_bar};
  }
  std::vector<double> heights(range.bin_count);
  for (const auto& [value, probability] : probabilities) heights[range.find_bin(value)] += probability;
  return heights;
}

// A line with ticks at round numbers, and their labels below.
std::string format_axis(const AxisScale& scale, std::string_view indent) {
  const double raw_step = (scale.upper - scale.lower) / 6;
  const double decade = std::pow(10, std::floor(std::log10(raw_step)));
  const double step = decade * (raw_step <= 2 * decade ? 2 : raw_step <= 5 * decade ? 5 : 10);
  std::vector<std::string> line(scale.bin_count, "─");
  std::string labels;
  for (int i = 0; i < 8; ++i) {
    const double tick = (std::ceil(scale.lower / step) + i) * step;
    if (!(tick <= scale.upper)) break;
    const std::string label = format_at_scale(tick, 101 * step);
    const std::size_t centre = indent.size() + scale.find_bin(tick);
    const std::size_t start = centre - std::min(centre, label.size() / 2);
    if (!labels.empty() && start <= labels.size()) continue;
    line[scale.find_bin(tick)] = "┬";
    labels.resize(start, ' ');
    labels += label;
  }
  return fmt::format("{}{}\n{}\n", indent, join_strings(line, ""), labels);
}

std::string format_interval_bar(const AxisScale& scale, double lower, double upper, std::string_view fill) {
  if (lower > upper) return "none";
  const std::size_t first = scale.find_bin(lower);
  std::vector<std::string> glyphs(scale.find_bin(upper) - first + 1, std::string(fill));
  if (std::isinf(lower)) glyphs.front() = "←";
  if (std::isinf(upper)) glyphs.back() = "→";
  return std::string(first, ' ') + join_strings(glyphs, "");
}

}  // namespace

std::string format_sparkline(const Marginal& marginal) {
  constexpr std::array<std::string_view, 9> kBars{" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  const std::vector<double> heights = marginal.probabilities.empty() ? compute_bar_heights(marginal.curve)
                                                                     : compute_bar_heights(marginal.probabilities);
  std::string text;
  for (const double height : heights) {
    const double eighths = 8 * height / std::ranges::max(heights);
    text += kBars.at(eighths > 0 ? static_cast<std::size_t>(std::max(std::round(eighths), 1.0)) : 0);
  }
  return text;
}

std::string_view get_plot_marker(Method method) { return method == Method::Laplace ? "•" : "×"; }

std::string plot_approximations(const MarginalApproximations& posterior) {
  AxisScale x_scale{kPlotWidth};
  x_scale.include_value(posterior.exact.lower);
  x_scale.include_value(posterior.exact.upper);
  for (const Approximation& normal : posterior.approximations) {
    x_scale.include_value(normal.mean - 3 * normal.sd);
    x_scale.include_value(normal.mean + 3 * normal.sd);
  }
  if (!(x_scale.lower < x_scale.upper)) return {};
  AxisScale y_scale{kPlotHeight, 0, 0};
  for (std::size_t column = 0; column < kPlotWidth; ++column) {
    y_scale.include_value(interpolate_density(posterior.exact, x_scale.get_bin_centre(column)));
    for (const Approximation& normal : posterior.approximations)
      y_scale.include_value(compute_normal_density(normal, x_scale.get_bin_centre(column)));
  }

  std::vector rows(kPlotHeight, std::vector<std::string>(kPlotWidth, " "));
  for (std::size_t column = 0; column < kPlotWidth; ++column) {
    const double x = x_scale.get_bin_centre(column);
    for (std::size_t row = 0;
         row < kPlotHeight && y_scale.get_bin_centre(row) <= interpolate_density(posterior.exact, x); ++row) {
      rows[row][column] = kExactMarker;
    }
    // The drawing order alternates by column, so that both curves are visible where they overlap.
    const std::size_t approximation_count = posterior.approximations.size();
    for (std::size_t i = 0; i < approximation_count; ++i) {
      const Approximation& normal = posterior.approximations[(column + i) % approximation_count];
      const double density = compute_normal_density(normal, x);
      if (density > y_scale.upper / 100) rows[y_scale.find_bin(density)][column] = get_plot_marker(normal.method);
    }
  }
  std::string text;
  for (std::size_t row = kPlotHeight; row-- > 0;) {
    const std::string line = "  " + join_strings(rows[row], "");
    text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  }
  return text + format_axis(x_scale, "  ");
}

std::string plot_bounds(const SupportBounds& bounds) {
  std::vector<SupportInterval> intervals = bounds.shown_intervals;
  const std::size_t observation_count = intervals.size();
  intervals.push_back(bounds.intersection);
  for (const Estimator& estimator : bounds.estimators)
    intervals.push_back({{}, estimator.statistic, estimator.value, estimator.value});

  AxisScale scale{kIntervalWidth};
  for (const SupportInterval& interval : intervals) {
    scale.include_value(interval.lower);
    scale.include_value(interval.upper);
  }
  const double margin = scale.upper > scale.lower ? (scale.upper - scale.lower) / 20 : 1;
  scale = {kIntervalWidth, scale.lower - margin, scale.upper + margin};

  std::vector<TextColumn> columns{{"", Align::Left}, {"from"}, {"to"}, {"", Align::Left}};
  for (std::size_t i = 0; i < intervals.size(); ++i) {
    const auto& [parameter, label, lower, upper] = intervals[i];
    const bool is_estimate = i > observation_count;
    columns[0].entries.push_back(label);
    columns[1].entries.push_back(format_rounded(lower, 5));
    columns[2].entries.push_back(is_estimate ? "" : format_rounded(upper, 5));
    columns[3].entries.push_back(format_interval_bar(scale, lower, upper,
                                                     is_estimate              ? "▲"
                                                     : i == observation_count ? "█"
                                                                              : "━"));
  }
  return format_text_table(std::move(columns), "  ");
}

}  // namespace conjux
