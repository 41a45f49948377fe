// What a host needs of the library: models that do not affect one another, and no large stack.
#include <fmt/format.h>
#include <pthread.h>

#include <cmath>
#include <future>
#include <string>

#include "runtime/api/conjux.hpp"
#include "tests/catch.hpp"

namespace conjux {
namespace {

BoundModel bind_isolated_model(const std::string& text) {
  const ParsedModel model = parse_model(text);
  return {model, gather_data(model, {})};
}

// Parses, binds, explains, runs and destroys a model on a thread whose stack is 1 MB.
Posterior run_on_small_stack(const std::string& text) {
  using Task = std::packaged_task<Posterior()>;
  Task task([&] {
    const BoundModel model = bind_isolated_model(text);
    const Settings settings{.chains = 1, .warmup = 2, .draws = 4};
    static_cast<void>(steps_text(model.explain(settings)));
    return model.run(settings);
  });
  std::future<Posterior> result = task.get_future();
  const auto run_task = [](void* argument) -> void* {
    (*static_cast<Task*>(argument))();
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, std::size_t{1} << 20U);
  pthread_t thread{};
  const int status = pthread_create(&thread, &attributes, run_task, &task);
  pthread_attr_destroy(&attributes);
  REQUIRE(status == 0);
  pthread_join(thread, nullptr);
  return result.get();
}

double find_isolated_mean(const Posterior& posterior, const std::string& name) {
  for (const Marginal& marginal : posterior.variables) {
    if (marginal.name == name) return marginal.mean;
  }
  return NAN;
}

TEST_CASE("one model's variable names do not appear in another's explanation", "[isolation]") {
  const auto bind_with_name = [](const char* name) {
    return bind_isolated_model(fmt::format("data y = [1, 4]; {0} ~ Normal(0, sd = 1); y ~ Poisson(exp({0}))", name));
  };
  const auto describe = [](const BoundModel& model) {
    const Posterior plan = model.explain({.approach = Approach::Gibbs});
    return explain_text(plan) + steps_text(plan);
  };
  const std::string expected = describe(bind_with_name("quux"));
  const BoundModel first = bind_with_name("zork");
  const BoundModel second = bind_with_name("quux");
  CHECK(describe(second) == expected);
  CHECK(describe(first).contains("exp(zork)"));
  CHECK_FALSE(describe(first).contains("quux"));
}

TEST_CASE("a long sum runs on a small stack", "[isolation]") {
  // y / 4900 = 1 observes mu with unit variance.
  const std::string text = "data y = 4900; mu ~ Normal(0, sd = 1); y ~ Normal(mu" + repeat_text(" + mu", 4899);
  CHECK(find_isolated_mean(run_on_small_stack(text + ", sd = 4900)"), "mu") == Approx(0.5));
}

TEST_CASE("a long chain of definitions runs on a small stack", "[isolation]") {
  constexpr int kLength = 1500;
  std::string text = "data y = 0; y ~ Normal(a0, sd = 0.05)\n";
  double value = 1;
  for (int k = 0; k < kLength; ++k) {
    text += fmt::format("a{} = sin(a{})\n", k, k + 1);
    value = std::sin(value);
  }
  text += fmt::format("a{} = z; z ~ Bernoulli(0.5)", kLength);
  const double likelihood_ratio = std::exp(-0.5 * std::pow(value / 0.05, 2));
  CHECK(find_isolated_mean(run_on_small_stack(text), "z") == Approx(likelihood_ratio / (1 + likelihood_ratio)));
}

TEST_CASE("the distribution library is built in", "[isolation]") {
  const ParsedModel model = parse_model("import \"gumbel\"\nx ~ Gumbel(0, 1)");
  CHECK(files_of(model).size() == 1);
  CHECK_THROWS_WITH(
      parse_model("import \"gumbell\""),
      Catch::Matchers::Predicate<std::string>([](const std::string& message) { return message.contains("'gumbel'"); }));
}

}  // namespace
}  // namespace conjux
