// What Univariate computes from a density alone, on shapes for which naive quadrature fails.
#include <numbers>

#include "runtime/expr/derivative.hpp"
#include "tests/distributions/cases.hpp"

namespace conjux {
namespace {

using std::numbers::pi;

// The family has no arguments, so quadrature gets no hints about the location of the mass.
Family make_custom_family(double lower, double upper, Expr (*density)(const Expr&), Domain domain = Domain::Real) {
  return {.name = "Defined",
          .domain = domain,
          .support = [=](Arguments) { return Interval{lower, upper}; },
          .log_density = [=](const Array& x, Arguments) { return density(x.cells); }};
}

TEST_CASE("a narrow mode far from zero") {
  const Family family =
      make_custom_family(-kInfinity, kInfinity, [](const Expr& x) { return -0.5 * square((x - 1.234e9) / 0.01); });
  Univariate u(family);
  CHECK(u.compute_total_mass() == Approx(0.01 * std::sqrt(2 * pi)).epsilon(1e-4));
  CHECK(u.compute_mean() - 1.234e9 == Approx(0).margin(1e-5));
  CHECK(u.compute_mode() - 1.234e9 == Approx(0).margin(1e-5));
  CHECK(u.compute_variance() == Approx(1e-4).epsilon(1e-4));
  CHECK(u.quantile(0.975) - 1.234e9 == Approx(0.0195996).margin(1e-5));
}

TEST_CASE("very small and very large scales") {
  const Family family = make_density_only_family(*find_family("Exponential"));
  for (const double rate : {1e-40, 1e40}) {
    Univariate u = FamilyCase(family, {{rate}}).make_univariate();
    check_close(u.compute_total_mass(), 1, 1e-9);
    check_close(u.compute_mean() * rate, 1, 1e-9);
    check_close(u.quantile(0.5) * rate, std::log(2), 1e-9);
    CHECK(u.compute_mode() == 0);
  }
}

TEST_CASE("heavy tails have the moments that exist and no others") {
  const Family family = make_density_only_family(*find_family("Pareto"));
  for (const double shape : {0.02, 1.0, 1.02, 2.0, 2.02}) {
    CAPTURE(shape);
    Univariate u = FamilyCase(family, {{1}, {shape}}).make_univariate();
    check_close(u.compute_total_mass(), 1, 1e-8);
    check_close(u.compute_mean(), shape > 1 ? shape / (shape - 1) : kNaN, 1e-7);
    check_close(u.compute_variance(), shape > 2 ? shape / (std::pow(shape - 1, 2) * (shape - 2)) : kNaN, 1e-7);
    check_close(u.log_cdf(1e20, Tail::Upper), -shape * std::log(1e20), 1e-8);
  }
}

TEST_CASE("poles at the bounds of the support") {
  const Family beta = make_density_only_family(*find_family("Beta"));
  Univariate u = FamilyCase(beta, {{0.01}, {0.05}}).make_univariate();
  check_close(u.compute_total_mass(), 1, 1e-6);
  check_close(u.compute_mean(), 1.0 / 6, 1e-6);
  CHECK(std::isnan(u.compute_mode()));
  CHECK(FamilyCase("Gamma", {{0.001}, {0.001}}).make_univariate().quantile(0.025) == 0);
  const Family shifted = make_custom_family(5, 6, [](const Expr& x) { return -0.5 * log(x - 5); });
  check_close(Univariate(shifted).compute_total_mass(), 2, 1e-8);
  check_close(Univariate(shifted).quantile(0.1), 5.01, 1e-8);
}

TEST_CASE("a density that cannot be normalised is detected") {
  for (const Family& family :
       {make_custom_family(0, 1, [](const Expr& x) { return -log(x); }),
        make_custom_family(1, kInfinity, [](const Expr& x) { return -log(x); }),
        make_custom_family(
            1, kInfinity, [](const Expr& x) { return -log(x); }, Domain::Integer),
        make_custom_family(0, kInfinity, [](const Expr& x) { return x; }), *find_family("Flat")}) {
    Univariate u(family);
    CHECK(u.compute_total_mass() == kInfinity);
    CHECK(std::isnan(u.compute_mean()));
    CHECK(std::isnan(u.quantile(0.5)));
  }
}

TEST_CASE("non-differentiable points, discontinuities and a support that is wider than the mass") {
  const Family triangle =
      make_custom_family(-kInfinity, kInfinity, [](const Expr& x) { return log(1 - abs(x - 0.3)); });
  check_close(Univariate(triangle).compute_total_mass(), 1, 1e-8);
  check_close(Univariate(triangle).compute_variance(), 1.0 / 6, 1e-8);
  const Family steps = make_custom_family(0, 1, [](const Expr& x) { return log(1 + less(x, 0.37)); });
  check_close(Univariate(steps).compute_total_mass(), 1.37, 1e-8);
  CHECK(std::isnan(Univariate(steps).compute_mode()));
}

TEST_CASE("long sums") {
  const Family zeta = make_custom_family(1, kInfinity, [](const Expr& k) { return -2 * log(k); }, Domain::Integer);
  check_close(Univariate(zeta).compute_total_mass(), pi * pi / 6, 1e-8);
  CHECK(std::isnan(Univariate(zeta).compute_mean()));
  const Family poisson = make_density_only_family(*find_family("Poisson"));
  Univariate u = FamilyCase(poisson, {{1e8}}).make_univariate();
  check_close(u.compute_variance(), 1e8, 1e-5);
  CHECK(u.quantile(0.5) == 1e8);
  const Family even = make_custom_family(
      0, kInfinity, [](const Expr& k) { return log(equal(k, 2 * floor(0.5 * k))) - k * std::log(2); }, Domain::Integer);
  check_close(Univariate(even).compute_total_mass(), 4.0 / 3, 1e-10);
}

TEST_CASE("a normal truncated 40 standard deviations out") {
  const double excess = 1 / 40.0 - 2 / std::pow(40, 3) + 10 / std::pow(40, 5) - 74 / std::pow(40, 7);  // Mills's ratio
  const Family density_only = make_density_only_family(*find_family("Normal"));
  for (const Family* family : {find_family("Normal"), &density_only}) {
    Univariate above = FamilyCase(*family, {{0}, {1}}).make_univariate(40);
    Univariate below = FamilyCase(*family, {{0}, {1}}).make_univariate(-kInfinity, -40);
    CHECK(above.is_valid());
    check_close(above.compute_mean() - 40, excess, 1e-9);
    check_close(above.log_density(40), std::log(40 + excess), 1e-9);
    check_close(below.quantile(0.1), -above.quantile(0.9), 1e-12);
    CHECK(above.compute_mode() == 40);
  }
}

TEST_CASE("a truncation too narrow for the difference of two tails") {
  Univariate u = FamilyCase("Normal", {{0}, {1}}).make_univariate(1e-13, 3e-13);
  check_close(u.quantile(0.25) * 1e13, 1.5, 1e-8);
  check_close(u.log_density(2e-13), -std::log(2e-13), 1e-8);
}

TEST_CASE("invalid arguments and empty intervals") {
  CHECK_FALSE(FamilyCase("Gamma", {{-1}, {1}}).make_univariate().is_valid());
  CHECK_FALSE(FamilyCase("Uniform", {{1}, {1}}).make_univariate().is_valid());
  CHECK_FALSE(FamilyCase("Beta", {{2}, {2}}).make_univariate(2, 3).is_valid());
  CHECK_FALSE(FamilyCase("Poisson", {{0}}).make_univariate(1).is_valid());
  CHECK_FALSE(FamilyCase("Poisson", {{2}}).make_univariate(1.2, 1.8).is_valid());
  CHECK_FALSE(FamilyCase("Flat", {}).make_univariate(0).is_valid());
  CHECK(FamilyCase("Flat", {}).make_univariate(0, 2).is_valid());
  CHECK_FALSE(FamilyCase("Gamma", {{2}, {1}}).make_univariate(-3).is_truncated());
  CHECK(std::isnan(FamilyCase("Gamma", {{-1}, {1}}).make_univariate().quantile(0.5)));
}

TEST_CASE("degenerate distributions") {
  for (const auto& [example, expected] : {std::pair(FamilyCase("Poisson", {{0}}), 0),
                                          {FamilyCase("Binomial", {{4}, {1}}), 4},
                                          {FamilyCase("Binomial", {{0}, {0.3}}), 0},
                                          {FamilyCase("Geometric", {{1}}), 0},
                                          {FamilyCase("Categorical", {{0, 1, 0}}), 2},
                                          {FamilyCase("BetaBinomial", {{0}, {1}, {2}}), 0}}) {
    CAPTURE(example.format_label());
    Univariate u = example.make_univariate();
    CHECK(u.quantile(0.01) == expected);
    CHECK(u.quantile(0.99) == expected);
    CHECK(u.compute_mode() == expected);
    CHECK(u.compute_variance() == 0);
    CHECK(generate_draws(example.make_distribution(), 50) == Numbers(50, expected));
  }
}

TEST_CASE("a discrete CDF is correct at the bounds of the support") {
  const Family density_only = make_density_only_family(*find_family("Binomial"));
  Univariate u = FamilyCase(density_only, {{3}, {0.5}}).make_univariate();
  check_close(u.log_cdf(0), std::log(1.0 / 8), 1e-12);
  check_close(u.log_cdf(2.5, Tail::Upper), std::log(1.0 / 8), 1e-12);
  Univariate single = FamilyCase(density_only, {{3}, {0.5}}).make_univariate(1, 1);
  check_close(single.log_density(1), 0, 1e-12);
  CHECK(single.compute_mean() == 1);
}

TEST_CASE("numerical results serve as expressions, row by row, with derivatives") {
  const Family family = make_density_only_family(*find_family("Exponential"));
  State state(2);
  state[0] = 2;
  state[1] = 0.5;
  const Distribution distribution{&family, {make_scalar(make_load(IndexList::make_identity(2)))}};
  const Expr log_survival = log_cdf(distribution, make_constant({3, 1}), Tail::Upper);
  const Numbers values = evaluate({log_survival, 2}, state);
  const Numbers gradients = evaluate({make_gradient(sum_rows(log_survival, 2), IndexList::make_identity(2)), 2}, state);
  const Numbers medians = evaluate({numerical_quantile(distribution, 0.5), 2}, state);
  check_close(values[0], -6, 1e-9);
  check_close(values[1], -0.5, 1e-9);
  check_close(gradients[0], -3, 1e-5);
  check_close(medians[1], 2 * std::log(2), 1e-9);
}

TEST_CASE("a censored value has the probability of its tail") {
  Distribution distribution = FamilyCase("Poisson", {{2}}).make_distribution();
  distribution.censoring = Interval{0, 2};
  const Numbers actual = evaluate_vector(exp(log_density(distribution, make_scalar(make_constant({0, 1, 2, 7})))), 4);
  const double zero_probability = std::exp(-2);
  CHECK_THAT(actual, Catch::Matchers::Approx(Numbers{zero_probability, 2 * zero_probability, 1 - 3 * zero_probability,
                                                     1 - 3 * zero_probability}));
}

}  // namespace
}  // namespace conjux
