// Checks every derived conditional, integral, gradient and Jacobian against the model's unoptimised joint density.
#include <fmt/format.h>

#include <cmath>
#include <numbers>
#include <utility>

#include "runtime/analysis/gaussian.hpp"
#include "runtime/analysis/normal_solver.hpp"
#include "runtime/mcmc/transformed_density.hpp"
#include "runtime/problem/initial_values.hpp"
#include "runtime/sampling/collapse.hpp"
#include "runtime/sampling/gibbs.hpp"
#include "tests/catch.hpp"
#include "tests/proof/brute_force.hpp"
#include "tests/proof/models.hpp"

namespace conjux::test {
namespace {

// Edge cases in which a rule could easily be misapplied.
// NOLINTBEGIN(bugprone-suspicious-missing-comma): a long model takes two lines
const std::vector<std::string> kEdgeCaseModels{
    "data y = 4; r ~ Gamma(2, scale = 3); y ~ Poisson(r + 1)",
    "data y = [1, 0]; p ~ Beta(2, 3); y ~ Bernoulli(p / 3)",
    "data y = [1, 0, 0]; p ~ Beta(2, 3); y ~ Bernoulli(1 - p)",
    "data y = [1, 1]; p ~ Beta(2, 3); y ~ Bernoulli(p^2)",
    "data y = [3, 0]; p ~ Uniform(0.2, 0.7); y ~ NegBinomial(2.5, p = p)",
    "data y = [3, 0]; p ~ Beta(2, 2); y ~ Geometric(p)",
    "data y = [0.4, 2]; m ~ Normal(1, sd = 2); y ~ Normal(m, sd = abs(m) + 1)",
    "data y = [0.4, 2]; m ~ Normal(1, sd = 2); y ~ Normal(m + 2 * m - 1, prec = [1, 3])",
    "data y = [0.4, 2]; m ~ Normal(1, sd = 2); y ~ LogNormal(m / 2, sd = 1)",
    "data y = [0.4, 2]; m ~ LogNormal(1, sd = 2); y ~ Normal(2 * log(m), sd = 1)",
    "data y = [0.4, 2]; m ~ HalfNormal(2); y ~ Normal(m, sd = 1)",
    "data y = [0.4, 2]; m ~ Exponential(rate = 2); y ~ Normal(m, sd = 1)",
    "data y = [0.4, 2, -1, 3]; s ~ Uniform(0, 5); y ~ Normal(0, sd = s)",
    "data y = [0.4, 2]; s ~ InvGamma(3, 2); y ~ Laplace(1, 2 * s)",
    "data y = [0.4, 2]; s ~ InvGamma(3, 2); y ~ Gamma(3, scale = s / 2)",
    "data y = [0.4, 2]; t ~ Gamma(3, rate = 2); y ~ Weibull(2, scale = t^(-1 / 2))",
    "data y = [1.4, 2]; a ~ Gamma(3, rate = 2); y ~ Pareto(1, a)",
    "data y = [1.4, 2]; a ~ Gamma(3, rate = 2); y ~ Pareto(a, 3)",
    "data y = [0.4, 0.7]; a ~ Gamma(3, rate = 2); y ~ Beta(a, 1)",
    "data y = [1.4, 2]; a ~ Pareto(1, 3); y ~ Uniform(-a, 2 * a)",
    "data y = [1.4, 2]; a ~ Normal(0, sd = 1); y ~ Uniform(-2 * a - 1, 1 - 2 * a)",
    "data y = [1.4, 3]; r ~ Gamma(3, rate = 2); y ~ Censored(Exponential(rate = r), upper = 3)",
    "data y = [1.4, 3]; r ~ Gamma(3, rate = 2); y ~ Truncated(Exponential(rate = r), lower = 1)",
    "data y = 2; r ~ Truncated(Gamma(3, rate = 2), lower = 1, upper = 2); y ~ Poisson(r)",
    "data y = 2; n ~ Poisson(4); y ~ Binomial(n, 0.3)",
    "data y = 2.5; n ~ Poisson(4); y ~ Uniform(0, n + 0.5)",
    "data y = 1; a ~ Normal(0, sd = 1); b ~ Truncated(Normal(0, sd = 1), lower = a); y ~ Normal(b, sd = 1)",
    "data y = 1; a ~ Normal(0, sd = 1); b ~ Restricted(Normal(a, sd = 1), lower = 0); y ~ Normal(a, sd = 1)",
    "data y = [1, 2, 0]; u[1:3] ~ Normal(0, sd = 1); y ~ Normal(u[[1, 2, 3]] - u[[2, 3, 3]], sd = 1)",
    "data y = [1, 2]; u[1:2] ~ Normal(0, sd = 1); y ~ Normal(u[1] * u, sd = 1)",
    "data y = [1, 2]; u[1:2] ~ Gamma(2, rate = 1); y ~ Poisson(u * u[[2, 1]])",
    "data y = [1, 2]; u[1:2] ~ Gamma(2, rate = 1); y ~ Poisson(sum(u))",
    "data y = [1, 2, 4]; u[1:3] ~ Normal(0, sd = 1); y ~ Normal(cumsum(u) - mean(u), sd = 1)",
    "data y = [1, 3, 3]; w ~ Dirichlet([1, 2, 3]); y ~ Categorical(w)",
    "data y = [1, 3, 3]; w ~ Dirichlet([1, 2, 3]); y ~ Categorical(w[[3, 1, 2]])",
    "data y = [1, 2, 2]; w ~ Dirichlet([1, 2, 3]); y ~ Categorical([w[1] + w[2], w[3]])",
    "data y = [1, 0]; w ~ Dirichlet([1, 2, 3]); y ~ Bernoulli(w[2])",
    "data y = [1, 4, 0]; w ~ Dirichlet([1, 2, 3]); y ~ Poisson(5 * w)",
    "data y = [2, NA, NA]; w ~ Dirichlet([1, 2, 3]); y ~ Multinomial(6, w)",
    "data y = [2, NA, 1]; m ~ Normal(0, sd = 1); y ~ MvNormal([m, 0, -m], cov = [[2, 1, 0], [1, 2, 1], [0, 1, 2]])",
    "data y = [1, 2]; W ~ Wishart(4, rate = [[2, 1], [1, 3]]); y ~ MvNormal([0, 1], prec = W / 3)",
    "data y = [1, 2]; W ~ Wishart(4, scale = [[2, 1], [1, 3]]); y ~ MvNormal([0, 1], cov = inverse(W))",
    "data y = [1, 2]; W ~ Wishart(4, scale = [[2, 1], [1, 3]]); y ~ MvNormal([0, 1], cov = W)",
    "data y = [1, 2]; W ~ Wishart(4, scale = [[2, 1], [1, 3]]); y ~ Normal(0, prec = W[1, 1])",
    "data y = [1, 2]; S ~ InvWishart(5, scale = [[2, 1], [1, 3]]); y ~ MvNormal([0, 1], cov = S + diag([1, 1]))",
    "data y = [1, 2]; S ~ InvWishart(5, scale = [[2, 1], [1, 3]]); m ~ MvNormal([0, 1], cov = 2 * S)\n"
    "y ~ MvNormal(m, cov = S)",
    "data y = [[2, 1], [1, 3]]; W ~ Wishart(4, scale = diag([1, 2])); y ~ Wishart(3, rate = W)",
    "data y = [1, 2]; t ~ Gamma(2, rate = 1); y ~ MvNormal([0, 1], prec = t * [[2, 1], [1, 3]])",
    "data y = [1, 2, 0]; R ~ LKJ(3, 2); s[1:3] ~ HalfNormal(1); y ~ MvNormal([0, 0, 0], cov = diag(s) @ R @ diag(s))",
    "data y = [1, 2]; z ~ Categorical([0.3, 0.7])\n"
    "for k in 1:2 { W[k, 1:2, 1:2] ~ Wishart(3 + k, scale = diag([1, k])) }; y ~ MvNormal([0, 0], prec = W[z, :, :])",
    "data y = [1, 2]; a ~ Uniform(-1, 1); b ~ Uniform(a, 2); c ~ Truncated(Cauchy(0, 1), upper = b)\n"
    "y ~ StudentT(3, c, 1)",
    "data y = [0, 1, 1, 0, 1]; p ~ Beta(2, 2); z[1] ~ Bernoulli(0.5)\n"
    "for i in 2:5 { z[i] ~ Bernoulli(if z[floor(i / 2)] then p else 0.2) }; y ~ Bernoulli(0.1 + 0.7 * z)",
    "data y = [1, 3, 2, 2]; b[1] ~ Bernoulli(0.5); b[2:4] ~ Bernoulli(0.3); r[1:4] ~ Gamma(4, rate = 4)\n"
    "for i in 1:4 { y[i] ~ if b[i] then Poisson(r[i]) else Truncated(Poisson(r[5 - i]), lower = 1, upper = 5) }",
    "data y = (1:30) % 4; k ~ DiscreteUniform(-2, 33); r ~ Gamma(2, rate = 1)\n"
    "for i in 1:30 { y[i] ~ Poisson(if 31 - i > k then r else 2 * r) }",
    "data y = (1:60) % 7, g = 1 + (1:60) % 3, x = sin(1:60); a[1:3] ~ Normal(0, sd = 2); b ~ Normal(0, sd = 2)\n"
    "v[1:3] ~ InvGamma(3, 2); y ~ Normal(a[g] + b * x, var = v[g] * (2 + x))",
    "data y = [3, 0, 1, 7, 2]; a ~ Exponential(rate = 1); r[1:5] ~ Gamma(a + 1, rate = 1); y ~ Poisson(r * (1:5))",
};
// NOLINTEND(bugprone-suspicious-missing-comma)

// Calls `visit` on the edge cases, the gallery and some random models.
void for_each_model(const std::function<void(const Model&)>& visit) {
  std::vector<std::string> texts = kEdgeCaseModels;
  for (std::size_t seed = 0; seed < read_environment_count("CONJUX_MODELS", 60); ++seed)
    texts.push_back(toy::generate_random_model(seed).text);
  for (const std::string& text : texts) {
    INFO(text);
    CHECK_NOTHROW(visit(make_model(text)));
  }
  for (const GalleryModel& gallery_model : load_gallery()) {
    INFO(gallery_model.name);
    CHECK_NOTHROW(visit(conjux::bind(gallery_model.program, gallery_model.data)));
  }
}

Approx make_approx(double x, double tolerance) { return Approx(x).epsilon(tolerance).margin(tolerance); }

// A model, and a chain that is near the bulk of its posterior.
struct ModelFixture {
  ModelFixture(const Model& model, Blocking blocking) : problem(model) {
    updates = make_gibbs_schedule(problem.joint.latents, problem.joint, blocking, problem.state_allocator).value();
    CollapsedJoint collapsed = marginalise_all_discrete(problem.joint);
    marginalise_conjugate_effects(collapsed, problem.state_allocator);
    collapsed_models.push_back(collapsed);
    if (marginalise_normal_block(collapsed, problem.state_allocator)) collapsed_models.push_back(collapsed);
    const ChainInitialiser initialise_chain = make_chain_initialiser(problem);
    constexpr std::size_t kTransformBufferSize = 20'000;
    chain = std::make_unique<ChainState>(problem.state_allocator.end + kTransformBufferSize, 1, 0);
    initialise_chain(*chain, 0);
    chain->failure_count = 0;  // initialisation may visit infeasible states
    for (const Update& update : updates) kernels.push_back(update.make_kernel(*chain));
    for (std::size_t sweep = 0; sweep < 10; ++sweep) {
      for (const auto& kernel : kernels) kernel->run_warmup_step(sweep, 10);
    }
    for (const Relation& relation : model.relations) {
      if (relation.status == ObservationStatus::Observed)
        reference_density += sum_rows(relation.build_log_density(), relation.row_count);
    }
    for (const Relation& relation : problem.dependency_graph.select_relations(problem.has_observed_descendant))
      reference_density += sum_rows(relation.build_log_density(), relation.row_count);
    reference_density = make_substitution(problem.joint.determined)(reference_density);
  }

