// Marginal likelihood and leave-one-out cross-validation, against closed forms and enumeration of discrete states.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <functional>
#include <numbers>

#include "runtime/api/conjux.hpp"
#include "runtime/expr/expr.hpp"
#include "tests/catch.hpp"

using namespace conjux;

namespace {

using Numbers = std::vector<double>;
using LogMarginalLikelihood = std::function<double(const Numbers&)>;

Comparison compare_sources(const std::vector<std::string>& texts, const DataSet& data,
                           Approach approach = Approach::Auto) {
  std::vector<ParsedModel> parsed;
  for (const std::string& text : texts) parsed.push_back(parse_model(text));
  const std::vector<Data> model_data = share_data(parsed, {.arrays = data});
  std::vector<NamedModel> models;
  for (std::size_t k = 0; k < parsed.size(); ++k) models.push_back({std::to_string(k), {parsed[k], model_data[k]}});
  return compare_models(models, {.approach = approach});
}

DataArray make_vector(const Numbers& values) { return {.shape = {values.size()}, .values = values}; }

ComparedModel assess_model(const std::string& text, const Numbers& y, Approach approach = Approach::Auto) {
  const Comparison comparison = compare_sources({text}, {{"y", make_vector(y)}}, approach);
  INFO(fmt::format("{}", fmt::join(comparison.warnings, "\n")));
  CHECK(comparison.trustworthy);
  return comparison.models.at(0);
}

void check_bridge(const ComparedModel& model, double expected, double max_standard_error = 0.03) {
  const MarginalLikelihood& marginal_likelihood = model.marginal_likelihood;
  INFO(marginal_likelihood.log_value << " +- " << marginal_likelihood.standard_error << " against " << expected
                                     << marginal_likelihood.rejection);
  CHECK(marginal_likelihood.method == MarginalLikelihoodMethod::Bridge);
  CHECK(marginal_likelihood.standard_error < max_standard_error);
  CHECK(std::abs(marginal_likelihood.log_value - expected) < 4 * marginal_likelihood.standard_error);
}

// p(y[i] | y[-i]) is the ratio of the marginal likelihoods of y and of y with y[i] set to NaN.
void check_loo(const ComparedModel& model, const LogMarginalLikelihood& log_marginal_likelihood, const Numbers& y,
               double tolerance = 0.08) {
  INFO(model.loo_rejection);
  REQUIRE(model.observations.size() == y.size());
  for (std::size_t i = 0; i < y.size(); ++i) {
    Numbers rest = y;
    rest[i] = kNaN;
    const double expected = log_marginal_likelihood(y) - log_marginal_likelihood(rest);
    INFO("observation " << i << ": " << model.observations[i].elpd_loo << " against " << expected);
    CHECK(std::abs(model.observations[i].elpd_loo - expected) < tolerance);
  }
}

Numbers drop_missing(Numbers y) {
  std::erase_if(y, [](double value) { return std::isnan(value); });
  return y;
}

double normal_log_density(double x, double mean, double variance) {
  return -0.5 * (std::log(2 * std::numbers::pi * variance) + (x - mean) * (x - mean) / variance);
}

double log_beta(double a, double b) { return std::lgamma(a) + std::lgamma(b) - std::lgamma(a + b); }

// Normal observations with a normal mean, each predicted from those before it.
double compute_normal_log_marginal(const Numbers& y, double mean, double prior_variance, double variance) {
  double sum = 0;
  for (const double value : drop_missing(y)) {
    sum += normal_log_density(value, mean, prior_variance + variance);
    mean += prior_variance / (prior_variance + variance) * (value - mean);
    prior_variance *= variance / (prior_variance + variance);
  }
  return sum;
}

// Poisson counts with a Gamma(2, 1) rate.
double compute_poisson_log_marginal(const Numbers& y) {
  double shape = 2;
  double rate = 1;
  double sum = 0;
  for (const double count : drop_missing(y)) {
    sum -= std::lgamma(count + 1);
    shape += count;
    ++rate;
  }
  return sum + std::lgamma(shape) - shape * std::log(rate);
}

// Unit-variance normal components with means from Normal(centre[k], 16), summed over every allocation.
double compute_mixture_log_marginal(const Numbers& all_values, const Numbers& prior_means) {
  const Numbers y = drop_missing(all_values);
  const std::size_t count = prior_means.size();
  double sum = 0;
  for (auto code = static_cast<std::size_t>(std::lround(std::pow(count, y.size()))); code-- > 0;) {
    std::vector<Numbers> groups(count);
    for (std::size_t i = 0, rest = code; i < y.size(); ++i, rest /= count) groups[rest % count].push_back(y[i]);
    double log_weight = std::lgamma(count) - std::lgamma(count + y.size());
    for (std::size_t k = 0; k < count; ++k)
      log_weight += std::lgamma(groups[k].size() + 1) + compute_normal_log_marginal(groups[k], prior_means[k], 16, 1);
    sum += std::exp(log_weight);
  }
  return std::log(sum);
}

std::string make_mixture_source(const Numbers& prior_means) {
  return fmt::format(
      "data y, centre = [{}], ones = [{}]\nw ~ Dirichlet(ones)\nmu ~ Normal(centre, sd = 4)\n"
      "for i in 1:length(y) {{ z[i] ~ Categorical(w); y[i] ~ Normal(mu[z[i]], sd = 1) }}",
      fmt::join(prior_means, ", "), fmt::join(Numbers(prior_means.size(), 1), ", "));
}

bool has_warning(const Comparison& comparison, const std::string& part) {
  return fmt::format("{}", fmt::join(comparison.warnings, "\n")).find(part) != std::string::npos;
}

const Numbers kCounts{3, 1, 4, 1, 5, 2, 0, 3};
const Numbers kClusters{-4.2, -3.1, -3.9, 3.3, 4.4, 3.8, 0.4};
const char* const kPoisson = "data y\nrate ~ Gamma(2, rate = 1)\ny ~ Poisson(rate)";

}  // namespace

