// Posterior predictive draws, predictions for new rows, and the model checks of the report.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "runtime/api/conjux.hpp"
#include "runtime/api/options.hpp"
#include "runtime/assessment/model_checks.hpp"
#include "runtime/inference/infer.hpp"
#include "runtime/model/bind.hpp"
#include "runtime/model/graph.hpp"
#include "tests/catch.hpp"

namespace {

using namespace conjux;
using Strings = std::vector<std::string>;

DataArray make_column(std::vector<double> values, Strings levels = {}) {
  const Shape shape{values.size()};
  return {shape, std::move(values), std::move(levels)};
}

BoundModel bind_with_new_rows(const std::string& text, const DataSet& arrays, const DataSet& rows) {
  const ParsedModel model = parse_model(text);
  const Data data = gather_data(model, {arrays});
  return BoundModel(model, data).with_new_rows(data, gather_data(model, {rows}));
}

std::string get_rejection_message(const std::string& text, const DataSet& arrays, const DataSet& rows) {
  try {
    bind_with_new_rows(text, arrays, rows);
  } catch (const Error& error) {
    return error.get_cause();
  }
  return "accepted";
}

bool contains_text(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

// With 20,000 independent draws, these margins are over four standard errors.
void expect_moments(const Posterior& posterior, const std::string& name, double mean, double variance) {
  INFO(name);
  const auto match = std::ranges::find(posterior.variables, name, &Marginal::name);
  REQUIRE(match != posterior.variables.end());
  CHECK(std::abs(match->mean - mean) < 0.04 * std::sqrt(variance));
  CHECK(std::abs(match->sd * match->sd / variance - 1) < 0.06);
}

ModelChecks run_model_checks(const std::string& text, const Settings& settings) {
  const Model model = conjux::bind(parse_model(text), {});
  const InferenceOptions options = make_inference_options(settings);
  return run_model_checks(model, run_inference(model, options, make_output_request(settings)), options);
}

double normal_density(double x, double mean, double variance) {
  return std::exp(-(x - mean) * (x - mean) / (2 * variance)) / std::sqrt(2 * std::numbers::pi * variance);
}

const Settings kManyDraws{.draws = 5000};
const DataSet kRegressionData{{"x", make_column({1, 2, 3})}, {"y", make_column({1, 2, 6})}};
const std::string kGroupPriorSource = "data g, y\nfor c in levels(g) { a[c] ~ Normal(0, var = 4) }\n";
const DataSet kGroupData{{"g", make_column({1, 2}, {"a", "b"})}, {"y", make_column({5, -10})}};

}  // namespace

TEST_CASE("posterior predictive draws of a binomial count are beta-binomial") {
  const BoundModel model(parse_model("data s = 2\np ~ Beta(1, 1)\ns ~ Binomial(8, p)"), {});
  const Posterior posterior = model.with_replicates().run(kManyDraws);
  CHECK(posterior.method == Method::Exact);
  CHECK(std::abs(posterior.log_evidence + std::log(9)) < 1e-12);
  expect_moments(posterior, "s_rep", 2.4, 8.0 * 3 * 7 * 18 / (100 * 11));
}

TEST_CASE("posterior predictive arrays of any length are reported, unless elements are monitored") {
  const ParsedModel parsed = parse_model("data y\ny_rep ~ Normal(0, sd = 1)\ny ~ Normal(y_rep, sd = 1)");
  const BoundModel model = BoundModel(parsed, {{{"y", make_column(std::vector(150, 1.0))}}}).with_replicates();
  const Posterior all = model.run({.draws = 10});
  CHECK(all.variables.size() == 151);
  CHECK(all.variables.back().name == "y_rep2[150]");
  CHECK(all.notes.empty());
  CHECK(model.run({.draws = 10, .monitor = {"y_rep"}}).variables.size() == 151);
  CHECK(model.run({.draws = 10, .monitor = {"y_rep2[3]"}}).variables.size() == 1);
  CHECK_THROWS_AS(BoundModel(parse_model("p ~ Beta(1, 1)"), {}).with_replicates(), Error);
}

TEST_CASE("new rows keep the centring of the fitted data, and their responses are not used") {
  // The centred x is -1, 0, 1, so b is N(5/3, 1/3); the new x of 5 is centred to 3.
  const DataSet rows{{"x", make_column({5, 2})}, {"y", make_column({100, 100})}};
  DataSet data_with_count = kRegressionData;
  data_with_count["N"] = {{}, {3}};
  const std::string loop = "model { b ~ dnorm(0, 1)\n for (i in 1:N) { y[i] ~ dnorm(b * (x[i] - ";
  for (const BoundModel& model :
       {bind_with_new_rows("data x, y\nb ~ Normal(0, sd = 1)\ny ~ Normal(b * (x - mean(x)), sd = 1)", kRegressionData,
                           rows),
        bind_with_new_rows("data x = [1, 2, 3], y = [1, 2, 6], m = mean(x)\nb ~ Normal(0, sd = 1)\n"
                           "y ~ Normal(b * (x - m), sd = 1)",
                           {}, rows),
        bind_with_new_rows("data x, y\nfunction centred(v) = v - mean(v)\nb ~ Normal(0, sd = 1)\n"
                           "y ~ Normal(b * centred(x), sd = 1)",
                           kRegressionData, rows),
        bind_with_new_rows(loop + "mean(x[])), 1) } }", data_with_count, rows),
        bind_with_new_rows(loop + "mean(x[1:N])), 1) } }", data_with_count, rows)}) {
    const Posterior posterior = model.run(kManyDraws);
    CHECK(posterior.variables.size() == 3);
    expect_moments(posterior, "b", 5.0 / 3, 1.0 / 3);
    expect_moments(posterior, "y_new[1]", 5, 4);
    expect_moments(posterior, "y_new[2]", 0, 1);
  }
}

TEST_CASE("levels are matched by label, and an unseen one is drawn from its prior") {
  const Posterior posterior = bind_with_new_rows(kGroupPriorSource + "y ~ Normal(a[g], sd = 1)", kGroupData,
                                                 {{"g", make_column({1, 2}, {"A", "b"})}})
                                  .run(kManyDraws);
  expect_moments(posterior, "y_new[1]", 0, 5);
  expect_moments(posterior, "y_new[2]", -8, 1.8);
  CHECK(contains_text(posterior.notes.back(), "prior: A."));

  // The mean of the fitted levels keeps its prior, of variance 2, since the data identify only their difference.
  const BoundModel centred = bind_with_new_rows(kGroupPriorSource + "y ~ Normal(a[g] - mean(a), sd = 1)", kGroupData,
                                                {{"g", make_column({1}, {"c"})}});
  expect_moments(centred.run(kManyDraws), "y_new[1]", 0, 4 + 2 + 1);
}

TEST_CASE("a time series is forecast from its last row") {
  const std::string random_walk_source =
      "data raw, y = 2 * raw\nx[1] ~ Normal(0, sd = 1)\nfor t in 2:length(y) { x[t] ~ Normal(x[t - 1], sd = 1) }\n"
      "y ~ Normal(x, sd = 1)\nnext ~ Normal(x[length(y)], sd = 1)";
  const Posterior posterior =
      bind_with_new_rows(random_walk_source, {{"raw", make_column({2})}}, {{"raw", make_column({NAN, NAN})}})
          .run(kManyDraws);
  expect_moments(posterior, "y_new[1]", 2, 2.5);
  expect_moments(posterior, "y_new[2]", 2, 3.5);
}

TEST_CASE("new rows that do not fit the model are rejected") {
  const std::string prior_source = "data x, y\nb ~ Normal(0, sd = 1)\n";
  const DataSet rows{{"x", make_column({5})}};
  CHECK(contains_text(
      get_rejection_message(prior_source + "y ~ Normal(b * x, sd = 1)", kRegressionData, {{"y", make_column({1})}}),
      "lacks 'x'"));
  CHECK(contains_text(get_rejection_message(prior_source + "y ~ Normal(b * x, sd = 1)", kRegressionData,
                                            {{"x", make_column({1}, {"fast"})}}),
                      "but text"));
  CHECK(contains_text(
      get_rejection_message(prior_source + "y ~ Normal(b * x, sd = 1)", kRegressionData, {{"x", make_column({NAN})}}),
      "numbers from 4"));
  CHECK(contains_text(
      get_rejection_message(prior_source + "for i in 1:3 { y[i] ~ Normal(b * x[i], sd = 1) }", kRegressionData, rows),
      "no statement"));
  CHECK(contains_text(get_rejection_message(prior_source + "y ~ Normal(b * x, sd = length(x))", kRegressionData, rows),
                      "would change"));
  CHECK(contains_text(get_rejection_message(kGroupPriorSource + "y ~ Normal(a[g], sd = length(a))", kGroupData,
                                            {{"g", make_column({1}, {"c"})}}),
                      "would change"));
}

TEST_CASE("priors are exact where their arguments are fixed, and simulated otherwise") {
  const ModelChecks checks = run_model_checks(
      "data y = 1, z = 0\nm ~ Normal(0, sd = 1)\nt ~ Normal(m, sd = 1)\nf ~ Flat()\n"
      "y ~ Normal(t, sd = 3)\nz ~ Normal(f, sd = 1)",
      {});
  REQUIRE(checks.priors.size() == 3);
  for (std::size_t k = 0; k < 2; ++k) {
    const PriorCurve& prior = checks.priors[k];
    REQUIRE(prior.points.size() > 10);
    for (std::size_t i = 0; i < prior.points.size(); ++i)
      CHECK(std::abs(prior.density[i] - normal_density(prior.points[i], 0, k == 0 ? 1 : 2)) < (k == 0 ? 1e-12 : 0.03));
  }
  CHECK_FALSE(checks.priors[2].proper);
}

TEST_CASE("a mixture is detected by its structure, and its density is the posterior predictive density") {
  // The labels are certain, so w is Beta(3, 2).
  const std::string data = "data x = [-10, -10.5, 10], m = [-10, 10]\nw ~ Beta(1, 1)\n";
  for (const std::string mixture : {"for i in 1:3 { z[i] ~ Categorical([w, 1 - w]); x[i] ~ Normal(m[z[i]], sd = 1) }",
                                    "for i in 1:3 { z[i] ~ Bernoulli(1 - w); x[i] ~ if z[i] == 0 then Normal(-10, sd = "
                                    "1) else Normal(10, sd = 1) }"}) {
    // Without w among the draws, a second run must supply it.
    const ModelChecks checks = run_model_checks(data + mixture, {.draws = 200, .monitor = {"z"}, .raw_labels = true});
    REQUIRE(checks.mixtures.size() == 1);
    const MixtureFit& fit = checks.mixtures[0];
    for (std::size_t i = 0; i < fit.points.size(); ++i) {
      CHECK(std::abs(fit.components[0][i] / normal_density(fit.points[i], -10, 1) - 0.6) < 0.05);
      CHECK(std::abs(fit.components[1][i] / normal_density(fit.points[i], 10, 1) - 0.4) < 0.05);
    }
    CHECK(fit.memberships[0].front() > 0.999);
    const auto& sets = checks.predictive_draws[0].replications;
    REQUIRE(sets.size() == 400);
    CHECK(std::abs(std::ranges::count_if(sets, [](const auto& set) { return set[2] < 0; }) - 240) < 45);
  }
}

TEST_CASE("the graph has a plate for a loop, and no edge for a size") {
  const std::vector<GraphNode> graph = build_model_graph(conjux::bind(
      parse_model("data y = [1, 2], n = 2\nm ~ Normal(0, sd = 1)\nfor i in 1:n { y[i] ~ Normal(m, sd = length(y)) }"),
      {}));
  CHECK(graph[0].role == GraphNode::Role::Latent);
  CHECK(graph[0].plates.empty());
  CHECK(graph[1].role == GraphNode::Role::Observed);
  CHECK(graph[1].plates == Strings{"i in 1:n"});
  CHECK(graph[1].parents == std::vector<std::size_t>{0});
}

TEST_CASE("a report escapes user text, and does not grow with the draws") {
  const ParsedModel parsed = parse_model("# <b>bold</b>\n" + kGroupPriorSource + "y ~ Logistic(a[g], 1)", "<b>.cjx");
  const BoundModel model(parsed,
                         {{{"g", make_column({1, 2}, {"\"><b>", "</script><b>"})}, {"y", make_column({1, 2})}}});
  const auto render_report = [&](std::size_t draw_count) {
    const Settings settings{.approach = Approach::Gibbs, .draws = draw_count, .derive = true};
    return model.report(model.run(settings), settings);
  };
  const std::string html = render_report(1000);
  CHECK_FALSE(contains_text(html, "<b>"));
  CHECK(contains_text(html, "a[&lt;/script&gt;&lt;b&gt;]"));
  CHECK(html.find("</script>") == html.rfind("</script>"));
  for (const char* part : {"<math", "Traces and ranks", "Posterior predictive check of y", "UW Interactive Data Lab"})
    CHECK(contains_text(html, part));
  CHECK(render_report(20'000).size() < html.size() + 20'000);
}
