// Marginal likelihoods under confined priors and nearly exchangeable components, and DIC, against closed forms.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <string>
#include <vector>

#include "runtime/api/conjux.hpp"
#include "tests/catch.hpp"

using namespace conjux;

namespace {

void check_marginal_likelihood(const std::string& text, double expected) {
  const ParsedModel parsed = parse_model(text);
  const std::vector<NamedModel> models{{"model", {parsed, {}}}};
  const MarginalLikelihood estimate = compare_models(models, {.draws = 500}).models.at(0).marginal_likelihood;
  INFO(text << "\n" << estimate.log_value << " +- " << estimate.standard_error << estimate.rejection);
  CHECK(estimate.standard_error < 0.05);
  CHECK(std::abs(estimate.log_value - expected) < 4 * estimate.standard_error);
}

Dic compute_dic(const std::string& text) {
  const ParsedModel model = parse_model(text);
  return BoundModel(model, {}).run({.dic = true}).dic.value();
}

}  // namespace

TEST_CASE("a prior that invalid arguments confine is renormalised", "[marginal likelihood]") {
  // The effective prior of p is Uniform(0, 1), and then that of sqrt(v) is Beta(2, 1).
  const std::string text = "data y = [1, 0, 1]\np ~ Uniform(-1, 3)\ny ~ Bernoulli(p)";
  check_marginal_likelihood(text, std::log(1.0 / 12));
  check_marginal_likelihood("data y = [1, 0, 1]\nv ~ Uniform(-1, 1)\ny ~ Bernoulli(sqrt(v))", std::log(2.0 / 20));
  CHECK(std::isnan(BoundModel(parse_model(text), {}).run({}).log_evidence));
}

TEST_CASE("a prior whose arguments are always valid keeps its exact marginal likelihood", "[marginal likelihood]") {
  const ParsedModel model = parse_model("data y = 1\np ~ Uniform(0, 1)\ny ~ Bernoulli(p * 0.9 + (1 - p) * 0.7)");
  CHECK(BoundModel(model, {}).run({}).log_evidence == Approx(std::log(0.8)));
}

// The observations are 20 sds apart, so each belongs to its own component, in any of the K! ways.
TEST_CASE("the marginal likelihood sums over the permutations of nearly exchangeable components",
          "[marginal likelihood]") {
  const std::size_t count = GENERATE(3U, 5U);
  constexpr double kRepeatCount = 4;
  std::vector<double> centres;
  std::vector<double> y;
  std::vector<double> prior_means;
  for (std::size_t k = 0; k < count; ++k) {
    centres.push_back(20 * static_cast<double>(k) - 40);
    y.insert(y.end(), static_cast<std::size_t>(kRepeatCount), centres.back());
    prior_means.push_back(5 * static_cast<double>(k));
  }
  const double variance = 900 + 1 / kRepeatCount;
  double total = 0;
  do {
    double sum_of_squares = 0;
    for (std::size_t k = 0; k < count; ++k) sum_of_squares += std::pow(centres[k] - prior_means[k], 2);
    total += std::exp(-sum_of_squares / (2 * variance));
  } while (std::ranges::next_permutation(centres).found);
  const auto size = static_cast<double>(count);
  check_marginal_likelihood(
      fmt::format(
          "data y = [{0}]\nmu[1:{1}] ~ Normal([{2}], sd = 30)\ny ~ NormalMixture(rep(1 / {1}, {1}), mu, rep(1, {1}))",
          fmt::join(y, ", "), count, fmt::join(prior_means, ", ")),
      std::log(total) - size * (kRepeatCount * std::log(size * std::sqrt(2 * std::numbers::pi)) +
                                std::log(kRepeatCount * variance) / 2));
}

TEST_CASE("the penalty of DIC is the expected divergence between two posterior draws", "[dic]") {
  // For normal data, the sum of the leverages, however badly the prior fits.
  CHECK(compute_dic("data y = [6, -6, 5]\nm[1:3] ~ Normal(0, sd = 1)\ny ~ Normal(m, sd = 1)").penalty ==
        Approx(1.5).epsilon(0.04));
  // For n counts with a Gamma(a, b) posterior, n Cov(rate, log rate) = n / b.
  CHECK(compute_dic("data y = [9, 14, 11]\nr ~ Gamma(1, rate = 2)\ny ~ Poisson(r)").penalty ==
        Approx(0.6).epsilon(0.04));
  // For n trials with a Beta(a, b) posterior, n Cov(p, logit p) = n / (a + b).
  CHECK(compute_dic("data y = 2\np ~ Beta(8, 2)\ny ~ Binomial(10, p)").penalty == Approx(0.5).epsilon(0.04));
  CHECK(std::isnan(compute_dic("data y = [1, 2]\nt ~ Uniform(0, 9)\ny ~ Uniform(0, t)").penalty));
}
