// Formulas, terminal text and JSON.
#include <cmath>
#include <nlohmann/json.hpp>

#include "runtime/report/explain.hpp"
#include "runtime/report/formula_text.hpp"
#include "runtime/report/json.hpp"
#include "runtime/report/layout.hpp"
#include "runtime/report/numbers.hpp"
#include "runtime/report/progress.hpp"
#include "runtime/report/terminal.hpp"
#include "runtime/report/text_plots.hpp"
#include "tests/catch.hpp"

namespace conjux {
namespace {

using Kind = Formula::Kind;

Formula make_name(const char* text, std::vector<Formula> indices = {}) {
  return {Kind::Name, text, 0, std::move(indices)};
}
Formula make_number(double value) { return {Kind::Number, "", value, {}}; }
Formula make_infix(const Formula& left, const char* token, const Formula& right) {
  return {Kind::Infix, token, 0, {left, right}};
}
Formula make_negation(const Formula& operand) { return {Kind::Negation, "", 0, {operand}}; }
Formula make_sum(const Formula& term) { return {Kind::Reduction, "sum", 0, {term, make_name("i")}}; }

void check_contains(const std::string& text, std::initializer_list<const char*> substrings) {
  for (const char* substring : substrings) {
    INFO(substring << " in\n" << text);
    CHECK(text.find(substring) != std::string::npos);
  }
}

// Beta(3, 7), with one estimator, one approximation and two intervals.
Posterior make_example_posterior() {
  DensityCurve curve{0, 1, {}};
  for (int i = 0; i <= 100; ++i) curve.density.push_back(252 * std::pow(i / 100.0, 2) * std::pow(1 - i / 100.0, 6));
  const Formula posterior{Kind::Call, "Beta", 0, {make_number(3), make_number(7)}};
  Posterior result;
  result.variables.push_back({"theta",
                              0.3,
                              0.13817,
                              0.25,
                              0.07485,
                              0.28624,
                              0.60009,
                              NamedDistribution{"Beta", {{"a", 3}, {"b", 7}}},
                              {},
                              {},
                              curve});
  result.log_evidence = -2.19722;
  result.schedule.push_back({{"theta"},
                             "conjugate",
                             "Beta",
                             "Its terms are 100% Beta.",
                             {"Not a_b:\n  x ~ y\n  ^"},
                             {"mu"},
                             {make_infix(make_name("theta"), "~", posterior)},
                             {{"Collect terms in θ & co", make_name("theta")}}});
  result.estimators.push_back({.target = "theta",
                               .statistic = "mean(x)",
                               .value = 1.53667,
                               .bias = 0,
                               .variance = 1.0 / 36,
                               .has_zero_likelihood = true});
  result.approximations.push_back({"theta", curve, {{Method::Laplace, 0.25, 0.15309, 0.125, 0.0512}}});
  result.support_intervals = {{"theta", "x[1]", 0.63, 1.63}, {"theta", "x[2]", 1.6, HUGE_VAL}};
  result.notes = {"A note."};
  result.warnings = {"A warning."};
  return result;
}

TEST_CASE("a formula is printed with minimal brackets") {
  const Formula a = make_name("a");
  const Formula b = make_name("b");
  const Formula c = make_name("c");
  for (const auto& [formula, text] : std::initializer_list<std::pair<Formula, std::string>>{
           {make_infix(a, "-", make_infix(b, "+", c)), "a - (b + c)"},
           {make_infix(make_infix(a, "-", b), "+", c), "a - b + c"},
           {make_infix(a, "+", make_infix(make_negation(b), "+", c)), "a - b + c"},
           {make_infix(a, "+", make_negation(make_infix(b, "+", c))), "a - (b + c)"},
           {make_infix(a, "-", make_infix(make_number(-2), "*", c)), "a - (-2 * c)"},
           {make_infix(a, "/", make_infix(b, "*", c)), "a / (b * c)"},
           {make_infix(a, "*", make_infix(b, "/", c)), "a * b / c"},
           {make_infix(make_infix(a, "+", b), "*", make_negation(c)), "(a + b) * (-c)"},
           {make_infix(make_infix(a, "^", b), "^", c), "(a^b)^c"},
           {make_infix(a, "^", make_infix(b, "-", c)), "a^(b - c)"},
           {make_infix(make_number(-2), "^", a), "(-2)^a"},
           {make_negation(make_infix(a, "^", b)), "-a^b"},
           {make_negation(make_negation(a)), "-(-a)"},
           {make_infix(make_sum(make_infix(a, "-", b)), "/", c), "(Σ_i (a - b)) / c"},
           {make_infix(make_infix(c, "*", make_sum(a)), "*", b), "(c * Σ_i a) * b"},
           {make_infix(a, "=", make_infix(b, "==", c)), "a = (b = c)"},
           {make_infix(make_infix(a, "or", b), "and", make_infix(b, "<=", c)), "(a or b) and b ≤ c"},
           {make_infix(make_infix(a, "|", make_infix(b, ",", c)), "~", make_name("S", {a, b})), "a | b, c ~ S[a,b]"},
           {make_number(1e9 + 0.5), "1000000000.5"},
       }) {
    CHECK(to_text(formula) == text);
  }
}

TEST_CASE("LaTeX and MathML") {
  const Formula formula = make_infix(make_infix(make_name("alpha1"), "+", make_name("tau.b_c")), "/",
                                     make_infix(make_name("σ2", {make_name("k")}), "^", make_number(2)));
  CHECK(to_latex(formula) == R"(\frac{\alpha_{1} + \textit{tau.b\_c}}{\left(\sigma_{k}^{2}\right)^{2}})");
  CHECK(to_latex(make_infix(make_infix(make_number(2), "*", make_name("pi")), "*", make_number(3e-7))) ==
        R"(2 \, \pi \cdot 3 \times 10^{-7})");
  CHECK(to_latex(make_infix(make_infix(make_name("a"), "/", make_name("b")), "^", make_negation(make_name("c")))) ==
        R"(\left(\frac{a}{b}\right)^{-c})");
  CHECK(escape_latex(R"(\x{$#})") == R"(\textbackslash{}x\{\$\#\})");
  CHECK(to_mathml(make_infix(make_name("mu", {make_name("<b>")}), "<", make_number(1))) ==
        "<math display=\"block\"><mrow><msub><mi>μ</mi><mrow><mi>&lt;b&gt;</mi></mrow></msub>"
        "<mo>&lt;</mo><mn>1</mn></mrow></math>");
}

TEST_CASE("LaTeX lets long formulas break, and declares the characters that it has no font for") {
  const std::string letters(90, 'w');
  const std::string typeset = "\\textit{" + letters + "}";
  CHECK(to_latex(make_negation(make_infix(make_name(letters.c_str()), "+", make_name("b")))) ==
        "-\\Bigl(" + typeset + " + b\\Bigr)");
  CHECK(to_latex(make_infix(make_name(letters.c_str()), "/", make_name("b"))) ==
        "\\Bigl(" + typeset + R"(\Bigr) \Big/ \, \left(b\right))");
  const std::string document = make_latex_document(escape_latex("größe 身 ħ θ"));
  check_contains(document, {R"(\DeclareUnicodeCharacter{8EAB})", R"(\DeclareUnicodeCharacter{0127})", "größe 身"});
  for (const char* supported_code : {"{00F6}", "{03B8}"}) CHECK(document.find(supported_code) == std::string::npos);
}

TEST_CASE("numbers are rounded to the precision of their scale") {
  CHECK(format_at_scale(1e9 + 0.12345, 0.05) == "1000000000.1235");
  CHECK(format_at_scale(-0.0001, 1) == "0.00");
  CHECK(format_at_scale(1234.56, 150) == "1235");
  CHECK(format_at_scale(3.21987e-12, 1e-13) == "3.220e-12");
  CHECK(format_at_scale(4.5678e20, 2e19) == "4.568e+20");
  CHECK(format_at_scale(2.5, 0) == "2.5");
  CHECK(format_at_scale(kUndefined, 1) == "-");
}

TEST_CASE("table columns align with wide and control characters") {
  CHECK(format_text_table({{"", Align::Left, {"μ", "東京\x1b"}},
                           {"mean", Align::DecimalPoint, {"12.5", "0.125"}},
                           {"unused", Align::DecimalPoint, {"", ""}}}) ==
        "         mean\n"
        "μ      12.5\n"
        "東京    0.125\n");
  CHECK(format_paragraph("Note: ", std::string(90, 'a') + " bbbbb c\n ^") ==
        "Note: " + std::string(90, 'a') + "\n      bbbbb c\n       ^\n");
  CHECK(format_sparkline({.probabilities = {{1, 0.2}, {3, 0.8}}}) == "▂ █");
  CHECK(format_sparkline({.curve = {0, 1, {1, 1}}}) == repeat_text("█", 16));
  CHECK(compute_display_width(format_sparkline({.curve = {0, 1, {HUGE_VAL, 2, 1}}})) == 16);
  CHECK(format_progress_line("warm-up", 0.5, std::chrono::seconds(67))
            .ends_with("█" + repeat_text("░", 15) + "  50%  1:07"));
}

TEST_CASE("the text of a run") {
  Posterior posterior = make_example_posterior();
  const std::string text = run_text(posterior);
  check_contains(text, {"exact posterior", "Beta(a = 3, b = 7)", "theta  0.300  0.138  0.250  0.075  0.286  0.600",
                        "Log marginal likelihood: -2.1972", "mean(x): 1.537", "variance 0.02778",
                        "rule this estimate out", "0.1250", "5.1%", "░", "•", "→", "▲", "Note: A note."});
  CHECK(text.find("R-hat") == std::string::npos);
  CHECK(text.find("A warning") == std::string::npos);
  CHECK(format_warnings(posterior) == "warning: A warning.\n");

  posterior.method = Method::Mcmc;
  posterior.variables[0].sampling = {0.00123, 4000.4, kUndefined, 1.0014};
  posterior.dic = {10, 2.5};
  check_contains(run_text(posterior), {"0.0012      4000         -  1.001", "DIC: 12.5"});

  posterior.variables[0] = {.name = "k", .mean = 8e9, .sd = 6e10, .q2_5 = 15, .q50 = 19965, .q97_5 = 6e10};
  check_contains(run_text(posterior), {" 15 ", " 19965 "});
}

TEST_CASE("the text of a plan") {
  check_contains(explain_text(make_example_posterior()),
                 {"1. theta: conjugate, Beta", "theta ~ Beta(3, 7)", "independent of mu", "       x ~ y\n       ^"});
  check_contains(steps_text(make_example_posterior()), {"Collect terms in θ & co\n       theta\n"});
  check_contains(format_steps_latex(make_example_posterior()),
                 {R"(\ensuremath{\theta} \& co)", R"(\step{\theta})", R"(\end{document})"});
}

TEST_CASE("JSON") {
  using nlohmann::json;
  Posterior posterior = make_example_posterior();
  posterior.variables.push_back({.name = "I[\"\xFF]",
                                 .sd = HUGE_VAL,
                                 .sampling = SamplingError{.mcse = 0.1 + 0.2},
                                 .probabilities = {{1, 0.25}, {2, 0.75}}});
  const json run = json::parse(run_json(posterior));
  CHECK(run["method"] == "exact");
  CHECK(run["variables"][0] ==
        json::parse(R"({"name": "theta", "mean": 0.3, "sd": 0.13817, "mode": 0.25, "q2.5": 0.07485,
      "q50": 0.28624, "q97.5": 0.60009, "distribution": {"family": "Beta", "parameters": {"a": 3, "b": 7}}})"));
  const json& sampled = run["variables"][1];
  CHECK((sampled.at("mean").is_null() && sampled.at("sd").is_null() && sampled.at("rhat").is_null()));
  CHECK(sampled["mcse"] == 0.1 + 0.2);
  CHECK(sampled["probabilities"] == json::parse(R"({"1": 0.25, "2": 0.75})"));
  CHECK(run["schedule"][0]["variables"] == json::array({"theta"}));
  CHECK(run["schedule"][0]["formulas"][0] == "theta ~ Beta(3, 7)");
  CHECK(run["estimators"][0]["variance"] == 1.0 / 36);
  CHECK(run["approximations"][0]["method"] == "laplace");
  CHECK(json::parse(run_json({}))["warnings"] == json::array());
  CHECK(json::parse(format_explain_json(posterior))["schedule"][0]["derivation"][0]["formula"] == "theta");
}

}  // namespace
}  // namespace conjux
