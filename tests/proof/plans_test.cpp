// Plans that the planner must select, and failure modes that its samplers must avoid.
#include <fmt/format.h>

#include <cmath>
#include <numbers>

#include "runtime/inference/infer.hpp"
#include "runtime/problem/index_bounds.hpp"
#include "runtime/problem/problem.hpp"
#include "runtime/sampling/gibbs.hpp"
#include "tests/catch.hpp"
#include "tests/proof/models.hpp"

namespace conjux::test {
namespace {

bool has_update(const Posterior& posterior, const std::string& variable, const std::string& update) {
  return std::ranges::any_of(posterior.schedule, [&](const Step& step) {
    return step.update == update && std::ranges::count(step.variables, variable) > 0;
  });
}

// The mean of x under a log density on a grid of two variables.
double compute_grid_mean(const std::function<double(double, double)>& log_density, std::pair<double, double> xs,
                         std::pair<double, double> ys) {
  constexpr int kPointCount = 150;
  double mass = 0;
  double sum = 0;
  for (int i = 0; i < kPointCount * kPointCount; ++i) {
    const int row = i / kPointCount;
    const double x = std::lerp(xs.first, xs.second, (row + 0.5) / kPointCount);
    const double weight =
        std::exp(log_density(x, std::lerp(ys.first, ys.second, (i % kPointCount + 0.5) / kPointCount)));
    mass += weight;
    sum += weight * x;
  }
  return sum / mass;
}

}  // namespace

TEST_CASE("A Dirichlet element with zero concentration is zero and excludes states that require it") {
  // The second observation cannot come from class 1, so class 2 has counts 1 + 1 and 1 + 3.
  const Posterior posterior =
      run_inference(make_model("data y = [1, 3], a = [[2, 0], [1, 1]]; z ~ Categorical([0.9, 0.1])\n"
                               "for k in 1:2 { w[k, 1:2] ~ Dirichlet(a[k, :]) }; y ~ Multinomial(4, w[z, :])"),
                    {});
  check_mean(posterior, "z", 2);
  check_mean(posterior, "w[1,2]", 0);
  check_mean(posterior, "w[2,1]", 1.0 / 3);
}

TEST_CASE("A change point between two named rates is exact") {
  const Posterior posterior =
      run_inference(make_model("data y = [3, 0, 1], t = [1, 2, 3]; k ~ DiscreteUniform(1, 2)\n"
                               "a ~ Gamma(1, rate = 1); b ~ Gamma(1, rate = 1); y ~ Poisson(if t <= k then a else b)"),
                    {});
  const double first = 1 / (std::pow(2, 4) * std::pow(3, 2));
  const double second = 1 / (std::pow(3, 4) * std::pow(2, 2));
  CHECK(posterior.method == Method::Exact);
  check_mean(posterior, "a", (2 * first + 4.0 / 3 * second) / (first + second));
}

TEST_CASE("Latent counts are marginalised") {
  // Thinning leaves y ~ Poisson(rate * p).
  const Posterior posterior =
      run_inference(make_model("data y = [3, 5, 2, 6, 4, 4]; rate ~ LogNormal(2, sd = 0.3); p ~ Beta(8, 8)\n"
                               "n[1:6] ~ Poisson(rate); y ~ Binomial(n, p)"),
                    {.draws = 4000});
  CHECK(has_update(posterior, "n", "enumeration"));
  check_mean(posterior, "p",
             compute_grid_mean(
                 [](double p, double u) {
                   return 7 * std::log(p * (1 - p)) - std::pow(u - 2, 2) / 0.18 + 24 * (u + std::log(p)) -
                          6 * p * std::exp(u) - 10;
                 },
                 {0, 1}, {0.5, 3.5}));
}

TEST_CASE("Indicators under a weak joint constraint are drawn as a block") {
  const Posterior posterior =
      run_inference(make_model("data one = 1; p ~ Beta(1, 3); z[1:30] ~ Bernoulli(p); one ~ Interval(sum(z), [0])"),
                    {.monitor = {"p"}});
  // The prior, excluding the mass 3 / 33 at which every indicator is 0, where the mean is 1 / 34.
  check_mean(posterior, "p", (0.25 - 3.0 / 33 / 34) / (1 - 3.0 / 33));
  CHECK(std::ranges::any_of(posterior.schedule,
                            [](const Step& step) { return step.reason.find("one at a time") != std::string::npos; }));
}

TEST_CASE("Rounding error in lgamma of large shapes creates no spurious mode") {
  // Near t = 1 the shapes exceed 1e15, and the likelihood has a plateau at its binomial limit.
  const Posterior posterior = run_inference(
      make_model("data y = [9, 10, 8, 9, 7, 10]; m ~ Uniform(0, 1); t ~ Uniform(0, 1); size = 100 * t / (1 - t)\n"
                 "y ~ BetaBinomial(10, size * m, size * (1 - m))"),
      {.approach = Approach::Gibbs, .draws = 3000});
  check_mean(posterior, "t",
             compute_grid_mean(
                 [](double t, double m) {
                   const double size = 100 * t / (1 - t);
                   double sum = 0;
                   for (const int y : {9, 10, 8, 9, 7, 10}) {
                     for (int i = 0; i < 10; ++i)
                       sum += std::log((i < y ? size * m + i : size * (1 - m) + i - y) / (size + i));
                   }
                   return sum;
                 },
                 {0, 1}, {0, 1}));
}

TEST_CASE("Vague priors on a Weibull do not overflow its hazard") {
  const Model model = make_model(
      "data t = [12, 21, 25, 11, 26, 27, 30, 13]; shape ~ Gamma(1, rate = 0.0001); b ~ Normal(0, sd = 100)\n"
      "t ~ Weibull(shape, rate = exp(b))");
  const double expected = compute_grid_mean(
      [](double shape, double centred) {
        const double b = centred - shape * std::log(22);
        double sum = -1e-4 * shape - b * b / 2e4;
        for (const double t : {12, 21, 25, 11, 26, 27, 30, 13})
          sum += std::log(shape) + b + (shape - 1) * std::log(t) - std::exp(b) * std::pow(t, shape);
        return sum;
      },
      {0, 12}, {-5, 2});
  for (const std::uint64_t seed : {1, 2, 3}) check_mean(run_inference(model, {.seed = seed}), "shape", expected);
}

TEST_CASE("Mass within floating-point resolution of a bound is preserved") {
  // Each x is 0 or 1 except for 1e-2 of the prior mass, and E[x] = 1 / 2, E[x^2] = 1.01 / 2.04.
  const Model model = make_model("data y = 1; x[1:2] ~ Beta(0.01, 0.01); y ~ Bernoulli((x[1] + x[2] + 1) / 3)");
  for (const Approach approach : {Approach::Auto, Approach::Gibbs})
    check_mean(run_inference(model, {.approach = approach, .draws = 10'000}), "x[1]", (1.01 / 2.04 + 0.75) / 2);
}

TEST_CASE("Quadrature finds a narrow interval defined by a comparison") {
  const Posterior posterior = run_inference(
      make_model("data y = 1; x ~ Uniform(0, 100); y ~ Bernoulli(if abs(x - 37.3) < 0.01 then 1 else 0.0001)"), {});
  check_mean(posterior, "x", (1e-4 * 5000 + 0.9999 * 0.02 * 37.3) / (1e-2 + 0.9999 * 0.02));
}

TEST_CASE("No chain stays in the sign-flipped mode of a factor model") {
  // Every column equals the first, so every loading is positive.
  const Model model = make_model(
      "data s = [-2, -1.5, -1, -1, -0.5, 0.5, 1, 1, 1.5, 2, -2, 2, -1, 1, 1.5, -1.5]\n"
      "data y = transpose([s, s, s, s, s]); l[1] ~ HalfNormal(2); l[2:5] ~ Normal(0, sd = 2); f[1:16] ~ Normal(0, sd = "
      "1)\n"
      "for i in 1:16 { for j in 1:5 { y[i, j] ~ Normal(l[j] * f[i], sd = 0.7) } }");
  for (const std::uint64_t seed : {1, 2}) {
    const Posterior posterior =
        run_inference(model, {.approach = Approach::Gibbs, .draws = 500, .seed = seed, .monitor = {"l"}});
    CHECK(has_update(posterior, "l", "reflection"));
    CHECK(get_marginal(posterior, "l[5]").q2_5 > 0);
  }
}

TEST_CASE("The density curve of a heavy-tailed posterior resolves its mode") {
  CHECK(std::ranges::max(get_marginal(run_inference(make_model("w ~ Cauchy(0, 1)"), {}), "w").curve.density) > 0.3);
}

// With X = I + J, the vector of ones has the eigenvalue 13, and all that is orthogonal to it has 1.
TEST_CASE("A wide design gives the posterior of the normal equations") {
  const Posterior posterior = run_inference(
      make_model("data y = 1:12; X = diag(rep(1, 12)) + 1; b[1:12] ~ Normal(0, sd = 1); y ~ Normal(X @ b, sd = 1)"),
      {});
  CHECK(posterior.method == Method::Exact);
  check_mean(posterior, "b[1]", 6.5 * 13 / 170 + (1 - 6.5) / 2);
  CHECK(get_marginal(posterior, "b[1]").sd == Approx(std::sqrt(1.0 / 12 / 170 + 11.0 / 12 / 2)));
}

TEST_CASE("Separately declared labels do not each redraw their shared parameter") {
  std::string text = "data y = 1:40; a ~ Normal(0, sd = 1); w ~ Beta(1, 1)\n";
  for (int i = 1; i <= 40; ++i) text += fmt::format("z{0} ~ Bernoulli(w); y[{0}] ~ Normal(z{0} * a, sd = 9)\n", i);
  const Model model = make_model(text);
  Problem problem(model);
  const auto sweep =
      make_gibbs_schedule(problem.joint.latents, problem.joint, Blocking::Largest, problem.state_allocator).value();
  const IndexLookup shared_elements(IndexList::make_single(model.find_variable("a")->address));
  CHECK(std::ranges::count_if(sweep, [&](const Update& update) { return shared_elements.overlaps(update.elements); }) <=
        3);
}

// By symmetry the lower of two sorted cuts has minus the mean of the upper one. With one value in each interval, the
// five normals are in a known order, and the second of five has the mean -0.495019.
TEST_CASE("Latent values between sorted latent cutpoints are marginalised") {
  const Posterior posterior = run_inference(
      make_model("data y = [0, 1, 2]; b ~ Normal(0, sd = 1e-6); c[1:2] ~ Normal(0, sd = 1); cut = sort(c)\n"
                 "for i in 1:3 { z[i] ~ Normal(b, sd = 1); y[i] ~ Interval(z[i], cut) }"),
      {});
  CHECK(has_update(posterior, "c", "independence"));
  check_mean(posterior, "cut[1]", -0.495019);
  check_mean(posterior, "c[2]", 0.495019);
}

TEST_CASE("Factor scores are marginalised in preference to precisions that would make them non-normal") {
  const Posterior posterior = run_inference(
      make_model("data t = 1:40; for j in 1:4 { l[j] ~ HalfNormal(1); tau[j] ~ Gamma(2, rate = 1) }\n"
                 "data y = concat(sin(t), sin(t) + cos(3 * t), sin(t) + cos(5 * t), sin(t) + cos(7 * t))\n"
                 "for i in 1:40 { f[i] ~ Normal(0, sd = 1)\n"
                 "  for j in 1:4 { y[40 * (j - 1) + i] ~ Normal(l[j] * f[i], prec = tau[j]) } }"),
      {.monitor = {"l", "tau"}});
  CHECK(has_update(posterior, "tau", "independence"));
}

// One observation of 0 has the probability (1 + 1 / size)^-size, or 1/2 whatever the concentration is.
TEST_CASE("The posterior of a very large size parameter is not truncated") {
  const auto log_density = [](double s, double) { return -s * s / 1800 - std::exp(s) * std::log1p(std::exp(-s)); };
  const std::string common_text = "data y = 0; s ~ Normal(0, sd = 30)\n";
  const double mean = compute_grid_mean(log_density, {-150, 150}, {0, 1});
  CHECK(get_marginal(run_inference(make_model(common_text + "y ~ NegBinomial(exp(s), mean = 1)"), {}), "s").mean ==
        Approx(mean).margin(0.02));
  check_mean(run_inference(make_model(common_text + "y ~ BetaBinomial(1, exp(s), exp(s)); far = s > 30"), {}), "far",
             0.15865525);
}

// The posterior is the prior, given a < b, times b - a: the difference is Rayleigh and the midpoint is near 100.
TEST_CASE("Initial values are found when the density is exactly zero almost everywhere") {
  const Posterior posterior =
      run_inference(make_model("data y = 1; a ~ Normal(100, sd = 0.01); b ~ Normal(100, sd = 0.01); gap = b - a\n"
                               "y ~ Bernoulli(max(0, min(b - a, 1)))"),
                    {});
  check_mean(posterior, "gap", 0.01 * std::sqrt(std::numbers::pi));
}

TEST_CASE("Indices from order and rank are known to be in bounds") {
  const Model model = make_model("x[1:3] ~ Normal(0, sd = 1); o = order(x); r = rank(x); a = x[o[1]]; b = x[r[2]]");
  REQUIRE_FALSE(model.sampled_indices.empty());
  CHECK(find_unbounded_indices(Problem(model, {})).empty());
}

// Counts this large determine each log rate, so the intercept's posterior is that of a normal mean.
TEST_CASE("Effects correlated with an intercept are whitened jointly with it") {
  const Posterior posterior =
      run_inference(make_model("data y = round(1e6 * exp(sin(1:60))); a ~ Normal(0, sd = 100); s ~ HalfNormal(1)\n"
                               "e[1:60] ~ Normal(0, sd = s); y ~ Poisson(exp(a + e))"),
                    {.warmup = 200, .draws = 400, .monitor = {"a"}});
  CHECK(posterior.schedule[0].reason.find("whitened jointly") != std::string::npos);
  CHECK(std::ranges::none_of(posterior.notes, [](const std::string& note) { return note.contains("several modes"); }));
  check_mean(posterior, "a", std::log(1e6) + std::sin(30.0) * std::sin(30.5) / std::sin(0.5) / 60);
}

TEST_CASE("A negative binomial of size 0 gives 0, and one of very large size is Poisson") {
  // P(y = 0) is 1 if z = 0, and 1/4 if z = 1.
  check_mean(run_inference(make_model("data y = 0; z ~ Bernoulli(0.5); y ~ NegBinomial(2 * z, p = 0.5)"), {}), "z",
             0.2);
  check_mean(
      run_inference(
          make_model("data y = 0; s ~ Normal(-800, sd = 1); m ~ Uniform(0, 100); y ~ NegBinomial(exp(s), mean = m)"),
          {}),
      "m", 50);
  const std::string common_text = "data y = [3, 4, 6]; m ~ Gamma(1, rate = 1)\n";
  const Posterior posterior = run_inference(
      make_model(common_text +
                 "y ~ Truncated(NegBinomial(1e20, mean = m), lower = 1); n ~ NegBinomial(1e20, mean = m)"),
      {});
  const double mean = compute_grid_mean(
      [](double m, double) { return 13 * std::log(m) - 4 * m - 3 * std::log(-std::expm1(-m)); }, {0, 15}, {0, 1});
  CHECK(get_marginal(posterior, "m").mean == Approx(mean).epsilon(1e-4));
  check_mean(posterior, "n", mean);
}

TEST_CASE("The Gibbs schedule mixes over discrete variables whose sum is fixed by a bound") {
  // The sum is 3. The state with b = 1 has mass 0.9 * 0.2, and the other 0.1 * 0.5.
  const Model model = make_model(
      "data y = 3.1; b ~ Bernoulli(0.9); n ~ Categorical([0.3, 0.2, 0.5]); y ~ Uniform(n + b - 0.5, n + b + 0.5)");
  check_mean(run_inference(model, {.approach = Approach::Gibbs}), "b", 0.18 / 0.23);
}

}  // namespace conjux::test
