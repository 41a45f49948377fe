// The rules of the Gibbs schedule and of marginalisation: their costs, their rejections and their budgets.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "lang/parse.hpp"
#include "runtime/model/bind.hpp"
#include "runtime/sampling/collapse.hpp"
#include "runtime/sampling/gibbs.hpp"
#include "tests/catch.hpp"

namespace conjux::rules_test {
namespace {

using Reports = std::vector<CandidateReport>;

struct RuleFixture {
  explicit RuleFixture(const std::string& text)
      : model(conjux::bind(std::make_shared<const syntax::Program>(parse_program({"model.cjx", text})), {})),
        graph(model),
        joint(build_joint_density(model, graph, find_elements_with_observed_descendants(model, graph), true)),
        allocator{model.element_count} {}

  Reports schedule_gibbs(const Tuning& tuning = kDefaultTuning) {
    Reports reports;
    REQUIRE(make_gibbs_schedule(joint.latents, joint, Blocking::Largest, allocator, &reports, tuning));
    return reports;
  }

  Model model;
  DependencyGraph graph;
  JointDensity joint;
  StateAllocator allocator;
};

CandidateReport find_report(const Reports& reports, std::string_view rule_name, const std::string& variable) {
  const auto report = std::ranges::find_if(reports, [&](const CandidateReport& candidate) {
    return candidate.name == rule_name && std::ranges::count(candidate.variables, variable) > 0;
  });
  CAPTURE(rule_name, variable);
  REQUIRE(report != reports.end());
  return *report;
}

std::string write_hidden_markov_model(int state_count) {
  return fmt::format(
      "data y = 1:60; K = {}; for k in 1:K {{ P[k, 1:K] = 0.1 / K + 0.9 * ((1:K) == k) }}\n"
      "z[1] ~ Categorical(rep(1 / K, K)); for t in 2:60 {{ z[t] ~ Categorical(P[z[t - 1], :]) }}\n"
      "s ~ Gamma(2, rate = 1); y ~ Normal(z, prec = s)",
      state_count);
}

std::string write_spike_slab_model(int column_count) {
  return fmt::format(
      "data y = 1:10; for i in 1:10 {{ X[i, 1:{0}] = sin(i * (1:{0})) }}\n"
      "g[1:{0}] ~ Bernoulli(0.1); b[1:{0}] ~ Normal(0, sd = 1); y ~ Normal(X @ (g * b), sd = 1)",
      column_count);
}

TEST_CASE("The cost of forward-backward sampling is at most quadratic in the number of states") {
  const CandidateReport small =
      find_report(RuleFixture(write_hidden_markov_model(20)).schedule_gibbs(), "forward-backward", "z");
  const CandidateReport large =
      find_report(RuleFixture(write_hidden_markov_model(40)).schedule_gibbs(), "forward-backward", "z");
  REQUIRE(small.is_chosen);
  REQUIRE(large.is_chosen);
  CHECK(large.cost->sweep_ns > 2 * small.cost->sweep_ns);
  CHECK(large.cost->sweep_ns <= 4 * small.cost->sweep_ns);
  CHECK(marginalise_discrete(RuleFixture(write_hidden_markov_model(30)).joint).is_continuous());
}

TEST_CASE("A wide regression keeps the spike-and-slab update") {
  CHECK(find_report(RuleFixture(write_spike_slab_model(450)).schedule_gibbs(), "spike-slab", "g").is_chosen);
}

TEST_CASE("A lattice whose factorisation has much fill-in is drawn and marginalised as a block") {
  RuleFixture fixture(
      "s ~ HalfNormal(1); x[1, 1] ~ Normal(0, sd = 1); data y = 1:80\n"
      "for k in 2:80 { x[1, k] ~ Normal(x[1, k - 1], sd = s); x[k, 1] ~ Normal(x[k - 1, 1], sd = s) }\n"
      "for i in 2:80 { for j in 2:80 { x[i, j] ~ Normal((x[i - 1, j] + x[i, j - 1]) / 2, sd = s) } }\n"
      "y ~ Normal(x[80, :], sd = 1)");
  CHECK(find_report(fixture.schedule_gibbs(), "normal-block", "x").is_chosen);
  CollapsedJoint collapsed{fixture.joint};
  CHECK(marginalise_normal_block(collapsed, fixture.allocator));
}

TEST_CASE("A candidate over the budget is rejected with both figures") {
  RuleFixture fixture(write_hidden_markov_model(5));
  Tuning tuning;
  tuning.budget.max_memory_bytes = tuning.marginalisation.budget.max_memory_bytes = 1000;
  const Reports reports = fixture.schedule_gibbs(tuning);
  const CandidateReport rejected = find_report(reports, "forward-backward", "z");
  CHECK_FALSE(rejected.is_chosen);
  CHECK_THAT(rejected.rejection, Catch::Matches("it would need [0-9.]+ kB of memory, and the budget is 1 kB"));
  CHECK(rejected.location.starts_with("model.cjx:2:"));
  CHECK(find_report(reports, "enumeration", "z").is_chosen);
  const CollapsedJoint collapsed = marginalise_discrete(fixture.joint, tuning);
  CHECK(collapsed.collapsed_updates.empty());
  CHECK(find_report(collapsed.candidates, "marginalise-forest", "z").rejection == rejected.rejection);
}

TEST_CASE("A structural rejection gives the location of the term") {
  const Reports reports = RuleFixture(
                              "data y = [0, 1, 1]; g[1:2] ~ Bernoulli(0.5); b[1:2] ~ Normal(0, sd = 1)\n"
                              "y ~ Bernoulli(logit = [[1, 2], [3, 1], [0, 1]] @ (g * b))")
                              .schedule_gibbs();
  const CandidateReport rejected = find_report(reports, "spike-slab", "g");
  CHECK(rejected.rejection == "the likelihood is not normal in the coefficients");
  CHECK(rejected.location.starts_with("model.cjx:2:"));
  CHECK(find_report(reports, "slice", "b").is_chosen);
}

TEST_CASE("A coefficient that also appears without its indicator is not a spike-and-slab regression") {
  const Reports reports = RuleFixture(
                              "data y = [0, 1, 1], w = 2; g[1:2] ~ Bernoulli(0.5); b[1:2] ~ Normal(0, sd = 1)\n"
                              "y ~ Normal([[1, 2], [3, 1], [0, 1]] @ (g * b), sd = 1); w ~ Normal(b[1], sd = 1)")
                              .schedule_gibbs();
  CHECK_FALSE(find_report(reports, "spike-slab", "g").is_chosen);
  CHECK(find_report(reports, "collapsed-indicator", "g").is_chosen);
}

TEST_CASE("Disabling each rule in turn forces the next") {
  constexpr std::array<std::string_view, 5> kRuleOrder{"spike-slab", "collapsed-indicator", "normal-block", "conjugate",
                                                       "slice"};
  RuleFixture fixture(write_spike_slab_model(3));
  Tuning tuning;
  for (std::size_t k = 0; k < kRuleOrder.size(); ++k) {
    tuning.disabled_rules = std::span(kRuleOrder).first(k);
    const Reports reports = fixture.schedule_gibbs(tuning);
    CHECK(find_report(reports, kRuleOrder[k], k < 2 ? "g" : "b").is_chosen);
    if (k > 0) CHECK(find_report(reports, "spike-slab", "g").rejection == "the rule is disabled");
  }
  tuning.disabled_rules = kRuleOrder;
  CHECK(find_report(fixture.schedule_gibbs(tuning), "nuts", "b").is_chosen);
}

}  // namespace
}  // namespace conjux::rules_test
