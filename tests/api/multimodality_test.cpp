// Posteriors with several modes, or with false ones, and the order of a mixture's components.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <numbers>
#include <string>
#include <vector>

#include "runtime/api/conjux.hpp"
#include "tests/catch.hpp"

namespace conjux {
namespace {

Posterior fit_multimodal_model(const std::string& text, const Settings& settings) {
  const ParsedModel model = parse_model(text);
  return BoundModel(model, gather_data(model, {})).run(settings);
}

void check_posterior_mean(const Posterior& posterior, const std::string& name, double expected, double margin = 0) {
  const auto marginal = std::ranges::find(posterior.variables, name, &Marginal::name);
  CAPTURE(name, posterior.seed, posterior.warnings);
  REQUIRE(marginal != posterior.variables.end());
  CHECK(posterior.trustworthy);
  CHECK(marginal->mean ==
        Approx(expected).margin(margin + (marginal->sampling ? 5 * std::fmax(marginal->sampling->mcse, 0) : 0)));
}

bool has_update(const Posterior& posterior, const std::string& update) {
  return std::ranges::contains(posterior.schedule, update, &Step::update);
}

std::uint64_t count_test_seeds(std::uint64_t default_count) {
  const char* text = std::getenv("CONJUX_SEEDS");
  return text == nullptr ? default_count : std::stoul(text);
}

// The posterior mean of `statistic`, by the midpoint rule.
template <class LogDensity, class Statistic>
double integrate_on_grid(double lower, double upper, int count, LogDensity log_density, Statistic statistic) {
  double mass = 0;
  double sum = 0;
  for (int i = 0; i < count; ++i) {
    const double x = lower + (upper - lower) * (i + 0.5) / count;
    const double weight = std::exp(log_density(x));
    mass += weight;
    sum += weight * statistic(x);
  }
  return sum / mass;
}

// Groups so far apart that their allocations are certain, and each mean has its conjugate posterior.
struct SeparatedGroups {
  std::vector<double> centres;
  std::vector<int> sizes;

