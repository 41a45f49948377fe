// The syntax trees of the two grammars, imports, and the limits.
#include "lang/parse.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "lang/bugs_translations.hpp"
#include "lang/error.hpp"
#include "tests/catch.hpp"
#include "tests/temporary_directory.hpp"

using namespace conjux;
using syntax::Kind;

namespace {

// Fully parenthesised prefix notation.
std::string format_tree(const syntax::Expression& tree) {
  std::string text = tree.keyword.empty() ? "" : tree.keyword + "=";
  switch (tree.kind) {
    case Kind::Number:
      return text + fmt::format("{}", tree.number);
    case Kind::Name:
      return text + tree.name;
    case Kind::String:
      return text + '"' + tree.name + '"';
    case Kind::All:
      return text + "_";
    case Kind::Call:
      text += "(" + tree.name;
      break;
    case Kind::Index:
      text += "(index";
      break;
    case Kind::Range:
      text += "(:";
      break;
    case Kind::List:
      text += "(list";
      break;
    case Kind::If:
      text += "(if";
      break;
  }
  for (const auto& child : tree.children) text += " " + format_tree(child);
  return text + ")";
}

std::string format_tree(const syntax::Program& program) {
  std::string text;
  for (const auto& statement : program.statements) {
    for (const auto& loop : statement.loops)
      text += fmt::format("for {} {} ", loop->variable, format_tree(loop->values));
    text += fmt::format("{} {} {};", format_tree(statement.target), statement.is_stochastic ? '~' : '=',
                        format_tree(statement.value));
  }
  return text;
}

syntax::Program parse_native_model(const std::string& text) { return parse_program({"m.cjx", text}); }
syntax::Program parse_bugs_model(const std::string& text) { return parse_program({"m.bug", "model {" + text + "}"}); }

std::string repeat_text(const std::string& text, int count) {
  std::string result;
  for (int i = 0; i < count; ++i) result += text;
  return result;
}

bool is_rejected(const Source& source, const std::string& cause) {
  try {
    parse_program(source);
  } catch (const Error& error) {
    return error.get_cause().find(cause) != std::string::npos;
  }
  return false;
}

using StringPairs = std::vector<std::pair<std::string, std::string>>;

}  // namespace

TEST_CASE("native expressions follow mathematical precedence") {
  for (const auto& [text, tree] : StringPairs{
           {"1:n-1", "(: 1 (- n 1))"},
           {"-2^2", "(neg (^ 2 2))"},
           {"2^-1*3", "(* (^ 2 -1) 3)"},
           {"2^3^2", "(^ 2 (^ 3 2))"},
           {"a - b - +c", "(- (- a b) c)"},
           {"a / b * c % d @ e", "(@ (% (* (/ a b) c) d) e)"},
           {"not a < b and c or d", "(or (and (not (< a b)) c) d)"},
           {"(a < b) == c", "(== (< a b) c)"},
           {"notes + order + iffy + NAs", "(+ (+ (+ notes order) iffy) NAs)"},
           {"σ² × −1e−3\u00A0≤ μ₁", "(<= (* σ² -0.001) μ₁)"},
           {"[1., .5, NA, inf, []]", "(list 1 0.5 nan inf (list))"},
           {"X[i, :] + X[, 2:3][1]", "(+ (index X i _) (index (index X _ (: 2 3)) 1))"},
           {"`log dose`[\"St. Louis\"]", "(index log dose \"St. Louis\")"},
           {"f(a == b, sd = (s), g())", "(f (== a b) sd=s (g))"},
           {"f(a, # note\r\n b\r\n + c) *\r\n d", "(* (f a (+ b c)) d)"},
           {"if a then 1\n else if b\n then 2 else 3 + 4", "(if a 1 (if b 2 (+ 3 4)))"},
       }) {
    CHECK(format_tree(parse_native_model("y = " + text)) == "y = " + tree + ";");
  }
}

TEST_CASE("statements keep their loops and their text") {
  const auto program = parse_native_model(
      "for i in 1:n\n{ for c in levels(f) { a[i, c] ∼ D() }; b[i] = (x + 1) * (2) # why\n}\ndata = 1");
  CHECK(format_tree(program) ==
        "for i (: 1 n) for c (levels f) (index a i c) ~ (D);for i (: 1 n) (index b i) = (* (+ x 1) 2);data = 1;");
  CHECK(program.statements[0].loops[0] == program.statements[1].loops[0]);
  CHECK(program.statements[1].span.get_text() == "b[i] = (x + 1) * (2)");
  CHECK(program.statements[1].value.children[0].span.get_text() == "(x + 1)");
}

