// The output of `explain`: a reference interpreter evaluates its formulas, which are compared with the results of
// `run`.
#include <algorithm>
#include <cmath>
#include <map>

#include "runtime/api/conjux.hpp"
#include "runtime/report/formula_text.hpp"
#include "tests/catch.hpp"

namespace conjux {
namespace {

using FormulaKind = Formula::Kind;
using NamedValues = std::map<std::string, std::vector<double>>;

BoundModel bind_model_with_data(const std::string& text, const NamedValues& numbers = {}) {
  std::string declarations;
  DataSources sources;
  for (const auto& [name, values] : numbers) {
    declarations += "data " + name + "\n";
    sources.arrays[name] = {values.size() == 1 ? Shape{} : Shape{values.size()}, values};
  }
  const ParsedModel model = parse_model(declarations + text, "test.cjx");
  return {model, gather_data(model, sources)};
}

const Step& find_step(const Posterior& plan, const std::string& variable) {
  const auto result = std::ranges::find(plan.schedule, std::vector{variable}, &Step::variables);
  REQUIRE(result != plan.schedule.end());
  return *result;
}

// Shares no code with the engine's evaluator.
struct FormulaInterpreter {
  NamedValues numbers;
  std::vector<Formula> definitions;

  double evaluate_with(const std::string& index, double value, const Formula& f) const {
    FormulaInterpreter inner = *this;
    inner.numbers[index] = {value};
    return inner(f);
  }

  [[nodiscard]] double evaluate_name(const Formula& f) const {
    for (const Formula& definition : definitions) {
      const Formula& left = definition.parts[0];
      if (left.text != f.text || left.parts.size() != f.parts.size()) continue;
      const bool is_fixed = !f.parts.empty() && left.parts[0].kind == FormulaKind::Number;
      if (f.parts.empty() || (is_fixed && left.parts[0].number == (*this)(f.parts[0])))
        return (*this)(definition.parts[1]);
      if (left.parts[0].kind == FormulaKind::Name)
        return evaluate_with(left.parts[0].text, (*this)(f.parts[0]), definition.parts[1]);
    }
    return numbers.at(f.text).at(f.parts.empty() ? 0 : static_cast<std::size_t>((*this)(f.parts[0])) - 1);
  }

  [[nodiscard]] double evaluate_reduction(const Formula& f) const {
    const Formula& loop = f.parts[2];
    std::vector<double> terms;
    for (auto i = static_cast<int>((*this)(loop.parts[1].parts[0])); i <= (*this)(loop.parts[1].parts[1]); ++i) {
      terms.push_back(evaluate_with(loop.parts[0].text, i, f.parts[0]));
    }
    return fold_operator(f.text == "sum" ? "+" : f.text, terms);
  }

  static double fold_operator(const std::string& symbol, const std::vector<double>& parts) {
    using BinaryFunction = double (*)(double, double);
    static const std::map<std::string, BinaryFunction> kOperators{
        {"+", [](double a, double b) { return a + b; }},
        {"-", [](double a, double b) { return a - b; }},
        {"*", [](double a, double b) { return a * b; }},
        {"/", [](double a, double b) { return a / b; }},
        {"^", [](double a, double b) { return std::pow(a, b); }},
        {"==", [](double a, double b) { return a == b ? 1.0 : 0; }},
        {"<=", [](double a, double b) { return a <= b ? 1.0 : 0; }},
        {">", [](double a, double b) { return a > b ? 1.0 : 0; }},
        {"max", [](double a, double b) { return std::max(a, b); }},
        {"min", [](double a, double b) { return std::min(a, b); }}};
    double result = parts.at(0);
    for (std::size_t k = 1; k < parts.size(); ++k) result = kOperators.at(symbol)(result, parts[k]);
    return result;
  }

