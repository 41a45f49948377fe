// Every registered family: internal consistency on its examples, and agreement with R and JAGS.
#include <numeric>

#include "lang/error.hpp"
#include "runtime/expr/derivative.hpp"
#include "tests/distributions/cases.hpp"
#include "tests/distributions/reference.hpp"

namespace conjux {
namespace {

std::vector<FamilyCase> get_array_examples() {
  return select_examples([](const Family& f) { return f.rank > 0; });
}

Shape get_value_shape(const Distribution& distribution) {
  return distribution.family->rank > 0 ? distribution.family->shape(distribution.get_arguments()) : Shape{};
}

Numbers extract_element_draws(const Numbers& draws, std::size_t element, std::size_t size) {
  Numbers column;
  for (std::size_t i = element; i < draws.size(); i += size) column.push_back(draws[i]);
  return column;
}

double evaluate_statistic(const Statistic& statistic, double x, double wildcard_power) {
  if (statistic.kind == Statistic::Kind::Power)
    return std::pow(x, std::isnan(statistic.power) ? wildcard_power : statistic.power);
  if (statistic.kind == Statistic::Kind::Log1m) return std::log1p(-x);
  return statistic.kind == Statistic::Kind::Log ? std::log(x) : std::pow(std::log(x), 2);
}

// The coefficients of up to two statistics, from the log density at three points.
std::vector<Array> fit_coefficients(Univariate& u, const std::vector<Statistic>& statistics, double wildcard_power) {
  const auto compute_differences = [&](auto function) {
    const double base = function(u.quantile(0.2));
    return std::array{function(u.quantile(0.55)) - base, function(u.quantile(0.9)) - base};
  };
  const auto compute_statistic_differences = [&](std::size_t k) {
    return compute_differences([&](double x) { return evaluate_statistic(statistics[k], x, wildcard_power); });
  };
  const auto y = compute_differences([&](double x) { return u.log_density(x); });
  if (statistics.empty()) return {};
  if (statistics.size() == 1) return {make_scalar(y[0] / compute_statistic_differences(0)[0])};
  const auto cross = [](auto a, auto b) { return a[0] * b[1] - a[1] * b[0]; };
  return {make_scalar(cross(y, compute_statistic_differences(1)) /
                      cross(compute_statistic_differences(0), compute_statistic_differences(1))),
          make_scalar(cross(compute_statistic_differences(0), y) /
                      cross(compute_statistic_differences(0), compute_statistic_differences(1)))};
}

std::vector<Array> recognise_arguments(const std::string& name, const std::vector<Array>& coefficients,
                                       const Interval& support = {}, double power = 0) {
  return find_family(name)->recognition->arguments({coefficients, support, power});
}

void check_arguments(const std::vector<Array>& actual, const std::vector<Numbers>& expected) {
  REQUIRE(actual.size() == expected.size());
  for (std::size_t k = 0; k < actual.size(); ++k) {
    const Numbers values = evaluate_vector(actual[k].cells, actual[k].size());
    REQUIRE(values.size() == expected[k].size());
    for (std::size_t i = 0; i < values.size(); ++i) check_close(values[i], expected[k][i], 1e-6);
  }
}

// Sets element `i` of a simplex or symmetric matrix if the others determine it. Returns whether it is free.
bool fill_dependent_element(Domain domain, std::size_t i, std::span<double> x) {
  const std::size_t dimension = compute_square_dimension(x.size());
  if (domain == Domain::Real) return true;
  if (domain == Domain::Simplex) {
    if (i + 1 == x.size()) x[i] = 1 - std::accumulate(x.begin(), x.end() - 1, 0.0);
    return i + 1 < x.size();
  }
  if (i / dimension > i % dimension) x[i] = x[i % dimension * dimension + i / dimension];
  if (i / dimension == i % dimension && domain == Domain::Correlation) x[i] = 1;
  return i / dimension < i % dimension || (i / dimension == i % dimension && domain == Domain::PositiveDefinite);
}

// Appends every vector of counts from 0 to `max_count` that sum to `remaining`, concatenated.
void add_compositions(Numbers& compositions, Numbers& prefix, std::size_t size, double remaining, double max_count) {
  if (prefix.size() == size) {
    if (remaining == 0) compositions.insert(compositions.end(), prefix.begin(), prefix.end());
    return;
  }
  for (double count = 0; count <= std::min(remaining, max_count); ++count) {
    prefix.push_back(count);
    add_compositions(compositions, prefix, size, remaining - count, max_count);
    prefix.pop_back();
  }
}

TEST_CASE("the registry finds families and rejects a duplicate name") {
  for (const Family* family : get_all_families()) {
    CAPTURE(family->name);
    CHECK(find_family(family->name) == family);
    CHECK(family->examples.empty() == !family->proper);
  }
  CHECK(find_family("normal") == nullptr);
  CHECK_THROWS_AS(register_family(*find_family("Normal")), Error);
  CHECK_THROWS_AS(register_family({.name = "Empty"}), Error);
  Family gauss = *find_family("Normal");
  gauss.name = "Gauss";
  register_family(gauss);
  CHECK(find_family("Gauss") == get_all_families().back());
}

TEST_CASE("densities and tails agree with R and JAGS") {
  for (const auto& [name, arguments, x, density, tails] : reference::kTestPoints) {
    const FamilyCase example(name, arguments);
    CAPTURE(example.format_label(), x);
    const Distribution distribution = example.make_distribution();
    check_close(evaluate_scalar(log_density(distribution, make_test_array(x, distribution.family->rank))), density,
                1e-9);
    for (std::size_t k = 0; k < tails.size(); ++k) {
      const Tail tail = k == 0 ? Tail::Lower : Tail::Upper;
      check_close(evaluate_scalar(log_cdf(distribution, x[0], tail)), tails[k], 1e-8);
      check_close(example.make_univariate().log_cdf(x[0], tail), tails[k], 1e-8);
    }
  }
}

TEST_CASE("a scalar family's closed forms agree with its density") {
  for (const FamilyCase& example : get_scalar_examples()) {
    CAPTURE(example.format_label());
    const Family density_only = make_density_only_family(*example.family);
    Univariate closed_form = example.make_univariate();
    Univariate numerical = FamilyCase(density_only, example.arguments).make_univariate();
    REQUIRE(closed_form.is_valid());
    check_close(closed_form.compute_total_mass(), 1, 1e-7);
    check_close(closed_form.compute_mean(), numerical.compute_mean(), 1e-6);
    check_close(closed_form.compute_variance(), numerical.compute_variance(), 1e-6);
    check_close(closed_form.compute_mode(), numerical.compute_mode(), 1e-4);
    for (const double p : {1e-6, 0.01, 0.41, 0.93, 0.9999}) {
      CAPTURE(p);
      const double x = closed_form.quantile(p);
      check_close(numerical.quantile(p), x, 1e-5);
      for (const Tail tail : {Tail::Lower, Tail::Upper})
        check_close(closed_form.log_cdf(x, tail), numerical.log_cdf(x, tail), 1e-5);
      if (example.family->is_discrete()) {
        CHECK(closed_form.log_cdf(x) >= std::log(p) - 1e-9);
        CHECK(closed_form.log_cdf(x - 1) < std::log(p));
      } else {
        check_close(closed_form.log_cdf(x), std::log(p), 1e-8);
      }
    }
  }
}

TEST_CASE("a scalar family's draws follow its CDF, untruncated and truncated") {
  for (const FamilyCase& example : get_scalar_examples()) {
    CAPTURE(example.format_label());
    Univariate untruncated = example.make_univariate();
    Distribution distribution = example.make_distribution();
    check_draws(generate_draws(distribution, distribution.family->draw ? 20000 : 2000), untruncated);
    for (const auto& [from, to] : {std::pair(0.0, 0.03), std::pair(0.3, 0.8), std::pair(0.995, 1.0)}) {
      CAPTURE(from, to);
      const double lower = from == 0 ? -kInfinity : untruncated.quantile(from);
      const double upper = to == 1 ? kInfinity : untruncated.quantile(to);
      distribution.truncation = Interval{lower, upper};
      Univariate truncated = example.make_univariate(lower, upper);
      check_draws(generate_draws(distribution, distribution.family->draw_between ? 10000 : 600), truncated);
      const double x = truncated.quantile(0.6);
      check_close(evaluate_scalar(log_cdf(distribution, x, Tail::Lower)), truncated.log_cdf(x), 1e-6);
      check_close(evaluate_scalar(log_density(distribution, make_scalar(x))), truncated.log_density(x), 1e-6);
    }
  }
}

TEST_CASE("the density of an array family is normalised") {
  for (const FamilyCase& example : get_array_examples()) {
    CAPTURE(example.format_label());
    const Distribution distribution = example.make_distribution();
    const Shape shape = get_value_shape(distribution);
    const std::size_t size = get_shape_size(shape);
    const auto compute_densities = [&](const Numbers& elements) {
      const std::size_t row_count = elements.size() / size;
      return evaluate_vector(
          exp(replace_nan_with_log_zero(log_density(distribution, {make_constant(elements), shape, row_count}))),
          row_count);
    };
    if (distribution.family->is_discrete()) {
      Numbers compositions;
      Numbers prefix;
      add_compositions(compositions, prefix, size,
                       evaluate_scalar(distribution.family->total(distribution.get_arguments())),
                       evaluate_scalar(compute_support(distribution).upper));
      const Numbers terms = compute_densities(compositions);
      check_close(std::accumulate(terms.begin(), terms.end(), 0.0), 1, 1e-12);
      continue;
    }
    // By importance sampling, from independent Laplace distributions.
    const Numbers mean = evaluate_vector(distribution.family->mean(distribution.get_arguments()), size);
    const Numbers sd = evaluate_vector(sqrt(distribution.family->variance(distribution.get_arguments())), size);
    Random random(2, 0);
    Numbers weights(40000, 1);
    Numbers elements(weights.size() * size);
    for (std::size_t element = 0; element < elements.size(); ++element) {
      const std::size_t i = element % size;
      if (!fill_dependent_element(distribution.family->domain, i, std::span(elements).subspan(element - i, size)))
        continue;
      const double distance = random.exponential();
      elements[element] = mean[i] + (random.uniform() < 0.5 ? -sd[i] : sd[i]) * distance;
      weights[element / size] *= 2 * sd[i] * std::exp(distance);
    }
    const Numbers density_values = compute_densities(elements);
    std::transform(weights.begin(), weights.end(), density_values.begin(), weights.begin(), std::multiplies<>());
    check_mean(weights, 1);
  }
}

TEST_CASE("an array family's draws have its moments and its marginals") {
  for (const FamilyCase& example : get_array_examples()) {
    const Distribution distribution = example.make_distribution();
    const Family& family = *distribution.family;
    const std::size_t size = get_shape_size(get_value_shape(distribution));
    const Numbers draws = generate_draws(distribution, 20000);
    const std::vector<std::span<const double>> views(example.arguments.begin(), example.arguments.end());
    for (std::size_t i = 0; i < size && family.mean; ++i) {
      CAPTURE(example.format_label(), i);
      Numbers column = extract_element_draws(draws, i, size);
      if (const auto marginal = family.marginal ? family.marginal({views}, i) : std::nullopt) {
        Univariate expected(*find_family(marginal->family));
        expected.set_arguments(marginal->arguments);
        check_draws(column, expected);
      }
      const double mean = evaluate_vector(family.mean(distribution.get_arguments()), size)[i];
      check_mean(column, mean);
      for (double& x : column) x = (x - mean) * (x - mean);
      check_mean(column, evaluate_vector(family.variance(distribution.get_arguments()), size)[i]);
    }
  }
}

// The mean of p(x | other arguments) / p(x) is one only if the draws have the joint density p.
TEST_CASE("an array family's draws have its joint density") {
  constexpr std::size_t kRowCount = 20000;
  for (const FamilyCase& example : get_array_examples()) {
    const Distribution distribution = example.make_distribution();
    const Array x{make_constant(generate_draws(distribution, kRowCount)), get_value_shape(distribution), kRowCount};
    for (std::size_t k = 0; k < example.arguments.size(); ++k) {
      CAPTURE(example.format_label(), k);
      const Constraint constraint = distribution.family->parameters[k].constraint;
      if (constraint == Constraint::Count) continue;
      FamilyCase other = example;
      Numbers& changed = other.arguments[k];
      changed[0] += 0.05;
      if (constraint == Constraint::Simplex) changed[1] -= 0.05;
      if (constraint == Constraint::PositiveDefinite)
        changed[1] = changed[compute_square_dimension(changed.size())] *= 0.9;
      check_mean(
          evaluate_vector(exp(log_density(other.make_distribution(), x) - log_density(distribution, x)), kRowCount), 1);
    }
  }
}

TEST_CASE("gradients match finite differences") {
  for (const FamilyCase& example : select_examples([](const Family&) { return true; })) {
    Distribution distribution = example.make_distribution();
    Array x = make_test_array(distribution.family->rank > 0 ? generate_draws(distribution, 1)
                                                            : Numbers{example.make_univariate().quantile(0.37)},
                              distribution.family->rank);
    Numbers values;
    std::vector<std::size_t> transposed_indices;  // a matrix must stay symmetric, so perturb elements in pairs
    const auto make_variable = [&](Array& a) {
      const std::size_t first = values.size();
      const std::size_t dimension = compute_square_dimension(a.size());
      for (std::size_t i = 0; i < a.size(); ++i) {
        values.push_back(a.cells.at(i));
        transposed_indices.push_back(first + (a.shape.size() == 2 ? i % dimension * dimension + i / dimension : i));
      }
      a.cells = make_load(IndexList::make_strided(first, a.size()));
    };
    if (!distribution.family->is_discrete()) make_variable(x);
    for (std::size_t k = 0; k < distribution.arguments.size(); ++k) {
      const Constraint constraint = distribution.family->parameters[k].constraint;
      if (constraint != Constraint::Count && constraint != Constraint::Integer)
        make_variable(distribution.arguments[k]);
    }
    if (values.empty()) continue;
    const IndexList elements = IndexList::make_identity(values.size());
    State state(values.size());
    std::vector<Expr> functions{log_density(distribution, x)};
    if (distribution.family->log_cdf)
      functions.insert(functions.end(),
                       {log_cdf(distribution, x.cells, Tail::Lower), log_cdf(distribution, x.cells, Tail::Upper)});
    for (std::size_t f = 0; f < functions.size(); ++f) {
      store_elements(values, elements, state);
      if (evaluate(functions[f], state) == -kInfinity) continue;  // the upper tail of the largest count
      const Numbers gradients = evaluate({make_gradient(functions[f], elements), values.size()}, state);
      for (std::size_t i = 0; i < values.size(); ++i) {
        CAPTURE(example.format_label(), f, i);
        const double step = 1e-6 * (std::abs(values[i]) + 1e-3);
        const auto evaluate_shifted = [&](double shift) {
          store_elements(values, elements, state);
          state[i] = state[transposed_indices[i]] = values[i] + shift;
          return evaluate(functions[f], state);
        };
        check_close(gradients[i] + (transposed_indices[i] == i ? 0 : gradients[transposed_indices[i]]),
                    (evaluate_shifted(step) - evaluate_shifted(-step)) / (2 * step), 1e-4);
      }
    }
  }
}

TEST_CASE("parameterisations round-trip and match their definitions") {
  for (const FamilyCase& example : select_examples([](const Family&) { return true; })) {
    for (std::size_t k = 0; k < example.arguments.size(); ++k) {
      for (const Parameterisation& parameterisation : example.family->parameters[k].parameterisations) {
        CAPTURE(example.format_label(), parameterisation.name);
        Distribution distribution = example.make_distribution();
        distribution.parameterisations.resize(k + 1);
        distribution.parameterisations[k] = &parameterisation;
        distribution.arguments[k] = get_user_arguments(distribution)[k].second;
        CHECK(satisfies_constraint(parameterisation.constraint,
                                   evaluate_vector(distribution.arguments[k].cells, distribution.arguments[k].size())));
        distribution.arguments[k] = parameterisation.to_standard(distribution.get_arguments());
        check_arguments(distribution.arguments, example.arguments);
      }
    }
  }
  const auto convert_argument = [](const FamilyCase& example, std::size_t k, std::size_t parameterisation_index = 0) {
    return evaluate_scalar(example.family->parameters[k]
                               .parameterisations[parameterisation_index]
                               .from_standard(example.make_distribution().get_arguments())
                               .cells);
  };
  CHECK(convert_argument({"Normal", {{0}, {0.25}}}, 1) == Approx(2));
  CHECK(convert_argument({"Normal", {{0}, {0.25}}}, 1, 1) == Approx(4));
  CHECK(convert_argument({"Weibull", {{3}, {-std::log(8)}}}, 1) == Approx(2));
  CHECK(convert_argument({"Weibull", {{3}, {-std::log(8)}}}, 1, 1) == Approx(0.125));
  CHECK(convert_argument({"NegBinomial", {{3}, {0.2}}}, 1) == Approx(12));
  CHECK(convert_argument({"Binomial", {{3}, {0.2}}}, 1) == Approx(-std::log(4)));
}

TEST_CASE("location and scale standardise a family") {
  for (const FamilyCase& example : select_examples([](const Family& f) { return bool(f.location_and_scale); })) {
    CAPTURE(example.format_label());
    const auto standardise_quantile = [](const FamilyCase& c) {
      const auto [location, scale] = c.family->location_and_scale(c.make_distribution().get_arguments());
      return evaluate_scalar((c.make_univariate().quantile(0.8) - location) / scale);
    };
    FamilyCase other = example;
    other.arguments.back()[0] *= 3;
    check_close(standardise_quantile(other), standardise_quantile(example), 1e-8);
  }
}

TEST_CASE("recognition recovers the arguments from the terms of the density") {
  for (const FamilyCase& example : select_examples([](const Family& f) { return f.recognition && f.rank == 0; })) {
    CAPTURE(example.format_label());
    Univariate u = example.make_univariate();
    const double wildcard_power = example.arguments.back()[0];
    const auto coefficients = fit_coefficients(u, example.family->recognition->statistics, wildcard_power);
    check_arguments(recognise_arguments(example.family->name, coefficients, {u.get_lower_bound(), u.get_upper_bound()},
                                        wildcard_power),
                    example.arguments);
  }
  check_arguments(recognise_arguments("Dirichlet", {make_test_array({1, -1, 0.5}, 1), make_test_array({3, 3, 3}, 1)}),
                  {{2, 0, 1.5}});
  const Array asymmetric = make_test_array({-1, -0.6, 0, -0.25}, 2);
  check_arguments(recognise_arguments("Wishart", {asymmetric, make_scalar(1)}), {{5}, {2, 0.6, 0.6, 0.5}});
  check_arguments(recognise_arguments("InvWishart", {asymmetric, make_scalar(-4)}), {{5}, {2, 0.6, 0.6, 0.5}});
}

TEST_CASE("recognition gives an invalid argument where the family does not match") {
  const std::vector terms{make_scalar(-1), make_scalar(2)};
  CHECK(std::isnan(evaluate_scalar(recognise_arguments("Gamma", terms, {-5, 5})[0].cells)));
  CHECK(std::isnan(evaluate_scalar(recognise_arguments("Beta", terms, {0, 100})[1].cells)));
  CHECK(std::isnan(
      evaluate_scalar(recognise_arguments("GenGamma", {make_scalar(1), make_scalar(2)}, {.lower = 0}, 0.5)[1].cells)));
  CHECK(
      recognise_arguments("Gamma", terms, {.lower = max(0, make_load(IndexList::make_single(0)))})[0].cells.equals(3));
}

TEST_CASE("sizes that do not match are errors") {
  for (const FamilyCase& mismatched :
       {FamilyCase("MvNormal", {{0, 0, 0}, {1, 0, 0, 1}}), FamilyCase("MvStudentT", {{4}, {0}, {1, 0, 0, 1}}),
        FamilyCase("NormalMixture", {{0.5, 0.5}, {0, 1}, {1, 1, 1}})}) {
    CHECK_THROWS_AS(mismatched.family->requirements(mismatched.make_distribution().get_arguments()), Error);
  }
  CHECK_THROWS_AS(get_value_shape(FamilyCase("LKJ", {{2.5}, {1}}).make_distribution()), Error);
}

TEST_CASE("an observable function allows its own value and no other") {
  const auto compute_value = [](const FamilyCase& c) {
    return evaluate_scalar(c.family->determined(c.make_distribution().get_arguments()));
  };
  for (const Family* family : get_all_families()) {
    if (!family->determined) continue;
    for (const auto& arguments : family->examples) {
      const FamilyCase example(*family, arguments);
      for (const double shift : {-10.0, -1.0, 0.0, 0.001, 1.0}) {
        CAPTURE(example.format_label(), shift);
        bool is_allowed = true;
        for (const Requirement& r :
             make_value_requirements(example.make_distribution(), make_scalar(compute_value(example) + shift))) {
          is_allowed = is_allowed && evaluate_scalar((r.strict ? less : less_equal)(r.low.cells, r.high.cells)) == 1;
        }
        CHECK(is_allowed == (shift == 0));
      }
    }
  }
  CHECK(compute_value({"Round", {{2.5}, {0}}}) == 2);
  CHECK(compute_value({"Round", {{-3.5}, {0}}}) == -4);
  CHECK(compute_value({"Round", {{135}, {-1}}}) == 140);
  CHECK(compute_value({"Round", {{0.125}, {2}}}) == 0.12);
  CHECK(compute_value({"Interval", {{1}, {0, 1, 2}}}) == 1);
}

}  // namespace
}  // namespace conjux
