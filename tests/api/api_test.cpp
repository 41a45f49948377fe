// The public interface: assembling data, and running models from memory.
#include <cmath>

#include "runtime/api/conjux.hpp"
#include "tests/catch.hpp"
#include "tests/temporary_directory.hpp"

using namespace conjux;

namespace {

using Numbers = std::vector<double>;

const char* const kCoin = "data n = 8, s\np ~ Beta(1, 1)\ns ~ Binomial(n, p)\n";

void check_rejected(const ParsedModel& model, const DataSources& sources,
                    std::initializer_list<std::string> expected_parts) {
  std::string message;
  try {
    gather_data(model, sources);
  } catch (const Error& error) {
    message = error.what();
  }
  for (const std::string& part : expected_parts) {
    INFO(message << "\nshould contain: " << part);
    CHECK(message.find(part) != std::string::npos);
  }
}

}  // namespace

TEST_CASE("only the names that the model uses are read", "[data]") {
  TemporaryDirectory directory;
  const Data data = gather_data(parse_model(kCoin), {.files = {directory.write_file("d.csv", "s,junk\n2,4O\n3,5\n")}});
  REQUIRE(data.arrays.size() == 1);
  CHECK(data.arrays.at("s").values == Numbers{2, 3});
  CHECK(data.warnings.empty());
}

TEST_CASE("mistakes in data sources are errors", "[data]") {
  TemporaryDirectory directory;
  const ParsedModel model = parse_model(kCoin, "coin.cjx");
  const auto file_with_two = directory.write_file("two.json", R"({"s": 2})");
  const auto file_with_three = directory.write_file("three.json", R"({"s": 3})");
  check_rejected(model, {.files = {directory.write_file("p.csv", "s,p\n2,0.5\n")}}, {"coin.cjx:2:1", "'data p'"});
  check_rejected(model, {.settings = {"p=0.5"}}, {"coin.cjx:2:1", "'data p'"});
  check_rejected(model, {.settings = {"N=3"}}, {"'N'", "Did you mean 'n'?"});
  check_rejected(model, {.files = {directory.write_file("other.csv", "a,b\n1,2\n")}},
                 {"supplies nothing", "a, b", "n, s"});
  check_rejected(model, {.files = {file_with_two, file_with_three}}, {"coin.cjx:1:13", "two.json", "three.json"});
  check_rejected(model, {.settings = {"s=1", "s=2"}}, {"different values"});
  check_rejected(model, {.arrays = {{"s", {.values = {1, 2}}}}}, {"2 values", "shape"});
  check_rejected(model, {.arrays = {{"s", {.values = {3}, .levels = {"a"}}}}}, {"code of a level"});
  check_rejected(parse_model("y ~ Poisson(1)", "m.cjx"), {.files = {directory.write_file("y.csv", "y\n1\n")}},
                 {"m.cjx:1:1", "'data y'"});

  CHECK(gather_data(model, {.files = {file_with_two, file_with_three}, .settings = {"s=4"}}).arrays.at("s").values ==
        Numbers{4});
  const auto file_with_missing = directory.write_file("gap.json", R"({"s": [1, null]})");
  CHECK(gather_data(model, {.files = {file_with_missing, directory.write_file("gap.R", "s <- c(1, NA)")}})
            .arrays.size() == 1);
}

TEST_CASE("a header in another letter case has the lowest priority", "[data]") {
  TemporaryDirectory directory;
  const ParsedModel model = parse_model(kCoin);
  const auto table = directory.write_file("d.csv", "S,P\n2,0.5\n");
  const Data data = gather_data(model, {.files = {table}});
  CHECK(data.arrays.size() == 1);
  CHECK(data.warnings.empty());

  const auto upper_case_file = directory.write_file("n.csv", "s,N\n2,20\n");
  CHECK(gather_data(model, {.files = {upper_case_file}}).warnings.size() == 1);
  const Data both = gather_data(model, {.files = {upper_case_file, directory.write_file("n.json", R"({"n": 9})")}});
  CHECK(both.arrays.at("n").values == Numbers{9});
  CHECK(both.warnings.empty());

  const ParsedModel bugs = parse_model("model { a ~ dnorm(0, 1)\n logit(p) <- a\n s ~ dbin(p, 8) }");
  CHECK_FALSE(gather_data(bugs, {.files = {table}}).arrays.contains("p"));
}

