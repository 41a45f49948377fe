// Labels through expressions, indices and left sides; comparisons as indices; and BUGS arrays indexed by factors.
#include <cmath>
#include <string>
#include <vector>

#include "runtime/api/conjux.hpp"
#include "tests/catch.hpp"

namespace conjux {
namespace {

// Both factors have the levels low, mid and high; `query` has them in sorted order.
const DataSet kLabelData{{"group", {{3}, {1, 2, 3}, {"low", "mid", "high"}}},
                         {"query", {{3}, {1, 2, 3}, {"high", "low", "mid"}}},
                         {"y", {{3}, {1, 5, 9}}}};
// mu and nu both hold 1 for low, 5 for mid and 9 for high.
const std::string kLabelledArrays = R"(data group, query, y
for i in 1:3 { mu[group[i]] = y[i] }
for q in levels(query) { nu[q] = mu[q] }
)";

Posterior run_labelled_model(const std::string& text, const std::string& monitored) {
  return BoundModel(parse_model(text), {kLabelData}).run({.monitor = {monitored}});
}

void check_result(const std::string& statements, const std::vector<double>& expected) {
  INFO(statements);
  const Posterior posterior = run_labelled_model(kLabelledArrays + statements, "r");
  REQUIRE(posterior.variables.size() == expected.size());
  for (std::size_t k = 0; k < expected.size(); ++k) {
    const Marginal& marginal = posterior.variables[k];
    CHECK(std::abs(marginal.mean - expected[k]) < 1e-9 + 0.1 * (marginal.sd > 0 ? marginal.sd : 0));
  }
}

void check_label_error(const std::string& text, const std::string& expected_cause) {
  std::string cause;
  try {
    run_labelled_model(text, "r");
  } catch (const Error& error) {
    cause = error.get_cause();
  }
  INFO(text << "\n" << cause);
  CHECK(cause.contains(expected_cause));
}

TEST_CASE("labels follow their values through expressions") {
  check_result("d = 2 * mu\nr = d[query]", {18, 2, 10});
  check_result("r = (2 * mu)[\"high\"]", {18});
  check_result("function pick(x, k) = (x + 1)[k]\nr = pick(mu, query)", {10, 2, 6});
  check_result("r = (if mu > 2 then mu else 0)[query]", {9, 0, 5});
  check_result("r = cumsum(mu)[query]", {15, 1, 6});
  check_result("r = (15 * normalise(mu))[query]", {9, 1, 5});
  check_result("r = transpose([mu, 2 * nu])[\"mid\", :]", {5, 10});
  check_result("r = (diag(mu) @ nu)[query]", {81, 1, 25});
  check_result("for t in 1:2 { D[t, :] = t * mu }\nr = D[2, query]", {18, 2, 10});
  check_result("theta ~ Normal(mu, sd = 0.01)\nr = theta[query]", {9, 1, 5});
  check_result("theta ~ MvNormal(mu, cov = diag(nu) / 1000)\nr = theta[query]", {9, 1, 5});
  CHECK(run_labelled_model(kLabelledArrays + "r = 2 * mu", "r").variables[2].name == "r[high]");
}

TEST_CASE("labels follow their values through indices") {
  check_result("r = mu[2:3][\"high\"]", {9});
  check_result("reversed = mu[[3, 2, 1]]\nr = reversed[\"low\"]", {1});
  check_result("r = concat(0, mu)[\"mid\"]", {5});
  check_result("choice = \"high\"\nr = mu[choice]", {9});
  check_result("for i in 1:3 { copy[i] = query[i] }\nr = mu[copy]", {9, 1, 5});
  check_label_error(kLabelledArrays + "r = mu[2:3][\"low\"]", "has no element \"low\"");
  check_label_error(kLabelledArrays + "r = mu[[3, 2, 1]][group]", "reordered");
  check_label_error(kLabelledArrays + "r = (2 * y)[\"low\"]", "no labels");
  check_label_error(kLabelledArrays + "for k in 1:3 { d[k] = mu[k] }\nr = d[query]", "orders its levels differently");
}

TEST_CASE("labels pair the elements of two arrays, unless one is indexed by position") {
  check_result("r = mu - nu", {0, 0, 0});
  check_result("r = inprod(mu, nu)", {107});
  check_result("r[levels(query)] = mu", {9, 1, 5});
  check_result("r[levels(query)] ~ Normal(mu, sd = 0.01)", {9, 1, 5});
  check_result("r = mu[2:3] - mu[1:2]", {4, 4});
  check_result("r = mu - mu[[2, 3, 1]]", {-4, -4, 8});
  check_label_error(kLabelledArrays + "a[[\"low\", \"mid\", \"top\"]] = y\nr = a + mu", "different labels");
}

TEST_CASE("labels on a left side define the elements of those names") {
  check_result("e[\"mid\", 2] = 7\nfor g in levels(group) { e[g, 1] = 0 }\nr = e[2, 2]", {7});
  check_result("e[\"mid\"] = 2; e[\"low\"] = 1; e[\"high\"] = 3\nr = e[query]", {3, 1, 2});
  check_result("e[levels(group), 1] = mu; e[levels(query), 2] = nu\nr = e[\"high\", :]", {9, 9});
  check_label_error(kLabelledArrays + "r[levels(group), 1] = mu; r[\"hihg\", 2] = 1", "has no element \"hihg\"");
  check_label_error(kLabelledArrays + "r[2] = 0; r[\"high\"] = 1", "position of this label");
}

TEST_CASE("labels do not rename the elements of a BUGS array") {
  const Posterior posterior = run_labelled_model("model { for (i in 1:3) { r[query[i]] <- y[i] } }", "r");
  CHECK(posterior.variables[0].name == "r[1]");
  check_label_error("model { r <- y[group[1]] + y[query[1]] }", "order the same levels differently");
}

TEST_CASE("logical indices select the elements at which they are true") {
  check_result("r = y[y > 2]", {5, 9});
  check_result("keep = y > 0\nr = y[keep]", {1, 5, 9});
  check_result("r = sum(y[y > 100])", {0});
  check_result("for g in levels(group) { r[g] = sum(y[group != g]) }", {14, 10, 6});
  check_result("for i in 1:3 { r[i] = mean(y[y <= y[i]]) }", {1, 3, 5});
  check_label_error(kLabelledArrays + "r = y[y[1] > 0]", "must be a vector");
  check_label_error(kLabelledArrays + "r = y[y[1:2] > 0]", "has 2 elements");
  check_label_error(kLabelledArrays + "t ~ Normal(0, sd = 1)\nr = y[y > t]", "random");
}

TEST_CASE("summaries of one random number are rejected") {
  check_label_error("t ~ Normal(0, sd = 1)\nr = t > mean(t)", "one random number");
  check_label_error("t ~ Normal(0, sd = 1)\nr = t / sd(2 * t)", "one random number");
  check_result("t[1:1] ~ Normal(3, sd = 0.01)\nr = mean(t)", {3});
}

TEST_CASE("inverse of a badly scaled matrix that is not symmetric") {
  check_result("r = inverse([[1e8, 0, 0], [0, 2, 1], [0, 0, 1]])[2, :]", {0, 0.5, -0.5});
}

TEST_CASE("I(,) with fixed parameters is renormalised") {
  // The bound then keeps its prior. Without the normalising constant its mean would be -1 / sqrt(pi).
  const Posterior posterior = run_labelled_model("model { r ~ dnorm(0, 1)\n x ~ dnorm(0, 1) I(r,) }", "r");
  CHECK(std::abs(posterior.variables[0].mean) < 0.1);
}

}  // namespace
}  // namespace conjux
