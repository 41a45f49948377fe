// Hierarchical models whose posterior reaches extreme scales of the effects, against quadrature in covariance form.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "runtime/api/conjux.hpp"
#include "tests/catch.hpp"

using namespace conjux;

namespace {

constexpr std::size_t kGroupCount = 6;
constexpr std::array kEffectData{4.0, -1.0, 2.5, 0.5, 6.0, 3.0};
constexpr std::array kSlopeCovariate{-1.0, 1.0, -2.0, 2.0, 0.0, 1.0};
constexpr const char* kEffectDeclarations =
    "data y = [4, -1, 2.5, 0.5, 6, 3], x = [-1, 1, -2, 2, 0, 1], g = [1, 1, 2, 2, 3, 3], h = [1, 2, 1, 2, 1, 2]\n";

using EffectCovariance = std::function<double(std::size_t, std::size_t)>;

// The mean and sd of l, where l ~ Normal(0, prior_sd) and y ~ MvNormal(0, 25 + exp(2 l) covariance + 9 I).
std::pair<double, double> integrate_log_scale(const EffectCovariance& covariance, double prior_sd) {
  std::array<double, 3> moments{};
  for (int step = 0; step * 0.05 < 8 * prior_sd + 12; ++step) {
    const double l = 12 - step * 0.05;
    std::array<std::array<double, kGroupCount + 1>, kGroupCount> rows{};
    for (std::size_t i = 0; i < kGroupCount; ++i) {
      for (std::size_t j = 0; j < kGroupCount; ++j)
        rows[i][j] = 25 + std::exp(2 * l) * covariance(i, j) + (i == j ? 9 : 0);
      rows[i][kGroupCount] = kEffectData[i];
    }
    double deviance = l * l / (prior_sd * prior_sd);
    for (std::size_t i = 0; i < kGroupCount; ++i) {
      deviance += std::log(rows[i][i]) + rows[i][kGroupCount] * rows[i][kGroupCount] / rows[i][i];
      for (std::size_t k = i + 1; k < kGroupCount; ++k) {
        const double multiplier = rows[k][i] / rows[i][i];
        for (std::size_t j = i; j <= kGroupCount; ++j) rows[k][j] -= multiplier * rows[i][j];
      }
    }
    for (std::size_t power = 0; power < moments.size(); ++power)
      moments[power] += std::exp(-deviance / 2) * std::pow(l, static_cast<double>(power));
  }
  const double mean = moments[1] / moments[0];
  return {mean, std::sqrt(moments[2] / moments[0] - mean * mean)};
}

Marginal fit_log_scale(const std::string& text) {
  const ParsedModel model = parse_model(text);
  const Posterior posterior = BoundModel(model, {}).run({.monitor = {"l"}});
  CHECK(posterior.trustworthy);
  return posterior.variables.at(0);
}

void check_log_scale(const std::string& effects, const EffectCovariance& covariance, double prior_sd = 30,
                     double prior_mean = 0) {
  INFO(effects);
  const Marginal marginal = fit_log_scale(fmt::format("{}mu ~ Normal({}, sd = 5)\nl ~ Normal(0, sd = {})\n{}",
                                                      kEffectDeclarations, prior_mean, prior_sd, effects));
  const auto [mean, sd] = integrate_log_scale(covariance, prior_sd);
  CHECK(marginal.mean == Approx(mean).epsilon(1e-5));
  CHECK(marginal.sd == Approx(sd).epsilon(1e-5));
}

}  // namespace

