// Sampled indices with many values, which are dynamic gathers, against enumeration.
#include <algorithm>
#include <cmath>
#include <functional>
#include <string>
#include <vector>

#include "lang/error.hpp"
#include "runtime/api/conjux.hpp"
#include "runtime/expr/traverse.hpp"
#include "runtime/model/bind.hpp"
#include "tests/catch.hpp"

namespace conjux {
namespace {

// Within four standard errors at 1,000 effective draws, under Gibbs and under the default plan.
void check_indexed_mean(const std::string& text, const std::string& name, double expected) {
  for (const Approach approach : {Approach::Gibbs, Approach::Auto}) {
    const Posterior posterior =
        BoundModel(parse_model(text), {})
            .run({.approach = approach, .warmup = 200, .draws = 1500, .monitor = {name}, .raw_labels = true});
    const Marginal& marginal = posterior.variables.at(0);
    CAPTURE(name, approach, marginal.mean, expected);
    CHECK(std::abs(marginal.mean - expected) < 0.125 * marginal.sd);
  }
}

// The posterior mean of a function of two labels from 1 to 10.
double average_over_labels(const std::function<double(int, int)>& compute_weight,
                           const std::function<double(int, int)>& compute_value) {
  double mass = 0;
  double total = 0;
  for (int a = 1; a <= 10; ++a) {
    for (int b = 1; b <= 10; ++b) {
      mass += compute_weight(a, b);
      total += compute_weight(a, b) * compute_value(a, b);
    }
  }
  return total / mass;
}

double compute_normal_kernel(double residual, double variance) {
  return std::exp(-0.5 * residual * residual / variance) / std::sqrt(variance);
}

TEST_CASE("Sampled index: the graph does not grow with the number of values") {
  const auto count_nodes = [](int state_count) {
    const Model model = conjux::bind(parse_model("data K = " + std::to_string(state_count) + R"(
      for k in 1:K { mu[k] ~ Normal(k, sd = 1); move[k, 1:K] ~ Dirichlet(rep(1, K)) }
      z[1] ~ Categorical(move[1, :]); for t in 2:100 { z[t] ~ Categorical(move[z[t - 1], :]) }
      y ~ Normal(mu[z], sd = 1))"),
                                     {});
    std::vector<Expr> densities;
    for (const Relation& relation : model.relations) {
      if (relation.get_width() == 1) densities.push_back(relation.build_log_density());
    }
    return collect_nodes(densities).size();
  };
  CHECK(count_nodes(60) == count_nodes(12));
}

TEST_CASE("Sampled index: a normal mixture with Dirichlet weights") {
  const std::string text = R"(data y = [3, 4]; w ~ Dirichlet(rep(0.5, 10))
    for k in 1:10 { mu[k] ~ Normal(k, sd = 1) }
    for i in 1:2 { z[i] ~ Categorical(w); y[i] ~ Normal(mu[z[i]], sd = 1) })";
  const auto compute_weight = [](int a, int b) {
    const double second =
        a == b ? 1.5 * compute_normal_kernel(4 - (a + 3) / 2.0, 1.5) : 0.5 * compute_normal_kernel(4 - b, 2);
    return compute_normal_kernel(3 - a, 2) * second;
  };
  check_indexed_mean(text, "mu[2]", average_over_labels(compute_weight, [](int a, int b) {
                       return (2.0 + (a == 2 ? 3 : 0) + (b == 2 ? 4 : 0)) / (1 + (a == 2 ? 1 : 0) + (b == 2 ? 1 : 0));
                     }));
  check_indexed_mean(text, "w[3]", average_over_labels(compute_weight, [](int a, int b) {
                       return (0.5 + (a == 3 ? 1 : 0) + (b == 3 ? 1 : 0)) / 7;
                     }));
}

TEST_CASE("Sampled index: a hidden Markov model with an unknown transition matrix") {
  const std::string text = R"(data y = [3, 6], centre = 1:10
    for k in 1:10 { move[k, 1:10] ~ Dirichlet(0.2 + (centre == k)) }
    z[1] = 3; for t in 2:3 { z[t] ~ Categorical(move[z[t - 1], :]); y[t - 1] ~ Normal(z[t], sd = 1) })";
  // Polya urns of total 3, one for each row.
  const auto compute_weight = [](int a, int b) {
    const double second = a == 3 ? (b == 3 ? 2.2 : 0.2) / 4 : (b == a ? 1.2 : 0.2) / 3;
    return (a == 3 ? 1.2 : 0.2) * second * compute_normal_kernel(3 - a, 1) * compute_normal_kernel(6 - b, 1);
  };
  check_indexed_mean(text, "z[3]", average_over_labels(compute_weight, [](int, int b) { return b; }));
  check_indexed_mean(text, "move[3,6]", average_over_labels(compute_weight, [](int a, int b) {
                       return (0.2 + (a == 6 || (a == 3 && b == 6) ? 1 : 0)) / (a == 3 ? 5 : 4);
                     }));
}

TEST_CASE("Sampled index: one that can leave its array is an error") {
  const ParsedModel model =
      parse_model("data y = 1; for k in 1:10 { mu[k] ~ Normal(0, sd = 1) }; z ~ Poisson(9); y ~ Normal(mu[z], sd = 1)");
  std::string message;
  try {
    static_cast<void>(BoundModel(model, {}).run({.draws = 10}));
  } catch (const Error& error) {
    message = error.get_cause();
  }
  CHECK(message.contains("the array goes from 1 to 10"));
}

}  // namespace
}  // namespace conjux
