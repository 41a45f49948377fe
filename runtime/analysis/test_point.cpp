#include "runtime/analysis/test_point.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/types/tuning/analysis.hpp"

namespace conjux {
namespace {

double draw_within_bounds(double lower, double upper, bool is_integer, double scale, Random& random) {
  if (is_integer) {
    const double first = std::isfinite(lower)
                             ? std::ceil(lower)
                             : std::min(0.0, std::floor(upper) - kDefaultTestPointTuning.max_integer_step_count);
    return first +
           std::floor(random.uniform() *
                      (std::min(std::floor(upper) - first, kDefaultTestPointTuning.max_integer_step_count) + 1));
  }
  const double step = scale * std::exp(2 * random.uniform() - 1);
  if (std::isfinite(lower) && std::isfinite(upper)) return std::lerp(lower, upper, 0.1 + 0.8 * random.uniform());
  if (std::isfinite(lower) || std::isfinite(upper)) return std::isfinite(lower) ? lower + step : upper - step;
  return scale * random.normal();
}

void project_to_domain(std::span<double> value, const Relation& relation, Random& random) {
  if (relation.distribution.get_family().domain == Domain::Simplex) {
    const double sum = std::accumulate(value.begin(), value.end(), 0.0);
    for (double& component : value) component /= sum;
  } else if (relation.value.shape.size() == 2) {
    const std::size_t order = relation.value.shape[0];
    std::ranges::fill(value, 0.5 * random.uniform());
    for (std::size_t i = 0; i < order; ++i) value[i * order + i] = 1;
  }
}

void draw_relation_values(const Model& model, const Relation& relation, Random& random, double scale, State& state) {
  const std::size_t width = relation.get_width();
  const auto evaluate_bound = [&](const Expr& bound) {
    const Expr elements = bound->row_count == relation.row_count
                              ? conjux::broadcast_array(make_scalar(bound), relation.row_count, relation.value.shape)
                              : bound;
    return evaluate(Column{elements, relation.row_count * width}, state);
  };
  const Interval support = relation.get_support();
  const std::vector<double> upper = evaluate_bound(support.upper);
  std::vector<double> values = evaluate_bound(support.lower);
  const bool is_integer = relation.distribution.get_family().is_discrete();
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = draw_within_bounds(values[i], upper[i], is_integer, scale, random);
  for (std::size_t row = 0; row < relation.row_count; ++row) {
    project_to_domain(std::span(values).subspan(row * width, width), relation, random);
  }
  store_elements(values, model.get_addresses(relation), state);
}

}  // namespace

void draw_test_point(const Model& model, Random& random, double scale, State& state) {
  // Each pass reuses the same random numbers, so that bounds that depend on other elements converge.
  const auto has_variable_support = [](const Relation& relation) {
    const auto [lower, upper] = relation.get_support();
    return relation.status != ObservationStatus::Observed && !(lower.is_constant() && upper.is_constant());
  };
  const Random initial_random = random;
  for (int remaining_passes =
           std::ranges::any_of(model.relations, has_variable_support) ? kDefaultTestPointTuning.max_pass_count : 1;
       remaining_passes > 0; --remaining_passes) {
    random = initial_random;
    for (const Relation& relation : model.relations) {
      if (relation.status != ObservationStatus::Observed) draw_relation_values(model, relation, random, scale, state);
    }
  }
}

}  // namespace conjux
