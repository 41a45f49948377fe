// The stable form of each family's log density, against its usual form and against asymptotic expansions.
#include <cmath>
#include <numbers>

#include "runtime/distributions/distribution.hpp"
#include "runtime/distributions/registry.hpp"
#include "runtime/expr/gamma_functions.hpp"
#include "tests/catch.hpp"

using namespace conjux;

TEST_CASE("a stable log density equals the usual one at moderate arguments") {
  Random random(1, 0);
  for (const Family* family : get_all_families()) {
    if (!family->stable_log_density) continue;
    for (const auto& example : family->examples) {
      std::vector<Array> arguments;
      for (std::size_t k = 0; k < example.size(); ++k)
        arguments.push_back({make_constant(example[k]), Shape(family->parameters[k].rank, example[k].size())});
      const Shape shape = family->rank > 0 ? family->shape({arguments}) : Shape{};
      std::vector<double> draw(get_shape_size(shape));
      const std::vector<std::span<const double>> values(example.begin(), example.end());
      family->draw(random, Values{values}, draw);
      const Array x{make_constant(draw), shape};
      CAPTURE(family->name, example, draw);
      CHECK(std::abs(family->stable_log_density(x, {arguments}).at(0) - family->log_density(x, {arguments}).at(0)) <
            1e-9);
    }
  }
}

TEST_CASE("a density with a huge shape or count is normal near its mean") {
  const auto check_density = [](const std::string& name, const std::vector<double>& values, double mean,
                                double variance) {
    Distribution distribution{.family = find_family(name)};
    for (const double value : values) distribution.arguments.push_back(make_scalar(value));
    CAPTURE(name);
    CHECK(std::abs(log_density(distribution, make_scalar(mean)).at(0) +
                   0.5 * std::log(2 * std::numbers::pi * variance)) < 1e-9);
  };
  check_density("Gamma", {1e16, 1e8}, 1e8, 1);
  check_density("InvGamma", {1e16, 1e16}, 1, 1e-16);
  check_density("Chi2", {1e15}, 1e15, 2e15);
  check_density("Beta", {1e15, 3e15}, 0.25, 0.25 * 0.75 / 4e15);
  check_density("F", {1e15, 1e15}, 1, 4e-15);
  check_density("Poisson", {1e15}, 1e15, 1e15);
  check_density("Binomial", {4e15, 0.25}, 1e15, 0.75e15);
  check_density("NegBinomial", {1e15, 0.5}, 1e15, 2e15);
  check_density("BetaBinomial", {2e15, 1e15, 1e15}, 1e15, 1e15);
}

TEST_CASE("log beta and log binomial coefficients keep their precision for unequal arguments") {
  for (const double large : {2e4, 1e9, 1e20, 1e300}) {
    const double expected = std::log(2) - std::log(large) - std::log(large + 1) - std::log(large + 2);
    CHECK(std::abs(stable_log_beta(large, 3).at(0) / expected - 1) < 1e-14);
    CHECK(std::abs(stable_log_beta(3, large).at(0) / expected - 1) < 1e-14);
    CHECK(std::abs(stable_log_choose(large, 2).at(0) / (std::log(large) + std::log(0.5 * (large - 1))) - 1) < 1e-14);
  }
}
