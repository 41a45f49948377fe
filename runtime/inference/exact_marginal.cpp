#include "runtime/inference/exact_marginal.hpp"

#include <algorithm>
#include <cmath>
#include <memory>
#include <numeric>

#include "runtime/analysis/conjugacy.hpp"
#include "runtime/distributions/inversion.hpp"
#include "runtime/distributions/registry.hpp"
#include "runtime/distributions/univariate.hpp"
#include "runtime/math/special.hpp"
#include "runtime/types/tuning/exact.hpp"

namespace conjux {
namespace {

// Compiling a family's formulas costs far more than evaluating them, so the result is cached.
Univariate& get_numerics(const ScalarDistribution& distribution, std::shared_ptr<Univariate>& cache) {
  std::vector<std::size_t> sizes;
  std::vector<std::span<const double>> arguments;
  for (const std::vector<double>& argument : distribution.arguments) {
    sizes.push_back(argument.size());
    arguments.emplace_back(argument);
  }
  if (!cache) cache = std::make_shared<Univariate>(*distribution.family, sizes);
  cache->set_arguments(Values{arguments}, distribution.lower, distribution.upper);
  return *cache;
}

std::optional<NamedDistribution> make_named_distribution(const ScalarDistribution& distribution, Univariate& numerics) {
  Distribution parameterised{.family = distribution.family, .parameterisations = distribution.parameterisations};
  for (const std::vector<double>& argument : distribution.arguments) {
    if (argument.size() != 1) return std::nullopt;
    parameterised.arguments.push_back(make_scalar(argument[0]));
  }
  NamedDistribution named{distribution.family->name, {}};
  for (const auto& [name, value] : get_user_arguments(parameterised))
    named.parameters.emplace_back(name, value.cells.at(0));
  if (numerics.is_truncated()) {
    if (distribution.family->name == "Uniform")
      return NamedDistribution{"Uniform",
                               {{"lower", numerics.get_lower_bound()}, {"upper", numerics.get_upper_bound()}}};
    if (std::isfinite(distribution.lower)) named.parameters.emplace_back("lower", distribution.lower);
    if (std::isfinite(distribution.upper)) named.parameters.emplace_back("upper", distribution.upper);
  }
  return named;
}

// Adds the summaries that derive from the quantile function and the density.
ExactMarginal complete_marginal(Marginal marginal, UnivariateDensity density,
                                std::function<double(double, Tail)> log_cdf,
                                const std::function<double(double)>& quantile) {
  marginal.q2_5 = quantile(0.025);
  marginal.q50 = quantile(0.5);
  marginal.q97_5 = quantile(0.975);
  const double tail_mass = density.is_discrete ? 1e-9 : 0.001;
  const double lower = quantile(tail_mass);
  const double upper = quantile(1 - tail_mass);
  if (density.is_discrete && upper - lower < kDefaultExactTuning.max_listed_value_count) {
    for (double k = lower; k <= upper; ++k) marginal.probabilities.emplace_back(k, std::exp(density.log_density(k)));
  } else if (upper > lower && std::isfinite(upper - lower)) {
    // With a heavy tail, no grid point would fall near the mode.
    const auto choose_endpoint = [&](double outer_quantile, double inner_quantile, double p) {
      return std::abs(outer_quantile - marginal.q50) > 4 * std::abs(inner_quantile - marginal.q50) ? quantile(p)
                                                                                                   : outer_quantile;
    };
    marginal.curve =
        tabulate_density(density, choose_endpoint(lower, marginal.q2_5, 0.04),
                         choose_endpoint(upper, marginal.q97_5, 0.96), kDefaultExactTuning.curve_point_count);
  }
  return {std::move(marginal), std::move(density), std::move(log_cdf)};
}

struct Mixture {
  std::vector<ScalarDistribution> components;
  std::vector<double> weights;
  std::shared_ptr<Univariate> numerics;

  template <class Function>
  double compute_weighted_mean(Function function, double min_weight = 1e-12) {
    double sum = 0;
    for (std::size_t k = 0; k < components.size(); ++k)
      sum += weights[k] > min_weight ? weights[k] * function(get_numerics(components[k], numerics)) : 0;
    return sum;
  }