TEST_CASE("integrated effects keep their precision at any scale", "[effect scale]") {
  const auto is_same = [](std::size_t i, std::size_t j) { return i == j ? 1.0 : 0.0; };
  const std::string exchangeable = "theta[1:6] ~ Normal(mu, sd = exp(l))\n";
  check_log_scale(exchangeable + "y ~ Normal(theta, sd = 3)", is_same);
  check_log_scale(exchangeable + "y ~ Normal(theta, sd = 3)", is_same, 200);
  check_log_scale(exchangeable + "y ~ Normal(theta - 1e9, sd = 3)", is_same, 30, 1e9);
  check_log_scale("a[1:3] ~ Normal(mu, sd = exp(l))\ntheta[1:6] ~ Normal(a[g], sd = exp(l))\ny ~ Normal(theta, sd = 3)",
                  [&](std::size_t i, std::size_t j) { return is_same(i, j) + is_same(i / 2, j / 2); });
  check_log_scale("a[1:3] ~ Normal(mu, sd = exp(l))\nb[1:2] ~ Normal(0, sd = exp(l))\ny ~ Normal(a[g] + b[h], sd = 3)",
                  [&](std::size_t i, std::size_t j) { return is_same(i / 2, j / 2) + is_same(i % 2, j % 2); });
  check_log_scale(
      "theta[1] ~ Normal(mu, sd = exp(l))\nfor t in 2:6 { theta[t] ~ Normal(theta[t - 1], sd = exp(l)) }\n"
      "y ~ Normal(theta, sd = 3)",
      [](std::size_t i, std::size_t j) { return static_cast<double>(std::min(i, j) + 1); });
  check_log_scale(
      "for j in 1:3 { b[j, 1:2] ~ MvNormal([mu, 0], cov = exp(2 * l) * [[1, 0.5], [0.5, 1]]) }\n"
      "for i in 1:6 { y[i] ~ Normal(b[g[i], 1] + b[g[i], 2] * x[i], sd = 3) }",
      [&](std::size_t i, std::size_t j) {
        const auto& x = kSlopeCovariate;
        return is_same(i / 2, j / 2) * (1 + x[i] * x[j] + (x[i] + x[j]) / 2);
      },
      10);
}

// With one observation for each effect, y ~ MvNormal(0, exp(2 l) (I + 11')) up to a relative error of exp(-2 l).
TEST_CASE("integrated effects keep their precision at a huge scale", "[effect scale]") {
  const Marginal marginal =
      fit_log_scale(std::string(kEffectDeclarations) +
                    "l ~ Normal(70, sd = 1)\nmu ~ Normal(0, sd = exp(l))\nu[1:6] ~ Normal(0, sd = exp(l))\n"
                    "y ~ Normal(mu + u, sd = 3)");
  CHECK(marginal.mean == Approx(70 - 6).epsilon(1e-6));
  CHECK(marginal.sd == Approx(1).epsilon(1e-6));
}

// At these scales the likelihood does not depend on l, so its posterior is its prior.
TEST_CASE("non-centred effects keep their precision below the resolution of their mean", "[effect scale]") {
  const ParsedModel model = parse_model(
      "data y = [3, 5, 2, 4, 6, 3]\nmu ~ Normal(0, sd = 5)\nl ~ Normal(-35, sd = 6)\n"
      "theta[1:6] ~ Normal(mu, sd = exp(l))\ny ~ Poisson(exp(theta))");
  const Posterior posterior = BoundModel(model, {}).run({.budget_seconds = 2, .monitor = {"l"}});
  const Marginal& marginal = posterior.variables.at(0);
  CHECK(posterior.trustworthy);
  CHECK(std::abs(marginal.mean + 35) < 4 * marginal.sampling.value().mcse);
  CHECK(marginal.sd == Approx(6).epsilon(0.08));
}

// Equal observations make the marginal likelihood decrease in the sd, as the prior does.
TEST_CASE("The mode of an sd is 0 where its density is level up to that bound") {
  const Marginal sd = fit_log_scale(
      "data y = [2, 2, 2, 2]; m ~ Normal(0, sd = 10); l ~ HalfCauchy(5); u[1:4] ~ Normal(m, sd = l)\n"
      "y ~ Normal(u, sd = 3)");
  CHECK(sd.mode == 0);
}