  [[nodiscard]] std::string format_data() const {
    std::vector<double> values;
    for (std::size_t k = 0; k < centres.size(); ++k) {
      for (int i = 0; i < sizes[k]; ++i) values.push_back(centres[k] + 2.4 * i / (sizes[k] - 1) - 1.2);
    }
    return fmt::format("data y = [{}]; K = {}\n", fmt::join(values, ", "), centres.size());
  }
  [[nodiscard]] double compute_mean(std::size_t k) const { return centres[k] * sizes[k] / (sizes[k] + 1.0 / 400); }
};

constexpr std::string_view kEqualWeightMixture =
    "mu[1:K] ~ Normal(0, sd = 20); z[1:length(y)] ~ Categorical(rep(1 / K, K)); y ~ Normal(mu[z], sd = 1)";

TEST_CASE("A mixture with one large group and several small ones is found, in ascending order, by every method") {
  const SeparatedGroups groups =
      GENERATE(SeparatedGroups{{-20, 2, 12}, {40, 5, 5}}, SeparatedGroups{{-30, -20, 0, 11, 22}, {4, 5, 50, 4, 6}});
  const Approach approach = GENERATE(Approach::Auto, Approach::Gibbs, Approach::Nuts, Approach::Laplace);
  CAPTURE(groups.centres, approach);
  for (std::uint64_t seed = 1; seed <= count_test_seeds(2); ++seed) {
    const Posterior posterior = fit_multimodal_model(groups.format_data() + std::string(kEqualWeightMixture),
                                                     {.approach = approach, .seed = seed, .monitor = {"mu"}});
    for (std::size_t k = 0; k < groups.centres.size(); ++k)
      check_posterior_mean(posterior, fmt::format("mu[{}]", k + 1), groups.compute_mean(k), 0.002);
  }
}

TEST_CASE("Components whose first parameter is equal are ordered by the next, for every seed") {
  const SeparatedGroups groups{{-9, 0, 9}, {12, 12, 12}};
  for (std::uint64_t seed = 1; seed <= count_test_seeds(4); ++seed) {
    const Posterior posterior = fit_multimodal_model(groups.format_data() +
                                                         "w ~ Dirichlet([1, 1, 1]); mu[1:K] ~ Normal(0, sd = 20); "
                                                         "z[1:36] ~ Categorical(w); y ~ Normal(mu[z], sd = 1)",
                                                     {.seed = seed, .monitor = {"mu"}});
    for (std::size_t k = 0; k < 3; ++k)
      check_posterior_mean(posterior, fmt::format("mu[{}]", k + 1), groups.compute_mean(k), 0.002);
  }
}

TEST_CASE("Initial values choose the labelling of exchangeable components") {
  const SeparatedGroups groups{{-12, 0, 12}, {8, 14, 6}};
  std::vector<double> labels;
  for (const std::size_t k : {0U, 1U, 2U}) labels.insert(labels.end(), groups.sizes[k], std::array{2.0, 3.0, 1.0}[k]);
  const DataSet inits = GENERATE_COPY(DataSet{{"mu", {.shape = {3}, .values = {10, -10, 1}}}},
                                      DataSet{{"z", {.shape = {labels.size()}, .values = labels}}});
  const bool raw_labels = GENERATE(false, true);
  const Approach approach = GENERATE(Approach::Auto, Approach::Gibbs);
  const Posterior posterior =
      fit_multimodal_model(groups.format_data() + std::string(kEqualWeightMixture),
                           {.approach = approach, .monitor = {"mu"}, .inits = {inits}, .raw_labels = raw_labels});
  check_posterior_mean(posterior, "mu[1]", groups.compute_mean(2), 0.002);
  check_posterior_mean(posterior, "mu[2]", groups.compute_mean(0), 0.002);
  check_posterior_mean(posterior, "mu[3]", groups.compute_mean(1), 0.002);
}

TEST_CASE("Raw labels of a sorted vector are in no fixed order") {
  const Posterior posterior = fit_multimodal_model(
      "data y = [0, 0.2]; c[1:2] ~ Normal(0, sd = 1); y ~ Normal(sort(c), sd = 1); is_ordered = c[1] < c[2]",
      {.monitor = {"is_ordered"}, .raw_labels = true});
  check_posterior_mean(posterior, "is_ordered", 0.5);
}

TEST_CASE("The hyperparameters of a component are relabelled with it") {
  const SeparatedGroups groups{{-12, 12}, {9, 7}};
  for (std::uint64_t seed = 1; seed <= count_test_seeds(2); ++seed) {
    const Posterior posterior = fit_multimodal_model(groups.format_data() +
                                                         "m[1:2] ~ Normal(0, var = 399); mu ~ Normal(m, var = 1)\n"
                                                         "z[1:16] ~ Categorical([0.5, 0.5]); y ~ Normal(mu[z], sd = 1)",
                                                     {.seed = seed, .monitor = {"m"}});
    check_posterior_mean(posterior, "m[1]", groups.compute_mean(0) * 399 / 400);
    check_posterior_mean(posterior, "m[2]", groups.compute_mean(1) * 399 / 400);
  }
}

TEST_CASE("A mixture with no labels visits every permutation of its components") {
  const SeparatedGroups groups{{-30, -10, 10, 40}, {5, 5, 5, 5}};
  const Posterior posterior = fit_multimodal_model(
      groups.format_data() + "mu[1:K] ~ Normal(0, sd = 20); y ~ NormalMixture(rep(1 / K, K), mu, rep(1, K))", {});
  double mean = 0;
  for (std::size_t k = 0; k < 4; ++k) mean += groups.compute_mean(k) / 4;
  check_posterior_mean(posterior, "mu[1]", mean);
}

TEST_CASE("Each of many independent parts visits its own modes in proportion") {
  const std::string function = GENERATE("x^2", "abs(x - 1)^3");
  const double expected = integrate_on_grid(
      -6, 6, 20'000,
      [&](double x) {
        const double mean = function == "x^2" ? x * x : std::pow(std::abs(x - 1), 3);
        return -0.5 * std::pow((x - 0.7) / 1.5, 2) - 0.5 * std::pow((3 - mean) / 0.05, 2);
      },
      [](double x) { return x; });
  const Posterior posterior = fit_multimodal_model(
      fmt::format("data y = rep(3, 15); x[1:15] ~ Normal(0.7, sd = 1.5); y ~ Normal({}, sd = 0.05); average = mean(x)",
                  function),
      {.monitor = {"average"}});
  check_posterior_mean(posterior, "average", expected);
}

// Only a move of all the values at once changes the sign, and no product of scores and loadings suggests it.
TEST_CASE("Parallel tempering weighs modes that no single update connects") {
  constexpr std::string_view kModel =
      "data y = 6, d = [0, 0, 0]; a ~ Normal(0.3, sd = 1.5); b[1:3] ~ Normal(0, sd = 3)\n"
      "y ~ Normal(a^2, sd = 0.1); d ~ Normal(b - a, sd = 0.3); is_positive = a > 0";
  const double expected = integrate_on_grid(
      -4, 4, 20'000,
      [](double a) {
        return -0.5 * std::pow((a - 0.3) / 1.5, 2) - 0.5 * std::pow((6 - a * a) / 0.1, 2) - 1.5 * a * a / 9.09;
      },
      [](double a) { return a > 0 ? 1 : 0; });
  const Posterior posterior =
      fit_multimodal_model(std::string(kModel), {.approach = Approach::Gibbs, .monitor = {"is_positive"}});
  CHECK(has_update(posterior, "parallel tempering"));
  check_posterior_mean(posterior, "is_positive", expected);
  check_posterior_mean(fit_multimodal_model(std::string(kModel), {.monitor = {"is_positive"}}), "is_positive",
                       expected);
}

// Exchanging 0 and 1 leaves the prior invariant, and multiplies the likelihood of a constant sequence by exp(0.6).
TEST_CASE("Discrete variables that never change within a chain are not taken as certain") {
  const Posterior posterior = fit_multimodal_model(
      "data y = rep(0.6, 24); z[1] ~ Bernoulli(0.5); for t in 2:3 { z[t] ~ Bernoulli(logit = 30 * z[1] - 15) }\n"
      "for t in 4:24 { z[t] ~ Bernoulli(logit = 30 * (z[t - 1] + z[t - 2] + z[t - 3]) - 45) }\n"
      "y ~ Normal(z, sd = 2); last = z[24]",
      {.seed = GENERATE(1U, 2U), .monitor = {"last"}});
  check_posterior_mean(posterior, "last", 1 / (1 + std::exp(-0.6)));
}

TEST_CASE("The frequency of a sinusoid is found among hundreds of side lobes") {
  std::vector<double> times;
  std::vector<double> values;
  for (int i = 1; i <= 30; ++i) {
    times.push_back(std::fmod(i * i * std::numbers::phi * 37, 300));
    values.push_back(2 * std::sin(2.2 * times.back()) + (i % 2 == 0 ? 0.2 : -0.2));
  }
  const Posterior posterior = fit_multimodal_model(
      fmt::format("data t = [{}], y = [{}]; f ~ Uniform(0, 3); a ~ HalfNormal(3); s ~ HalfNormal(2)\n"
                  "y ~ Normal(a * sin(f * t), sd = s)",
                  fmt::join(times, ", "), fmt::join(values, ", ")),
      {.seed = GENERATE(1U, 2U)});
  check_posterior_mean(posterior, "f", 2.2, 0.001);
}

TEST_CASE("The Laplace approximation at one of two modes fails its diagnostics") {
  const Posterior posterior = fit_multimodal_model(
      "data y = 9, w = 1; x ~ Normal(0.2, sd = 2); u ~ Normal(0, sd = 1); y ~ Normal(x^2, sd = 0.1)\n"
      "w ~ Normal(u, sd = 1)",
      {.approach = Approach::Laplace});
  CHECK_FALSE(posterior.trustworthy);
}

}  // namespace
}  // namespace conjux
