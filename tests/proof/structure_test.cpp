// The structural facts on which the search for modes relies.
#include <limits>

#include "runtime/analysis/concavity.hpp"
#include "runtime/analysis/independent_parts.hpp"
#include "runtime/expr/program.hpp"
#include "tests/catch.hpp"
#include "tests/proof/models.hpp"

namespace conjux::test {
namespace {

JointDensity build_posterior_density(const Model& model) {
  const DependencyGraph graph(model);
  return build_joint_density(model, graph, find_elements_with_observed_descendants(model, graph), true);
}

TEST_CASE("Log-concavity is proved for generalised linear models, and never for a density with two modes") {
  const std::string data = "data x = [-1, 0.5, 2], y = [0, 1, 1]; a ~ Normal(0, sd = 2); b ~ Laplace(0, 1)\n";
  const auto [likelihood, expected] = GENERATE(table<std::string, bool>({
      {"y ~ Normal(a + b * x, sd = 1)", true},
      {"y ~ Bernoulli(logit = a + b * x)", true},
      {"y ~ Poisson(exp(a + b * x))", true},
      {"y ~ Laplace(a - b * x, 2)", true},
      {"r ~ Gamma(2, rate = 1); y ~ Poisson(r + 1)", true},
      {"y ~ Normal(a^2 + b * x, sd = 0.1)", false},
      {"y ~ Normal(a * b, sd = 0.1)", false},
      {"y ~ Normal(abs(a) + b, sd = 0.1)", false},
      {"y ~ Cauchy(a + b * x, 0.01)", false},
      {"y ~ Normal(sin(a * x) + b, sd = 0.1)", false},
      {"p ~ Beta(0.5, 0.5); y ~ Normal(p, sd = 10)", false},
      {"z ~ Bernoulli(0.5); y ~ Normal(z * a, sd = 1)", false},
  }));
  CAPTURE(likelihood);
  const Model model = make_model(data + likelihood);
  CHECK(is_log_concave(build_posterior_density(model)) == expected);
}

TEST_CASE("Independent parts are the connected components, and their densities add up to the joint density") {
  const Model model = make_model(
      "data y = [1, 2, 3], w = 1; t[1:4] ~ Normal(0, sd = 1); y ~ Normal(t[1:3]^2, sd = 1); w ~ Normal(t[3] * t[4], sd "
      "= 1)");
  const JointDensity joint = build_posterior_density(model);
  State state(model.element_count);
  for (std::size_t i = 0; i < 4; ++i) state[i] = 0.3 * static_cast<double>(i) - 1;
  const std::size_t max_count = GENERATE(std::size_t{1}, std::size_t{2}, std::numeric_limits<std::size_t>::max());
  const IndependentParts parts = find_independent_parts(joint, max_count);
  REQUIRE(parts.count == std::min<std::size_t>(max_count, 3));
  CHECK(parts.element_parts[2] == parts.element_parts[3]);
  double total = 0;
  for (std::size_t part = 0; part < parts.count; ++part)
    total += evaluate(sum_factors(parts.select_part(joint, part).factors), state);
  CHECK(total == Approx(evaluate(sum_factors(joint.factors), state)));
}

}  // namespace
}  // namespace conjux::test
