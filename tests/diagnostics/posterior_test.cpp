// Diagnostics, summaries, PSIS, LOO and bridge sampling, against R and closed forms.
#include <algorithm>
#include <cmath>
#include <limits>
#include <random>

#include "runtime/diagnostics/bridge.hpp"
#include "runtime/diagnostics/diagnostics.hpp"
#include "runtime/diagnostics/loo.hpp"
#include "runtime/diagnostics/psis.hpp"
#include "runtime/diagnostics/statistics.hpp"
#include "runtime/diagnostics/summary.hpp"
#include "runtime/math/random.hpp"
#include "tests/catch.hpp"
#include "tests/diagnostics/reference.hpp"

namespace conjux {
namespace {

using reference::Shape;

constexpr double kInf = std::numeric_limits<double>::infinity();

void check_close(double actual, double expected, double tolerance = 1e-9) {
  CAPTURE(actual, expected);
  CHECK((std::isnan(expected) ? std::isnan(actual) : std::abs(actual - expected) <= tolerance * std::abs(expected)));
}

double transform_value(Shape shape, double x, double progress) {
  // clang-format off
  switch (shape) {
    case Shape::Far: return x + 1e9;
    case Shape::Tied: return std::floor(4 * x);
    case Shape::Binary: return x > 0.2 ? 1 : 0;
    case Shape::Heavy: return std::exp(60 * x);
    case Shape::Infinite: return x > 0.6 ? kInf : x;
    case Shape::Drifting: return x + progress;
    default: return x;
  }
  // clang-format on
}

std::vector<double> make_series(std::size_t count, double autocorrelation, Shape shape = Shape::Plain) {
  std::minstd_rand0 engine(1);
  std::vector<double> values(count);
  double state = 0;
  for (std::size_t i = 0; i < count; ++i) {
    state = autocorrelation * state + (static_cast<double>(engine()) / 2147483647 - 0.5);
    values[i] = transform_value(shape, state, static_cast<double>(i) / static_cast<double>(count));
  }
  return values;
}

Draws make_draws(const std::vector<std::pair<DrawColumn, std::vector<double>>>& columns, std::size_t chain_count) {
  Draws draws;
  draws.chains.resize(chain_count);
  for (const auto& column : columns) draws.columns.push_back(column.first);
  const std::size_t count = columns.front().second.size();
  for (std::size_t i = 0; i < count; ++i) {
    for (const auto& column : columns) draws.chains[i * chain_count / count].push_back(column.second[i]);
  }
  return draws;
}

std::vector<std::string> collect_warnings(const Draws& draws) {
  return make_convergence_warnings(draws, summarise_draws(draws, 1), 400);
}

bool contains_text(const std::string& message, const char* fragment) {
  return message.find(fragment) != std::string::npos;
}

std::vector<PointwiseFit> compute_normal_mean_fits(double centre) {
  std::vector<PointwiseFit> fits;
  for (int i = 0; i < 8; ++i) {
    std::vector<double> values = make_series(2000, 0.6);
    for (double& value : values) value = -std::pow(i * i / 6.0 - (centre + value), 2) / 2;
    fits.push_back(compute_pointwise_fit(values, 4));
  }
  return fits;
}

}  // namespace

TEST_CASE("diagnostics equal those of R's posterior package") {
  DiagnosticsCalculator calculator;
  for (const reference::DiagnosticsCase& test_case : reference::kDiagnostics) {
    CAPTURE(test_case.shape, test_case.chain_count, test_case.chain_length, test_case.autocorrelation);
    std::vector<double> values =
        make_series(test_case.chain_count * test_case.chain_length, test_case.autocorrelation, test_case.shape);
    const SamplingError actual = calculator.compute_diagnostics(values, test_case.chain_count);
    const double tolerance = test_case.shape == Shape::Far ? 1e-6 : 1e-9;  // chain means near 1e9 keep seven decimals
    check_close(actual.mcse, test_case.error.mcse, tolerance);
    check_close(actual.ess_bulk, test_case.error.ess_bulk);
    check_close(actual.ess_tail, test_case.error.ess_tail);
    check_close(actual.rhat, test_case.error.rhat);
    check_close(compute_split_ess(values, test_case.chain_count), test_case.effective_size, tolerance);
    std::ranges::sort(values);
    CHECK(std::ranges::equal(calculator.get_sorted_values(), values));
  }
}

TEST_CASE("a series that is empty, constant or holds a NaN has no diagnostics") {
  std::vector<double> with_nan = make_series(100, 0);
  with_nan[7] = kUndefined;
  for (const std::vector<double>& values :
       {{}, std::vector<double>(100, 0.1), std::vector<double>(100, kInf), with_nan}) {
    const SamplingError actual = compute_diagnostics(values, 4);
    for (const double diagnostic :
         {actual.mcse, actual.ess_bulk, actual.ess_tail, actual.rhat, compute_split_ess(values, 4)}) {
      CHECK(std::isnan(diagnostic));
    }
  }
}

TEST_CASE("summaries of known samples, on any number of threads") {
  constexpr std::size_t kCount = 20000;
  std::vector<double> grid(kCount);
  std::vector<double> die(kCount);
  for (std::size_t i = 0; i < kCount; ++i) {
    grid[i] = 1e9 + static_cast<double>(i * 7919 % kCount);
    die[i] = static_cast<double>(std::min<std::size_t>(i % 4, 2));
  }
  std::vector<std::pair<DrawColumn, std::vector<double>>> columns(17, {{"grid", "grid", true}, grid});
  columns.push_back({{"die", "die", true}, die});
  columns.push_back({{"fixed", "fixed"}, std::vector<double>(kCount, 0.1)});
  const Draws draws = make_draws(columns, 4);
  for (const std::size_t thread_count : {1, 2}) {
    const std::vector<Marginal> actual = summarise_draws(draws, thread_count);
    REQUIRE(actual.size() == 19);
    const Marginal& uniform = actual[16];
    CHECK(uniform.mean == 1e9 + 9999.5);
    check_close(uniform.sd, std::sqrt(kCount * (kCount + 1) / 12.0));
    check_close(uniform.q2_5 - 1e9, 0.025 * 19999);
    check_close(uniform.q50 - 1e9, 0.5 * 19999);
    check_close(uniform.q97_5 - 1e9, 0.975 * 19999);
    CHECK(uniform.sampling->ess_bulk == compute_diagnostics(grid, 4).ess_bulk);
    CHECK(uniform.probabilities.empty());
    REQUIRE(uniform.curve.density.size() == 40);
    check_close(uniform.curve.lower - 1e9, 19999 * (0.001 + 0.998 / 80));
    for (const double density : uniform.curve.density) check_close(density, 1.0 / kCount, 0.005);

    CHECK(actual[17].name == "die");
    CHECK(actual[17].probabilities == std::vector<std::pair<double, double>>{{0, 0.25}, {1, 0.25}, {2, 0.5}});
    CHECK(actual[17].mode == 2);
    CHECK(actual[18].mean == 0.1);
    CHECK(actual[18].sd == 0);
    CHECK(actual[18].curve.density.empty());
  }
  CHECK(std::isnan(summarise_draws({.columns = {{"a", "a"}}}, 2).front().mean));
  CHECK(summarise_draws({}, 2).empty());
}

TEST_CASE("each kind of failure gets one warning, and undefined diagnostics get none") {
  const std::vector<double> constant_series(4000, 2);
  CHECK(collect_warnings(make_draws({{{"good"}, make_series(4000, 0)},
                                     {{.name = "coin", .discrete = true}, make_series(4000, 0, Shape::Binary)},
                                     {{.name = "sure", .discrete = true}, constant_series},
                                     {{.name = "known", .constant = true}, constant_series}},
                                    4))
            .empty());

  const std::vector<std::string> actual =
      collect_warnings(make_draws({{{"slow"}, make_series(4000, 0.95)},
                                   {{"adrift"}, make_series(4000, 0, Shape::Drifting)},
                                   {{"stuck"}, constant_series},
                                   {{"huge"}, make_series(4000, 0.5, Shape::Infinite)}},
                                  4));
  REQUIRE(actual.size() == 4);
  CHECK(contains_text(actual[0], "not a number for huge ("));
  CHECK(contains_text(actual[1], "moved for stuck;"));
  CHECK(contains_text(actual[2], "R-hat is 1.01 or more for adrift ("));
  CHECK(contains_text(actual[3], "under 400 for adrift (bulk "));
  CHECK(contains_text(actual[3], " and slow ("));

  const std::vector<double> single_draw{1};
  CHECK(
      collect_warnings(make_draws({{{"a"}, single_draw},
                                   {{"b"}, single_draw},
                                   {{"c"}, single_draw},
                                   {{"d"}, single_draw},
                                   {{"e"}, single_draw}},
                                  1)) ==
      std::vector<std::string>{"The chains are too short to diagnose a, b, c and 2 more; raise --draws, or omit it."});
}

TEST_CASE("Pareto smoothing equals that of R's loo package") {
  for (const reference::SmoothingCase& test_case : reference::kSmoothing) {
    std::vector<double> weights = make_series(test_case.count, 0);
    for (double& weight : weights) weight = -test_case.power * std::log(weight + 0.5);
    check_close(apply_pareto_smoothing(weights, test_case.efficiency), test_case.k);
    double checksum = 0;
    for (std::size_t i = 0; i < weights.size(); ++i) checksum += weights[i] * static_cast<double>(i + 1);
    check_close(checksum, test_case.checksum);
  }
  for (const std::vector<double>& weights : {{},
                                             make_series(20, 0),
                                             std::vector<double>(100, 1),
                                             std::vector<double>(100, -kInf),
                                             make_series(500, 0.5, Shape::Infinite),
                                             make_series(4000, -0.1, Shape::Binary)}) {
    std::vector<double> smoothed = weights;
    CHECK(apply_pareto_smoothing(smoothed) == kInf);
    CHECK(smoothed == weights);
  }
}

TEST_CASE("LOO and WAIC equal those of R's loo package") {
  const std::vector<PointwiseFit> fits = compute_normal_mean_fits(0);
  for (std::size_t i = 0; i < fits.size(); ++i) {
    for (const auto field : {&PointwiseFit::elpd_loo, &PointwiseFit::p_loo, &PointwiseFit::elpd_waic,
                             &PointwiseFit::p_waic, &PointwiseFit::pareto_k}) {
      check_close(fits[i].*field, reference::kPointwise[i].*field);
    }
  }
  const PredictiveFit fit = compute_predictive_fit(fits);
  const std::vector totals{fit.elpd_loo, fit.p_loo, fit.elpd_waic, fit.p_waic,
                           compute_elpd_difference(fits, compute_normal_mean_fits(1))};
  for (std::size_t i = 0; i < totals.size(); ++i) {
    check_close(totals[i].estimate, reference::kTotals[i].estimate);
    check_close(totals[i].standard_error, reference::kTotals[i].standard_error);
  }
  CHECK(fit.pareto_k.good == reference::kParetoCounts.good);
  CHECK(fit.pareto_k.fair == reference::kParetoCounts.fair);
  CHECK(fit.pareto_k.bad == reference::kParetoCounts.bad);
  CHECK(fit.pareto_k.very_bad == reference::kParetoCounts.very_bad);

  std::vector<double> impossible = make_series(100, 0);
  impossible[3] = -kInf;
  CHECK(compute_pointwise_fit(impossible, 1).elpd_loo == -kInf);
}

TEST_CASE("bridge sampling recovers a known marginal likelihood, and its error allows for autocorrelation") {
  // The posterior is exp(-5000) times a standard normal, and the proposal is Normal(1, sd = 1.5).
  const auto compute_log_ratio = [](double x) {
    return -5000 - x * x / 2 + std::pow((x - 1) / 1.5, 2) / 2 + std::log(1.5);
  };
  Random random(1, 0);
  for (const double autocorrelation : {0.0, 0.9}) {
    std::vector<double> errors;
    for (int replication = 0; replication < 100; ++replication) {
      std::vector<double> at_posterior(2000);
      std::vector<double> at_proposal(3000);
      double x = random.normal();
      for (double& ratio : at_posterior)
        ratio = compute_log_ratio(x = autocorrelation * x +
                                      std::sqrt(1 - autocorrelation * autocorrelation) * random.normal());
      for (double& ratio : at_proposal) ratio = compute_log_ratio(1 + 1.5 * random.normal());
      const BridgeEstimate actual = compute_bridge_estimate(at_posterior, 2, at_proposal);
      errors.push_back((actual.log_marginal_likelihood + 5000) / actual.standard_error);
    }
    const SampleMoments moments = compute_sample_moments(errors);
    CHECK(std::abs(moments.mean) < 0.35);
    check_close(std::sqrt(moments.variance), 1, 0.25);
  }
}

TEST_CASE("bridge sampling allows for proposals outside the support, and rejects samples that do not overlap") {
  // A half normal under a normal proposal: q / g is 1 on one side and 0 on the other.
  std::vector<double> at_proposal(1000, 0);
  std::fill_n(at_proposal.begin(), 500, -kInf);
  check_close(compute_bridge_estimate(std::vector<double>(1000, 0), 2, at_proposal).log_marginal_likelihood,
              std::log(0.5));
  CHECK(std::isnan(
      compute_bridge_estimate(make_series(1000, 0), 2, std::vector<double>(1000, -50)).log_marginal_likelihood));
  CHECK(std::isnan(compute_bridge_estimate({}, 2, {}).log_marginal_likelihood));
}

}  // namespace conjux