TEST_CASE("the marginal likelihood and LOO of conjugate models match their closed forms", "[compare]") {
  const ComparedModel exact = assess_model(kPoisson, kCounts);
  CHECK(exact.marginal_likelihood.method == MarginalLikelihoodMethod::Exact);
  CHECK(std::abs(exact.marginal_likelihood.log_value - compute_poisson_log_marginal(kCounts)) < 1e-9);
  check_loo(exact, compute_poisson_log_marginal, kCounts);
  check_bridge(assess_model(kPoisson, kCounts, Approach::Gibbs), compute_poisson_log_marginal(kCounts), 0.01);

  const Numbers y{1, 3, 3, 2, 3, 1, 3};
  check_bridge(
      assess_model("data y\np ~ Dirichlet([1, 1, 1])\nfor i in 1:7 { y[i] ~ Categorical(p) }", y, Approach::Nuts),
      std::log(2.0 * 2 * 1 * 24) - std::lgamma(10));
}

TEST_CASE("Bayes factors, probabilities and differences follow from the per-model estimates", "[compare]") {
  const Comparison comparison =
      compare_sources({kPoisson, "data y, m\ny ~ Poisson(m)"}, {{"y", make_vector(kCounts)}, {"m", {.values = {2}}}});
  double fixed_log_likelihood = 0;
  for (const double count : kCounts) fixed_log_likelihood += count * std::log(2) - 2 - std::lgamma(count + 1);
  const double log_odds = compute_poisson_log_marginal(kCounts) - fixed_log_likelihood;
  CHECK(std::abs(comparison.models[0].log_bayes_factor - log_odds) < 1e-9);
  CHECK(std::abs(comparison.models[1].probability - 1 / (1 + std::exp(log_odds))) < 1e-9);
  CHECK(std::abs(comparison.models[1].fit.elpd_loo.estimate - fixed_log_likelihood) < 1e-9);
  CHECK(std::abs(comparison.models[0].loo_difference.estimate -
                 (comparison.models[0].fit.elpd_loo.estimate - fixed_log_likelihood)) < 1e-9);
  CHECK(comparison.trustworthy);
}

TEST_CASE("a mixture's marginal likelihood covers every permutation, and LOO marginalises the indicators",
          "[compare]") {
  for (const Numbers& prior_means : {Numbers{0, 0}, Numbers{0, 0, 0}, Numbers{-1, 1}}) {
    const ComparedModel model = assess_model(make_mixture_source(prior_means), kClusters);
    check_bridge(model, compute_mixture_log_marginal(kClusters, prior_means));
    check_loo(model, [&](const Numbers& y) { return compute_mixture_log_marginal(y, prior_means); }, kClusters, 0.2);
  }
}

