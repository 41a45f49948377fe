// User-defined families: what `check` and `run` reject and accept.
#include <cmath>

#include "runtime/api/conjux.hpp"
#include "runtime/distributions/family.hpp"
#include "tests/catch.hpp"

namespace conjux {
namespace {

BoundModel bind_model_with_family(const std::string& clauses, const std::string& statements) {
  return {parse_model("distribution D(r) { require r > 0; support x in [0, inf]\n" + clauses + "}\n" + statements,
                      "test.cjx"),
          {}};
}

void check_rejected(const std::function<void()>& action, std::string_view expected_text) {
  std::string message;
  try {
    action();
  } catch (const Error& error) {
    message = error.what();
  }
  CAPTURE(message, expected_text);
  CHECK(message.find(expected_text) != std::string::npos);
}

const std::string kDensity = "logpdf log(r) - r * x\n";
const std::string kLatentRateModel = "data y = [1, 2]; r ~ Gamma(2, rate = 1); y ~ D(r)";

TEST_CASE("a correct definition is accepted") {
  const BoundModel model =
      bind_model_with_family(kDensity + "cdf 1 - exp(-r * x); random -log(uniform()) / r", kLatentRateModel);
  CHECK(model.check().at(0).starts_with("D integrates to 1"));
  CHECK(std::abs(model.run({}).log_evidence - std::log(6.0 / 256)) < 1e-9);
}

TEST_CASE("a normalising constant that depends on a latent argument is rejected") {
  const BoundModel model = bind_model_with_family("logpdf -r * x", kLatentRateModel);
  check_rejected([&] { (void)model.run({}); }, "D integrates to");
  check_rejected([&] { (void)model.check(); }, "not to 1");
}

TEST_CASE("a constant normalisation error preserves the posterior but makes the marginal likelihood NaN") {
  const Posterior posterior = bind_model_with_family("logpdf log(2 * r) - r * x", kLatentRateModel).run({});
  CHECK(std::abs(posterior.variables.at(0).mean - 1) < 1e-9);
  CHECK(std::isnan(posterior.log_evidence));
  const BoundModel mixed =
      bind_model_with_family("logpdf -r * x", "data y = 1; z ~ Bernoulli(0.5); y ~ if z == 1 then D(2) else D(1)");
  check_rejected([&] { (void)mixed.run({}); }, "the choice between");
}

TEST_CASE("check tests definitions that are unused, or used only at arguments where they are normalised") {
  for (const std::string statements : {"m ~ Normal(0, sd = 1)", "m ~ D(1)"}) {
    check_rejected([&] { (void)bind_model_with_family("logpdf -r * x", statements).check(); }, "not to 1");
  }
}

TEST_CASE("clauses that contradict the density are rejected") {
  check_rejected([] { (void)bind_model_with_family(kDensity + "cdf 1 - exp(-x / r)", kLatentRateModel).check(); },
                 "the cdf of D");
  check_rejected(
      [] { (void)bind_model_with_family(kDensity + "random -log(uniform()) * r", kLatentRateModel).check(); },
      "random draws of D");
  const std::string censored = "data y = 2; r ~ Gamma(2, rate = 1); y ~ Censored(D(r), upper = 2)";
  check_rejected([&] { (void)bind_model_with_family(kDensity + "cdf 1 - exp(-x / r)", censored).run({}); },
                 "the cdf of D");
}

TEST_CASE("a family is not rejected for invalid arguments that no requirement excludes") {
  const BoundModel model(parse_model(R"(
distribution Trials(n, p) { support k in 0:n; logpdf lchoose(n, k) + k * log(p) + (n - k) * log(1 - p) }
data y = 3; p ~ Beta(1, 1); y ~ Trials(8, p))",
                                     "test.cjx"),
                         {});
  CHECK(model.check().at(0).starts_with("Trials sums to 1"));
}

TEST_CASE("a singularity at the boundary of the support is not reported as missing mass") {
  const BoundModel model(parse_model(R"(
distribution Spike(a) { require a > 0; support x in [3, 4]; logpdf log(a) + (a - 1) * log(4 - x); cdf 1 - (4 - x)^a }
data y = 3.5; a ~ Uniform(0.2, 0.4); y ~ Spike(a))",
                                     "test.cjx"),
                         {});
  CHECK(model.check().at(0).starts_with("Spike integrates to 1"));
  CHECK(std::isfinite(model.run({}).log_evidence));
}

TEST_CASE("a family registered from C++ undergoes the same checks") {
  register_family({.name = "Unscaled",
                   .parameters = {{"rate", Constraint::Positive}},
                   .support = [](Arguments) { return Interval{.lower = 0}; },
                   .log_density = [](const Array& x, Arguments a) { return -a[0] * x.cells; }});
  const BoundModel model(parse_model("data y = 1; r ~ Gamma(2, rate = 1); y ~ Unscaled(r)", "test.cjx"), {});
  check_rejected([&] { (void)model.run({}); }, "Unscaled integrates to");
}

}  // namespace
}  // namespace conjux
