// Equal-width bins for histograms, and evenly spaced indices for thinning.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <span>
#include <vector>

namespace conjux {

// At most `max_count` evenly spaced indices below `count`.
inline std::vector<std::size_t> select_evenly_spaced(std::size_t count, std::size_t max_count) {
  std::vector<std::size_t> selected(std::min(count, max_count));
  for (std::size_t i = 0; i < selected.size(); ++i) selected[i] = i * count / selected.size();
  return selected;
}

struct Bins {
  double lower = 0;
  double width = 1;
  std::size_t count = 1;

  // At most `max_count` bins that cover [lower, upper]. If `is_integer`, each holds equally many integers.
  static Bins make_covering(double lower, double upper, std::size_t max_count, bool is_integer) {
    const auto limit = static_cast<double>(max_count);
    if (is_integer) {
      const double value_count = std::ceil(upper) - std::floor(lower) + 1;
      const double width = std::ceil(value_count / limit);
      return {std::floor(lower) - 0.5, width, static_cast<std::size_t>(std::ceil(value_count / width))};
    }
    if (!(lower < upper)) return {lower - 0.5, 1, 1};
    constexpr double kUpperPadding = 1 + 1e-9;
    return {lower, (upper - lower) / limit * kUpperPadding, max_count};
  }

  // The point at `fraction` of the width of each bin.
  [[nodiscard]] std::vector<double> compute_points(double fraction = 0.5) const {
    std::vector<double> result(count);
    for (std::size_t i = 0; i < count; ++i) result[i] = lower + (static_cast<double>(i) + fraction) * width;
    return result;
  }

  // Values outside the bins count towards the normalising total.
  [[nodiscard]] std::vector<double> compute_density(std::span<const double> values) const {
    std::vector<double> result(count);
    const double increment = 1 / (static_cast<double>(values.size()) * width);
    for (const double value : values) {
      const double bin = (value - lower) / width;
      if (bin >= 0 && bin < static_cast<double>(count)) result[static_cast<std::size_t>(bin)] += increment;
    }
    return result;
  }
};

// The finite values, ascending.
inline std::vector<double> sort_finite(std::vector<double> values) {
  std::erase_if(values, [](double x) { return !std::isfinite(x); });
  std::sort(values.begin(), values.end());
  return values;
}

}  // namespace conjux