  // NaN if the lowest-weight components contribute a non-negligible fraction, which indicates an undefined moment.
  template <class Function>
  double compute_moment(Function function) {
    const auto compute_magnitude = [&](Univariate& component) { return std::abs(function(component)); };
    return compute_weighted_mean(compute_magnitude, 1e-11) >= (1 - 1e-3) * compute_weighted_mean(compute_magnitude, 0)
               ? compute_weighted_mean(function, 0)
               : kNaN;
  }
};

}  // namespace

ExactMarginal make_exact_marginal(const ProbabilityTable& table) {
  Marginal marginal{.mean = 0};
  double variance = 0;
  double cumulative = 0;
  double max_probability = 0;
  for (const auto& [value, probability] : table) marginal.mean += probability * value;
  for (const auto& [value, probability] : table) {
    if (probability > 0) marginal.probabilities.emplace_back(value, probability);
    if (probability > std::exchange(max_probability, std::max(max_probability, probability))) marginal.mode = value;
    variance += probability * (value - marginal.mean) * (value - marginal.mean);
    cumulative += probability;
    for (const auto& [level, field] :
         {std::pair(0.025, &marginal.q2_5), {0.5, &marginal.q50}, {0.975, &marginal.q97_5}}) {
      if (cumulative >= level && std::isnan(*field)) *field = value;
    }
  }
  marginal.sd = std::sqrt(variance);
  const auto is_mode = [&](const auto& entry) { return entry.second > max_probability * (1 - 1e-12); };
  if (std::ranges::count_if(table, is_mode) > 1) marginal.mode = kUndefined;
  if (table.size() == 2 && table.contains(0) && table.contains(1))
    marginal.distribution = {"Bernoulli", {{"p", marginal.mean}}};
  return {std::move(marginal), {.is_discrete = true}};
}

std::optional<ExactMarginal> make_exact_marginal(const ScalarDistribution& distribution) {
  if (distribution.family == nullptr) return make_exact_marginal({distribution}, {1});
  std::shared_ptr<Univariate> cache;
  Univariate& numerics = get_numerics(distribution, cache);
  if (!numerics.is_valid()) return std::nullopt;
  return complete_marginal(
      {.mean = numerics.compute_mean(),
       .sd = std::sqrt(numerics.compute_variance()),
       .mode = numerics.compute_mode(),
       .distribution = make_named_distribution(distribution, numerics)},
      {[cache](double x) { return cache->log_density(x); }, numerics.get_lower_bound(), numerics.get_upper_bound(),
       distribution.family->is_discrete()},
      [cache](double x, Tail tail) { return cache->log_cdf(x, tail); }, [&](double p) { return numerics.quantile(p); });
}

std::optional<ExactMarginal> make_exact_marginal(std::vector<ScalarDistribution> components,
                                                 std::vector<double> weights) {
  if (components[0].family == nullptr) {
    ProbabilityTable table;
    for (std::size_t k = 0; k < components.size(); ++k) {
      for (std::size_t i = 0; i < components[k].probabilities.size(); ++i)
        table[components[k].lower + static_cast<double>(i)] += weights[k] * components[k].probabilities[i];
    }
    const ExactMarginal result = make_exact_marginal(table);
    return std::isnan(result.marginal.mean) ? std::nullopt : std::optional(result);
  }
  if (std::ranges::any_of(components, [](const ScalarDistribution& distribution) {
        return std::isfinite(distribution.lower) || std::isfinite(distribution.upper);
      }))
    return std::nullopt;
  const bool discrete = components[0].family->is_discrete();
  const auto mixture = std::make_shared<Mixture>(Mixture{std::move(components), std::move(weights)});
  UnivariateDensity density{[mixture](double x) {
                              return std::log(mixture->compute_weighted_mean(
                                  [x](Univariate& component) { return std::exp(component.log_density(x)); }, 1e-7));
                            },
                            kInfinity, -kInfinity, discrete};
  const double valid_mass = mixture->compute_weighted_mean([&](Univariate& component) {
    density.lower = std::min(density.lower, component.get_lower_bound());
    density.upper = std::max(density.upper, component.get_upper_bound());
    return component.is_valid() ? 1 : 0;
  });
  if (std::abs(valid_mass - 1) > 1e-6) return std::nullopt;
  const double mean = mixture->compute_moment([](Univariate& component) { return component.compute_mean(); });
  const double variance = mixture->compute_moment([mean](Univariate& component) {
    return component.compute_variance() + std::pow(component.compute_mean() - mean, 2);
  });
  const auto log_cdf = [mixture](double x, Tail tail = Tail::Lower) {
    return std::log(mixture->compute_weighted_mean(
        [=](Univariate& component) { return std::exp(component.log_cdf(x, tail)); }, 1e-9));
  };
  Univariate& dominant = get_numerics(
      mixture->components[std::ranges::max_element(mixture->weights) - mixture->weights.begin()], mixture->numerics);
  const double initial_guess = dominant.quantile(0.5);
  return complete_marginal({.mean = mean, .sd = std::sqrt(variance)}, density, log_cdf, [&](double p) {
    return invert_cdf(density, log_cdf, Tail::Lower, std::log(std::min(p, 1 - 1e-5)), initial_guess);
  });
}

ExactMarginal make_exact_marginal(const UnivariateDensity& density,
                                  const std::shared_ptr<const Quadrature>& quadrature) {
  UnivariateDensity normalised = density;
  normalised.log_density = [unnormalised = density.log_density, log_mass = quadrature->get_log_mass()](double x) {
    return unnormalised(x) - log_mass;
  };
  const auto log_cdf = [quadrature](double x, Tail tail = Tail::Lower) { return quadrature->log_cdf(x, tail); };
  return complete_marginal(
      {.mean = quadrature->compute_mean(),
       .sd = std::sqrt(quadrature->compute_variance()),
       .mode = quadrature->compute_mode()},
      normalised, log_cdf, [&](double p) {
        const auto [low, high] = quadrature->bracket_quantile(std::log(p), Tail::Lower);
        const double middle = std::isfinite(high - low) ? std::midpoint(low, high) : std::isfinite(low) ? low : high;
        return invert_cdf(normalised, log_cdf, Tail::Lower, std::log(p),
                          density.is_discrete ? std::floor(middle) : middle);
      });
}

ScalarDistribution make_normal_distribution(double mean, double sd) {
  const Family* normal = find_family("Normal");
  return {normal, {{mean}, {1 / (sd * sd)}}, get_default_parameterisations(*normal)};
}

// The normal's excess over the exact density is bounded, even where that density is not.
Approximation compare_with_normal(const ExactMarginal& exact, Method method, double mean, double sd) {
  const UnivariateDensity& density = exact.density;
  const double from = std::max((density.lower - mean) / sd, -kDefaultExactTuning.total_variation_z_score);
  const double to = std::min((density.upper - mean) / sd, kDefaultExactTuning.total_variation_z_score);
  const double mass_outside_support =
      special::phi((density.lower - mean) / sd) + special::phi((mean - density.upper) / sd);
  double excess = mass_outside_support;
  for (int step = 0; step < kDefaultExactTuning.total_variation_step_count; ++step) {
    const double z = std::lerp(from, to, (step + 0.5) / kDefaultExactTuning.total_variation_step_count);
    const double exact_density = std::fmax(std::exp(density.log_density(mean + sd * z)), 0);
    excess += std::max(std::exp(-0.5 * z * z - special::kLogSqrtTwoPi) - sd * exact_density, 0.0) * (to - from) /
              kDefaultExactTuning.total_variation_step_count;
  }
  return {method, mean, sd, excess, mass_outside_support};
}

DensityCurve tabulate_density(const UnivariateDensity& density, double lower, double upper, std::size_t point_count) {
  DensityCurve curve{lower, upper, {}};
  for (std::size_t i = 0; i < point_count; ++i) {
    const double x = std::lerp(lower, upper, static_cast<double>(i) / static_cast<double>(point_count - 1));
    const double point_density = x < density.lower || x > density.upper
                                     ? 0
                                     : std::exp(density.log_density(density.is_discrete ? std::round(x) : x));
    curve.density.push_back(std::isfinite(point_density) ? point_density : 0);
  }
  return curve;
}

void add_exact_marginals(const Update& update, const State& state, const IndexList& requested, ExactMarginals& result) {
  const IndexList indices = find_indices_in(update.elements, requested);
  if (indices.empty() || !update.closed_form || !update.closed_form->make_distribution_reader) return;
  const auto components = update.closed_form->make_distribution_reader(state, indices)();
  for (std::size_t i = 0; i < indices.size(); ++i) {
    if (auto exact = components[i] ? make_exact_marginal(*components[i]) : std::nullopt)
      result.emplace(update.elements[indices[i]], std::move(*exact));
  }
}

}  // namespace conjux