TEST_CASE("a mixture without indicators has the same marginal likelihood", "[compare]") {
  const Numbers y{-4.2, -3.1, -3.9, -4.4, -3.6, 3.3, 4.4, 3.8, 4.1, 3.5};
  const std::string text =
      "model { for (k in 1:2) { mu[k] ~ dnorm(0, 1 / 16); one[k] <- 1 }\n w ~ ddirch(one)\n"
      "for (i in 1:length(y)) { y[i] ~ dnormmix(mu, one, w) } }";
  const ParsedModel parsed = parse_model(text);
  const std::vector<NamedModel> models{{"m", {parsed, gather_data(parsed, {.arrays = {{"y", make_vector(y)}}})}}};
  check_bridge(compare_models(models, {.approach = Approach::Gibbs, .chains = 1, .draws = 4000}).models[0],
               compute_mixture_log_marginal(y, {0, 0}));
}

TEST_CASE("bridge sampling handles hundreds of random effects, and LOO marginalises them", "[compare]") {
  Numbers y;
  for (int i = 0; i < 200; ++i) y.push_back(1 + 2 * std::sin(i));
  const std::string text =
      "data y\nmu ~ Normal(0, sd = 3)\nfor i in 1:length(y) { a[i] ~ Normal(mu, sd = 1); y[i] ~ Normal(a[i], sd = 1) }";
  const LogMarginalLikelihood expected = [](const Numbers& values) {
    return compute_normal_log_marginal(values, 0, 9, 2);
  };
  const ComparedModel model = assess_model(text, y, Approach::Gibbs);
  check_bridge(model, expected(y));
  check_loo(model, expected, y, 0.02);
}

TEST_CASE("an observation that bounds a parameter is left out by refitting", "[compare]") {
  const Numbers y{0.6, 1.9, 1.2, 3.1, 0.3};
  const LogMarginalLikelihood expected = [](const Numbers& all_values) {
    const Numbers values = drop_missing(all_values);
    const auto shape = static_cast<double>(2 + values.size());
    return std::log(2 / shape) - shape * std::log(*std::ranges::max_element(values));
  };
  const ComparedModel model = assess_model("data y\ntop ~ Pareto(1, 2)\ny ~ Uniform(0, top)", y);
  CHECK(model.refit_count == 1);
  check_loo(model, expected, y, 0.25);
}

TEST_CASE("LOO marginalises a state that one observation determines", "[compare]") {
  const Numbers y{1, 0, 0, 0, 0, 0, 1, 1, 0};
  const LogMarginalLikelihood expected = [](const Numbers& values) {
    double sum = 0;
    for (unsigned occupied = 0; occupied < 8; ++occupied) {
      double log_weight = 0;
      double occupied_count = 0;
      for (std::size_t i = 0; i < 9; ++i) {
        const bool is_occupied = (occupied >> (i / 3) & 1U) != 0;
        occupied_count += i % 3 == 0 && is_occupied ? 1 : 0;
        const double detection_probability = is_occupied ? 0.4 : 0;
        if (!std::isnan(values[i]))
          log_weight += std::log(values[i] == 1 ? detection_probability : 1 - detection_probability);
      }
      sum += std::exp(log_weight + log_beta(1 + occupied_count, 4 - occupied_count));
    }
    return std::log(sum);
  };
  const ComparedModel model = assess_model(
      "data y, site = [1, 1, 1, 2, 2, 2, 3, 3, 3]\npsi ~ Beta(1, 1)\nz[1:3] ~ Bernoulli(psi)\n"
      "y ~ Bernoulli(0.4 * z[site])",
      y);
  CHECK(std::abs(model.marginal_likelihood.log_value - expected(y)) < 0.02);
  check_loo(model, expected, y);
}

TEST_CASE("an observation that fixes two states is left out by refitting", "[compare]") {
  const ComparedModel model =
      assess_model("data y\na ~ Bernoulli(0.5)\nb ~ Bernoulli(0.5)\ny ~ Bernoulli(0.5 * a * b)", {1, 0});
  // Given only the observed 0, both states are 1 with probability 1 / 7.
  CHECK(std::abs(model.observations.at(0).elpd_loo - std::log(0.5 / 7)) < 0.08);
}

