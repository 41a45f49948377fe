// A sampler that is paused, cancelled and extended, and the statistics of its draws.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <numbers>
#include <set>
#include <stop_token>
#include <thread>

#include "runtime/api/conjux.hpp"
#include "tests/catch.hpp"

namespace conjux::sampler_test {
namespace {

constexpr auto kUnlimited = std::chrono::milliseconds::max();
constexpr auto kShortestSlice = std::chrono::milliseconds::zero();

constexpr const char* kConjugate = "data y = [1, 2, 3]; mu ~ Normal(0, sd = 10); y ~ Normal(mu, sd = 1)";
constexpr const char* kRobust =
    "data y = [1, 2, 3, 5]; mu ~ Normal(0, sd = 10); s ~ LogNormal(0, sd = 0.5); y ~ Logistic(mu, s)";
constexpr const char* kMixture =
    "data y = [-2, -1.5, 2, 3]; a ~ Logistic(-2, 0.5); b ~ Logistic(2, 0.5); z[1:4] ~ Bernoulli(0.3)\n"
    "y ~ Normal(a + (b - a) * z, sd = 1)";

BoundModel bind_text(const std::string& text) {
  const ParsedModel model = parse_model(text);
  return {model, gather_data(model, {})};
}

std::vector<double> flatten_stats(const SamplerStats& stats) {
  std::vector<double> values;
  for (const auto& chain : stats.chains) {
    for (const TransitionStats& draw : chain)
      values.insert(values.end(), {draw.log_density, draw.energy, static_cast<double>(draw.leapfrog_count)});
  }
  return values;
}

double compute_normal_log_density(double x, double mean, double sd) {
  return -0.5 * std::pow((x - mean) / sd, 2) - std::log(sd * std::sqrt(2 * std::numbers::pi));
}

double compute_logistic_log_density(double x, double location, double scale) {
  return -std::log(4 * scale) - 2 * std::log(std::cosh((x - location) / (2 * scale)));
}

bool has_warning(const Posterior& posterior, std::string_view part) {
  return std::ranges::any_of(posterior.warnings, [&](const std::string& warning) { return warning.contains(part); });
}

TEST_CASE("Sampler: time slices and summaries do not change the draws", "[sampler]") {
  const auto [text, approach] = GENERATE(table<const char*, Approach>({{kConjugate, Approach::Auto},
                                                                       {kRobust, Approach::Laplace},
                                                                       {kRobust, Approach::Auto},
                                                                       {kRobust, Approach::Gibbs},
                                                                       {kMixture, Approach::Nuts}}));
  CAPTURE(text, approach);
  const BoundModel model = bind_text(text);
  Settings settings{.approach = approach, .chains = 3, .warmup = 100, .draws = 40, .thin = 3, .want_draws = true};
  const Posterior without_stats = model.run(settings);
  CHECK(without_stats.stats.chains.empty());
  settings.want_stats = true;
  const Posterior expected = model.run(settings);
  CHECK((expected.draws.chains == without_stats.draws.chains));

  settings.threads = GENERATE(1, 2);
  Sampler sampler(model, settings);
  CHECK(sampler.get_progress().phase == Phase::Planning);
  std::set<Phase> phases;
  bool are_lengths_consistent = true;
  for (Progress progress; progress.phase != Phase::Finished;) {
    progress = sampler.advance(kShortestSlice);
    phases.insert(progress.phase);
    if (progress.phase < Phase::Sampling) continue;
    for (std::size_t chain = 0; chain < 3; ++chain) {
      are_lengths_consistent &=
          sampler.get_draws().chains[chain].size() == progress.completed * expected.draws.columns.size() &&
          sampler.get_stats().chains[chain].size() == progress.completed && progress.total == 40;
    }
    if (progress.completed == 20) CHECK(sampler.summarise().draws.get_iteration_count() == 20);
  }
  CHECK(are_lengths_consistent);
  CHECK(phases.size() == 3);
  CHECK((sampler.get_draws().chains == expected.draws.chains));
  CHECK((flatten_stats(sampler.get_stats()) == flatten_stats(expected.stats)));
  CHECK(sampler.summarise().variables[0].mean == expected.variables[0].mean);
}

TEST_CASE("Sampler: two requests of n draws equal one of 2n", "[sampler]") {
  const BoundModel model = bind_text(GENERATE(kConjugate, kRobust));
  const Settings settings{.chains = 2, .warmup = 100, .draws = GENERATE(std::optional<std::size_t>(10), std::nullopt)};
  Sampler twice(model, settings);
  const std::size_t initial_count = twice.advance(kUnlimited).completed;
  for (int request = 0; request < 2; ++request) {
    twice.request_draws(25);
    CHECK(twice.get_progress().phase == Phase::Sampling);
    twice.advance(kUnlimited);
  }
  Sampler once(model, settings);
  once.request_draws(50);
  CHECK(once.advance(kUnlimited).completed == initial_count + 50);
  CHECK((twice.get_draws().chains == once.get_draws().chains));
  CHECK(twice.summarise().variables[0].mean == once.summarise().variables[0].mean);
  CHECK(twice.summarise().draws.get_iteration_count() == initial_count + 50);
}

TEST_CASE("Sampler: the stopping rule decides the same in time slices", "[sampler]") {
  // Gibbs mixes slowly along the ridge, so the rule discards and thins draws until the budget ends.
  const BoundModel model = bind_text("data y = 0; a ~ Normal(0, sd = 1); b ~ Normal(a, sd = 0.05); y ~ Logistic(b, 1)");
  const Settings settings{.approach = Approach::Gibbs, .chains = 2, .budget_seconds = 0.03, .want_stats = true};
  const Posterior expected = model.run(settings);
  CHECK(expected.thin > 1);
  CHECK(expected.stats.chains[0].size() == expected.draws.get_iteration_count());
  Sampler sampler(model, settings);
  while (sampler.advance(std::chrono::milliseconds(1)).phase != Phase::Finished) {
  }
  const Posterior posterior = sampler.summarise();
  CHECK((posterior.draws.chains == expected.draws.chains));
  CHECK((flatten_stats(posterior.stats) == flatten_stats(expected.stats)));
  CHECK(posterior.warnings == expected.warnings);
  CHECK(posterior.warmup == expected.warmup);
}

TEST_CASE("Sampler: a run resumes after a cancellation in each phase", "[sampler]") {
  const BoundModel model = bind_text(kMixture);
  Settings settings{.approach = Approach::Nuts, .warmup = 100, .draws = 60, .threads = 2};
  const Draws expected = model.run(settings).draws;

  std::atomic<bool> stop_flag = true;
  std::stop_source source;
  std::string cancelled_stage;
  std::set<std::thread::id> callback_threads;
  settings.stop = &stop_flag;
  settings.progress = [&](std::string_view stage, double /*fraction*/) {
    callback_threads.insert(std::this_thread::get_id());
    if (stage == cancelled_stage) source.request_stop();
  };
  Sampler sampler(model, settings);
  CHECK(sampler.advance(kUnlimited).phase == Phase::Planning);
  CHECK_THROWS_AS(sampler.summarise(), Error);
  stop_flag = false;

  cancelled_stage = "warm-up";
  CHECK(sampler.advance(kUnlimited, source.get_token()).phase == Phase::WarmUp);
  CHECK(sampler.advance(kUnlimited, source.get_token()).completed == 0);
  CHECK_THROWS_AS(sampler.summarise(), Error);

  cancelled_stage = "sampling";
  source = {};
  CHECK(sampler.advance(kUnlimited, source.get_token()).phase == Phase::Sampling);
  CHECK(sampler.summarise().notes.back().contains("stopped early"));

  CHECK(sampler.advance(kUnlimited).phase == Phase::Finished);
  CHECK((sampler.get_draws().chains == expected.chains));
  CHECK(callback_threads == std::set{std::this_thread::get_id()});
}

TEST_CASE("Sampler: streamed draws equal stored ones", "[sampler]") {
  const BoundModel model = bind_text(kRobust);
  Settings settings{.chains = 2, .warmup = 50, .draws = 30, .summarise = false};
  const Draws expected = model.run(settings).draws;
  std::vector<std::vector<double>> streamed(2);
  settings.stream = [&](const Draws& draws) {
    for (std::size_t chain = 0; chain < 2; ++chain) streamed[chain].append_range(draws.chains[chain]);
  };
  Sampler sampler(model, settings);
  while (sampler.advance(kShortestSlice).phase != Phase::Finished) {
  }
  CHECK((streamed == expected.chains));
  CHECK(sampler.get_draws().get_iteration_count() == 0);
}

TEST_CASE("Sampler: misuse throws Error", "[sampler]") {
  const BoundModel model = bind_text(kRobust);
  CHECK_THROWS_AS(Sampler(model, {.chains = 0}), Error);
  Sampler infeasible(model, {.approach = Approach::Exact});
  CHECK_THROWS_AS(infeasible.advance(kUnlimited), Error);
  CHECK_THROWS_AS(infeasible.advance(kUnlimited), Error);
  Sampler sampler(model, {.warmup = 10, .draws = 5});
  sampler.advance(kUnlimited);
  CHECK_THROWS_AS(sampler.get_stats(), Error);
  CHECK_THROWS_AS(sampler.request_draws(std::size_t{1} << 60U), Error);
  CHECK(sampler.advance(kUnlimited).completed == 5);
}

TEST_CASE("Sampler: the log density of a draw is the joint density, for every method", "[sampler]") {
  const Approach approach =
      GENERATE(Approach::Auto, Approach::Gibbs, Approach::Laplace, Approach::Moments, Approach::Nuts);
  CAPTURE(approach);
  const Settings settings{
      .approach = approach, .chains = 2, .warmup = 100, .draws = 200, .want_draws = true, .want_stats = true};
  const auto check_model = [&](const char* text, const std::function<double(const double*)>& compute_log_density) {
    const Posterior posterior = bind_text(text).run(settings);
    CHECK(posterior.stats.has_nuts == (approach == Approach::Nuts));
    for (std::size_t row = 0; row < 200; row += 40) {
      CHECK(posterior.stats.chains.at(1).at(row).log_density ==
            Approx(compute_log_density(&posterior.draws.chains[1][row * posterior.draws.columns.size()])));
    }
  };
  check_model(kConjugate, [](const double* draw) {
    double sum = compute_normal_log_density(draw[0], 0, 10);
    for (const double y : {1, 2, 3}) sum += compute_normal_log_density(y, draw[0], 1);
    return sum;
  });
  if (approach == Approach::Moments) return;  // its draws of z are not integers
  check_model(kMixture, [](const double* draw) {
    double sum = compute_logistic_log_density(draw[0], -2, 0.5) + compute_logistic_log_density(draw[1], 2, 0.5);
    const double* z = draw + 2;
    for (const double y : {-2.0, -1.5, 2.0, 3.0}) {
      sum += std::log(*z == 1 ? 0.3 : 0.7) + compute_normal_log_density(y, *z == 1 ? draw[1] : draw[0], 1);
      ++z;
    }
    return sum;
  });
}

TEST_CASE("Sampler: the log density includes marginalised variables that are not monitored", "[sampler]") {
  // Given a, z is 1 with probability 0.3, and the log density has the term log(0.3) or log(0.7).
  const BoundModel model = bind_text(
      "data y = 1, w = [0, 0, 0, 0, 0]; a ~ Logistic(0, 1); y ~ Logistic(a, 1); z[1:5] ~ Bernoulli(0.3)\n"
      "w ~ Normal(2 * z - 1, sd = 1)");
  const Posterior posterior = model.run({.approach = Approach::Nuts,
                                         .chains = 1,
                                         .warmup = 100,
                                         .draws = 1000,
                                         .monitor = {"a", "z[2]"},
                                         .want_stats = true});
  double mean_count = 0;
  double max_rounding = 0;
  for (std::size_t row = 0; row < 1000; ++row) {
    const double a = posterior.draws.chains[0][2 * row];
    const double z2 = posterior.draws.chains[0][2 * row + 1];
    const double at_zero = compute_logistic_log_density(a, 0, 1) + compute_logistic_log_density(1, a, 1) +
                           5 * (std::log(0.7) + compute_normal_log_density(0, 1, 1));
    const double other_count = (posterior.stats.chains[0][row].log_density - at_zero) / std::log(0.3 / 0.7) - z2;
    max_rounding = std::max(max_rounding, std::abs(other_count - std::clamp(std::round(other_count), 0.0, 4.0)));
    mean_count += other_count / 1000;
  }
  CHECK(max_rounding < 1e-9);
  CHECK(mean_count == Approx(4 * 0.3).margin(4 * std::sqrt(4 * 0.21 / 1000)));
}

TEST_CASE("Sampler: NUTS reports its diagnostics", "[sampler]") {
  const Posterior posterior = bind_text(kRobust).run(
      {.approach = Approach::Nuts, .chains = 2, .warmup = 300, .draws = 500, .want_stats = true});
  REQUIRE(posterior.nuts);
  CHECK(posterior.nuts->transition_count == 1000);
  CHECK(posterior.nuts->max_depth_count == 0);
  const std::vector<TransitionStats>& chain = posterior.stats.chains[1];
  double mean_energy = 0;
  for (const TransitionStats& draw : chain) mean_energy += draw.energy / 500;
  double squared_changes = 0;
  double squared_deviations = 0;
  for (std::size_t row = 0; row < chain.size(); ++row) {
    if (row > 0) squared_changes += std::pow(chain[row].energy - chain[row - 1].energy, 2);
    squared_deviations += std::pow(chain[row].energy - mean_energy, 2);
  }
  CHECK(posterior.nuts->ebfmi[1] == Approx(squared_changes / squared_deviations));
  CHECK(std::ranges::all_of(chain, [&](const TransitionStats& draw) {
    return draw.step_size == posterior.nuts->step_sizes[1] && draw.leapfrog_count >= (1 << draw.tree_depth) - 1 &&
           draw.leapfrog_count < 2 << draw.tree_depth && draw.acceptance_rate >= 0 && draw.acceptance_rate <= 1;
  }));
  CHECK_FALSE(has_warning(posterior, "E-BFMI"));
  CHECK(run_json(posterior).contains("\"ebfmi\""));
  CHECK(run_text(posterior).contains("E-BFMI"));
  CHECK_FALSE(bind_text(kRobust).run({.approach = Approach::Gibbs, .draws = 10}).nuts);
}

TEST_CASE("Sampler: a centred funnel has a low E-BFMI", "[sampler]") {
  // The energy has a variance of about (40 sd(v))^2, but resampling the momentum changes it by a variance of about 40.
  const Posterior posterior =
      bind_text("data w = 0 * (1:40); v ~ Normal(0, sd = 0.7); x[1:40] ~ Flat(); w ~ Logistic(x, exp(v))")
          .run({.approach = Approach::Nuts, .chains = 1, .warmup = 200, .draws = 400, .monitor = {"v"}});
  CHECK(has_warning(posterior, "E-BFMI is below 0.3"));
  CHECK_FALSE(posterior.trustworthy);
}

TEST_CASE("Sampler: a thin curved ridge saturates the tree depth", "[sampler]") {
  // The ring is 1e5 times longer than it is wide, and no linear metric straightens it.
  const Posterior posterior =
      bind_text("data r = 1; a ~ Normal(0, sd = 1); b ~ Normal(0, sd = 1); r ~ Normal(a^2 + b^2, sd = 1e-4)")
          .run({.approach = Approach::Nuts, .chains = 1, .warmup = 5, .draws = 5});
  CHECK(has_warning(posterior, "maximum tree depth of 10"));
}

}  // namespace
}  // namespace conjux::sampler_test
