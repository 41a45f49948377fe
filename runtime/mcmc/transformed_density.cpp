#include "runtime/mcmc/transformed_density.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "runtime/analysis/gamma_shape_limit.hpp"
#include "runtime/expr/derivative.hpp"
#include "runtime/types/tuning/noncentring.hpp"

namespace conjux {
namespace {

// One draw of a hierarchical effect, and its prior at that draw.
struct EffectDraw {
  double value;
  double location;
  double precision;
};

// The mean squared deviation from the first draw.
double compute_mean_squared_deviation(std::span<const EffectDraw> draws) {
  double sum = 0;
  for (const EffectDraw& draw : draws) sum += std::pow(draw.value - draws[0].value, 2);
  return sum / static_cast<double>(draws.size());
}

// The likelihood precision and shift under which the standardised draws have mean 0 and variance 1.
std::array<double, 3> fit_noncentring_weights(std::span<const EffectDraw> draws) {
  const auto count = static_cast<double>(draws.size());
  const double origin = draws[0].value;
  double likelihood_shift = 0;
  const auto compute_variance = [&](double likelihood_precision) {
    double weight_sum = 0;
    double sum = 0;
    double sum_of_squares = 0;
    for (const auto& [value, location, precision] : draws) {
      const double weight = 1 / (precision + likelihood_precision);
      const double gradient = precision * (value - location) + likelihood_precision * (value - origin);
      weight_sum += weight;
      sum += weight * gradient;
      sum_of_squares += weight * gradient * gradient;
    }
    likelihood_shift = sum / weight_sum + likelihood_precision * origin;
    return (sum_of_squares - sum * sum / weight_sum) / (count - 1);
  };
  const double mean_squared_deviation = compute_mean_squared_deviation(draws);
  double low = kDefaultNoncentringTuning.min_relative_precision / mean_squared_deviation;
  double high = kDefaultNoncentringTuning.max_relative_precision / mean_squared_deviation;
  for (int bisection = 0; bisection < kDefaultNoncentringTuning.bisection_count; ++bisection) {
    const double middle = std::sqrt(low * high);
    (compute_variance(middle) < 1 ? low : high) = middle;
  }
  const bool is_finite = std::isfinite(compute_variance(low) + likelihood_shift);
  return is_finite ? std::array{1.0, low, likelihood_shift} : std::array{0.0, 0.0, 0.0};
}

}  // namespace

TransformedDensity::TransformedDensity(ParameterTransform parameter_transform, const Column& density,
                                       bool with_gradient)
    : transform(std::move(parameter_transform)),