TEST_CASE("LOO marginalises the states of a hidden Markov model jointly", "[compare]") {
  const Numbers y{-2.1, -1.4, 2.2, 0.1, 1.9, 2.6, -2.4};
  const LogMarginalLikelihood expected = [](const Numbers& values) {
    const std::size_t count = values.size();
    double sum = 0;
    for (unsigned path = 0; path < 1U << count; ++path) {
      double log_weight = std::log(0.5);
      double switch_count = 0;
      for (std::size_t t = 0; t < count; ++t) {
        if (!std::isnan(values[t])) log_weight += normal_log_density(values[t], (path >> t & 1U) != 0 ? 2 : -2, 1);
        if (t > 0) switch_count += (path >> t ^ path >> (t - 1)) & 1U;
      }
      sum += std::exp(log_weight + log_beta(1 + switch_count, static_cast<double>(count) - switch_count));
    }
    return std::log(sum);
  };
  const ComparedModel model = assess_model(
      "data y\np ~ Beta(1, 1)\nz[1] ~ Bernoulli(0.5)\n"
      "for t in 2:7 { z[t] ~ Bernoulli(if z[t - 1] == 1 then 1 - p else p) }\ny ~ Normal(4 * z - 2, sd = 1)",
      y);
  CHECK(std::abs(model.marginal_likelihood.log_value - expected(y)) < 0.02);
  CHECK(model.refit_count == 0);
  check_loo(model, expected, y, 0.04);
}

TEST_CASE("the missing elements of a vector are integrated out of LOO", "[compare]") {
  const Comparison comparison =
      compare_sources({"data Y = [[1, 2], [0.5, NA], [NA, 1]]\nmu ~ Normal(0, sd = 1)\n"
                       "for i in 1:3 { Y[i, :] ~ MvNormal([mu, mu], cov = [[1, 0.5], [0.5, 1]]) }"},
                      {});
  // The first row is as informative about mu as its mean, which has variance 3 / 4.
  const double precision = 1 + 4.0 / 3 + 1;
  const double expected = normal_log_density(0.5, (1.5 * 4 / 3 + 1) / precision, 1 + 1 / precision);
  CHECK(std::abs(comparison.models[0].observations.at(1).elpd_loo - expected) < 0.02);
}

TEST_CASE("the LOO density of a single observation is the marginal likelihood", "[compare]") {
  // Under a flat prior, the 21 ways to split 5 into three counts are equally likely.
  const ComparedModel model = assess_model("data y\np ~ Dirichlet([1, 1, 1])\ny ~ Multinomial(5, p)", {4, 0, 1});
  CHECK(std::abs(model.fit.elpd_loo.estimate + std::log(21)) < 1e-9);
}

TEST_CASE("an unnormalised density gives no marginal likelihood", "[compare]") {
  const Comparison unnormalised =
      compare_sources({"distribution Bare(m) { support x in [-inf, inf]; logpdf -(x - m)^2 / 2 }\n"
                       "data y\nm ~ Normal(0, sd = 3)\ny ~ Bare(m)"},
                      {{"y", make_vector(kCounts)}});
  CHECK(std::isnan(unnormalised.models[0].marginal_likelihood.log_value));
  CHECK(std::isnan(unnormalised.models[0].fit.elpd_loo.estimate));
}

