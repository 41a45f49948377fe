// Models whose mass is easily lost to rounding or missed by quadrature. Expected values are from mathematics.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>
#include <functional>
#include <numbers>
#include <string>
#include <utility>

#include "runtime/api/conjux.hpp"
#include "tests/catch.hpp"

namespace conjux::precision_test {
namespace {

Posterior run_source(const std::string& text, const Settings& settings = {}) {
  const ParsedModel model =
      parse_model(text, "model.cjx", std::array{std::filesystem::path(CONJUX_SOURCE_DIR "/library")});
  return BoundModel(model, gather_data(model, {})).run(settings);
}

Marginal get_marginal(const Posterior& posterior, const std::string& name) {
  const auto match = std::ranges::find(posterior.variables, name, &Marginal::name);
  REQUIRE(match != posterior.variables.end());
  return *match;
}

double evaluate_formula(const std::string& formula, const std::string& definitions = "") {
  return get_marginal(run_source(fmt::format("{}\nvalue = {}", definitions, formula), {.monitor = {"value"}}), "value")
      .mean;
}

void check_exact_mean(const std::string& text, double expected, double tolerance = 1e-6) {
  CAPTURE(text);
  const Posterior posterior = run_source(text);
  CHECK(posterior.method == Method::Exact);
  CHECK(get_marginal(posterior, "x").mean == Approx(expected).epsilon(tolerance));
}

// The mean of exp(log_density) on [lower, upper], by the midpoint rule.
double compute_grid_mean(const std::function<double(double)>& log_density, double lower, double upper, int count) {
  double mass = 0;
  double moment = 0;
  for (int i = 0; i < count; ++i) {
    const double x = std::lerp(lower, upper, (i + 0.5) / count);
    mass += std::exp(log_density(x));
    moment += x * std::exp(log_density(x));
  }
  return moment / mass;
}

// log Phi(-z) for z above 30.
double log_normal_tail(double z) {
  return -0.5 * z * z - std::log(z * std::sqrt(2 * std::numbers::pi)) + std::log1p((3 / (z * z) - 1) / (z * z));
}

}  // namespace

TEST_CASE("Elementary functions have a small relative error", "[precision]") {
  const std::array<std::pair<std::string, double>, 10> cases{{{"tanh(1e-14)", 1e-14},
                                                              {"asinh(-1e-14)", -1e-14},
                                                              {"asinh(1e200)", std::log(2e200)},
                                                              {"acosh(1 + 2^-51)", 0x1p-25},
                                                              {"acos(1 - 2^-51)", 0x1p-25},
                                                              {"cloglog(1e-20)", std::log(1e-20)},
                                                              {"floor(log10(1000))", 3},
                                                              {"1 + round(0.5 - 2^-54)", 1},
                                                              {"lbeta(1e20, 3)", std::log(2e-60)},
                                                              {"lchoose(1e18, 2)", std::log(5e35)}}};
  for (const auto& [formula, expected] : cases) {
    CAPTURE(formula);
    CHECK(evaluate_formula(formula) == Approx(expected).epsilon(1e-13));
  }
}

TEST_CASE("The marginal likelihood is exact for huge counts", "[precision]") {
  const auto check_marginal_likelihood = [](const std::string& text, double expected) {
    CAPTURE(text);
    const Posterior posterior = run_source(text);
    CHECK(get_marginal(posterior, posterior.variables.at(0).name).distribution);
    CHECK(posterior.log_evidence == Approx(expected).epsilon(1e-8));
  };
  check_marginal_likelihood("data y = 7e13; p ~ Beta(1, 1); y ~ Binomial(2e14, p)", -std::log(2e14));
  check_marginal_likelihood("data y = 1e15; r ~ Exponential(rate = 1e-15); y ~ Poisson(r)", -std::log(1e15) - 1);
  check_marginal_likelihood("data y = [1e15, 2e15, 1e15]; p ~ Dirichlet([1, 1, 1]); y ~ Multinomial(4e15, p)",
                            std::log(2 / 16e30));
}

TEST_CASE("Quadrature finds every mode", "[precision]") {
  // Each root has weight 1 / |slope|.
  const double first = 1 / (40.5 * 41);
  const double second = 1 / (40.5 * 0.5);
  const double third = 1 / (41 * 0.5);
  check_exact_mean("data y = 0; x ~ Uniform(0, 90); y ~ Normal((x - 11) * (x - 51.5) * (x - 52), sd = 0.001)",
                   (11 * first + 51.5 * second + 52 * third) / (first + second + third));
  check_exact_mean("data y = 1; x ~ Uniform(0, 1000); y ~ Bernoulli(if abs(x * x - 250000) < 1 then 1 else 1e-30)",
                   500);
  check_exact_mean(
      "distribution Far(w) { support x in [-inf, inf]\n"
      "logpdf log(w * exp(-x^2 / 2) + (1 - w) * 100 * exp(-5000 * (x - 7777)^2)) - log(2 * pi) / 2 }\n"
      "x ~ Far(0.75)",
      7777 / 4.0);
  const auto log_likelihood = [](double x) {
    return -2 * (std::pow(0.9 - std::sin(170.3 * x), 2) + std::pow(0.2 + std::sin(411.9 * x), 2));
  };
  check_exact_mean("data y = [0.9, -0.2], t = [170.3, 411.9]; x ~ Uniform(0, 1); y ~ Normal(sin(x * t), sd = 0.5)",
                   compute_grid_mean(log_likelihood, 0, 1, 200'000));
}

TEST_CASE("A moment that diverges where the density cannot be computed is undefined", "[precision]") {
  const Posterior posterior =
      run_source("data y = [3, 0, 8]; k ~ Pareto(1, 1.5); p[1:3] ~ Beta(0.3 * k, 0.7 * k); y ~ Binomial(20, p)",
                 {.monitor = {"k"}});
  CHECK(std::isfinite(get_marginal(posterior, "k").mean));
  CHECK(std::isnan(get_marginal(posterior, "k").sd));
}

TEST_CASE("The library's densities hold in their far tails", "[precision]") {
  CHECK(evaluate_formula("logpdf(OrderedProbit(70, [0, 1]), 2)", "import \"ordered-probit\"") ==
        Approx(log_normal_tail(69)).epsilon(1e-10));
  CHECK(evaluate_formula("logpdf(OrderedProbit(-70, [0, 1]), 3)", "import \"ordered-probit\"") ==
        Approx(log_normal_tail(71)).epsilon(1e-10));
  const double log_normal_density = -0.5 - 0.5 * std::log(2 * std::numbers::pi);
  CHECK(evaluate_formula("logpdf(ExGaussian(0, 1, 1e-10), 1)", "import \"ex-gaussian\"") ==
        Approx(log_normal_density).epsilon(1e-9));
  CHECK(evaluate_formula("logpdf(SkewNormal(0, 1, -50), 1)", "import \"skew-normal\"") ==
        Approx(std::log(2) + log_normal_density + log_normal_tail(50)).epsilon(1e-10));
  CHECK(evaluate_formula("logpdf(ZeroInflatedPoisson(2000, 0), 0)", "import \"zero-inflated\"") == Approx(-2000));
}

TEST_CASE("A defined distribution holds in its far tails", "[precision]") {
  // Each likelihood is proportional to exp(x) or exp(-x), which shifts the standard normal prior by 1.
  const auto check_censored = [](const std::string& clauses, const std::string& observation, double expected) {
    check_exact_mean(fmt::format("distribution D(m) {{ support y in [-inf, inf]\n{} }}\nx ~ Normal(0, sd = 1)\n{}",
                                 clauses, observation),
                     expected, 1e-5);
  };
  const std::string logistic = "logpdf m - y - 2 * softplus(m - y)\ncdf 0.5 + 0.5 * tanh((y - m) / 2)";
  check_censored(logistic, "data y = 80; y ~ Censored(D(x), upper = 80)", 1);
  check_censored(logistic, "data y = -80; y ~ Censored(D(x), lower = -80)", -1);
  check_censored("logpdf m - y - exp(m - y)\ncdf exp(-exp(m - y))", "data y = 900; y ~ Censored(D(x), upper = 900)", 1);
  check_censored("logpdf log(0.25 * exp(-abs(y - m)) + 0.5 * exp(-2 * abs(y - m)))", "data y = 900; y ~ D(x)", 1);
  check_censored("logpdf log(inv_logit(y - m + 0.5) - inv_logit(y - m - 0.5))", "data y = 900; y ~ D(x)", 1);
}

TEST_CASE("A latent shape may be huge", "[precision]") {
  // The gamma density is normal here, with variance 1 / shape, and the residuals are 1e-7.
  const auto log_density = [](double x) { return -0.5 * (x - 31) * (x - 31) + (x - 31) - 1e-14 * std::exp(x); };
  check_exact_mean("data y = [1.0000001, 0.9999999]; x ~ Normal(31, sd = 1); y ~ Gamma(exp(x), rate = exp(x))",
                   compute_grid_mean(log_density, 22, 40, 2000));
}

TEST_CASE("Logarithms are right where draws round to a bound", "[precision]") {
  // digamma(a) = -1 / a - gamma + O(a), and the O(1) terms are far below the Monte Carlo error.
  const auto check_mean = [](const std::string& text, double expected, Approach approach) {
    CAPTURE(text);
    const Posterior posterior = run_source(text, {.approach = approach});
    const Marginal x = get_marginal(posterior, "x");
    CHECK(posterior.trustworthy);
    CHECK(std::abs(x.mean - expected) < 4 * x.sampling.value().mcse);
  };
  for (const Approach approach : {Approach::Auto, Approach::Gibbs}) {
    check_mean("data y = 0; r ~ Gamma(0.0005, rate = 1); y ~ Poisson(r); x = log(r)", -2000, approach);
    check_mean("data y = 1; p ~ Beta(1, 0.005); y ~ Bernoulli(p); q ~ Beta(0.001, 1); x = log(p / (1 - p) / q)", 1200,
               approach);
    check_mean("p ~ Dirichlet([0.001, 0.001, 1]); x = logit(p[3])", 500, approach);
  }
}

TEST_CASE("A result that depends on rounded draws is not trusted", "[precision]") {
  CHECK_FALSE(run_source("p ~ Beta(1, 0.01); x = probit(p)").trustworthy);
  CHECK_FALSE(run_source("data y = [4, 4, 4]; b ~ Gamma(2, rate = 60); p[1:3] ~ Beta(1, b); y ~ Binomial(4, p)",
                         {.approach = Approach::Gibbs, .draws = 2000, .monitor = {"b"}})
                  .trustworthy);
}

}  // namespace conjux::precision_test
