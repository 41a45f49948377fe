// Posterior mass far from the mode is sampled, or else the run reports a convergence warning.
#include <numbers>

#include "runtime/inference/infer.hpp"
#include "runtime/mcmc/limit_monitor.hpp"
#include "runtime/planner/planner.hpp"
#include "runtime/sampling/gibbs.hpp"
#include "runtime/sampling/stopping_rule.hpp"
#include "tests/catch.hpp"
#include "tests/proof/models.hpp"

namespace conjux::test {

// One success under a symmetric prior doubles the probability of a large positive value, and is uninformative about a
// scale.
TEST_CASE("Tails that the data bound on one side only are sampled with the correct probability") {
  const std::string common_text = "data y = 1; a[1:3] ~ Logistic(0, 0.3); y ~ Bernoulli(logit = 3 * b + sum(a))\n";
  const Settings settings{.draws = 5000, .seed = GENERATE(1U, 2U, 3U), .monitor = {"far"}};
  check_mean(run_inference(make_model(common_text + "b ~ Cauchy(0, 2.5); far = b > 100"), settings), "far",
             2 * std::atan(2.5 / 100) / std::numbers::pi);
  check_mean(run_inference(make_model(common_text + "s ~ Exponential(rate = 1); b ~ Normal(0, sd = s^2); far = s > 4"),
                           settings),
             "far", std::exp(-4));
}

TEST_CASE("A posterior that reaches the shape limit produces a warning") {
  const Posterior posterior =
      run_inference(make_model("data y = [3, 4, 3, 4]; s ~ Normal(20, sd = 10); m ~ Gamma(1, rate = 0.1)\n"
                               "l[1:4] ~ Gamma(exp(s), rate = exp(s) / m); y ~ Poisson(l)"),
                    {.draws = 500, .monitor = {"s"}});
  CHECK_FALSE(posterior.trustworthy);
  CHECK(std::ranges::any_of(posterior.warnings, [](const std::string& text) { return text.starts_with("The shape"); }));
}

// The likelihood is level for large s, so the posterior is nearly half-normal, and half of it is beyond exp's range.
TEST_CASE("A posterior that reaches the overflow of a ratio produces a warning") {
  const std::string likelihood =
      GENERATE("y ~ Poisson(5 * exp(s) / (2 + exp(s)))",
               "data n = 0; y ~ Poisson(exp(s) / (exp(s + b) + exp(s))); n ~ Poisson(exp(s))",
               "e = [exp(s), exp(b), 1]; p = e / sum(e); y ~ Binomial(5, p[1])");
  const auto fit_model = [&](const std::string& sd) {
    return run_inference(make_model("data y = 5; b ~ Normal(0, sd = 1); s ~ Normal(0, sd = " + sd + "); " + likelihood),
                         {.draws = 1000, .monitor = {"s"}});
  };
  const Posterior posterior = fit_model("1000");
  CHECK_FALSE(posterior.trustworthy);
  CHECK(
      std::ranges::any_of(posterior.warnings, [](const std::string& text) { return text.starts_with("Both terms"); }));
  CHECK(fit_model("30").trustworthy);
}

// The mean is from a Riemann sum in which the difference is computed with expm1.
TEST_CASE("1 - exp(-k) keeps its precision for a small rate") {
  const std::string difference =
      GENERATE("(1 - exp(-k))", "(5 - 5 * exp(-k)) / 5", "(3 * exp(-k) - 3) / -3", "exp(-k) * (exp(min(k, 50)) - 1)");
  const Model model =
      make_model("data y = 5; s ~ Normal(0, sd = 30); k = exp(s); y ~ Normal(5 * " + difference + " / k, sd = 0.3)");
  check_mean(run_inference(model, {.monitor = {"s"}}), "s", -25.22377);
}

// The probability of a negative slope is from nested calls to R's integrate.
TEST_CASE("The narrow tails of a ridge are sampled with the correct probability") {
  const Model model = make_model(
      "data x = [-1, 0, 1, 2], y = [2, 3, 7, 8]; m ~ Normal(0, sd = 100); b ~ Normal(0, sd = 10)\n"
      "y ~ Binomial(10, logit = b * (x - m)); falls = b < 0");
  check_mean(run_inference(model, {.draws = 5000, .seed = GENERATE(1U, 2U, 3U), .monitor = {"falls"}}), "falls",
             0.016203);
}

TEST_CASE("A mode far from all initial values is found along a ridge") {
  const Model model = make_model(
      "data y = [0, 0.1, 0.2, 39.8, 39.9, 40]; m ~ Flat(); s ~ HalfNormal(0.2); y ~ Cauchy(m, s); far = m > 20");
  check_mean(run_inference(model, {.seed = GENERATE(1U, 2U, 3U), .monitor = {"far"}}), "far", 0.5);
}

// The mean is from numerical integration of the marginal likelihood.
TEST_CASE("A plateau that extends beyond the floating-point range has the correct mass") {
  const Posterior posterior =
      run_inference(make_model("data y = [-3, 2, 0, 3.2, -2, 1]; s ~ Normal(0, sd = 100); m ~ Normal(0, sd = 100)\n"
                               "t[1:6] ~ Normal(m, sd = exp(s)); y ~ Normal(t, sd = 1)"),
                    {.draws = 500});
  check_mean(posterior, "s", -6.00043);
}

// The anchor loading is negligible, so both signs of the loading are equally probable.
TEST_CASE("The sign-flipped mode of a factor model is found") {
  const Model model = make_model(
      "data y = concat(sin(1:30), 2 * sin(1:30) + cos(1:30) / 4, 0 * (1:30)); l[1:2] ~ Normal(0, sd = 2); l[3] = 1e-9\n"
      "for i in 1:30 { f[i] ~ Normal(0, sd = 1); for j in 1:3 { y[30 * (j - 1) + i] ~ Normal(l[j] * f[i], sd = 0.3) } "
      "}\n"
      "positive = l[1] > 0");
  check_mean(run_inference(model, {.monitor = {"positive"}}), "positive", 0.5);
}

TEST_CASE("A plan that exceeds its mixing timeout is abandoned") {
  const Model model = make_model("data y = 0; a ~ Normal(0, sd = 1); b ~ Normal(a, sd = 0.001); y ~ Logistic(b, 1)");
  Problem problem(model, {.approach = Approach::Gibbs});
  const Plan plan = select_sampling_plan(
      problem, {},
      make_gibbs_schedule(problem.joint.latents, problem.joint, Blocking::ByVariable, problem.state_allocator).value());
  const OutputPlan output_plan = make_output_plan(problem, plan);
  const double mixing_timeout_ns = GENERATE(0.0, kInfinity);
  ChainGroup chains(plan, output_plan, problem.quantities.columns, problem.state_allocator.end, 1, {});
  StoppingRule rule(problem, chains, mixing_timeout_ns);
  chains.advance({});
  CHECK(rule.evaluate_batch() == (mixing_timeout_ns == 0 ? StoppingDecision::ReplacePlan : StoppingDecision::Continue));
}

TEST_CASE("A plan whose range of counts proves too short is abandoned, if a second plan may replace it") {
  const Model model = make_model("data y = 0; a ~ Normal(0, sd = 1); b ~ Normal(a, sd = 1); y ~ Logistic(b, 1)");
  Problem problem(model, {.approach = Approach::Gibbs});
  Plan plan = select_sampling_plan(
      problem, {},
      make_gibbs_schedule(problem.joint.latents, problem.joint, Blocking::ByVariable, problem.state_allocator).value());
  plan.sweep.push_back(make_limit_monitor(make_load(IndexList::make_single(0)), 1, &ChainState::range_overflow_count));
  const OutputPlan output_plan = make_output_plan(problem, plan);
  const bool is_replaceable = GENERATE(false, true);
  ChainGroup chains(plan, output_plan, problem.quantities.columns, problem.state_allocator.end, 1, {});
  StoppingRule rule(problem, chains, is_replaceable ? std::optional(kInfinity) : std::nullopt);
  chains.advance({});
  CHECK((rule.evaluate_batch() == StoppingDecision::ReplacePlan) == is_replaceable);
}

// The one observation has probability 1/2 at every scale, so the posterior of the scale equals its prior.
TEST_CASE("The neck of a random walk's funnel is sampled") {
  const Model model = make_model(
      "data y = 1; s ~ Uniform(0, 3); h[1] ~ Normal(0, sd = 3); for t in 2:45 { h[t] ~ Normal(h[t - 1], sd = s) }\n"
      "y ~ Bernoulli(logit = h[45] / 10); small = s < 0.1");
  check_mean(run_inference(model, {.warmup = 300, .draws = 1000, .monitor = {"small"}}), "small", 0.1 / 3);
}

}  // namespace conjux::test