TEST_CASE("declarations") {
  const auto program = parse_native_model(R"(data x, n = 8,
      y
    estimate theta[1] by mean(x)
    function f(a, b) = a * b
    distribution D(p, cuts[]) {
      require p > 0, p < 1
      support k in 0:inf; logpdf k * log(p)
      cdf 1 - p
      random uniform()
    })");
  REQUIRE(program.data.size() == 3);
  CHECK_FALSE(program.data[0].value);
  CHECK(format_tree(program.data[1].value.value_or(syntax::Expression{})) == "8");
  CHECK(format_tree(program.estimates.at(0).target) == "(index theta 1)");
  CHECK(format_tree(program.estimates.at(0).statistic) == "(mean x)");
  CHECK(program.functions.at(0).parameters == std::vector<std::string>{"a", "b"});
  CHECK(format_tree(program.functions.at(0).body) == "(* a b)");
  const auto& family = program.distributions.at(0);
  CHECK(family.ranks == std::vector{0, 1});
  CHECK(family.requirements.size() == 2);
  CHECK(family.is_discrete);
  CHECK(family.variable + format_tree(family.lower) + format_tree(family.upper) == "k0inf");
  CHECK(format_tree(family.log_density) == "(* k (log p))");
  CHECK(format_tree(family.cdf.value_or(syntax::Expression{})) == "(- 1 p)");
  CHECK(format_tree(family.random.value_or(syntax::Expression{})) == "(uniform)");
}

TEST_CASE("imports") {
  TemporaryDirectory directory;
  directory.write_file("library/base.cjx", "function base(x) = x");
  directory.write_file("parts/a.cjx", "import \"base\"; import \"b.cjx\"; function a(x) = x");
  directory.write_file("parts/b.cjx", "import \"../library/base.cjx\"; function b(x) = x");
  const std::string model = (directory.get_path() / "m.cjx").string();
  const std::vector library{directory.get_path() / "library"};
  const auto program = parse_program({model, "import \"parts/a\"\nimport \"base\""}, library);
  CHECK(program.functions.size() == 3);
  CHECK(program.sources.size() == 4);

  directory.write_file("ping.cjx", "import \"pong\"");
  directory.write_file("pong.cjx", "import \"ping\"");
  CHECK(is_rejected({model, "import \"ping\""}, "cycle"));
  directory.write_file("other.cjx", "y = 1");
  CHECK(is_rejected({model, "import \"other\""}, "may contain only"));
  CHECK(is_rejected({model, "import \"library/base\"; function base(x) = 2"}, "twice"));
}

TEST_CASE("BUGS lowers to the tree of the equivalent native model") {
  for (const auto& [bugs_text, native_text] : StringPairs{
           {"for (i in 1:N) { y[i] ~ dnorm(mu.0, pow(s, -2)) }", "for i in 1:N { y[i] ~ Normal(mu.0, prec = s^-2) }"},
           {"for (i in 1:max(c(1, n)) + 1) { y[i] = 0; }", "for i in (1:max(concat(1, n))) + 1 { y[i] = 0 }"},
           {"logit(p[step(i)]) <- a\n + b log(m) <- a", "p[i >= 0] = inv_logit(a + b); m = exp(a)"},
           {"y ~ dbin(p, n) T(1, ) T <- t(t)", "y ~ Truncated(Binomial(n, p), lower = 1); T = transpose(t)"},
           {"y ~ dexp(r) I(, phi(u)) I[1] ~ dflat() T(,)",
            "y ~ Restricted(Exponential(rate = r), upper = Phi(u)); I[1] ~ Flat()"},
           {"y ~ dnegbin(q, r) /* a */ # b\n", "y ~ NegBinomial(r, p = q)"},
           {"y ~ dt(k, mu, tau)", "y ~ StudentT(tau, k, 1 / sqrt(mu))"},
           {"y ~ dnt(m, t, k)", "y ~ NoncentralT(k, m * sqrt(t), 1 / sqrt(t))"},
           {"y[] ~ dmulti(p[i, ], n)", "y[:] ~ Multinomial(n, normalise(p[i, :]))"},
           {"y ~ dsum(a, b, c) z ~ sum(a, b)", "y ~ Sum(a + b + c); z ~ Sum(sum(a, b))"},
           {"y <- dnorm(a, 0, t) + pgamma(a, 1, 2)",
            "y = exp(logpdf(Normal(0, prec = t), a)) + cdf(Gamma(1, rate = 2), a)"},
           {"y <- qpar(u, a, c) * logdensity.pois(k, m)", "y = quantile(Pareto(c, a), u) * logpdf(Poisson(m), k)"},
           {"y <- ifelse(!a && b || equals(c, 1), -2^2, 2**3)",
            "y = if not a and b or equals(c, 1) then -2^2 else 2^3"},
           {"y <- dround(x, 1)", "y = round_to(x, 1)"},
           {"y <- a * B %*% C", "y = a * (B @ C)"},
       }) {
    CHECK(format_tree(parse_bugs_model(bugs_text)) == format_tree(parse_native_model(native_text)));
  }
}