TEST_CASE("a BUGS model accepts data for every name that it references, except loop variables", "[data]") {
  TemporaryDirectory directory;
  const ParsedModel model =
      parse_model("var y[M];\ndata { k <- 2 * h }\nmodel { for (i in 1:N) { y[i] ~ dpois(k * t[i]) } }");
  const auto file = directory.write_file("d.json", R"({"M": 1, "N": 1, "h": 1, "t": [1], "y": [1], "i": 5, "z": 0})");
  std::string names;
  for (const auto& entry : gather_data(model, {.files = {file}}).arrays) names += entry.first;
  CHECK(names == "MNhty");
}

TEST_CASE("initial values are read for stochastic variables", "[data]") {
  TemporaryDirectory directory;
  const Inits inits = read_inits(parse_model(kCoin),
                                 directory.write_file("i.R", "p <- 0.4\nq <- 1\n.RNG.name <- \"x\"\n.RNG.seed <- 7\n"));
  CHECK(inits.arrays.size() == 1);
  CHECK(inits.seed == 7U);
  REQUIRE(inits.warnings.size() == 1);
  CHECK(inits.warnings[0].ends_with("ignored: q"));
}

TEST_CASE("a model runs on data from memory") {
  const ParsedModel model = parse_model(kCoin);
  const BoundModel bound_model(model, gather_data(model, {.arrays = {{"s", {.values = {2}}}}}));
  const Posterior posterior = bound_model.run({});
  CHECK(posterior.variables.at(0).mean == Approx(0.3));  // Beta(3, 7)
  CHECK(posterior.log_evidence == Approx(-std::log(9.0)));
  CHECK(bound_model.explain({}).schedule.at(0).family == "Beta");
  CHECK_NOTHROW(bound_model.check());
  CHECK_THROWS_AS(bound_model.run({.chains = 0}), Error);
  CHECK_THROWS_AS(bound_model.run({.only_chain = 5, .draws = 10}), Error);
}

TEST_CASE("a data block supplies data to the model") {
  const ParsedModel model = parse_model("data { s <- sum(y) }\nmodel { p ~ dbeta(1, 1)\n s ~ dbin(p, 8) }");
  const Posterior posterior = BoundModel(model, gather_data(model, {.settings = {"y=[1,0,1]"}})).run({});
  CHECK(posterior.variables.at(0).mean == Approx(0.3));
}

TEST_CASE("a random data block reports its seed") {
  const ParsedModel model = parse_model("data { z ~ dnorm(0, 1) }\nmodel { m ~ dnorm(0, 1)\n z ~ dnorm(m, 1) }");
  CHECK(BoundModel(model, {}, 77).run({}).notes.at(0).ends_with("--seed 77."));
}

TEST_CASE("observed text requires a categorical distribution") {
  const auto run_model = [](const std::string& text) {
    const ParsedModel model = parse_model(text);
    return BoundModel(model, gather_data(model, {.settings = {R"(y=["3 kg","12 kg","3 kg"])"}})).run({});
  };
  for (const char* text :
       {"data y; m ~ Normal(0, sd = 1); y ~ Normal(m, sd = 1)", "data y; p ~ Beta(1, 1); y ~ Binomial(5, p)",
        "model { m ~ dexp(1)\n for (i in 1:3) { y[i] ~ dpois(m) T(1, ) } }"}) {
    CHECK_THROWS_AS(run_model(text), Error);
  }
  CHECK_THROWS_AS(BoundModel(parse_model(R"(data y = ["a", "b"]; m ~ Flat(); y ~ Poisson(exp(m)))"), {}), Error);
  const Posterior posterior = run_model("data y; p ~ Dirichlet([1, 1]); y ~ Categorical(p)");
  CHECK(posterior.variables.at(0).mean == Approx(0.4));  // Dirichlet(2, 3)
  CHECK(posterior.notes.at(0) == "The categories of y are numbered 1 = 12 kg, 2 = 3 kg.");
}

TEST_CASE("a file with no statements has no posterior") {
  const BoundModel empty(parse_model("# nothing\n"), {});
  CHECK_THROWS_AS(empty.run({}), Error);
  CHECK_THROWS_AS(empty.check(), Error);
  const BoundModel definitions(parse_model("function twice(x) = 2 * x"), {});
  CHECK_THROWS_AS(definitions.run({}), Error);
  CHECK_NOTHROW(definitions.check());
}

TEST_CASE("simulation ignores the observed values") {
  const ParsedModel model = parse_model(kCoin);
  const Posterior prior = simulate_prior(model, gather_data(model, {.settings = {"s=0"}}), {.monitor = {"s"}});
  CHECK(prior.variables.at(0).mean == Approx(4).margin(0.2));  // uniform on 0..8, so the standard error is 0.04
}
