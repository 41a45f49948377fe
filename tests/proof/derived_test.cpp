// Derived quantities of an exact posterior are also exact if their support is small.
#include <cmath>

#include "lang/error.hpp"
#include "runtime/inference/infer.hpp"
#include "tests/catch.hpp"
#include "tests/proof/models.hpp"

namespace conjux::test {
namespace {

double compute_exact_mean(const std::string& text, const std::string& name) {
  const Marginal result = get_marginal(run_inference(make_model(text), {}), name);
  CHECK_FALSE(result.sampling);
  return result.mean;
}

}  // namespace

TEST_CASE("A function of variables with finite support is enumerated without simulation") {
  CHECK(compute_exact_mean(
            "data host = 3; car ~ DiscreteUniform(1, 3); win = car == 2\n"
            "host ~ Categorical(if car == 1 then [0, 0.5, 0.5] else if car == 2 then [0, 0, 1] else [0, 1, 0])",
            "win") == Approx(2.0 / 3));
  const std::string dice = "a ~ DiscreteUniform(1, 6); b ~ DiscreteUniform(1, 6); seven = a + b == 7\n";
  CHECK(compute_exact_mean(dice, "seven") == Approx(1.0 / 6));
  CHECK(compute_exact_mean(dice + "data t = 10; t ~ Sum(a + b); product = a * b", "product") ==
        Approx((24 + 25 + 24) / 3.0));
}

TEST_CASE("An interval probability of one parameter is computed from its CDF") {
  // The distribution function of Beta(2, 1) is the square.
  const std::string coin = "data y = 1; theta ~ Beta(1, 1); y ~ Bernoulli(theta)\n";
  CHECK(compute_exact_mean(coin + "p = theta < 0.5", "p") == Approx(0.25));
  CHECK(compute_exact_mean(coin + "p = 2 * theta > 0.6 and theta < 0.3001", "p") == Approx(0.3001 * 0.3001 - 0.09));
  CHECK(compute_exact_mean(coin + "p = theta > 2", "p") == 0);
  CHECK(compute_exact_mean("t ~ Exponential(rate = 1); p = t > 50", "p") == Approx(std::exp(-50)).margin(0).scale(0));
  CHECK(get_marginal(run_inference(make_model(coin + "p = theta^2 < 0.5"), {}), "p").sampling);
}

TEST_CASE("A prediction with finite support is still an error if its arguments can be invalid") {
  CHECK_THROWS_AS(run_inference(make_model("k ~ DiscreteUniform(1, 3); z ~ Bernoulli(k / 2)"), {}), Error);
}

}  // namespace conjux::test