TEST_CASE("a BUGS file has declarations, a data block and the user's spans") {
  const auto program =
      parse_program({"m.txt", "var x[N, 2], a;\ndata { N <- length(y) }\nmodel { a ~ dt(0, tau, 4) T(0,) }"});
  CHECK(program.dialect == syntax::Dialect::Bugs);
  REQUIRE(program.shapes.size() == 2);
  CHECK(program.shapes[0].extents.size() == 2);
  CHECK(program.data_block.size() == 1);
  REQUIRE(program.statements.size() == 1);
  CHECK(program.statements[0].span.get_text() == "a ~ dt(0, tau, 4) T(0,)");
  const auto& student = program.statements[0].value.children[0];
  CHECK(student.span.get_text() == "dt(0, tau, 4)");
  CHECK(student.children[0].span.get_text() == "4");
  CHECK(parse_program({"m.txt", "# model {\nmy_model = 1"}).dialect == syntax::Dialect::Native);
}

TEST_CASE("every BUGS translation uses all its parameters") {
  for (const bool is_stochastic : {false, true}) {
    for (const auto& translation : is_stochastic ? grammar::get_bugs_distributions() : grammar::get_bugs_functions()) {
      std::vector<std::string> arguments(
          translation.parameters.empty() ? 0 : std::ranges::count(translation.parameters, ',') + 1);
      for (std::size_t i = 0; i < arguments.size(); ++i) arguments[i] = fmt::format("argument{}", i);
      const std::string call =
          fmt::format("y {} {}({})", is_stochastic ? "~" : "<-",
                      translation.names.substr(0, translation.names.find(' ')), fmt::join(arguments, ","));
      INFO(call);
      const std::string tree = format_tree(parse_bugs_model(call));
      for (const auto& argument : arguments) CHECK(tree.find(argument) != std::string::npos);
    }
  }
}

TEST_CASE("limits are exact") {
  const auto make_nested_brackets = [](int n) { return "y = " + repeat_text("(", n) + "1" + repeat_text(")", n); };
  CHECK(format_tree(parse_native_model(make_nested_brackets(200))) == "y = 1;");
  CHECK(is_rejected({"m.cjx", make_nested_brackets(201)}, "nested"));
  CHECK(is_rejected({"m.bug", "model {" + make_nested_brackets(200'000) + "}"}, "nested"));
  CHECK(is_rejected({"m.cjx", "y = " + repeat_text("if a then 1 else ", 201) + "2"}, "nested"));

  CHECK(parse_bugs_model("y <- a" + repeat_text(" + a", 4999)).statements.size() == 1);
  for (const std::string suffix : {" + a", "^a", "[1]"})
    CHECK(is_rejected({"m.cjx", "y = a" + repeat_text(suffix, 5000)}, "deep"));
  CHECK(is_rejected({"m.cjx", "y = " + repeat_text("-", 200'000) + "a"}, "deep"));

  const auto make_nested_loops = [](int n) { return repeat_text("for i in 1:2 {", n) + "y = 1" + repeat_text("}", n); };
  CHECK(parse_native_model(make_nested_loops(32)).statements.at(0).loops.size() == 32);
  CHECK(is_rejected({"m.cjx", make_nested_loops(33)}, "loops are nested"));

  // Each dnt copies its precision.
  CHECK(is_rejected({"m.bug", "model { y <- " + repeat_text("dnt(0, 0, ", 100) + "1" + repeat_text(", 3)", 100) + "}"},
                    "nested"));
}
