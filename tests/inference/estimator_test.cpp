// Compares estimators with their textbook sampling distributions.
#include <cmath>

#include "runtime/api/conjux.hpp"
#include "tests/catch.hpp"

namespace conjux {
namespace {

BoundModel bind_test_model(const std::string& text) { return {parse_model(text, "test.cjx"), {}}; }
Estimator run_estimator(const std::string& text) { return bind_test_model(text).run({}).estimators.at(0); }

const std::string kLocationModel = "data x = [1.13, 2.1, 1.38]; t ~ Flat(); x ~ Uniform(t - 1/2, t + 1/2)\n";

TEST_CASE("the mean of uniform data") {
  const BoundModel model = bind_test_model(kLocationModel + "estimate t by mean(x)");
  for (const Posterior& posterior : {model.run({}), model.explain({})}) {
    const Estimator& mean = posterior.estimators.at(0);
    CHECK(std::abs(mean.value - 4.61 / 3) < 1e-12);
    CHECK(mean.bias == 0);
    CHECK(std::abs(mean.variance - 1.0 / 36) < 1e-12);
    CHECK(mean.has_zero_likelihood);
    CHECK_FALSE(mean.simulated);
    CHECK(mean.evaluated_at.empty());
  }
}

TEST_CASE("order statistics are simulated") {
  const Estimator midrange = run_estimator(kLocationModel + "estimate t by midrange(x)");
  CHECK(midrange.simulated);
  CHECK_FALSE(midrange.has_zero_likelihood);
  CHECK(std::abs(midrange.variance * 40 - 1) < 0.03);  // 1 / (2 (n + 1) (n + 2))
  CHECK(std::abs(midrange.bias) < 4 * midrange.mcse);

  const Estimator maximum =
      run_estimator("data x = [2.2, 3.9, 1.4]; t ~ Pareto(1, 2); x ~ Uniform(0, t); estimate t by max(x)");
  CHECK(std::abs(maximum.evaluated_at.at(0).second - 4.875) < 1e-9);
  CHECK(std::abs(maximum.bias + 4.875 / 4) < 4 * maximum.mcse);
}

TEST_CASE("moments that depend on the parameter are evaluated at its posterior mean") {
  const std::string text = "data s = 2; p ~ Beta(1, 1); s ~ Binomial(8, p); q = 1 - p; estimate p by (s + 1) / 10";
  for (const Posterior& posterior : {bind_test_model(text).run({}), bind_test_model(text).run({.monitor = {"q"}}),
                                     bind_test_model(text).explain({})}) {
    const Estimator& shrinkage = posterior.estimators.at(0);
    CHECK(std::abs(shrinkage.bias - (3.4 / 10 - 0.3)) < 1e-9);
    CHECK(std::abs(shrinkage.variance - 8 * 0.21 / 100) < 1e-9);
  }
}

TEST_CASE("the weights of a least-squares slope") {
  const Estimator slope = run_estimator(
      "data x = [1, 2, 3]; data y = [2, 4, 7]; b ~ Flat(); y ~ Normal(b * x, sd = 2)\n"
      "estimate b by sum(x * y) / sum(x^2)");
  CHECK_FALSE(slope.simulated);
  CHECK(slope.bias == 0);
  CHECK(std::abs(slope.variance - 4.0 / 14) < 1e-12);
}

TEST_CASE("random effects are resampled with the data") {
  const Estimator mean = run_estimator(
      "data y = [2, 4, 7, 1]; m ~ Flat(); u[1:4] ~ Normal(m, sd = 3); y ~ Normal(u, sd = 1); estimate m by mean(y)");
  CHECK(std::abs(mean.variance / 2.5 - 1) < 0.03);
}

TEST_CASE("a statistic of missing data is rejected") {
  CHECK_THROWS_AS(
      run_estimator("data y = [1, NA]; m ~ Normal(0, sd = 1); y ~ Normal(m, sd = 1); estimate m by mean(y)"), Error);
}

}  // namespace
}  // namespace conjux
