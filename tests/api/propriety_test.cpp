// Improper priors: the posteriors that have infinite mass, and similar ones that do not.
#include <string>

#include "lang/error.hpp"
#include "runtime/api/conjux.hpp"
#include "tests/catch.hpp"

using namespace conjux;

namespace {

// The error message, or an empty string if the model is accepted.
std::string find_propriety_error(const std::string& statements) {
  const ParsedModel model = parse_model(
      "distribution Reciprocal() {\n support v in [0, inf]\n logpdf -log(v)\n}\n"
      "data x = [1, 2, 4, 7, 12, 20], g = [1, 1, 2, 2, 3, 3]\n" +
      statements);
  try {
    static_cast<void>(BoundModel(model, {}).explain({.approach = Approach::Gibbs}));
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

const std::string kRealResponse = "data y = [2.1, 3.4, 5.8, 7.2, 9.1, 9.9]\n";

}  // namespace

TEST_CASE("a posterior with infinite mass is an error", "[propriety]") {
  const std::string statements = GENERATE(
      kRealResponse + "a ~ Flat(); b ~ Flat(); y ~ Normal(a * b, sd = 1)",
      kRealResponse + "l ~ Flat(); m ~ Flat(); u[1:6] ~ Normal(m, sd = exp(l)); y ~ Normal(u, sd = 0.3)",
      kRealResponse + "v ~ Reciprocal(); m ~ Flat(); u[1:6] ~ Normal(m, var = v); y ~ Normal(u, sd = 0.3)",
      kRealResponse +
          "l ~ Flat(); s ~ HalfNormal(1); u[1] ~ Normal(0, sd = 9); y ~ Normal(u, sd = s)\n"
          "for t in 2:6 { u[t] ~ Normal(u[t - 1], sd = exp(l)) }",
      kRealResponse +
          "a ~ Truncated(Flat(), lower = 0); b ~ Truncated(Flat(), lower = 0)\n"
          "y ~ Normal(a * x / (b + x), sd = 0.3)",
      kRealResponse + "m[1:2] ~ Flat(); z[1:6] ~ Categorical([0.5, 0.5]); y ~ Normal(m[z], sd = 1)",
      kRealResponse + "b[1:2] ~ Flat(); z[1:2] ~ Bernoulli(0.5); y ~ Normal(z[1] * b[1] * x + z[2] * b[2] * g, sd = 1)",
      std::string("data y = [0, 0, 0, 1, 1, 1]; a ~ Flat(); b ~ Flat(); y ~ Bernoulli(logit = a + b * x)"),
      std::string("data y = [3, 4, 6, 8, 1, 2]; a ~ Flat(); b[1:3] ~ Flat(); y ~ Poisson(exp(a + b[g]))"),
      std::string("data y = [1, 5]; m ~ Flat(); s ~ Truncated(Flat(), lower = 0); y ~ Normal(m, sd = s)"));
  INFO(statements);
  CHECK(find_propriety_error(statements).contains("the posterior is improper"));
}

TEST_CASE("a proper posterior under improper priors is accepted", "[propriety]") {
  const std::string statements = GENERATE(
      kRealResponse + "s ~ Truncated(Flat(), lower = 0); m ~ Flat(); u[1:6] ~ Normal(m, sd = s); y ~ Normal(u, sd = 3)",
      kRealResponse + "v ~ Reciprocal(); m ~ Flat(); y ~ Normal(m, var = v)",
      kRealResponse +
          "b[1:3] ~ Flat(); l ~ Flat(); y ~ Normal(b[1] + b[2] * (x + 9000) + b[3] * (x + 9000)^2, sd = exp(l))",
      kRealResponse + "m ~ Flat(); s ~ Truncated(Flat(), lower = 0); y ~ Cauchy(m, s)",
      kRealResponse + "m ~ Flat(); y ~ Uniform(m - 500, m + 500)",
      std::string("data y = [0, 1, 0, 1, 0, 1]; a ~ Flat(); b ~ Flat(); y ~ Bernoulli(logit = a + b * x * 1e-12)"),
      std::string("data y = [1, 5, 2]; m ~ Flat(); s ~ Truncated(Flat(), lower = 0); y ~ Normal(m, sd = s)"));
  INFO(statements);
  CHECK(find_propriety_error(statements).empty());
}
