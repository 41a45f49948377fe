#include "runtime/analysis/givens_factor.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace conjux {
namespace {

// Below these fractions of its operands, a difference is rounding error, which a large weight would amplify.
constexpr Extended kMinRelativeEntry = 1e-13L;
constexpr Extended kMinRelativeResidual = 2e-16L;

}  // namespace

void WeightedRow::merge_entries() {
  std::ranges::sort(entries, {}, &Entry::column);
  std::size_t count = 0;
  for (const Entry& entry : entries) {
    const Extended magnitude = std::abs(entry.value);
    if (count > 0 && entries[count - 1].column == entry.column) {
      entries[count - 1].value += entry.value;
      entries[count - 1].magnitude = std::max(entries[count - 1].magnitude, magnitude);
    } else if (entry.value != 0) {
      entries[count++] = {entry.column, entry.value, magnitude};
    }
  }
  entries.resize(count);
}

GivensFactor::GivensFactor(std::size_t column_count, std::vector<WeightedRow> rows) : pivot_rows_(column_count) {
  // In this order, a row soon reaches an empty pivot row and stops.
  std::ranges::sort(rows, {}, [](const WeightedRow& row) { return row.entries.empty() ? 0 : row.entries[0].column; });
  for (WeightedRow& row : rows) {
    if (row.weight != 0) add_row(row);
  }
}

void GivensFactor::add_row(WeightedRow& row) {
  const auto is_significant = [](const WeightedRow::Entry& entry) {
    return !(std::abs(entry.value) <= kMinRelativeEntry * entry.magnitude);
  };
  Extended target_magnitude = std::abs(row.target);
  for (auto leading = std::ranges::find_if(row.entries, is_significant); leading != row.entries.end();
       leading = std::ranges::find_if(row.entries, is_significant)) {
    WeightedRow& pivot = pivot_rows_[leading->column];
    const Extended x = leading->value;
    const Extended total_weight = pivot.weight + row.weight * x * x;
    const Extended cosine = pivot.weight / total_weight;
    const Extended sine = row.weight * x / total_weight;
    next_pivot_entries_.clear();
    next_row_entries_.clear();
    auto in_row = leading + 1;
    auto in_pivot = pivot.entries.begin();
    while (in_row != row.entries.end() || in_pivot != pivot.entries.end()) {
      const bool is_row_next =
          in_pivot == pivot.entries.end() || (in_row != row.entries.end() && in_row->column <= in_pivot->column);
      WeightedRow::Entry entry = is_row_next ? *in_row++ : WeightedRow::Entry{in_pivot->column, 0, 0};
      if (!is_significant(entry)) entry.value = 0;
      const Extended r = in_pivot != pivot.entries.end() && in_pivot->column == entry.column ? (in_pivot++)->value : 0;
      next_pivot_entries_.push_back({entry.column, cosine * r + sine * entry.value, 0});
      next_row_entries_.push_back({entry.column, entry.value - x * r, std::max(entry.magnitude, std::abs(x * r))});
    }
    std::swap(pivot.entries, next_pivot_entries_);
    std::swap(row.entries, next_row_entries_);
    const Extended fitted = x * pivot.target;
    pivot.target = cosine * pivot.target + sine * row.target;
    pivot.weight = total_weight;
    if (cosine == 0) return;
    row.weight *= cosine;
    row.target -= fitted;
    target_magnitude = std::max(target_magnitude, std::abs(fitted));
  }
  if (!(std::abs(row.target) <= kMinRelativeResidual * target_magnitude))
    minimum_ += row.weight * row.target * row.target;
}

void GivensFactor::solve_transposed(std::vector<Extended>& values) const {
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (values[i] == 0) continue;
    for (const WeightedRow::Entry& entry : pivot_rows_[i].entries) values[entry.column] -= entry.value * values[i];
  }
}

void GivensFactor::add_shift(std::vector<Extended> shift) {
  solve_transposed(shift);
  for (std::size_t i = 0; i < shift.size(); ++i) {
    WeightedRow& pivot = pivot_rows_[i];
    minimum_ -= shift[i] * (2 * pivot.target + shift[i] / pivot.weight);
    pivot.target += shift[i] / pivot.weight;
  }
}

bool GivensFactor::has_full_rank() const {
  return std::ranges::all_of(pivot_rows_,
                             [](const WeightedRow& pivot) { return pivot.weight > 0 && std::isfinite(pivot.weight); });
}

Extended GivensFactor::compute_log_determinant() const {
  Extended total = 0;
  for (const WeightedRow& pivot : pivot_rows_) total += std::log(pivot.weight);
  return total;
}

std::vector<Extended> GivensFactor::compute_draw(std::span<const double> standard_normals) const {
  std::vector<Extended> draw(pivot_rows_.size());
  for (std::size_t i = draw.size(); i-- > 0;) {
    const WeightedRow& pivot = pivot_rows_[i];
    draw[i] = pivot.target + standard_normals[i] / std::sqrt(pivot.weight);
    for (const WeightedRow::Entry& entry : pivot.entries) draw[i] -= entry.value * draw[entry.column];
  }
  return draw;
}

Extended GivensFactor::compute_variance(std::size_t column) const {
  std::vector<Extended> loadings(pivot_rows_.size());
  loadings[column] = 1;
  solve_transposed(loadings);
  Extended variance = 0;
  for (std::size_t i = column; i < loadings.size(); ++i) variance += loadings[i] * loadings[i] / pivot_rows_[i].weight;
  return variance;
}

}  // namespace conjux
