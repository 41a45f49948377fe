// Latent indices that are almost always in bounds in the prior, and out of bounds in the posterior.
#include <string>

#include "runtime/api/conjux.hpp"
#include "tests/catch.hpp"

namespace conjux {
namespace {

// With y = 30, the posterior of k is concentrated at 30, which has a prior probability of 1e-33.
std::string get_index_error(const std::string& statements, int y = 30) {
  const std::string text =
      "data y = " + std::to_string(y) + "\ncost = 1:12\nk ~ Poisson(1)\ny ~ Normal(k, sd = 0.1)\n" + statements;
  try {
    const Posterior posterior = BoundModel(parse_model(text), {}).run({.draws = 100});
    CHECK(!posterior.variables.empty());
  } catch (const Error& error) {
    return error.get_cause();
  }
  return "";
}

TEST_CASE("an index that is out of bounds in the posterior is an error") {
  CHECK(get_index_error("total = cost[k + 1]").contains("this index can be 31"));
  CHECK(get_index_error("is_high = cost[k + 1] > 100").contains("this index can be 31"));
  CHECK(get_index_error("total = cost[12 - k]").contains("this index can be -18"));
  CHECK(get_index_error("data u = 12\nu ~ Normal(cost[k + 1], sd = 1)").contains("this index can be"));
  CHECK(get_index_error("u ~ Normal(cost[k + 1], sd = 1)").contains("this index can be"));
}

TEST_CASE("an index that a guard or the data keep in bounds is accepted") {
  CHECK(get_index_error("total = if k < 12 then cost[k + 1] else 0").empty());
  CHECK(get_index_error("total = (k < 12) * cost[k + 1]").empty());
  CHECK(get_index_error("total = cost[k + 1]", 3).empty());
}

}  // namespace
}  // namespace conjux
