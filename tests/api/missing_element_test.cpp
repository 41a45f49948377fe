// Latent indices that can select a missing or undefined element.
#include <string>
#include <vector>

#include "runtime/api/conjux.hpp"
#include "tests/catch.hpp"

namespace conjux {
namespace {

std::string get_selection_error(const std::string& text, const std::vector<std::string>& settings = {}) {
  try {
    const ParsedModel model = parse_model(text);
    const Posterior posterior = BoundModel(model, gather_data(model, {.settings = settings})).run({.draws = 100});
    CHECK(!posterior.variables.empty());
  } catch (const Error& error) {
    return error.get_cause();
  }
  return "";
}

// [1, 2, ..., size], with NA at `missing_index`.
std::string format_sequence(int size, int missing_index) {
  std::string text;
  for (int k = 1; k <= size; ++k) text += (k == 1 ? "[" : ", ") + (k == missing_index ? "NA" : std::to_string(k));
  return text + "]";
}

TEST_CASE("a latent index that can select a missing element is an error") {
  const std::string prefix = "data y = 5.1, m = [1, NA, 5]\nk ~ Categorical([1, 1, 1] / 3)\n";
  for (const std::string statements :
       {"y ~ Normal(m[k], sd = 3)", "y ~ Normal(0, sd = exp(m[k]))", "y ~ Normal(m[k] > 2, sd = 3)",
        "y ~ Normal(k, sd = 3)\ntotal = m[k]", "y ~ Normal(k, sd = 3)\nu ~ Normal(m[k], sd = 1)",
        "u ~ Normal(m[k], sd = 1)\ny ~ Normal(u, sd = 3)", "a = 1:5\ny ~ Normal(a[m[k]], sd = 3)"}) {
    INFO(statements);
    CHECK(get_selection_error(prefix + statements).contains("can select m[2]"));
  }
  CHECK(get_selection_error(prefix + "a = [NA, 2, 3]\ny ~ Normal(a[k], sd = 3)").contains("can select a[1]"));
  CHECK(get_selection_error(prefix + "y ~ Normal([1, 2, NA][k], sd = 3)").contains("element 3"));
  CHECK(get_selection_error("data y = 1, p = [[0.5, 0.5], [NA, NA]]\nz ~ Bernoulli(0.5)\ny ~ Categorical(p[z + 1, :])")
            .contains("can select p[2,1]"));
  CHECK(get_selection_error("data y = 9, m = " + format_sequence(40, 23) +
                            "\nk ~ DiscreteUniform(1, 40)\ny ~ Normal(m[k], sd = 9)")
            .contains("can select m[23]"));
}

TEST_CASE("a latent index that can select an undefined element is an error") {
  CHECK(get_selection_error("model { m[1] <- 1\n m[3] <- 5\n k ~ dcat(c(1, 1, 1))\n y ~ dnorm(m[k], 0.1) }", {"y=5"})
            .contains("can select m[2]"));
  CHECK(get_selection_error("data y = [1, 2, 3]\nfor j in concat(1:6, 8:40) { m[j] ~ Normal(0, sd = 1) }\n"
                            "for i in 1:3 { k[i] ~ DiscreteUniform(1, 40)\n y[i] ~ Normal(m[k[i]], sd = 1) }")
            .contains("can select m[7]"));
}

TEST_CASE("a missing element that only the posterior selects is an error") {
  // The prior probability of k = 30 is 1e-33.
  CHECK(get_selection_error("data y = 30, cost = " + format_sequence(60, 31) +
                            "\nk ~ Poisson(1)\ny ~ Normal(k, sd = 0.1)\ntotal = cost[k + 1]")
            .contains("can select cost[31]"));
}

TEST_CASE("a missing element that is guarded or has zero prior probability is accepted") {
  const std::string prefix = "data y = 5.1, m = [1, NA, 5]\n";
  CHECK(get_selection_error(prefix + "k ~ Categorical([0.5, 0, 0.5])\ny ~ Normal(m[k], sd = 3)").empty());
  CHECK(get_selection_error(prefix + "k ~ DiscreteUniform(1, 3)\ny ~ Normal(if k == 2 then 0 else m[k], sd = 3)")
            .empty());
  const auto get_ragged_error = [](const std::string& lengths) {
    return get_selection_error(
        "data y = [1, 2, 3], m = [[1, NA, NA], [2, 3, NA], [4, 5, 6]], n = " + lengths +
        "\nfor i in 1:3 { k[i] ~ DiscreteUniform(1, n[i])\n y[i] ~ Normal(m[i, k[i]], sd = 3) }");
  };
  CHECK(get_ragged_error("[1, 2, 3]").empty());
  CHECK(get_ragged_error("[1, 3, 3]").contains("can select m[2,3]"));
}

TEST_CASE("the error for a latent index names the unguarded missing element") {
  CHECK(get_selection_error("data y = 3, m = [NA, 2, NA, 4, NA]\nk ~ DiscreteUniform(1, 5)\n"
                            "y ~ Normal(if k == 1 or k == 5 then 0 else m[k], sd = 3)")
            .contains("can select m[3]"));
}

TEST_CASE("an out-of-bounds index is an error though the last element is missing") {
  CHECK(get_selection_error("data y = 3, m = [NA, 2, NA]\nk ~ Categorical([0, 0.5, 0, 0.5])\ny ~ Normal(m[k], sd = 3)")
            .contains("this index can be 4"));
}

}  // namespace
}  // namespace conjux
