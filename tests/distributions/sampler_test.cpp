// Draws from distributions whose arguments are in the state, and with extreme arguments.
#include "tests/distributions/cases.hpp"

namespace conjux {
namespace {

State make_state(const Numbers& values) {
  State state(values.size());
  store_elements(values, IndexList::make_identity(values.size()), state);
  return state;
}

Position find_first_invalid_row(const Distribution& distribution, std::size_t row_count, const Numbers& elements) {
  const State state = make_state(elements);
  return DistributionSampler(CompiledDistribution(distribution, row_count), state).prepare();
}

TEST_CASE("each row is drawn from its own arguments, even when the draws overwrite them") {
  State state = make_state({10, 20, 30});
  const Distribution distribution{
      find_family("Normal"),
      {make_scalar(make_load(IndexList::make_single(0)) + make_constant({0, 1, 2})), make_scalar(1e12)}};
  const Distribution shifted{find_family("Normal"),
                             {make_scalar(make_load(IndexList::make_identity(2))), make_scalar(1e12)}};
  Random random(3, 0);
  DistributionSampler shifted_sampler(CompiledDistribution(shifted, 2), state);
  REQUIRE(shifted_sampler.prepare() == kInvalidIndex);
  shifted_sampler.draw(random, {&state[1], 2});
  CHECK(state[1] == Approx(10));
  CHECK(state[2] == Approx(20));
  DistributionSampler sampler(CompiledDistribution(distribution, 3), state);
  state[0] = 5;
  REQUIRE(sampler.prepare() == kInvalidIndex);
  CHECK(sampler.get_arguments(2)[0] == 7);
  CHECK(sampler.get_bounds(1) == std::pair(-kInfinity, kInfinity));
  sampler.draw(random, {state.data(), 3});
  CHECK(state[1] == Approx(6));
}

TEST_CASE("rows of vectors and matrices keep their own arguments") {
  const State state = make_state({1, 2, 3, 4, 1e12, 0, 0, 1e12, 1, 0, 0, 1e12});
  const Distribution distribution{
      find_family("MvNormal"),
      {{make_load(IndexList::make_strided(0, 4)), {2}, 2}, {make_load(IndexList::make_strided(4, 8)), {2, 2}, 2}}};
  DistributionSampler sampler(CompiledDistribution(distribution, 2), state);
  REQUIRE(sampler.prepare() == kInvalidIndex);
  Random random(4, 0);
  Numbers x(4);
  sampler.draw(random, x);
  CHECK(x[0] == Approx(1));
  CHECK(x[2] != Approx(3));
  CHECK(x[3] == Approx(4));
}

TEST_CASE("the first row with invalid arguments is reported") {
  const Array three_rows = make_scalar(make_load(IndexList::make_identity(3)));
  CHECK(find_first_invalid_row({find_family("Gamma"), {three_rows, make_scalar(1)}}, 3, {1, 2, 3}) == kInvalidIndex);
  CHECK(find_first_invalid_row({find_family("Gamma"), {three_rows, make_scalar(make_constant({1, 1, 0}))}}, 3,
                               {1, kNaN, 3}) == 1);
  CHECK(find_first_invalid_row({find_family("Gamma"), {three_rows, make_scalar(make_constant({1, 1, 0}))}}, 3,
                               {1, 2, 3}) == 2);
  CHECK(find_first_invalid_row({find_family("Uniform"), {three_rows, make_scalar(2)}}, 3, {1, 0, 2}) == 2);
  CHECK(find_first_invalid_row({.family = find_family("Beta"),
                                .arguments = {make_scalar(1), make_scalar(2)},
                                .truncation = Interval{.lower = three_rows.cells}},
                               3, {0.5, 1.5, 0}) == 1);
  CHECK(find_first_invalid_row(
            {.family = find_family("Gamma"), .arguments = {three_rows, make_scalar(2)}, .truncation = Interval{1, 2}},
            3, {1, 1, 0}) == 2);
  CHECK(find_first_invalid_row({find_family("Categorical"), {{make_load(IndexList::make_identity(4)), {2}, 2}}}, 2,
                               {0.5, 0.5, 0.5, 0.6}) == 1);
  CHECK(find_first_invalid_row(
            {find_family("Wishart"), {make_scalar(3), {make_load(IndexList::make_identity(4)), {2, 2}}}}, 1,
            {1, 2, 2, 1}) == 0);
  CHECK(find_first_invalid_row({.family = find_family("Flat"), .truncation = Interval{0, three_rows.cells}}, 3,
                               {1, kInfinity, 1}) == 1);
}

TEST_CASE("constraints") {
  CHECK(satisfies_constraint(Constraint::Any, Numbers{-kInfinity}));
  CHECK_FALSE(satisfies_constraint(Constraint::Real, Numbers{1, kInfinity}));
  CHECK_FALSE(satisfies_constraint(Constraint::Positive, Numbers{0}));
  CHECK_FALSE(satisfies_constraint(Constraint::Count, Numbers{1.5}));
  CHECK(satisfies_constraint(Constraint::Simplex, Numbers{0.3333333, 0.3333333, 0.3333333}));
  CHECK_FALSE(satisfies_constraint(Constraint::Simplex, Numbers{1.5, -0.5}));
  CHECK(satisfies_constraint(Constraint::PositiveDefinite, Numbers{1e-12, 0.5, 0.5, 1e12}));
  CHECK_FALSE(satisfies_constraint(Constraint::PositiveDefinite, Numbers{1, 0.5, 0.4, 1}));
}

TEST_CASE("truncated draws are exact far out in either tail") {
  struct TailCase {
    FamilyCase example;
    double lower;
    double upper;
  };
  for (const auto& [example, lower, upper] : std::vector<TailCase>{{{"Normal", {{0}, {1}}}, 40, kInfinity},
                                                                   {{"Normal", {{0}, {1}}}, -40.01, -40},
                                                                   {{"Gamma", {{2500}, {1}}}, 4500, kInfinity},
                                                                   {{"Gamma", {{2500}, {1}}}, 0, 500},
                                                                   {{"Gamma", {{0.001}, {0.001}}}, 1e-4, kInfinity},
                                                                   {{"Gamma", {{0.5}, {1}}}, 0, 1e-30},
                                                                   {{"InvGamma", {{50}, {1e6}}}, 0, 100},
                                                                   {{"GenGamma", {{3.5}, {1e-4}, {-2}}}, 0, 100},
                                                                   {{"GenGamma", {{3.5}, {1}, {-2}}}, 1e5, kInfinity},
                                                                   {{"Beta", {{5000}, {5000}}}, 0.7, 1},
                                                                   {{"Beta", {{5000}, {5000}}}, 0, 0.3},
                                                                   {{"Beta", {{0.01}, {0.01}}}, 0.2, 0.6},
                                                                   {{"Weibull", {{2}, {0}}}, 40, kInfinity},
                                                                   {{"LogNormal", {{0}, {1}}}, 0, 1e-18},
                                                                   {{"StudentT", {{300}, {0}, {1}}}, 40, kInfinity},
                                                                   {{"Logistic", {{0}, {1}}}, -kInfinity, -900},
                                                                   {{"Cauchy", {{0}, {1}}}, 1e12, kInfinity},
                                                                   {{"Poisson", {{400}}}, 1200, kInfinity},
                                                                   {{"Binomial", {{10000}, {0.5}}}, 0, 3000},
                                                                   {{"BetaBinomial", {{900}, {500}, {500}}}, 880, 900},
                                                                   {{"Flat", {}}, -3, 8}}) {
    CAPTURE(example.format_label(), lower, upper);
    Distribution distribution = example.make_distribution();
    distribution.truncation = Interval{lower, upper};
    const Family density_only = make_density_only_family(*example.family);
    Univariate expected = FamilyCase(density_only, example.arguments).make_univariate(lower, upper);
    check_draws(generate_draws(distribution, distribution.family->draw_between ? 20000 : 2000), expected);
  }
}

TEST_CASE("tiny shapes give draws with a finite density") {
  for (const FamilyCase& example :
       {FamilyCase("Gamma", {{1e-3}, {1e-3}}), FamilyCase("Gamma", {{1e-8}, {1e3}}),
        FamilyCase("InvGamma", {{1e-3}, {1e-3}}), FamilyCase("Beta", {{1e-4}, {1e-4}}), FamilyCase("Chi2", {{1e-3}}),
        FamilyCase("Dirichlet", {{1e-4, 1e-4, 1e-4}}), FamilyCase("Dirichlet", {{5, 1e-6, 0}})}) {
    CAPTURE(example.format_label());
    const Distribution distribution = example.make_distribution();
    const Numbers draws = generate_draws(distribution, 2000);
    const Shape shape(distribution.family->rank, draws.size() / 2000);
    CHECK(satisfies_constraint(Constraint::Positive, draws));
    CHECK(satisfies_constraint(Constraint::Real,
                               evaluate_vector(log_density(distribution, {make_constant(draws), shape, 2000}), 2000)));
  }
  // Nearly all the mass is at the vertices of the simplex, in proportion to the shapes.
  const Numbers proportions = generate_draws(FamilyCase("Dirichlet", {{1e-5, 3e-5}}).make_distribution(), 20000);
  Numbers first_components;
  for (std::size_t i = 0; i < proportions.size(); i += 2) first_components.push_back(proportions[i]);
  check_mean(first_components, 0.25);
}

TEST_CASE("a Dirichlet component whose alpha is zero is a structural zero") {
  const Distribution distribution = FamilyCase("Dirichlet", {{2, 0, 3}}).make_distribution();
  const Numbers x = generate_draws(distribution, 1);
  CHECK(x[1] <= 1e-300);
  const double density =
      evaluate(log_density(distribution, {make_load(IndexList::make_identity(3)), {3}}), make_state(x));
  check_close(density, std::log(12 * x[0] * x[2] * x[2]), 1e-10);
  CHECK(evaluate_scalar(log_density(distribution, make_test_array({0.2, 0.3, 0.5}, 1))) == -kInfinity);
}

}  // namespace
}  // namespace conjux