      unconstrained_values({{transform.inverse, get_dimension()}}),
      constrained_values({{transform.concatenate_values(), transform.elements.size()}}) {
  const Column bounded_density{limit_gamma_shapes(density.values), density.size};
  log_density = Program({bounded_density}, transform.coordinates);
  if (with_gradient)
    value_and_gradient =
        Program({bounded_density, {make_gradient(bounded_density.values, transform.coordinates), get_dimension()}},
                transform.coordinates);
}

std::shared_ptr<const TransformedDensity> make_transformed_density(std::span<const LatentVariable> latents,
                                                                   std::span<const Factor> factors, CoordinateKind kind,
                                                                   bool with_gradient, StateAllocator& allocator,
                                                                   const WhiteningTransform* whitening) {
  const ParameterTransform transform = make_parameter_transform(latents, kind, allocator, whitening);
  const Expr density = transform.transform_log_density(sum_merged_factors(factors));
  return std::make_shared<const TransformedDensity>(transform, Column{density, 1},
                                                    with_gradient && has_gradient(density));
}

DensityEvaluator::DensityEvaluator(const TransformedDensity& density, ChainState& chain)
    : density_(density),
      chain_(chain),
      coordinates_(&chain.state[density.transform.coordinates.get_min()], density.get_dimension()),
      log_density_(density.log_density, chain.state),
      unconstrained_values_(density.unconstrained_values, chain.state, &chain.random),
      constrained_values_(density.constrained_values, chain.state) {
  if (density.value_and_gradient) value_and_gradient_.emplace(*density.value_and_gradient, chain.state);
}

std::span<double> DensityEvaluator::load_coordinates() {
  // Keep coordinates that still map to the elements: they are more precise than a value rounded onto its bound.
  constrained_values_.run();
  const IndexList& elements = density_.transform.elements;
  std::size_t unchanged_count = 0;
  while (unchanged_count < elements.size() &&
         constrained_values_[0][unchanged_count] == chain_.state[elements[unchanged_count]])
    ++unchanged_count;
  if (unchanged_count < elements.size() || !has_coordinates_) {
    unconstrained_values_.run();
    std::ranges::copy(unconstrained_values_[0], coordinates_.begin());
    has_coordinates_ = true;
  }
  log_density_.prepare();
  if (value_and_gradient_) value_and_gradient_->prepare();
  chain_.cost_ns += 20 + density_.unconstrained_values.get_cost_ns() + density_.log_density.get_preparation_cost_ns();
  return coordinates_;
}

void DensityEvaluator::write_back_elements() {
  constrained_values_.run();
  store_elements(constrained_values_[0], density_.transform.elements, chain_.state);
  chain_.cost_ns += 10 + density_.constrained_values.get_cost_ns();
}

std::span<const double> DensityEvaluator::compute_log_densities() {
  log_density_.run();
  chain_.cost_ns += 10 + density_.log_density.get_cost_ns();
  return log_density_[0];
}

double DensityEvaluator::compute_log_density_and_gradient() {
  value_and_gradient_->run();
  chain_.cost_ns += 10 + density_.value_and_gradient->get_cost_ns();
  return (*value_and_gradient_)[0][0];
}

double DensityEvaluator::compute_value(std::span<const double> position) {
  std::ranges::copy(position, coordinates_.begin());
  return compute_log_density();
}

LogDensity::ValueAndGradient DensityEvaluator::compute_value_and_gradient(std::span<const double> position) {
  std::ranges::copy(position, coordinates_.begin());
  return {compute_log_density_and_gradient(), get_gradient()};
}

std::vector<double> DensityEvaluator::adapt_noncentring(std::span<const std::vector<double>> draws) {
  const ParameterTransform& transform = density_.transform;
  std::vector<double> weights;
  std::vector<double> scales;
  std::vector<double> saved_values(transform.elements.size());
  load_elements(chain_.state, transform.elements, saved_values);
  const std::size_t count = std::min(draws.size(), kDefaultNoncentringTuning.max_draw_count);
  for (const PartialNoncentring& noncentring : transform.noncentrings) {
    const std::size_t size = noncentring.likelihood_shift.size();
    Evaluator evaluator(
        Program({{noncentring.value, size}, {noncentring.location, size}, {noncentring.precision, size}}),
        chain_.state);
    std::vector<std::vector<EffectDraw>> effects(size);
    for (std::size_t k = 0; k < count; ++k) {
      store_elements(draws[k * draws.size() / count], transform.elements, chain_.state);
      evaluator.run();
      for (std::size_t i = 0; i < size; ++i) effects[i].push_back({evaluator[0][i], evaluator[1][i], evaluator[2][i]});
    }
    for (const std::vector<EffectDraw>& effect_draws : effects) {
      std::ranges::copy(fit_noncentring_weights(effect_draws), std::back_inserter(weights));
      scales.push_back(std::sqrt(compute_mean_squared_deviation(effect_draws)));
    }
  }
  if (!weights.empty() && density_.get_dimension() <= kDefaultNoncentringTuning.max_tested_dimension)
    noncentre_one_sided_effects(draws.back(), scales, weights);
  store_elements(saved_values, transform.elements, chain_.state);
  set_noncentring(weights);
  return weights;
}

// If the likelihood bounds an effect on one side only, as in a group with no successes, its tail grows with its scale.
// A few draws do not reveal that, and only the non-centred parameterisation keeps such a tail light.
void DensityEvaluator::noncentre_one_sided_effects(std::span<const double> draw, std::span<const double> scales,
                                                   std::vector<double>& weights) {
  constexpr std::array kNonCentred{1.0, 0.0, 0.0};
  const ParameterTransform& transform = density_.transform;

  std::vector<double> test_weights(weights.size());  // centred, except those found so far, which follow their parents
  std::size_t next = weights.size();
  for (auto noncentring = transform.noncentrings.rbegin(); noncentring != transform.noncentrings.rend();
       ++noncentring) {
    const IndexList& coordinates = noncentring->coordinates;
    Evaluator prior(Program({{sum_rows(noncentring->log_prior, coordinates.size()), 1}}), chain_.state);
    const auto compute_log_likelihood = [&] {
      write_back_elements();
      prior.run();
      return compute_log_density() - prior[0][0];
    };
    for (std::size_t i = coordinates.size(); i-- > 0;) {
      next -= kNonCentred.size();
      set_noncentring(test_weights);
      store_elements(draw, transform.elements, chain_.state);
      load_coordinates();
      double& x = chain_.state[coordinates[i]];
      const double origin = x;

      const double origin_log_likelihood = compute_log_likelihood();
      for (const double sign : {-1, 1}) {
        x = origin + sign * kDefaultNoncentringTuning.test_distance_in_sds * scales[next / kNonCentred.size()];
        if (!(origin_log_likelihood - compute_log_likelihood() < kDefaultNoncentringTuning.max_log_likelihood_drop))
          continue;
        std::ranges::copy(kNonCentred, &test_weights[next]);
        std::ranges::copy(kNonCentred, &weights[next]);
      }
    }
  }
}

void DensityEvaluator::set_noncentring(std::span<const double> weights) {
  auto next = weights.begin();
  for (const PartialNoncentring& noncentring : density_.transform.noncentrings) {
    for (std::size_t i = 0; i < noncentring.likelihood_shift.size() && next != weights.end(); ++i) {
      for (const IndexList* elements :
           {&noncentring.enabled, &noncentring.likelihood_precision, &noncentring.likelihood_shift})
        chain_.state[(*elements)[i]] = *next++;
    }
  }
}

}  // namespace conjux