  double operator()(const Formula& f) const {
    if (f.kind == FormulaKind::Number) return f.number;
    if (f.kind == FormulaKind::Name) return evaluate_name(f);
    if (f.kind == FormulaKind::Reduction) return evaluate_reduction(f);
    if (f.text == "length") return static_cast<double>(numbers.at(f.parts[0].text).size());
    if (f.text == "=") return (*this)(f.parts[1]);
    if (f.text == "Normal") {  // Normal(x | mean, var = v)
      const double v = (*this)(f.parts[1]);
      return std::exp(-std::pow((*this)(f.parts[0].parts[0]) - (*this)(f.parts[0].parts[1]), 2) / (2 * v)) /
             std::sqrt(2 * M_PI * v);
    }
    std::vector<double> parts;
    for (const Formula& part : f.parts) parts.push_back((*this)(part));
    if (f.kind == FormulaKind::Negation) return -parts[0];
    return f.text == "sqrt" ? std::sqrt(parts[0]) : fold_operator(f.text, parts);
  }
};

// Compares the `printed` distribution, evaluated at `numbers`, with the `exact` marginal.
void check_distribution(const Formula& printed, const NamedValues& numbers, const Marginal& exact) {
  CAPTURE(to_text(printed));
  FormulaInterpreter interpreter{numbers};
  const bool has_definitions = printed.text == "where";
  if (has_definitions)
    interpreter.definitions = printed.parts[1].text == "," ? printed.parts[1].parts : std::vector{printed.parts[1]};
  const Formula& statement = has_definitions ? printed.parts[0] : printed;
  REQUIRE(statement.text == "~");
  const Formula& distribution = statement.parts[1];
  const NamedDistribution expected = exact.distribution.value_or(NamedDistribution{});
  REQUIRE(distribution.text == expected.family);
  CHECK_FALSE(
      std::ranges::all_of(distribution.parts, [](const Formula& part) { return part.kind == FormulaKind::Number; }));
  for (std::size_t k = 0; k < distribution.parts.size(); ++k) {
    CHECK(std::abs(interpreter(distribution.parts[k]) / expected.parameters[k].second - 1) < 1e-9);
  }
}

Marginal compute_marginal(const BoundModel& model, const std::string& name) {
  const Posterior posterior = model.run({.approach = Approach::Exact, .monitor = {name}});
  return posterior.variables.at(0);
}

const std::string kMixture = R"(
pi ~ Beta(2, 3)
for k in 1:2 {
  mu[k] ~ Normal(3, var = 10)
  sigma2[k] ~ InvChi2(4, 0.25)
}
for i in 1:length(x) {
  I[i] ~ Categorical([pi, 1 - pi])
  x[i] ~ Normal(mu[I[i]], var = sigma2[I[i]])
})";

TEST_CASE("printed full conditionals of a mixture match the exact posteriors when all other variables are observed") {
  const NamedValues all_values{{"x", {1.8, 2.1, 4.2, 4.6, 3.1}},
                               {"I", {1, 1, 2, 2, 2}},
                               {"mu", {2, 4.4}},
                               {"sigma2", {0.3, 0.6}},
                               {"pi", {0.35}}};
  const Posterior plan =
      bind_model_with_data(kMixture, {{"x", all_values.at("x")}}).explain({.approach = Approach::Gibbs});
  const auto condition_on_rest = [&](const std::string& variable) {
    NamedValues rest = all_values;
    rest.erase(variable);
    return bind_model_with_data(kMixture, rest);
  };
  CHECK(to_text(find_step(plan, "pi").formulas.at(0)) ==
        "pi | rest ~ Beta(2 + n[1], 3 + n[2]), where n[k] = Σ_i [I[i] = k]");
  check_distribution(find_step(plan, "pi").formulas.at(0), all_values, compute_marginal(condition_on_rest("pi"), "pi"));
  NamedValues indexed_values = all_values;
  indexed_values["k"] = {2};
  for (const std::string variable : {"mu", "sigma2"}) {
    check_distribution(find_step(plan, variable).formulas.at(0), indexed_values,
                       compute_marginal(condition_on_rest(variable), variable + "[2]"));
  }
  const std::vector<Formula>& weights = find_step(plan, "I").formulas;
  indexed_values["i"] = {5};
  const FormulaInterpreter interpreter{indexed_values, {weights.begin() + 1, weights.end()}};
  CHECK(std::abs(interpreter(weights.at(0)) -
                 compute_marginal(condition_on_rest("I"), "I[5]").probabilities.at(1).second) < 1e-12);
}

TEST_CASE("printed formulas of exact posteriors evaluate to their parameters") {
  const NamedValues xy{{"x", {1, 2.5, 4}}, {"y", {0, 3, 7}}};
  const std::vector<std::pair<std::string, NamedValues>> cases{
      {"t ~ Beta(a, 2); s ~ Binomial(n, t)", {{"a", {1.5}}, {"n", {8}}, {"s", {2}}}},
      {"t ~ Beta(1, 1); x ~ Bernoulli(t)", {{"x", {0, 1, 0, 0}}}},
      {"t ~ Gamma(2, scale = 0.5); y ~ Poisson(t * x)", xy},
      {"t ~ Normal(1, sd = 3); m = 2 + t * x; y ~ Normal(m, sd = 1.5)", xy},
      {"t ~ Normal(0, prec = 1); for j in 2:3 { y[j] ~ Normal(t * y[j - 1], var = x[j]) }", xy},
      {"t ~ Pareto(1, 2); x ~ Uniform(0, t)", {{"x", {2.2, 3.9, 1.4}}}},
      {"t ~ Flat(); x ~ Uniform(t - 1/2, t + 1/2)", {{"x", {1.13, 2.1, 1.38}}}},
      {"t ~ InvChi2(4, 1); mu ~ Normal(5, var = t / 2); x ~ Normal(mu, var = t)", {{"x", {4.1, 5.3, 3.8}}}},
      {"distribution R(s) { support x in [0, inf]; logpdf log(x / s) - x^2 / (2 * s) }\nt ~ InvGamma(3, 2); y ~ R(t)",
       {{"y", {1.2, 0.7}}}}};
  for (const auto& [text, numbers] : cases) {
    CAPTURE(text);
    const BoundModel model = bind_model_with_data(text, numbers);
    check_distribution(find_step(model.explain({}), "t").formulas.at(0), numbers, compute_marginal(model, "t"));
  }
}

void check_derivation(const std::string& text, const Settings& settings,
                      std::initializer_list<std::string_view> expected_lines) {
  const std::string derivation = steps_text(bind_model_with_data(text).explain(settings));
  for (const std::string_view line : expected_lines) {
    CAPTURE(derivation, line);
    CHECK(derivation.find(line) != std::string::npos);
  }
}

TEST_CASE("derivations contain the expected steps") {
  const std::string coin = "data n = 8; data s = 2; p ~ Beta(1, 1); s ~ Binomial(n, p)";
  check_derivation(coin, {},
                   {"∝ Beta(p | 1, 1) * Binomial(s | n, p)", "s * log(p) + (n - s) * log(1 - p) + constant",
                    "Beta(1 + s, 1 + n - s)", "Beta(3, 7)"});
  check_derivation(coin, {.approach = Approach::Laplace},
                   {"s / p - (n - s) / (1 - p) = 0", "Normal(0.25, var = 0.0234375)"});
  check_derivation("data x = [1.13, 2.1, 1.38]; t ~ Flat(); x ~ Uniform(t - 1/2, t + 1/2); estimate t by mean(x)", {},
                   {"max_i(x[i]) - 0.5 ≤ t ≤ min_i(x[i]) + 0.5", "Uniform(1.6, 1.63)", "Var(T) = 1 / (12 * n)"});
  check_derivation("data y = [1, 3, 3]; p ~ Dirichlet([1, 2, 3]); y ~ Categorical(p)", {},
                   {"Dirichlet([1 + n[1], 2 + n[2], 3 + n[3]])", "Dirichlet([2, 2, 5])"});
}

TEST_CASE("derivations of Markov chains and marginalised variables") {
  const std::string chain = R"(data y = [0.1, 2.2, 1.9, 0.3, 2.4]
m[1:2] ~ Normal([0, 2], sd = 1); z[1] ~ Bernoulli(0.5)
for t in 2:5 { z[t] ~ Bernoulli(0.2 + 0.6 * z[t - 1]) }
y ~ Normal(m[z + 1], sd = 1))";
  check_derivation(chain, {.approach = Approach::Gibbs}, {"P(z[1] = k | rest)", "P(z[t] = k | rest)"});
  check_derivation("data z = [1, NA]; data y = [1, 0]; p ~ Beta(2, 2); z ~ Bernoulli(p); y ~ Bernoulli(z * 0.7)",
                   {.approach = Approach::Laplace}, {"∝ Σ_z Beta(p | 2, 2)"});
}

TEST_CASE("infinite interval bounds do not appear in formulas") {
  for (const char* text :
       {"data y = [0, 1, 2]; m ~ Normal(0, sd = 1); z[1:3] ~ Normal(m, sd = 1); y ~ Interval(z, [0, 1])",
        "data y = [1, 2], d = [1, 0]; m ~ Normal(0, sd = 1); y ~ Censored(Logistic(m, 1), upper = if d then inf else "
        "y)"}) {
    const std::string derivation = steps_text(bind_model_with_data(text).explain({.approach = Approach::Gibbs}));
    CAPTURE(derivation);
    CHECK(derivation.find("The factors that involve m") != std::string::npos);
    CHECK(derivation.find("∞") == std::string::npos);
  }
}

TEST_CASE("a printed sum omits missing observations, as the engine does") {
  check_derivation("data y = [1, NA, 4]; t ~ Gamma(1, rate = 1); y ~ Poisson(t)", {},
                   {"Gamma(1 + Σ_i [observed(y[i])] * y[i], rate = 1 + n)", "Gamma(6, rate = 3)"});
}

}  // namespace
}  // namespace conjux
