// Fits models on several threads at once, through the public header alone. It uses no test framework, so that it is
// quick to build with ThreadSanitizer.
#include <cmath>
#include <cstdio>
#include <exception>
#include <future>
#include <string>
#include <vector>

#include "runtime/api/conjux.hpp"

namespace conjux {
namespace {

struct TestModel {
  const char* text;
  Approach approach;
  const char* variable;
  double expected_mean;  // each posterior standard deviation is below 1
};

const TestModel kModels[]{
    // The posterior is Gamma(2 + 9, 1 + 3).
    {"data y = [2, 3, 4]; rate ~ Gamma(2, rate = 1); y ~ Poisson(rate)", Approach::Nuts, "rate", 11.0 / 4},
    // The posterior of mu is normal, with covariance I / 2 and mean y / 2.
    {"data y = [1, 3]; data I = [[1, 0], [0, 1]]\n"
     "mu ~ MvNormal([0, 0], cov = I); y ~ MvNormal(mu, cov = I); y_next ~ MvNormal(mu, cov = I)",
     Approach::Gibbs, "mu[2]", 1.5},
    // A distribution of the embedded library. Its mean is half of Euler's constant.
    {"import \"gumbel\"\nx ~ Gumbel(0, 0.5)", Approach::Gibbs, "x", 0.5772156649 / 2},
};

BoundModel bind_test_model(const TestModel& model) {
  const ParsedModel parsed = parse_model(model.text);
  return {parsed, gather_data(parsed, {})};
}

Posterior fit_test_model(const TestModel& model, const BoundModel& bound) {
  return bound.run({.approach = model.approach, .warmup = 200, .draws = 500, .threads = 2, .want_draws = true});
}

// Prints the failure, and returns 1, unless `has_passed`.
int report_failure(bool has_passed, const TestModel& model, const char* failure) {
  if (!has_passed) std::fprintf(stderr, "%s: %s\n", model.variable, failure);
  return has_passed ? 0 : 1;
}

// Fits a new binding of `model` while two other threads share one binding.
int count_model_failures(const TestModel& model) {
  const BoundModel shared = bind_test_model(model);
  std::vector<std::future<Posterior>> runs;
  for (int k = 0; k < 2; ++k) runs.push_back(std::async(std::launch::async, fit_test_model, model, shared));
  const Posterior posterior = fit_test_model(model, bind_test_model(model));

  constexpr double kTolerance = 0.15;  // over 3 standard errors at an effective sample size of 400
  bool is_accurate = false;
  for (const Marginal& marginal : posterior.variables)
    is_accurate |= marginal.name == model.variable && std::abs(marginal.mean - model.expected_mean) < kTolerance;
  int failure_count = report_failure(is_accurate, model, "the posterior mean is wrong") +
                      report_failure(posterior.draws.get_iteration_count() == 500, model, "there are not 500 draws");
  for (auto& run : runs) {
    failure_count += report_failure(run.get().draws.chains == posterior.draws.chains, model,
                                    "concurrent runs with one seed gave different draws");
  }
  return failure_count;
}

}  // namespace
}  // namespace conjux

extern "C" [[gnu::visibility("default")]] int count_failures() {
  try {
    std::vector<std::future<int>> results;
    for (const conjux::TestModel& model : conjux::kModels)
      results.push_back(std::async(std::launch::async, conjux::count_model_failures, model));
    int failure_count = 0;
    for (std::future<int>& result : results) failure_count += result.get();
    return failure_count;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