  [[nodiscard]] double operator()(const Expr& e) const { return evaluate(e, chain->state); }

  Problem problem;
  std::vector<Update> updates;
  std::vector<CollapsedJoint> collapsed_models;
  std::unique_ptr<ChainState> chain;
  std::vector<std::unique_ptr<TransitionKernel>> kernels;
  Expr reference_density;  // with nothing compacted or rewritten
};

// The log of the sum or integral of an update's factors over its elements, if there are at most `kPointCount` states.
std::optional<double> compute_log_mass(const ModelFixture& fixture, const Update& update) {
  constexpr int kPointCount = 20'000;
  const Range range = fixture.problem.dependency_graph.compute_range(make_load(update.elements));
  const double value_count =
      range.is_integer ? std::min(range.upper, 1500.0 + range.lower) - range.lower + 1 : kPointCount;
  const double state_count = std::pow(value_count, static_cast<double>(update.elements.size()));
  if (state_count > kPointCount) return std::nullopt;
  State state = fixture.chain->state;
  const double centre = state[update.elements[0]];
  Expr density = sum_factors(update.factors);
  for (const LatentVariable& latent : fixture.problem.joint.latents) {
    const Expr x = make_load(latent.elements);
    density += sum_rows(log(less_equal(latent.support.lower, x) * less_equal(x, latent.support.upper)), x->row_count);
  }
  const double log_offset = evaluate(density, state);
  Evaluator evaluator(Program({{density, 1}}), state);
  double sum = 0;
  for (int k = 0; k < state_count; ++k) {
    double remaining_digits = k;
    for (std::size_t i = 0; i < update.elements.size();
         ++i, remaining_digits = std::floor(remaining_digits / value_count))
      state[update.elements[i]] = range.lower + std::fmod(remaining_digits, value_count);
    const double t = 32 * ((k + 0.5) / kPointCount - 0.5);
    if (!range.is_integer) state[update.elements[0]] = centre + 0.003 * std::sinh(t);
    evaluator.run();
    const double relative_density = std::fmax(std::exp(evaluator[0][0] - log_offset), 0);
    sum += range.is_integer ? relative_density : relative_density * 0.003 * std::cosh(t) * 32 / kPointCount;
  }
  return log_offset + std::log(sum);
}

TEST_CASE("A derived conditional is proportional to the joint density and integrates to the marginal") {
  std::size_t conditional_count = 0;
  std::size_t integral_count = 0;
  const Blocking blocking = GENERATE(Blocking::Largest, Blocking::ByVariable);
  for_each_model([&](const Model& model) {
    const ModelFixture fixture(model, blocking);
    for (std::size_t k = 0; k < fixture.updates.size(); ++k) {
      const Update& update = fixture.updates[k];
      if (!update.closed_form) continue;
      CAPTURE(update.step.variables, update.step.update, update.step.family);
      const Expr residual = fixture.reference_density - update.closed_form->build_log_conditional();
      const double initial_residual = fixture(residual);
      if (std::isnan(initial_residual) && update.step.update == "conjugate")
        continue;  // uses its fallback at this state
      ++conditional_count;
      for (int draw = 0; draw < 3; ++draw) {
        fixture.kernels[k]->run_step();
        CHECK(fixture(residual) == make_approx(initial_residual, 1e-8));
      }
      const auto marginal_factors = blocking == Blocking::Largest ? update.closed_form->integrate_out() : std::nullopt;
      if (const std::optional<double> mass = marginal_factors ? compute_log_mass(fixture, update) : std::nullopt) {
        ++integral_count;
        CHECK(fixture(sum_factors(*marginal_factors)) ==
              Approx(*mass).epsilon(0).margin(update.step.update == "conjugate" ? 5e-3 : 1e-8));
      }
    }
    CHECK(fixture.chain->failure_count == 0);
  });
  CHECK(conditional_count > 100);
  CHECK((integral_count > 50 || blocking == Blocking::ByVariable));
}

TEST_CASE("A collapsed density times the conditionals of the marginalised variables is the joint density") {
  std::size_t removed_count = 0;
  for_each_model([&](const Model& model) {
    const ModelFixture fixture(model, Blocking::Largest);
    for (const CollapsedJoint& collapsed : fixture.collapsed_models) {
      Expr density = sum_merged_factors(collapsed.joint.factors);
      CHECK_FALSE(DependencyTest(collect_elements(fixture.problem.joint.latents))(
          make_substitution({{0, collect_elements(collapsed.joint.latents)}})(density)));
      for (const Update& update : collapsed.collapsed_updates) density += update.closed_form->build_log_conditional();
      removed_count += collapsed.collapsed_updates.size();
      CHECK(fixture(density) == make_approx(fixture(fixture.reference_density), 1e-8));
    }
  });
  CHECK(removed_count > 50);
}

double log_determinant(std::vector<std::vector<double>> rows) {
  double sum = 0;
  for (std::size_t k = 0; k < rows.size(); ++k) {
    const auto remaining_rows = std::span(rows).subspan(k);
    std::swap(rows[k],
              *std::ranges::max_element(remaining_rows, {}, [k](const auto& row) { return std::abs(row[k]); }));
    sum += std::log(std::abs(rows[k][k]));
    for (std::vector<double>& row : remaining_rows.subspan(1)) {
      const double factor = row[k] / rows[k][k];
      for (std::size_t j = k; j < row.size() && factor != 0; ++j) row[j] -= factor * rows[k][j];
    }
  }
  return sum;
}

void check_transform(ModelFixture& fixture, const JointDensity& joint, CoordinateKind kind,
                     bool use_whitening = false) {
  constexpr double kStep = 1e-6;
  std::vector<LatentVariable> latents = joint.latents;
  std::erase_if(latents, std::mem_fn(&LatentVariable::is_discrete));
  if (latents.empty()) return;
  StateAllocator allocator = fixture.problem.state_allocator;
  const auto whitening = use_whitening ? fit_whitening_transform(fixture.chain->state, joint, allocator) : std::nullopt;
  if (use_whitening && !whitening) return;
  const auto density =
      make_transformed_density(latents, joint.factors, kind, true, allocator, whitening ? &*whitening : nullptr);
  const Program unconstrained_elements(
      {{make_parameter_transform(latents, CoordinateKind::Constrained, allocator).inverse, density->get_dimension()}});
  ChainState chain(fixture.chain->state.size(), 1, 1);
  chain.state = fixture.chain->state;
  DensityEvaluator transformed(*density, chain);
  transformed.set_noncentring(std::vector<double>(3 * density->get_dimension(), 0.6));
  const double untransformed_log_density = evaluate(sum_factors(joint.factors), chain.state);
  const std::span<double> u = transformed.load_coordinates();
  const double transformed_log_density = transformed.compute_log_density();
  if (density->value_and_gradient)
    CHECK(transformed.compute_log_density_and_gradient() == make_approx(transformed_log_density, 1e-9));

  Evaluator elements(unconstrained_elements, chain.state);
  const auto evaluate_shifted = [&](std::size_t k, double shift) {
    const double saved_value = std::exchange(u[k], u[k] + shift);
    transformed.write_back_elements();
    elements.run();
    std::vector<double> values(elements[0].begin(), elements[0].end());
    values.push_back(transformed.compute_log_density());
    u[k] = saved_value;
    return values;
  };
  std::vector<std::vector<double>> jacobian;
  for (std::size_t k = 0; k < u.size(); ++k) {
    std::vector<double>& derivatives = jacobian.emplace_back(evaluate_shifted(k, kStep));
    const std::vector<double> backward_values = evaluate_shifted(k, -kStep);
    for (std::size_t j = 0; j < derivatives.size(); ++j)
      derivatives[j] = (derivatives[j] - backward_values[j]) / (2 * kStep);
    CAPTURE(k);
    if (density->value_and_gradient) CHECK(transformed.get_gradient()[k] == make_approx(derivatives.back(), 1e-4));
  }
  CHECK(transformed_log_density - untransformed_log_density == make_approx(log_determinant(jacobian), 1e-4));
}

TEST_CASE("Gradients and Jacobians of transformed densities match finite differences") {
  for_each_model([&](const Model& model) {
    ModelFixture fixture(model, Blocking::Largest);
    check_transform(fixture, fixture.problem.joint, CoordinateKind::Unconstrained);
    check_transform(fixture, fixture.problem.joint, CoordinateKind::Unconstrained, true);
    for (const CollapsedJoint& collapsed : fixture.collapsed_models)
      check_transform(fixture, collapsed.joint, CoordinateKind::Noncentred);
  });
}

TEST_CASE("The gradient propagates through a factorisation with fill-in") {
  const Model model = make_model(
      "data y = [3, 0, 1, 7, 2, 2, 5, 1], g = [1, 1, 2, 2, 3, 3, 4, 4], h = [1, 2, 2, 3, 3, 4, 4, 1]\n"
      "s ~ HalfNormal(1); t ~ HalfNormal(1); m ~ Normal(0, sd = 2); a[1:4] ~ Normal(m, sd = s); b[1:4] ~ Normal(0, sd "
      "= t)\n"
      "y ~ Poisson(exp(a[g] + s * b[h]))");
  ModelFixture fixture(model, Blocking::Largest);
  StateAllocator allocator = fixture.problem.state_allocator;
  REQUIRE(fit_whitening_transform(fixture.chain->state, fixture.problem.joint, allocator).value().latents.size() == 3);
  check_transform(fixture, fixture.problem.joint, CoordinateKind::Noncentred, true);
}

TEST_CASE("The cost of a weighted regression is independent of the row count") {
  const std::string scale_argument = GENERATE("prec = w * s", "prec = w / s^2", "sd = s * w", "var = s / w");
  const auto estimate_cost = [&](int row_count) {
    const Model model =
        make_model(fmt::format("data x = sin(1:{0}), y = cos(1:{0}), w = 1 + (1:{0}) / {0}; s ~ HalfNormal(1)\n"
                               "a ~ Flat(); b ~ Flat(); y ~ Normal(a + b * x, {1})",
                               row_count, scale_argument));
    const Problem problem(model);
    State state(model.element_count);
    std::fill_n(state.data(), model.element_count, 0.6);
    const Expr density = sum_merged_factors(problem.joint.factors);
    CHECK(evaluate(density, state) ==
          make_approx(evaluate(sum_factors(build_joint_density(model, problem.dependency_graph,
                                                               problem.has_observed_descendant, false)
                                               .factors),
                               state),
                      1e-10));
    return Program({{density, 1}}).get_cost_ns();
  };
  CAPTURE(scale_argument);
  CHECK(estimate_cost(4000) == estimate_cost(400));
}

TEST_CASE("The eigenbasis and Cholesky solvers agree on a ridge regression") {
  constexpr std::size_t kElementCount = 82;
  const Model model = make_model(
      "data y = sin(1:120); for i in 1:120 { X[i, 1:80] = cos(i * (1:80)^1.5) }; s ~ HalfNormal(1); t ~ HalfNormal(1)\n"
      "m[1:2] ~ Normal(1, sd = 3); b[1:80] ~ Normal(0, sd = t); y ~ Normal(m[1] + m[2] * (1:120) + X @ b, sd = s)");
  Problem problem(model);
  const GaussianBlock block = find_gaussian_blocks(problem.joint.latents, problem.joint, false).at(0);
  REQUIRE(block.solver_input.size == 3);
  GaussianBlock factorised = block;
  factorised.solver = make_normal_solver(kElementCount, block.row, block.column);
  factorised.solver_input = {block.precision, block.row.size()};
  State state(model.element_count);
  state[model.find_variable("s")->address] = 0.7;
  state[model.find_variable("t")->address] = GENERATE(0.2, 30, 1e-7);
  CHECK(evaluate(block.make_log_determinant(), state) ==
        make_approx(evaluate(factorised.make_log_determinant(), state), 1e-8));
  // A draw's log density is below the mode's by half the squared norm of its standard normals.
  const Expr normals = sin(make_constant(IndexList::make_identity(kElementCount)));
  store_elements(evaluate({factorised.make_mean(), kElementCount}, state), block.elements, state);
  const double mode_log_density = evaluate(factorised.make_log_conditional(), state);
  store_elements(evaluate({block.make_draw(normals), kElementCount}, state), block.elements, state);
  CHECK(mode_log_density - evaluate(factorised.make_log_conditional(), state) ==
        make_approx(0.5 * sum_rows(square(normals), kElementCount).at(0), 1e-7));
}

TEST_CASE("Compacted sums of squares equal the direct sum on data near 1e9") {
  const Model model = make_model(
      "data x = sin(1:500), g = 1 + (1:500) % 4; data y = 1e9 + 3 * x + g + cos(7 * (1:500))\n"
      "a[1:4] ~ Normal(1e9, sd = 10); b ~ Normal(0, sd = 10); v ~ InvGamma(2, 1); y ~ Normal(a[g] + b * x, var = v)");
  const ModelFixture fixture(model, Blocking::Largest);
  const std::vector<Factor>& factors = fixture.problem.joint.factors;
  for (const Factor& factor : factors) CHECK(factor.value->row_count < 20);
  const State& state = fixture.chain->state;
  const auto get_value = [&](const char* name, int element = 0) {
    return state[model.find_variable(name)->address + element];
  };
  double sum_of_squares = 0;
  for (int i = 1; i <= 500; ++i)
    sum_of_squares += std::pow(
        3 * std::sin(i) + 1 + i % 4 + std::cos(7 * i) - (get_value("a", i % 4) - 1e9) - get_value("b") * std::sin(i),
        2);
  const double log_likelihood =
      -250 * std::log(2 * std::numbers::pi * get_value("v")) - sum_of_squares / (2 * get_value("v"));
  std::vector<Factor> likelihood_factors = factors;
  std::erase_if(likelihood_factors, [](const Factor& factor) { return !factor.span.get_text().starts_with("y ~"); });
  CHECK(fixture(sum_factors(likelihood_factors)) == Approx(log_likelihood).epsilon(0).margin(1e-3));
  CHECK(get_value("v") == Approx(0.5).margin(0.15));
}

}  // namespace
}  // namespace conjux::test
