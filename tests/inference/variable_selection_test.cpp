// Inclusion probabilities of collinear predictors, against the enumeration of every subset.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <string>
#include <vector>

#include "runtime/api/conjux.hpp"
#include "tests/catch.hpp"

namespace conjux::variable_selection_test {
namespace {

constexpr std::size_t kRowCount = 14;
constexpr std::size_t kColumnCount = 4;
constexpr double kNoiseSd = 0.5;

// Columns 0 and 1 are nearly collinear, and none is centred.
double get_predictor(std::size_t row, std::size_t column) {
  const auto t = static_cast<double>(row);
  return column == 1 ? get_predictor(row, 0) + 0.03 * std::cos(5 * t)
                     : 1 + 2 * std::sin(t * static_cast<double>(column + 1) + 0.3);
}

double get_response(std::size_t row) {
  return 1 + 2 * get_predictor(row, 0) + 0.55 * get_predictor(row, 2) + 0.4 * std::sin(7.7 * static_cast<double>(row));
}

Data make_data() {
  DataSet data{{"X", {{kRowCount, kColumnCount}}}, {"y", {{kRowCount}}}};
  for (std::size_t row = 0; row < kRowCount; ++row) {
    for (std::size_t column = 0; column < kColumnCount; ++column)
      data["X"].values.push_back(get_predictor(row, column));
    data["y"].values.push_back(get_response(row));
  }
  return {data};
}

// The intercept is Normal(0, 2), and the prior inclusion probability is 0.002.
struct SelectionPrior {
  double spike_sd = 0;
  double slab_mean = 0;
  double slab_sd = 3;
  std::array<unsigned, kColumnCount> indicators{0, 1, 2, 3};  // of each column
};

// The response is multivariate normal given the subset; symmetric elimination gives its log density.
double compute_log_posterior(const SelectionPrior& prior, unsigned subset) {
  std::array<std::array<double, kRowCount + 1>, kRowCount> matrix{};
  for (std::size_t i = 0; i < kRowCount; ++i) {
    matrix[i][kRowCount] = get_response(i);
    for (std::size_t k = 0; k < kRowCount; ++k) matrix[i][k] = 4 + (i == k ? kNoiseSd * kNoiseSd : 0);
    for (std::size_t j = 0; j < kColumnCount; ++j) {
      const bool is_included = (subset >> prior.indicators[j] & 1U) != 0;
      const double sd = is_included ? prior.slab_sd : prior.spike_sd;
      matrix[i][kRowCount] -= is_included ? prior.slab_mean * get_predictor(i, j) : 0;
      for (std::size_t k = 0; k < kRowCount; ++k) matrix[i][k] += sd * sd * get_predictor(i, j) * get_predictor(k, j);
    }
  }
  double log_density = 0;
  for (std::size_t j = 0; j < kColumnCount; ++j) log_density += std::log((subset >> j & 1U) != 0 ? 0.002 : 0.998);
  for (std::size_t i = 0; i < kRowCount; ++i) {
    log_density -= 0.5 * (std::log(matrix[i][i]) + matrix[i][kRowCount] * matrix[i][kRowCount] / matrix[i][i]);
    for (std::size_t k = i + 1; k < kRowCount; ++k) {
      const double multiplier = matrix[k][i] / matrix[i][i];
      for (std::size_t j = i; j <= kRowCount; ++j) matrix[k][j] -= multiplier * matrix[i][j];
    }
  }
  return log_density;
}

double compute_inclusion_probability(const SelectionPrior& prior, unsigned indicator) {
  double included_mass = 0;
  double total_mass = 0;
  for (unsigned subset = 0; subset < 1U << kColumnCount; ++subset) {
    const double mass = std::exp(compute_log_posterior(prior, subset));
    included_mass += (subset >> indicator & 1U) != 0 ? mass : 0;
    total_mass += mass;
  }
  return included_mass / total_mass;
}

struct SelectionCase {
  std::string name;
  std::string text;
  SelectionPrior prior = {};
};

std::string write_native(const std::string& prior, const std::string& predictor) {
  return fmt::format("data X, y\na ~ Normal(0, sd = 2)\ng[1:4] ~ Bernoulli(0.002)\n{}\ny ~ Normal(a + {}, sd = 0.5)\n",
                     prior, predictor);
}

std::string write_bugs(const std::string& per_column, const std::string& per_row) {
  return fmt::format(
      "model {{\na ~ dnorm(0, 0.25)\nfor (j in 1:4) {{\n{}\n}}\nfor (i in 1:14) {{\n{}\ny[i] ~ dnorm(a + m[i], "
      "4)\n}}\n}}\n",
      per_column, per_row);
}

std::vector<SelectionCase> make_selection_cases() {
  const std::string slab = "b[1:4] ~ Normal(0, sd = 3)";
  const std::string bugs_slab = "g[j] ~ dbern(0.002)\nb[j] ~ dnorm(0, 1 / 9)\n";
  const std::string inprod = "m[i] <- inprod(X[i, ], beta[])";
  const std::string gauss =
      "distribution Gauss(m, s) { require s > 0; support x in [-inf, inf]\n"
      "logpdf -log(s) - log(2 * pi) / 2 - (x - m)^2 / (2 * s^2) }\n";
  return {
      {"product", write_native(slab, "X @ (g * b)")},
      {"slab with a mean", write_native("b[1:4] ~ Normal(1, sd = 3)", "X @ (g * b)"), {.slab_mean = 1}},
      {"narrow slab with a mean", write_native("b[1:4] ~ Normal(1.2, sd = 0.05)", "X @ (g * b)"), {0, 1.2, 0.05}},
      {"defined slab", gauss + write_native("b[1:4] ~ Gauss(0, 3)", "X @ (g * b)")},
      {"if", write_native(slab + "\nfor j in 1:4 { c[j] = if g[j] then b[j] else 0 }", "X @ c")},
      {"if on a comparison", write_native(slab + "\nc = if g == 0 then 0 else b", "X @ c")},
      {"non-centred slab", write_native("b[1:4] ~ Normal(0, sd = 1)", "X @ (3 * g * b)")},
      {"small sd", write_native("b ~ Normal(0, sd = if g then 3 else 0.01)", "X @ b"), {.spike_sd = 0.01}},
      {"wide spike", write_native("b ~ Normal(0, sd = 0.1 + 2.9 * g)", "X @ b"), {.spike_sd = 0.1}},
      {"tiny sd", write_native("b ~ Normal(0, sd = if g then 3 else 1e-12)", "X @ b")},
      {"defined spike", gauss + write_native("b ~ Gauss(0, if g then 3 else 0.01)", "X @ b"), {.spike_sd = 0.01}},
      {"choice of distribution",
       write_native("for j in 1:4 { b[j] ~ if g[j] then Normal(1, sd = 3) else Normal(0, sd = 0.01) }", "X @ b"),
       {0.01, 1}},
      {"scale", write_native("b[1:4] ~ Normal(0, sd = 1)", "X @ (b * (0.01 + 2.99 * g))"), {.spike_sd = 0.01}},
      {"two coefficients",
       write_native(slab + "\nc[1:4] ~ Normal(0, sd = 0.01)", "X @ (if g then b else c)"),
       {.spike_sd = 0.01}},
      {"shared indicator", write_native(slab, "X @ (g[[1, 2, 3, 3]] * b)"), {.indicators = {0, 1, 2, 2}}},
      {"separate variables",
       "data X, y; a ~ Normal(0, sd = 2)\n"
       "g1 ~ Bernoulli(0.002); g2 ~ Bernoulli(0.002); g3 ~ Bernoulli(0.002); g4 ~ Bernoulli(0.002)\n"
       "b1 ~ Normal(0, sd = 3); b2 ~ Normal(0, sd = 3); b3 ~ Normal(0, sd = 3); b4 ~ Normal(0, sd = 3)\n"
       "y ~ Normal(a + g1 * b1 * X[:, 1] + g2 * X[:, 2] * b2 + X[:, 3] * b3 * g3 + g4 * b4 * X[:, 4], sd = 0.5)\n"
       "g = [g1, g2, g3, g4]"},
      {"BUGS product", write_bugs(bugs_slab + "beta[j] <- g[j] * b[j]", inprod)},
      {"BUGS ifelse", write_bugs(bugs_slab + "beta[j] <- ifelse(g[j] == 1, b[j], 0)", inprod)},
      {"BUGS terms", write_bugs(bugs_slab, "for (j in 1:4) { t[i, j] <- X[i, j] * g[j] * b[j] }\nm[i] <- sum(t[i, ])")},
      {"BUGS precision",
       write_bugs("g[j] ~ dbern(0.002)\nbeta[j] ~ dnorm(0, g[j] / 9 + (1 - g[j]) * 10000)", inprod),
       {.spike_sd = 0.01}},
      {"BUGS category",
       write_bugs("k[j] ~ dcat(c(0.998, 0.002))\ng[j] <- k[j] - 1\ntau[j, 1] <- 10000\ntau[j, 2] <- 1 / 9\n"
                  "beta[j] ~ dnorm(0, tau[j, k[j]])",
                  inprod),
       {.spike_sd = 0.01}},
      {"BUGS pseudo-prior", write_bugs("g[j] ~ dbern(0.002)\nb[j] ~ dnorm(2 * (1 - g[j]), g[j] / 9 + (1 - g[j]) * 25)\n"
                                       "beta[j] <- g[j] * b[j]",
                                       inprod)},
      {"BUGS intercept in the same vector",
       "model { b[1] ~ dnorm(0, 0.25); h[1] <- 1\n"
       "for (j in 2:5) { b[j] ~ dnorm(0, 1 / 9); h[j] ~ dbern(0.002); g[j - 1] <- h[j] }\n"
       "for (j in 1:5) { beta[j] <- h[j] * b[j] }\n"
       "for (i in 1:14) { y[i] ~ dnorm(beta[1] + inprod(X[i, ], beta[2:5]), 4) } }"},
  };
}

TEST_CASE("Collinear predictors get their inclusion probabilities however the selection is written") {
  for (const auto& [name, text, prior] : make_selection_cases()) {
    DYNAMIC_SECTION(name) {
      Settings settings;
      settings.monitor = {"g"};
      settings.draws = 1500;
      settings.threads = 1;
      const Posterior posterior = BoundModel(parse_model(text), make_data()).run(settings);
      CHECK(std::ranges::any_of(posterior.schedule, [](const Step& step) { return step.reason.contains("swapped"); }));
      for (unsigned j = 0; j < 3; ++j) {
        const Marginal& marginal = posterior.variables.at(j);
        CAPTURE(marginal.name);
        CHECK(marginal.mean == Approx(compute_inclusion_probability(prior, j)).margin(0.04));
      }
    }
  }
}

TEST_CASE("explain lists the candidates in its text and its JSON") {
  const BoundModel model(parse_model(write_native("b[1:4] ~ Normal(0, sd = 3)", "X @ (g * b)")), make_data());
  const Posterior plan = model.explain({});
  CHECK_THAT(explain_text(plan), Catch::Contains(" * spike-slab for g: estimated "));
  CHECK_THAT(format_explain_json(plan), Catch::Contains(R"("name": "collapsed-indicator")"));
}

}  // namespace
}  // namespace conjux::variable_selection_test
