// End-to-end runs, compared with analytically known posteriors.
#include <fmt/format.h>

#include <cmath>
#include <numbers>

#include "lang/error.hpp"
#include "runtime/inference/infer.hpp"
#include "tests/catch.hpp"
#include "tests/proof/models.hpp"
#include "tests/proof/toy_distributions.hpp"

namespace conjux::test {
namespace {

using std::exp, std::log, std::pow, std::sqrt;
using std::numbers::pi;

struct Moments {
  double mean;
  double sd;
  double log_marginal_likelihood = kUndefined;
};

// Moments of an unnormalised density: by the midpoint rule, or by summation if `is_integer`.
Moments compute_moments(const std::function<double(double)>& density, double lower, double upper,
                        bool is_integer = false) {
  const int point_count = is_integer ? static_cast<int>(upper - lower) + 1 : 20'000;
  const double step = is_integer ? 1 : (upper - lower) / point_count;
  std::array<double, 3> sums{};
  for (int k = 0; k < point_count; ++k) {
    const double x = step * (is_integer ? k : k + 0.5);
    const double mass = step * density(lower + x);
    sums = {sums[0] + mass, sums[1] + mass * x, sums[2] + mass * x * x};
  }
  const double mean = sums[1] / sums[0];
  return {lower + mean, sqrt(sums[2] / sums[0] - mean * mean), log(sums[0])};
}

Moments drop_marginal_likelihood(Moments moments) { return {moments.mean, moments.sd}; }
double normal_pdf(double x, double mean = 0, double sd = 1) { return exp(toy::log_normal_density(x, {mean, sd})); }
double poisson_pmf(double k, double rate) { return exp(k * log(rate) - rate - std::lgamma(k + 1)); }
Moments compute_beta_moments(double a, double b, double log_marginal_likelihood = kUndefined) {
  return {a / (a + b), sqrt(a * b / (a + b + 1)) / (a + b), log_marginal_likelihood};
}
Moments compute_gamma_moments(double shape, double rate) { return {shape / rate, sqrt(shape) / rate}; }

void check_moments(const Posterior& posterior, const std::string& name, const Moments& expected) {
  const Marginal actual = get_marginal(posterior, name);
  const double error = actual.sampling ? std::fmax(actual.sampling->mcse, 0) : 0;
  CAPTURE(name, posterior.warnings, error);
  CHECK(actual.mean == Approx(expected.mean).epsilon(0).margin(5 * error + 2e-4 * expected.sd + 1e-9));
  if (actual.probabilities.size() != 2)  // with two values the mean determines the sd
    CHECK(actual.sd == Approx(expected.sd).epsilon(2e-3).margin(10 * error + 1e-9));
  if (posterior.method != Method::Mcmc && !std::isnan(expected.log_marginal_likelihood))
    CHECK(posterior.log_evidence == Approx(expected.log_marginal_likelihood).epsilon(0).margin(2e-4));
}

struct KnownPosterior {
  std::string text;
  Moments x;             // the posterior of x
  std::string family{};  // the expected family of the exact posterior
};

const std::vector<KnownPosterior>& get_known_posteriors() {
  static const std::vector<KnownPosterior> cases{
      {"data y = [1, 1, 0, 1, 1]; x ~ Beta(2, 3); y ~ Bernoulli(x)",
       compute_beta_moments(6, 4, toy::log_beta_function(6, 4) - toy::log_beta_function(2, 3)), "Beta"},
      {"data y = [4, 1], t = [3, 0.5]; x ~ Gamma(3, scale = 2); y ~ Poisson(t * x)", compute_gamma_moments(8, 4),
       "Gamma"},
      {"data y = [3, -1], t = [2, -1]; x ~ Normal(1, var = 0.5); y ~ Normal(t * x, sd = 1)",
       {9.0 / 7, sqrt(1.0 / 7)},
       "Normal"},
      {"data y = [0.3, 0.9, -0.4]; x ~ Flat(); y ~ Uniform(x - 1, x + 1)", {0.25, 0.7 / sqrt(12)}, "Uniform"},
      {"data y = [5, 2, 1, 4]; x ~ Pareto(2, 4); y ~ Uniform(0, x)", {40.0 / 7, 5 * sqrt(8.0 / 6) / 7}, "Pareto"},
      {"data y = [0, 0.5]; x ~ Normal(0, sd = 1); y ~ Uniform(x - 2, x + 1)",
       compute_moments([](double x) { return normal_pdf(x) / 9; }, -0.5, 2)},
      // Unknown mean and variance: 9 degrees of freedom, and a sum of squares of 6 * 2 + 14 + 3 / 4 * 4.
      {"data y = [0, 1, 5]; v ~ InvChi2(6, 2); x ~ Normal(0, var = v); y ~ Normal(x, var = v)",
       {1.5, sqrt(29.0 / 7 / 4)},
       "StudentT"},
      {"data y = 1e9 + [0, 1, 5]; x ~ InvChi2(6, 2); m ~ Normal(1e9, var = x); y ~ Normal(m, var = x)",
       {29.0 / 7, 29.0 / 7 * sqrt(0.4)},
       "InvChi2"},
      {"data y = 1; x ~ Bernoulli(0.2); y ~ if x then Normal(1, sd = 2) else Normal(0, sd = 1)",
       compute_moments([](double x) { return x == 1 ? 0.2 * normal_pdf(1, 1, 2) : 0.8 * normal_pdf(1); }, 0, 1, true)},
      {"data y = -300, m = [0, -1, 1]; x ~ DiscreteUniform(1, 3); y ~ Normal(m[x], sd = 1)", {2, 0}},
      {"data y = [1, 4, 4]; x ~ Gamma(2, rate = 1); y ~ Censored(Exponential(rate = x), upper = 4)",
       compute_gamma_moments(3, 10)},
      {"data y = [0, 0.7]; x ~ Normal(0, sd = 1); y ~ Censored(Normal(x, sd = 1), lower = 0)",
       compute_moments([](double x) { return normal_pdf(x) * normal_pdf(0.7, x) * toy::normal_ccdf(x); }, -8, 8)},
      {"data y = 1.2; x ~ Normal(0, sd = 1); y ~ Truncated(Normal(x, sd = 1), lower = 1)",
       compute_moments([](double x) { return normal_pdf(x) * normal_pdf(1.2, x) / toy::normal_ccdf(1 - x); }, -9, 9)},
      {"x ~ Truncated(Poisson(5), lower = 0.5, upper = 4)",
       drop_marginal_likelihood(compute_moments([](double k) { return poisson_pmf(k, 5); }, 1, 4, true))},
      {"data y = 0; x ~ Truncated(Normal(0, sd = 1), upper = -45); y ~ Normal(x, sd = 1)",
       drop_marginal_likelihood(compute_moments([](double x) { return exp(45 * 45 - x * x); }, -45.3, -45))},
      {"data y = [NA, 2]; y ~ MvNormal([1, 0], cov = [[2, -1], [-1, 4]]); x = y[1]",
       {0.5, sqrt(1.75), log(normal_pdf(2, 0, 2))}},
      {"data y = 3; m ~ MvNormal([0, 0], cov = [[1, 0.5], [0.5, 1]]); y ~ Normal(m[2], sd = 1); x = m[1]",
       {0.75, sqrt(0.875)}},
      {"data y = [0, 2]; W ~ Wishart(4, scale = diag([1, 1])); y ~ MvNormal([0, 0], prec = W / 2); x = W[2, 2]",
       {5.0 / 3, sqrt(10) / 3}},
      {"data y = [0, 0]; x ~ Beta(1, 2); y ~ Bernoulli(x / 3)",
       compute_moments([](double x) { return 2 * (1 - x) * pow(1 - x / 3, 2); }, 0, 1)},
      {"data y = 2; x ~ Exponential(rate = 2); y ~ Poisson(x + 1)",
       compute_moments([](double x) { return 2 * exp(-2 * x) * poisson_pmf(2, x + 1); }, 0, 20)},
      {"data y = 1, m = [3, 0]; x ~ Normal(0, sd = 1); y ~ Normal(x + m[1 + (x > 1)], sd = 1)",
       compute_moments([](double x) { return normal_pdf(x) * normal_pdf(1, x > 1 ? x : x + 3); }, -9, 11)},
      {"data y = 7; x ~ Poisson(6); y ~ Binomial(x, 0.25)", {11.5, sqrt(4.5), log(poisson_pmf(7, 1.5))}},
      {"data y = [2, NA, NA]; y ~ Multinomial(8, [0.5, 0.2, 0.3]); x = y[2]", {2.4, 1.2}},
      {"w ~ Dirichlet([0.002, 0.002, 0.004]); x = w[3] > 0.5", {0.5, 0.5}},
      {"data y = [0, 2, 0]; w ~ Dirichlet([0.002, 0.002, 0.002]); y ~ Multinomial(2, w); x = w[2] > 1e-7", {1, 0}},
      // With u marginalised, the bounds must still constrain x when z = 0.
      {"data y = 1; x ~ Normal(0, sd = 1); u ~ Normal(x, sd = 1); z ~ Bernoulli(0.5); m = if z then u else x\n"
       "y ~ Uniform(m - 1, m + 1)",
       compute_moments(
           [](double x) {
             return normal_pdf(x) * (toy::normal_ccdf(-x) - toy::normal_ccdf(2 - x) + (x > 0 && x < 2 ? 1 : 0)) / 4;
           },
           -10, 10)},
      // No single-site update connects the two feasible states.
      {"data y = 1; z[1:3] ~ Bernoulli(0.25); y ~ Bernoulli(sum(z) == 0 or sum(z) == 3); x = z[1]",
       compute_moments([](double k) { return pow(k == 1 ? 0.25 : 0.75, 3); }, 0, 1, true)},
      // Swapping the labels z would swap b, which is marginalised, with a, which is not.
      {"data y = [0, 0, 0], u = 3; z[1:3] ~ Bernoulli(0.5); a[1:3] ~ Bernoulli(0.9); b[1:3] ~ Bernoulli(0.2)\n"
       "y ~ Normal(if z then a else b, sd = 1); m ~ Normal(sum(a), sd = 0.6); u ~ Normal(m, sd = 0.8); x = sum(a)",
       compute_moments(
           [](double k) {
             const double other = 0.2 * normal_pdf(1) + 0.8 * normal_pdf(0);
             return (k == 1 || k == 2 ? 3 : 1) * pow(0.45 * (normal_pdf(1) + other), k) *
                    pow(0.05 * (normal_pdf(0) + other), 3 - k) * normal_pdf(3, k);
           },
           0, 3, true)},
      // Indices that are kept in bounds only by an `if`, by their support or by the data.
      {"data y = 2, m = [1, 2]; x ~ Poisson(2); y ~ Normal(if x >= 1 and x <= 2 then m[x] else 0, sd = 1)",
       compute_moments([](double k) { return poisson_pmf(k, 2) * normal_pdf(2, k <= 2 ? k : 0); }, 0, 40, true)},
      {"data y = 2, m = [1, 2]; x ~ Truncated(Poisson(2), lower = 1, upper = 2); y ~ Normal(m[x], sd = 1)",
       compute_moments([](double k) { return normal_pdf(2, k) / 2; }, 1, 2, true)},
      {"data y = 2, m = [1, 2], u = 1; x ~ Poisson(2); u ~ Bernoulli(x == 1 or x == 2); y ~ Normal(m[x], sd = 1)",
       compute_moments([](double k) { return poisson_pmf(k, 2) * normal_pdf(2, k); }, 1, 2, true)},
      // Initialisation: vague priors, a count far in the tail of its prior, and order constraints.
      {"data y = [9, 11, 10, 14, 6, 10]; x ~ Normal(0, prec = 1e-8); t ~ Gamma(0.001, rate = 0.001); y ~ Normal(x, "
       "prec = t)",
       {10, sqrt(34.002 / 6 / 3.002)}},
      {"data y = 400; x ~ Poisson(2); y ~ Binomial(x, 0.5)", {401, 1}},
      {"data y = [1, 1, 1]; u[1:4] ~ Uniform(0, 1); y ~ Bernoulli(u[1:3] < u[2:4]); x = u[2]",
       compute_beta_moments(2, 3)},
      {"data y = 1; z[1] ~ Bernoulli(0.5); for t in 2:40 { z[t] ~ Bernoulli(x * z[t - 1]) }; x ~ Beta(1, 1); y ~ "
       "Bernoulli(z[40] / 2)",
       compute_beta_moments(40, 1)},
  };
  return cases;
}

TEST_CASE("Known posteriors are found by every method") {
  const Approach approach = GENERATE(Approach::Auto, Approach::Gibbs, Approach::Nuts);
  for (const auto& [text, x, family] : get_known_posteriors()) {
    CAPTURE(text, approach);
    const Posterior posterior =
        run_inference(make_model(text), {.approach = approach, .warmup = 300, .budget_seconds = 0.1, .monitor = {"x"}});
    CHECK((posterior.trustworthy || approach != Approach::Auto));
    if (posterior.trustworthy) check_moments(posterior, "x", x);
    if (family.empty() || approach != Approach::Auto) continue;
    CHECK(posterior.method == Method::Exact);
    CHECK(get_marginal(posterior, "x").distribution.value_or(NamedDistribution{}).family == family);
  }
}

// Each model has more than one parameter, so that scalar quadrature does not apply.
TEST_CASE("Awkward posteriors are sampled correctly or produce a warning") {
  const std::vector<KnownPosterior> cases{
      {"data y = 0; a[1:2] ~ Gamma(0.3, rate = 1); y ~ Poisson(a[1] + a[2] + 1e-9 * sin(a[1] * a[2])); x = log(a[1]) < "
       "-5",
       compute_moments(
           [](double k) {
             const double p = pow(2 * exp(-5), 0.3) / std::tgamma(1.3) * (1 - 0.6 * exp(-5) / 1.3);
             return k == 1 ? p : 1 - p;
           },
           0, 1, true)},
      {"data y = 0; a[1:2] ~ Cauchy(0, 1); y ~ Normal(1e-6 * atan(a[1] * a[2]), sd = 1); x = abs(a[1]) > 10",
       compute_moments([](double k) { return k == 1 ? std::atan(0.1) : std::atan(10); }, 0, 1, true)},
      {"data y = rep(0, 5); x ~ Normal(0, sd = 3); u[1:5] ~ Normal(0, sd = exp(x / 2)); y ~ Normal(1e-6 * atan(u), sd "
       "= 1)",
       {0, 3}},
      {"data y = rep(0, 5); x ~ Normal(0, sd = 2); u[1:5] ~ Normal(0, sd = exp(x)); y ~ Normal(u, sd = 1)",
       compute_moments([](double x) { return normal_pdf(x, 0, 2) * pow(1 + exp(2 * x), -2.5); }, -16, 8)},
      {"data y = 2; x ~ Bernoulli(0.02); m ~ Laplace(0, 1); n ~ Poisson(50 * x); y ~ Normal(n / 25 + 1e-6 * m, sd = "
       "0.5)",
       compute_moments(
           [](double k) { return k == 1 ? 0.02 * normal_pdf(0, 0, sqrt(0.33)) : 0.98 * normal_pdf(2, 0, 0.5); }, 0, 1,
           true)},
      {"data y = 0; x ~ Bernoulli(0.1); p ~ Beta(1, 1); n[1:2] ~ if x then Binomial(1, 0.5) else Binomial(30, 0.9)\n"
       "y ~ Normal(1e-6 * p * sum(n), sd = 1)",
       {0.1, 0.3}},
      {"data y = 9; x ~ Normal(0.3, sd = 2); e ~ Laplace(0, 0.01); y ~ Normal(x^2 + e, sd = 0.5)",
       compute_moments([](double x) { return normal_pdf(x, 0.3, 2) * normal_pdf(9, x * x, 0.5); }, -6, 6)},
  };
  const Approach approach = GENERATE(Approach::Auto, Approach::Gibbs, Approach::Nuts);
  for (const KnownPosterior& test_case : cases) {
    for (std::uint64_t seed = 1; seed <= read_environment_count("CONJUX_SEEDS", 1); ++seed) {
      CAPTURE(test_case.text, approach, seed);
      const Posterior posterior = run_inference(
          make_model(test_case.text), {.approach = approach, .budget_seconds = 0.2, .seed = seed, .monitor = {"x"}});
      CHECK(posterior.trustworthy == posterior.warnings.empty());
      if (posterior.trustworthy) check_moments(posterior, "x", drop_marginal_likelihood(test_case.x));
    }
  }
}

TEST_CASE("A scale that degenerates to zero on constant data produces a warning") {
  const Model model = make_model("data y = [1, 1, 1]; m ~ Normal(0, sd = 1); s ~ HalfNormal(1); y ~ Normal(m, sd = s)");
  CHECK_FALSE(run_inference(model, {.budget_seconds = 0.1}).trustworthy);
}

TEST_CASE("The Laplace approximation is centred at the mode even if it is far from the prior") {
  // The log density is 500 x - exp(x) - x^2 / 2, up to a constant.
  double mode = 6;
  for (int step = 0; step < 30; ++step) mode = log(500 - mode);
  const double sd = 1 / sqrt(exp(mode) + 1);
  const Model model = make_model("data y = 500; x ~ Normal(0, sd = 1); y ~ Poisson(exp(x))");
  check_moments(run_inference(model, {.approach = Approach::Laplace}), "x",
                {mode, sd, log(normal_pdf(mode) * poisson_pmf(500, exp(mode)) * sd * sqrt(2 * pi))});
}

// Checks the draws against `cdf` with the Kolmogorov-Smirnov statistic.
void check_draws(const Posterior& posterior, const std::function<double(double)>& cdf, double ess) {
  std::vector<double> sorted;
  for (const std::vector<double>& chain : posterior.draws.chains)
    sorted.insert(sorted.end(), chain.begin(), chain.end());
  std::ranges::sort(sorted);
  double distance = 0;
  for (std::size_t k = 0; k < sorted.size(); k += 20)
    distance =
        std::max(distance, std::abs(cdf(sorted[k]) - static_cast<double>(k) / static_cast<double>(sorted.size())));
  CHECK(sorted.size() == 40'000);
  CHECK(distance * sqrt(ess) < 2);
}

TEST_CASE("The rejection sampler draws from the density that was integrated") {
  // The density is proportional to 1 + x.
  const Posterior posterior = run_inference(make_model("data y = 1; x ~ Beta(1, 1); y ~ Bernoulli((1 + x) / 2)"),
                                            {.draws = 10'000, .want_draws = true});
  CHECK(posterior.schedule.at(0).update == "quadrature");
  check_draws(posterior, [](double x) { return x * (2 + x) / 3; }, 40'000);
}

TEST_CASE("The independence sampler leaves a skewed posterior invariant") {
  // The proportions of three exponentials are independent of their sum, which is then Gamma(3 + 1, rate 1 + 1).
  const Posterior posterior =
      run_inference(make_model("data y = 1; a[1:3] ~ Exponential(rate = 1); x = sum(a); y ~ Poisson(x)"),
                    {.draws = 10'000, .monitor = {"x"}});
  CHECK(posterior.schedule.at(0).update == "independence");
  const auto cdf = [](double x) {
    return 1 - poisson_pmf(0, 2 * x) - poisson_pmf(1, 2 * x) - poisson_pmf(2, 2 * x) - poisson_pmf(3, 2 * x);
  };
  check_draws(posterior, cdf, get_marginal(posterior, "x").sampling->ess_bulk);
}

const std::string kMixture = R"(
  data y = [-2.2, -1.9, -1.6, 1.7, 2.0, 2.1, 2.4, 1.5], a = 3, b = 1
  p ~ Beta(a, b); m[1:2] ~ Normal(0, sd = 3)
  for i in 1:8 { z[i] ~ Categorical([p, 1 - p]); y[i] ~ Normal(m[z[i]], sd = 0.4) })";

TEST_CASE("With an asymmetric prior each label permutation has the correct posterior mass") {
  // The clusters are well separated, so there are two allocations: component 1 has three observations, or five.
  const double odds = exp(toy::log_beta_function(3 + 3, 1 + 5) - toy::log_beta_function(3 + 5, 1 + 3));
  const double low = -5.7 / (3 + 0.16 / 9);
  const double high = 9.7 / (5 + 0.16 / 9);
  const Approach approach = GENERATE(Approach::Auto, Approach::Gibbs, Approach::Nuts);
  const Posterior posterior = run_inference(make_model(kMixture), {.approach = approach, .monitor = {"m"}});
  const Marginal first = get_marginal(posterior, "m[1]");
  CHECK(posterior.trustworthy);
  CHECK(first.mean == Approx((odds * low + high) / (odds + 1)).margin(5 * first.sampling->mcse));
}

TEST_CASE("Relabelling separates components by scale without biasing their means") {
  const Model model = make_model(R"(
    data half = concat(0.2 * (1:20) / 20, 5 * probit(0.5 + (1:20) / 41)); data y = concat(half, -half)
    p ~ Beta(2, 2); m[1:2] ~ Normal(0, sd = 3); v[1:2] ~ InvGamma(2, 0.1)
    for i in 1:80 { z[i] ~ Categorical([p, 1 - p]); y[i] ~ Normal(m[z[i]], var = v[z[i]]) }
    gap = m[2] - m[1]; ratio = log(v[2] / v[1]))");
  const Approach approach = GENERATE(Approach::Auto, Approach::Gibbs, Approach::Nuts);
  const Posterior posterior =
      run_inference(model, {.approach = approach, .budget_seconds = 1, .monitor = {"gap", "ratio"}});
  CHECK(posterior.trustworthy);
  const Marginal gap = get_marginal(posterior, "gap");
  CHECK(gap.mean == Approx(0).margin(5 * gap.sampling->mcse));  // as the data are symmetric
  CHECK(std::abs(get_marginal(posterior, "ratio").mean) > 5);
}

TEST_CASE("Components that are symmetric only at some states are not treated as exchangeable") {
  // The data favour states in which both labels are equal, where a swap leaves the density unchanged.
  const Model model = make_model(
      "data y = [0, 0], u = 0; m[1:2] ~ Normal(0, sd = 1); z[1:2] ~ Bernoulli(0.5)\n"
      "y ~ Normal(m[z + 1], sd = 1); u ~ Normal(if z[1] > z[2] then 3 else if z[1] < z[2] then 4 else 0, sd = 1)");
  const Posterior posterior = explain_inference(model, {.problem = {.approach = Approach::Gibbs}}, {});
  CHECK(std::ranges::count(posterior.schedule, "label swap", &Step::update) == 1);
}

TEST_CASE("The seed determines each chain's draws independently of the thread count and the other chains") {
  const std::string text =
      GENERATE(std::string(kMixture), std::string("data y = 1; x ~ Beta(1, 1); y ~ Bernoulli(x); n ~ Poisson(x)"),
               std::string("data y = sin(1:50); s ~ HalfNormal(1); u[1:50] ~ Normal(0, sd = s); y ~ Logistic(u, 1)"));
  const Model model = make_model(text);
  Settings settings{.warmup = 100, .draws = 200, .seed = 7, .want_draws = true};
  const Draws reference_draws = run_inference(model, settings).draws;
  REQUIRE(reference_draws.get_iteration_count() == 200);
  CHECK((reference_draws.chains[0] != reference_draws.chains[1]));
  settings.threads = 3;
  CHECK((run_inference(model, settings).draws.chains == reference_draws.chains));
  settings.only_chain = 3;
  CHECK((run_inference(model, settings).draws.chains == std::vector(1, reference_draws.chains[2])));
}

struct ErrorCase {
  std::string text;
  std::string error_token;  // the error is at the last occurrence of this
  std::string expected_message;
  Approach approach = Approach::Auto;
};

TEST_CASE("An invalid model produces an error with its source location and cause") {
  const std::vector<ErrorCase> cases{
      {"x ~ Normal(3, 2)", "", "prec"},
      {"x ~ Norml(0, sd = 1)", "Norml", "Normal"},
      {"x ~ Normal(0, sd = 1, var = 1)", "", "var"},
      {"x ~ Beta(1)", "Beta", "Beta"},
      {"x ~ Normal(m, sd = 1)", "m,", "'m' is not defined"},
      {"x ~ Normal(0, sd = -2)", "-2", "positive"},
      {"x ~ Categorical([0.5, 0.6])", "[0.5", "sum to 1"},
      {"x ~ Uniform(2, 1)", "", "below"},
      {"x ~ MvNormal([0, 0], cov = [[1, 2], [2, 1]])", "[[1", "positive definite"},
      {"x ~ Beta(1, 1); y = sqr(x)", "sqr", "sqrt"},
      {"x = Normal(0, sd = 1)", "Normal", "Use ~"},
      {"x ~ Beta(1, 1); x ~ Beta(2, 1)", "x ~", "x"},
      {"a ~ Normal(b, sd = 1); b ~ Normal(a, sd = 1)", "", "itself"},
      {"x[1:3] ~ Beta(1, 1); y = x[4]", "4", "1 to 3"},
      {"x[1:3] ~ Beta(1, 1); y = x[1.5]", "1.5", "integer"},
      {"x[1:3] ~ Beta(1, 1); y = x[1, 2]", "x[1, 2]", "indices"},
      {"x[2] ~ Beta(1, 1); y = x[1]", "x[1]", "x[1]"},
      {"x[1:4] ~ Beta(1, 1); y = x + [1, 2]", "", "vector of 2"},
      {"n ~ Poisson(3); for i in 1:n { x[i] ~ Beta(1, 1) }", "n {", "known from the data"},
      {"data g = [\"a\", \"b\"]; x ~ Normal(g, sd = 1)", "g,", "text"},
      {"data y; y ~ Poisson(1)", "", "y"},
      {"data y = 1.5; r ~ Gamma(1, rate = 1); y ~ Poisson(r)", "y ~", "integer"},
      {"data y = [1, 7]; p ~ Beta(1, 1); y ~ Binomial(5, p)", "", "y[2] = 7"},
      {"data y = [0, 3.25]; m ~ Flat(); y ~ Uniform(m - 1, m + 1)", "", "3.25"},
      {"data y = [1, 2]; a ~ Flat(); b ~ Flat(); y ~ Normal(a - b, sd = 1)", "", "improper"},
      {"data y = 1; a ~ Flat(); y ~ Bernoulli(logit = a)", "a ~", "improper"},
      {"data y = [1, 2]; l ~ Flat(); u[1:2] ~ Normal(0, sd = exp(l)); y ~ Normal(u, sd = 1)", "l ~", "improper"},
      {"data y = 1; p[1:2] ~ Beta(2, 2); y ~ Categorical(p)", "p)", "sum to 1"},
      {"data y = 0; p ~ Beta(1, 1); y ~ Binomial(3, p)", "", "p", Approach::Laplace},
      {"data y = 1; a ~ Cauchy(0, 1); b ~ Cauchy(0, 1); y ~ Cauchy(a + b, 1)", "", "no exact", Approach::Exact},
      {"data y = 1; k ~ Poisson(3); m[1:3] ~ Normal(0, sd = 1); y ~ Normal(m[k], sd = 1)", "k]", "1 to 3"},
      {"data y = 1, m = 1:30; k ~ Poisson(3); y ~ Normal(m[k], sd = 1)", "k]", "can be 0"},
      {"data y = 1, m = [1, 2]; k ~ Binomial(2, 0.5); y ~ Normal(m[k + 1] > 1, sd = 1)", "k + 1", "can be 3"},
      {"data y = 1, m = [1, 2]; k ~ Uniform(1, 2); y ~ Normal(m[k], sd = 1)", "k]", "integers"},
  };
  for (const auto& [text, error_token, expected_message, approach] : cases) {
    std::string message = "no error";
    try {
      run_inference(make_model(text), {.approach = approach, .draws = 10});
    } catch (const Error& error) {
      message = error.what();
    }
    CAPTURE(text, message);
    CHECK(message.starts_with(error_token.empty() ? "model.cjx:1:"
                                                  : fmt::format("model.cjx:1:{}:", text.rfind(error_token) + 1)));
    if (const std::size_t quote_offset = message.find(text); quote_offset != std::string::npos)
      message.erase(quote_offset, text.size());
    CHECK(message.find(expected_message) != std::string::npos);
  }
}

}  // namespace
}  // namespace conjux::test