TEST_CASE("every form of censoring gives the same marginal likelihood and LOO", "[compare]") {
  const Numbers y{0.5, 2, 1.2, 0.3, 2};
  const LogMarginalLikelihood expected = [](const Numbers& values) {
    double shape = 2;
    double rate = 1;
    for (const double time : drop_missing(values)) {
      shape += time < 2 ? 1 : 0;
      rate += time;
    }
    return std::lgamma(shape) - shape * std::log(rate);
  };
  const DataArray times = make_vector({0.5, kNaN, 1.2, 0.3, kNaN});
  const std::string loop = "model { rate ~ dgamma(2, 1)\n for (i in 1:5) { t[i] ~ dexp(rate)";
  const Comparison comparison = compare_sources(
      {"data y\nrate ~ Gamma(2, rate = 1)\ny ~ Censored(Exponential(rate = rate), upper = 2)", loop + " I(c[i], ) } }"},
      {{"y", make_vector(y)}, {"t", times}, {"c", make_vector({0, 2, 0, 0, 2})}});
  for (const ComparedModel& model : comparison.models) {
    CHECK(std::abs(model.marginal_likelihood.log_value - expected(y)) < 0.02);
    check_loo(model, expected, y);
  }
  const ComparedModel interval_censored =
      compare_sources({loop + "; u[i] ~ dinterval(t[i], 2) } }"}, {{"t", times}, {"u", make_vector({0, 1, 0, 0, 1})}})
          .models[0];
  CHECK(std::abs(interval_censored.marginal_likelihood.log_value - expected(y)) < 0.02);
  check_loo(interval_censored, expected, {0.5, 1.2, 0.3, 2, 2});
}

TEST_CASE("the normalising constant of a censored uniform value is counted once", "[compare]") {
  const std::string text =
      "model { b ~ dunif(4, 8)\n for (i in 1:2) { t[i] ~ dunif(0, b); y[i] ~ dinterval(t[i], 3) } }";
  // The integral of (3 / b)(1 - 3 / b) / 4 from 4 to 8.
  check_bridge(assess_model(text, {0, 1}, Approach::Nuts), std::log((3 * std::log(2) - 9.0 / 8) / 4));
}

TEST_CASE("a prior that I(,) truncates is renormalised, or rejected if its mass varies", "[compare]") {
  const std::string rest = "\n for (i in 1:1) { y[i] ~ dnorm(m, 1) } }";
  // By symmetry, truncating the prior at zero does not change the marginal density of an observation at zero.
  CHECK(std::abs(assess_model("model { m ~ dnorm(0, 1) I(0, )" + rest, {0}).marginal_likelihood.log_value -
                 normal_log_density(0, 0, 2)) < 0.02);
  const Comparison varying =
      compare_sources({"model { a ~ dnorm(0, 1)\n m ~ dnorm(a, 1) I(0, )" + rest}, {{"y", make_vector({0})}});
  CHECK(std::isnan(varying.models[0].marginal_likelihood.log_value));
  CHECK(has_warning(varying, "T(,)"));
}

TEST_CASE("an improper prior has LOO but no marginal likelihood or model probabilities", "[compare]") {
  const Comparison comparison =
      compare_sources({"data y\nmu ~ Flat()\ny ~ Normal(mu, sd = 2)", kPoisson}, {{"y", make_vector(kCounts)}});
  CHECK(comparison.models[0].marginal_likelihood.method == MarginalLikelihoodMethod::None);
  CHECK(has_warning(comparison, "improper"));
  CHECK(std::isnan(comparison.models[1].probability));
  check_loo(comparison.models[0], [](const Numbers& y) { return compute_normal_log_marginal(y, 0, 1e8, 4); }, kCounts);
}

TEST_CASE("the zeros trick fails the diagnostics", "[compare]") {
  const Comparison comparison =
      compare_sources({"model { m ~ dnorm(0, 1)\n for (i in 1:3) { zero[i] ~ dpois(100 + pow(y[i] - m, 2)) } }"},
                      {{"y", make_vector({1, 2, 3})}, {"zero", make_vector({0, 0, 0})}});
  CHECK(has_warning(comparison, "zeros"));
  CHECK_FALSE(comparison.trustworthy);
  CHECK(compare_sources({kPoisson}, {{"y", make_vector({0, 0, 0})}}).trustworthy);
}

TEST_CASE("models of different data are rejected", "[compare]") {
  const DataSet data{{"y", make_vector(kCounts)}};
  for (const char* other : {"data x = [3, 1, 4, 1, 5, 2, 0, 4]\nx ~ Poisson(2)", "data y\ny[1:7] ~ Poisson(2)"}) {
    std::string message;
    try {
      compare_sources({kPoisson, other}, data);
    } catch (const Error& error) {
      message = error.what();
    }
    CHECK(message.find("different data") != std::string::npos);
  }
  CHECK_THROWS_AS(compare_sources({kPoisson, kPoisson}, {{"y", make_vector(kCounts)}, {"typo", {.values = {1}}}}),
                  Error);
}
