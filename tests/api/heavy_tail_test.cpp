// The moments of quantities with heavy tails.
#include <cmath>
#include <cstdint>
#include <string>
#include <utility>

#include "runtime/api/conjux.hpp"
#include "tests/catch.hpp"

using namespace conjux;

namespace {

Marginal summarise_derived_quantity(const std::string& definition, std::uint64_t seed) {
  const ParsedModel model = parse_model("a ~ Normal(0, sd = 1)\nb ~ Normal(0, sd = 1)\nq = " + definition);
  return BoundModel(model, {}).run({.seed = seed, .monitor = {"q"}}).variables.at(0);
}

}  // namespace

TEST_CASE("a mean that a rare tail decides is not reported", "[heavy tail]") {
  const std::uint64_t seed = GENERATE(1U, 2U, 3U);
  for (const auto& [definition, median] : {std::pair("a / b", 0.0), {"exp(3 * (a + b))", 1.0}}) {
    const Marginal marginal = summarise_derived_quantity(definition, seed);
    CHECK(std::isnan(marginal.mean));
    CHECK(std::isnan(marginal.sd));
    CHECK(marginal.q50 == Approx(median).margin(0.2));
  }
}

TEST_CASE("a skewed quantity, or one with a small second mode, keeps its moments", "[heavy tail]") {
  const std::uint64_t seed = GENERATE(1U, 2U, 3U);
  // P(b > 2.2) = 0.0139034
  for (const auto& [definition, mean] :
       {std::pair("exp(0.7 * (a + b))", std::exp(0.49)), {"a + 100 * (b > 2.2)", 1.39034}}) {
    const Marginal marginal = summarise_derived_quantity(definition, seed);
    CHECK(std::abs(marginal.mean - mean) < 4 * marginal.sampling.value().mcse);
    CHECK(std::isfinite(marginal.sd));
  }
}
