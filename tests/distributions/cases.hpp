// Families with numeric arguments, and statistical checks of draws, for the tests.
#pragma once

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "runtime/distributions/cholesky.hpp"
#include "runtime/distributions/distribution_sampler.hpp"
#include "runtime/distributions/registry.hpp"
#include "runtime/distributions/univariate.hpp"
#include "tests/catch.hpp"

namespace conjux {

using Numbers = std::vector<double>;

inline Numbers evaluate_vector(const Expr& e, std::size_t size) { return evaluate(Column{e, size}, State()); }
inline double evaluate_scalar(const Expr& e) { return evaluate_vector(e, 1)[0]; }

inline Array make_test_array(const Numbers& values, int rank) {
  return {make_constant(values), Shape(rank, rank == 2 ? compute_square_dimension(values.size()) : values.size())};
}

// A copy of `family` with only its density and support, like a user-defined one.
inline Family make_density_only_family(const Family& family) {
  return {.name = family.name,
          .parameters = family.parameters,
          .domain = family.domain,
          .support = family.support,
          .log_density = family.log_density};
}

struct FamilyCase {
  FamilyCase(const Family& family, std::vector<Numbers> arguments) : family(&family), arguments(std::move(arguments)) {}
  FamilyCase(const std::string& name, std::vector<Numbers> arguments)
      : FamilyCase(*find_family(name), std::move(arguments)) {}

  const Family* family;
  std::vector<Numbers> arguments;

  [[nodiscard]] std::string format_label() const { return family->name + Catch::Detail::stringify(arguments); }

  [[nodiscard]] Distribution make_distribution() const {
    Distribution distribution{family};
    for (std::size_t k = 0; k < arguments.size(); ++k)
      distribution.arguments.push_back(make_test_array(arguments[k], family->parameters[k].rank));
    return distribution;
  }

  [[nodiscard]] Univariate make_univariate(double lower = -kInfinity, double upper = kInfinity) const {
    std::vector<std::size_t> sizes;
    for (const Numbers& argument : arguments) sizes.push_back(argument.size());
    Univariate result(*family, sizes);
    const std::vector<std::span<const double>> views(arguments.begin(), arguments.end());
    result.set_arguments(Values{views}, lower, upper);
    return result;
  }
};

template <class Predicate>
std::vector<FamilyCase> select_examples(Predicate predicate) {
  std::vector<FamilyCase> cases;
  for (const Family* family : get_all_families()) {
    if (family->determined || !predicate(*family)) continue;
    for (const auto& example : family->examples) cases.emplace_back(*family, example);
  }
  return cases;
}

inline std::vector<FamilyCase> get_scalar_examples() {
  return select_examples([](const Family& f) { return f.rank == 0; });
}

inline Numbers generate_draws(const Distribution& distribution, std::size_t row_count) {
  const State state;
  const CompiledDistribution compiled(distribution, row_count);
  DistributionSampler sampler(compiled, state);
  REQUIRE(sampler.prepare() == kInvalidIndex);
  Random random(1, 0);
  Numbers draws(row_count * compiled.value_size);
  sampler.draw(random, draws);
  return draws;
}

// The fraction of draws at or below each of several quantiles is within 4.5 standard errors of its probability.
inline void check_draws(const Numbers& draws, Univariate& expected) {
  const auto count = static_cast<double>(draws.size());
  CHECK(std::all_of(draws.begin(), draws.end(),
                    [&](double x) { return x >= expected.get_lower_bound() && x <= expected.get_upper_bound(); }));
  for (const double level : {0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98}) {
    const double point = expected.quantile(level);
    const double p = std::exp(expected.log_cdf(point));
    const auto count_below =
        static_cast<double>(std::count_if(draws.begin(), draws.end(), [=](double x) { return x <= point; }));
    CAPTURE(level, point);
    CHECK(count_below / count == Approx(p).margin(4.5 * std::sqrt(p * (1 - p) / count)));
  }
}

// The mean of the terms is within 4.5 standard errors of `expected`.
inline void check_mean(const Numbers& terms, double expected) {
  const auto count = static_cast<double>(terms.size());
  double mean = 0;
  double variance = 0;
  for (const double term : terms) mean += term / count;
  for (const double term : terms) variance += (term - mean) * (term - mean) / count;
  CHECK(mean == Approx(expected).epsilon(0).margin(4.5 * std::sqrt(variance / count) + 1e-9));
}

// Equal within a tolerance that is relative for large numbers; NaN matches NaN.
inline void check_close(double actual, double expected, double tolerance) {
  if (std::isnan(expected)) {
    CHECK(std::isnan(actual));
  } else {
    CHECK(actual == Approx(expected).epsilon(tolerance).margin(tolerance));
  }
}

}  // namespace conjux
