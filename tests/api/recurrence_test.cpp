// Long deterministic recurrences in whole models, against loops and closed forms.
#include <algorithm>
#include <cmath>
#include <functional>
#include <string>
#include <vector>

#include "lang/error.hpp"
#include "runtime/api/conjux.hpp"
#include "runtime/expr/program.hpp"
#include "runtime/expr/traverse.hpp"
#include "runtime/model/bind.hpp"
#include "tests/catch.hpp"

namespace conjux {
namespace {

using Series = std::vector<double>;

Series generate_series(std::size_t length, const std::function<double(double)>& compute_value) {
  Series series;
  for (std::size_t t = 1; t <= length; ++t) series.push_back(compute_value(static_cast<double>(t)));
  return series;
}

DataArray make_series_array(const Series& series) { return {{series.size()}, series}; }

// Checks `name`, with every latent element at `latent_value`. It must not be unrolled.
void check_recurrence(const std::string& text, const std::string& name, double latent_value, const Series& expected) {
  const Model model = conjux::bind(parse_model(text), {});
  const Expr values = model.find_variable(name)->defined.values;
  CHECK(collect_nodes(values).size() < 60);
  const State state(model.element_count);
  std::fill_n(state.data(), state.size(), latent_value);
  const Series actual = evaluate({values, expected.size()}, state);
  double max_error = 0;
  for (std::size_t i = 0; i < expected.size(); ++i)
    max_error = std::max(max_error,
                         std::isnan(actual[i]) ? 1 : std::abs(actual[i] - expected[i]) / (1 + std::abs(expected[i])));
  CHECK(max_error < 1e-10);
}

Marginal find_series_marginal(const Posterior& posterior, const std::string& name) {
  const auto match = std::ranges::find(posterior.variables, name, &Marginal::name);
  REQUIRE(match != posterior.variables.end());
  return *match;
}

std::string get_binding_error(const std::string& text) {
  try {
    conjux::bind(parse_model(text), {});
  } catch (const Error& error) {
    return error.get_cause();
  }
  return "accepted";
}

TEST_CASE("Recurrence: forward and backward loops have no length limit") {
  const auto compute_partial_sum = [](double t) { return 1 - std::pow(0.5, t); };
  check_recurrence("a ~ Flat(); x[1] = a; for t in 2:150000 { x[t] = a + a * x[t - 1] }", "x", 0.5,
                   generate_series(150'000, compute_partial_sum));
  check_recurrence("model { a ~ dnorm(0, 1)\n x[500] <- a\n for (t in 1:499) { x[t] <- a + a * x[t + 1] } }", "x", 0.5,
                   generate_series(500, [&](double t) { return compute_partial_sum(501 - t); }));
  check_recurrence("a ~ Flat(); for t in 1:500 { x[t] = if t == 1 then a else a + a * x[t - 1] }", "x", 0.5,
                   generate_series(500, compute_partial_sum));
}

TEST_CASE("Recurrence: coupled series share one scan") {
  Series infected{0.01};
  for (double susceptible = 0.99; infected.size() < 300;) {
    const double cases = 0.4 * susceptible * infected.back();
    susceptible -= cases;
    infected.push_back(0.9 * infected.back() + cases);
  }
  check_recurrence(R"(b ~ Flat(); S[1] = 0.99; I[1] = 0.01
    for t in 2:300 { S[t] = S[t - 1] - cases[t]; I[t] = 0.9 * I[t - 1] + cases[t]; cases[t] = b * S[t - 1] * I[t - 1] })",
                   "I", 0.4, infected);
}

TEST_CASE("Recurrence: groups, windows and vector states") {
  check_recurrence("a ~ Flat(); for g in 1:3 { x[g, 1] = g; for t in 2:100 { x[g, t] = x[g, t - 1] + a * g } }", "x", 2,
                   generate_series(300, [](double i) { return std::ceil(i / 100) * (1 + 2 * std::fmod(i - 1, 100)); }));
  Series window(6, 0.3);
  while (window.size() < 100) {
    double total = 0;
    for (std::size_t j = 1; j <= 6; ++j) total += static_cast<double>(j) * window[window.size() - 7 + j];
    window.push_back(0.3 + total / 30);
  }
  check_recurrence("a ~ Flat(); x[1:6] = a; for t in 7:100 { x[t] = a + inprod(1:6, x[(t - 6):(t - 1)]) / 30 }", "x",
                   0.3, window);
  // A rotation by the angle a.
  check_recurrence(
      "a ~ Flat(); x[1, 1:2] = [1, 0]\n for t in 2:100 { x[t, 1:2] = [[cos(a), -sin(a)], [sin(a), cos(a)]] @ x[t - 1, "
      ":] }",
      "x", 0.1, generate_series(200, [](double i) {
        const double angle = 0.1 * std::floor((i - 1) / 2);
        return std::fmod(i, 2) == 1 ? std::cos(angle) : std::sin(angle);
      }));
}

TEST_CASE("Recurrence: data may index and size its own later steps, backwards at any depth") {
  check_recurrence("data next = [2, 3, 1]; k[3000] = 1; for t in 1:2999 { k[t] = next[k[t + 1]] }", "k", 0,
                   generate_series(3000, [](double t) { return 1 + std::fmod(3000 - t, 3); }));
  check_recurrence("k[1] = 1; for t in 2:100 { k[t] = 1 + length(1:k[t - 1]) }", "k", 0,
                   generate_series(100, std::identity()));
}

TEST_CASE("Recurrence: errors are still reported") {
  CHECK(get_binding_error("a ~ Flat(); for t in 1:100 { x[t] = a + x[1 + t % 100] }").contains("in terms of itself"));
  CHECK(get_binding_error("a ~ Flat(); for t in 2:100 { x[t] = a + x[t - 1] }").contains("x[1] is never defined"));
  CHECK(get_binding_error("data next = 2:60; k[1] = 1; for t in 2:100 { k[t] = next[k[t - 1]] }")
            .contains("the index is 60"));
}

TEST_CASE("Recurrence: a linear one in normal parameters has an exact posterior") {
  const Series y = generate_series(2000, [](double t) { return 2 + std::sin(t * t); });
  // m[t] = u a + v b, for u = 0.9^(t - 1) and v = 10 (1 - u).
  double uu = 1;
  double vv = 1;
  double uv = 0;
  double uy = 0;
  double vy = 0;
  for (std::size_t t = 0; t < y.size(); ++t) {
    const double u = std::pow(0.9, t);
    const double v = 10 * (1 - u);
    uu += u * u;
    vv += v * v;
    uv += u * v;
    uy += u * y[t];
    vy += v * y[t];
  }
  const ParsedModel model = parse_model(R"(data y; a ~ Normal(0, sd = 1); b ~ Normal(0, sd = 1)
    m[1] = a; for t in 2:length(y) { m[t] = 0.9 * m[t - 1] + b }; y ~ Normal(m, sd = 1))");
  const Posterior posterior = BoundModel(model, {{{"y", make_series_array(y)}}}).run({.monitor = {"a", "b"}});
  const double determinant = uu * vv - uv * uv;
  CHECK(posterior.method == Method::Exact);
  CHECK(std::abs(find_series_marginal(posterior, "a").mean - (vv * uy - uv * vy) / determinant) < 1e-9);
  CHECK(std::abs(find_series_marginal(posterior, "b").sd - std::sqrt(uu / determinant)) < 1e-9);
}

TEST_CASE("Recurrence: the initial rate of a geometric decay is conjugate") {
  const Series counts = generate_series(400, [](double t) { return std::fmod(t, 3); });
  const ParsedModel model = parse_model(R"(data y; a ~ Gamma(2, rate = 1)
    rate[1] = a; for t in 2:length(y) { rate[t] = 0.99 * rate[t - 1] }; y ~ Poisson(rate))");
  const Posterior posterior = BoundModel(model, {{{"y", make_series_array(counts)}}}).run({.monitor = {"a"}});
  CHECK(posterior.method == Method::Exact);
  CHECK(std::abs(find_series_marginal(posterior, "a").mean - 402 / (1 + 100 * (1 - std::pow(0.99, 400)))) < 1e-9);
}

TEST_CASE("Recurrence: a forecast that feeds back into it is simulated forward") {
  // MA(1) with coefficient 1/2. Two steps ahead, y is mu plus noise of variance 5/4.
  Series y = generate_series(100, [](double t) { return 1 + std::sin(t * t); });
  double precision = 1;
  double shift = 0;
  double intercept = 0;  // each error is intercept - slope * mu
  double slope = 0;
  for (const double value : y) {
    intercept = value - 0.5 * intercept;
    slope = 1 - 0.5 * slope;
    precision += slope * slope;
    shift += slope * intercept;
  }
  y.resize(103, std::nan(""));
  const ParsedModel model = parse_model(R"(data y; mu ~ Normal(0, sd = 1); m[1] = mu
    for t in 2:length(y) { m[t] = mu + 0.5 * (y[t - 1] - m[t - 1]) }; y ~ Normal(m, sd = 1))");
  const Posterior posterior =
      BoundModel(model, {{{"y", make_series_array(y)}}}).run({.draws = 2500, .monitor = {"mu", "y[102]"}});
  CHECK(posterior.method == Method::Exact);
  CHECK(std::abs(find_series_marginal(posterior, "mu").mean - shift / precision) < 1e-9);
  CHECK(std::abs(find_series_marginal(posterior, "y[102]").mean - shift / precision) < 0.05);
  CHECK(std::abs(find_series_marginal(posterior, "y[102]").sd - std::sqrt(1.25 + 1 / precision)) < 0.04);
}

TEST_CASE("Recurrence: quadrature and NUTS on a nonlinear one match the midpoint rule") {
  const Series y = generate_series(80, [](double t) { return std::sin(t * t) * (1.2 + std::sin(t / 4)); });
  double mass = 0;
  double moment = 0;
  for (const double b : generate_series(2000, [](double i) { return (i - 0.5) / 2000; })) {
    double log_likelihood = 0;
    double variance = 1;
    for (const double value : y) {
      log_likelihood -= 0.5 * (std::log(variance) + value * value / variance);
      variance = 0.2 + 0.3 * value * value + b * variance;
    }
    mass += std::exp(log_likelihood);
    moment += b * std::exp(log_likelihood);
  }
  const ParsedModel model = parse_model(R"(data y; b ~ Uniform(0, 1); h[1] = 1
    for t in 2:length(y) { h[t] = 0.2 + 0.3 * y[t - 1]^2 + b * h[t - 1] }; y ~ Normal(0, var = h))");
  const Marginal b =
      find_series_marginal(BoundModel(model, {{{"y", make_series_array(y)}}})
                               .run({.approach = Approach::Nuts, .warmup = 200, .draws = 1000, .monitor = {"b"}}),
                           "b");
  CHECK(std::abs(b.mean - moment / mass) < 0.12 * b.sd);
  const Posterior exact = BoundModel(model, {{{"y", make_series_array(y)}}}).run({.monitor = {"b"}});
  CHECK(exact.method == Method::Exact);
  CHECK(std::abs(find_series_marginal(exact, "b").mean - moment / mass) < 1e-5);
}

}  // namespace
}  // namespace conjux
