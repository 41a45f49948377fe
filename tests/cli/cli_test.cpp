// End-to-end tests of the conjux program.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "tests/catch.hpp"
#include "tests/cli/shell.hpp"

namespace {

using Json = nlohmann::json;

struct ModelFixture : Shell {
  ModelFixture() {
    write_file("coin.cjx", "data n = 8, s\np ~ Beta(1, 1)\ns ~ Binomial(n, p)\n");
    write_file("coin.json", R"({"s": 2})");
    // No closed form, so it is sampled.
    write_file("robust.cjx",
               "data y = [1.2, 0.4, 2.9, 1.7]\nmu ~ Normal(0, sd = 5)\ns ~ HalfNormal(2)\ny ~ Logistic(mu, s)\n");
    write_file("grid.bug",
               "model {\n for (i in 1:2) { for (j in 1:2) { m[i, j] ~ dnorm(10 * i + j, 100) } }\n"
               " p ~ dbeta(1, 1)\n s ~ dbin(p, 8)\n}\n");
  }

  Json run_for_json(const std::string& arguments) {
    return Json::parse(expect_exit(0, arguments + " --json").standard_output);
  }

  double read_second_field(const std::string& file, std::size_t line) {
    const std::string text = read_lines(file).at(line);
    return std::stod(text.substr(text.find(' ')));
  }
};

double get_first_mean(const Json& result) { return result.at("variables").at(0).at("mean"); }

}  // namespace

TEST_CASE_METHOD(ModelFixture, "a usage error exits with status 2") {
  expect_exit(2, "", "simulate");
  expect_exit(2, "rnu coin.cjx", "Did you mean 'run'?");
  expect_exit(2, "run", "MODEL");
  expect_exit(2, "run coin.cjx --chians 2", "Did you mean '--chains'?");
  expect_exit(2, "run coin.cjx robust.cjx", "robust.cjx");
  expect_exit(2, "run coin.cjx --method fast", "gibbs");
  for (const std::string option :
       {"--chains 0", "--draws=-5", "--draws 1.5", "--thin 0", "--threads x", "--seed 1e30", "--budget nan", "--set s",
        "--monitor a,,b", "--monitor 'a[1'", "--chain 2", "--array-order diagonal", "--output a --output b"}) {
    expect_exit(2, "run coin.cjx " + option, option.substr(0, option.find_first_of(" =")));
  }
  expect_exit(2, "run coin.cjx --chain 3 --chains 2 --draws 10", "--chain");
  expect_exit(2, "run coin.cjx --chains 1 --inits a --inits b", "--inits");
  expect_exit(2, "run coin.cjx --json --output -", "standard output");
  expect_exit(2, "run x.cmd --draws 10", "--draws");
}

TEST_CASE_METHOD(ModelFixture, "--help and --version exit with status 0") {
  CHECK(expect_exit(0, "--version").standard_output.starts_with("conjux 0."));
  CHECK(expect_exit(0, "--help").standard_output.find("summarize") != std::string::npos);
  CHECK(expect_exit(0, "run --help").standard_output.find("--stan-csv") != std::string::npos);
}

TEST_CASE_METHOD(ModelFixture, "invalid input exits with status 1 and reports its location") {
  write_file("bad.cjx", "p ~ Beta(1, 1)\nq ~ ~\n");
  expect_exit(1, "run bad.cjx", "bad.cjx:2:");
  expect_exit(1, "check bad.cjx --json", "bad.cjx:2:");
  expect_exit(1, "run absent.cjx", "absent.cjx");
  expect_exit(1, "run coin.cjx", "coin.cjx:1:");
  expect_exit(1, "run coin.cjx --set s=2 --set p=0.5", "coin.cjx:2:1");
  expect_exit(1, "run coin.cjx --set s=2 --monitor nothing", "nothing");
  expect_exit(1, "run coin.cjx --set s=2 >/dev/full", "standard output");
}

TEST_CASE_METHOD(ModelFixture, "a model that exceeds a limit is rejected with its location") {
  const std::string nested = std::string(200'000, '(') + "1" + std::string(200'000, ')');
  std::string exponential_functions;
  for (int k = 1; k < 60; ++k) exponential_functions += fmt::format("function f{0}(x) = f{1}(f{1}(x)); ", k, k - 1);
  for (const std::string& text : std::vector<std::string>{
           "x = " + nested, "model { x <- " + nested + " }", "for i in 1:1e12 { x[i] ~ Beta(1, 1) }",
           "model { for (i in 1:1e12) { x[i] ~ dbeta(1, 1) } }", "x[4000000000] ~ Beta(1, 1)",
           "model { x[4000000000] ~ dbeta(1, 1) }",
           exponential_functions + "function f0(x) = sin(x); a ~ Beta(1, 1); b = f59(a)"}) {
    const std::string name = text.starts_with("model") ? "huge.bug" : "huge.cjx";
    write_file(name, text);
    expect_exit(1, "run " + name, name + ":1:", "ulimit -t 20;");
  }
}

TEST_CASE_METHOD(ModelFixture, "every command has text and JSON output") {
  CHECK(get_first_mean(run_for_json("run --data coin.json coin.cjx")) == Approx(0.3));
  CHECK(get_first_mean(run_for_json("run coin.cjx --data coin.json --set n=16 --set s=4")) == Approx(5.0 / 18));
  CHECK(run_for_json("explain coin.cjx --set s=2").at("method") == "exact");
  CHECK(run_for_json("check coin.cjx --set s=2").at("ok") == true);
  CHECK(get_first_mean(run_for_json("simulate coin.cjx --set s=2 --monitor p --seed 1")) == Approx(0.5).margin(0.025));
  CHECK(expect_exit(0, "run coin.cjx --set s=2").standard_output.find("Beta(a = 3, b = 7)") != std::string::npos);
  CHECK(expect_exit(0, "explain coin.cjx --set s=2 --latex").standard_output.find("\\begin{document}") !=
        std::string::npos);
  CHECK(expect_exit(0, "simulate coin.cjx --set s=2").standard_output.find("posterior") == std::string::npos);
}

TEST_CASE_METHOD(ModelFixture, "a data reader's warning is printed") {
  write_file("capital.csv", "s,N\n2,8\n");
  const ProcessResult result = expect_exit(0, "check coin.cjx --data capital.csv --json", "letter case");
  CHECK(Json::parse(result.standard_output).at("warnings").size() == 1);
}

TEST_CASE_METHOD(ModelFixture, "--monitor splits outside brackets") {
  const Json variables = run_for_json("run grid.bug --set s=2 --seed 1 --monitor 'm[1,2], p'").at("variables");
  REQUIRE(variables.size() == 2);
  CHECK(std::ranges::any_of(variables, [](const Json& variable) { return variable.at("name") == "m[1,2]"; }));
}

TEST_CASE_METHOD(ModelFixture, "too few draws are printed, with status 3") {
  CHECK(expect_exit(3, "run robust.cjx --draws 10 --seed 1", "convergence diagnostics failed")
            .standard_output.find("mu") != std::string::npos);
}

TEST_CASE_METHOD(ModelFixture, "an exact posterior writes chains times draws, in every format") {
  expect_exit(0, "run coin.cjx --set s=2 --chains 2 --draws 50 --output d.csv --coda c --stan-csv s");
  CHECK(read_lines("d.csv").at(0) == ".chain,.iteration,.draw,p");
  CHECK(read_lines("d.csv").size() == 101);
  CHECK(read_file("cindex.txt") == "p 1 50\n");
  CHECK(read_lines("cchain2.txt").size() == 50);
  CHECK(has_file("s-2.csv"));
  CHECK(expect_exit(0, "run coin.cjx --set s=2 --draws 5 --output -", "Beta").standard_output.starts_with(".chain,"));
}

TEST_CASE_METHOD(ModelFixture, "the draws depend only on the seed") {
  const std::string command_line = "run robust.cjx --draws 3000 --seed 7 ";
  const Json single_run = run_for_json(command_line + "--threads 1 --output one.csv");
  CHECK(run_for_json(command_line + "--threads 3 --output three.csv") == single_run);
  CHECK((read_file("one.csv") == read_file("three.csv")));

  const auto read_sorted_lines = [&](const std::string& name) {
    std::vector<std::string> rows = read_lines(name);
    std::ranges::sort(rows);
    return rows;
  };
  CHECK(expect_exit(0, command_line + "--no-summary --output streamed.csv").standard_output.empty());
  CHECK((read_sorted_lines("streamed.csv") == read_sorted_lines("one.csv")));

  for (const std::string k : {"1", "2", "3", "4"})
    expect_exit(0, command_line + "--no-summary --chain " + k + " --output " + k);
  const Json merged = run_for_json("summarize 3 1 4 2 --output merged.csv");
  CHECK(merged.at("variables") == single_run.at("variables"));
  CHECK(merged.at("seed").is_null());  // the files do not record it
  CHECK((read_file("merged.csv") == read_file("one.csv")));
}

TEST_CASE_METHOD(ModelFixture, "without --seed runs differ, and each reports its seed") {
  const std::string command_line = "run robust.cjx --draws 10 --no-summary --output ";
  const Json first = run_for_json(command_line + "a.csv");
  run_for_json(command_line + "b.csv");
  run_for_json(command_line + "c.csv --seed " + first.at("seed").dump());
  CHECK(read_file("a.csv") != read_file("b.csv"));
  CHECK(read_file("a.csv") == read_file("c.csv"));
  expect_exit(0, "run coin.cjx --set s=2 --no-summary --output d.csv", "--seed");
}

// The index and the iteration numbers are those that JAGS 4.3.1 writes for these commands.
TEST_CASE_METHOD(ModelFixture, "a script writes JAGS's files") {
  write_file("in/d.R", "s <- 2\n");
  write_file("in/start.R", "p <- 0.5\n.RNG.seed <- 3\n");
  write_file("s.cmd",
             "load glm\nmodel in grid.bug\ncd in\ndata in d.R\ncompile, nchains(2)\nparameters in start.R\ninitialize\n"
             "update 100\nmonitor p, thin(3)\nmonitor m, type(mean)\nupdate 5\nmonitor m, thin(2)\nupdate 6\ncd ..\n"
             "coda *, stem(out)\ncoda p\nexit\nmodel in absent.bug\n");
  expect_exit(0, "script s.cmd --no-summary");
  CHECK(read_file("outindex.txt") == "p 1 4\nm[1,1] 5 7\nm[2,1] 8 10\nm[1,2] 11 13\nm[2,2] 14 16\n");
  std::vector<int> iterations;
  for (const std::string& line : read_lines("outchain2.txt")) iterations.push_back(std::stoi(line));
  CHECK(iterations == std::vector{101, 104, 107, 110, 106, 108, 110, 106, 108, 110, 106, 108, 110, 106, 108, 110});
  CHECK(read_second_field("outchain1.txt", 7) == Approx(21).margin(0.5));
  CHECK(read_second_field("outtable2.txt", 2) == Approx(12).margin(0.2));
  CHECK(read_file("CODAindex.txt") == "p 1 4\n");
  CHECK(read_file("outchain1.txt").starts_with(read_file("CODAchain1.txt")));

  const std::string first = read_file("outchain1.txt");
  expect_exit(0, "run s.cmd --no-summary");
  CHECK(read_file("outchain1.txt") == first);
}

TEST_CASE_METHOD(ModelFixture, "a script error reports its line") {
  const std::string preamble = "model in grid.bug\ndata in coin.json\ncompile\n";
  for (const std::string last_command : {"coda *", "parameters in x.R, chain(2)", "monitor p, type(odd)"}) {
    write_file("s.cmd", preamble + last_command);
    expect_exit(1, "script s.cmd", "s.cmd:4:1");
  }
  write_file("s.cmd", preamble + "monitor m[3,1]\nupdate 10\ncoda *");
  expect_exit(1, "script s.cmd --no-summary", "s.cmd:4:1");
  write_file("s.cmd", "update 10");
  expect_exit(1, "script s.cmd", "s.cmd:1:1");
  write_file("s.cmd", "run s.cmd");
  expect_exit(1, "script s.cmd", "maximum nesting depth");
  CHECK_FALSE(has_file("CODAindex.txt"));
}

TEST_CASE_METHOD(ModelFixture, "--report does not change the estimates") {
  const std::string run = "run robust.cjx --seed 3";
  CHECK(run_for_json(run + " --report page.html").at("variables") == run_for_json(run).at("variables"));
  CHECK(read_file("page.html").ends_with("</html>\n"));
  expect_exit(1, run + " --report failed.html --monitor sigma", "sigma");
  CHECK_FALSE(has_file("failed.html"));
  expect_exit(2, run + " --report page.html --no-summary", "--no-summary");
}

TEST_CASE_METHOD(ModelFixture, "posterior predictive draws are written with the parameter draws") {
  write_file("line.cjx", "data x = [1, 2], y = [1, 3]\nb ~ Normal(0, sd = 1)\ny ~ Normal(b * x, sd = 1)\n");
  write_file("new.csv", "x\n4\n");
  expect_exit(0, "run line.cjx --predictive --predict new.csv --output draws.csv");
  CHECK(read_lines("draws.csv").at(0) == ".chain,.iteration,.draw,b,y_new[1],y_rep[1],y_rep[2]");
}

TEST_CASE_METHOD(ModelFixture, "compare computes posterior model probabilities, and binds each model to its data") {
  write_file("fair.cjx", "data s, chance\ns ~ Binomial(8, chance)\n");
  write_file("chance.json", R"({"chance": 0.5})");
  const Json models = run_for_json("compare coin.cjx fair.cjx --data coin.json --data chance.json").at("models");
  // Two heads in eight have probability 1 / 9 under a flat prior, and 28 / 256 with a fair coin.
  CHECK(models.at(0).at("model") == "coin.cjx");
  CHECK(std::abs(models.at(0).at("probability").get<double>() - 256.0 / (256 + 9 * 28)) < 1e-12);
  CHECK(std::abs(models.at(1).at("log_evidence").get<double>() - std::log(28.0 / 256)) < 1e-12);
  CHECK(std::abs(models.at(1).at("elpd_loo").get<double>() - std::log(28.0 / 256)) < 1e-12);
  CHECK(run_for_json("compare robust.cjx --seed 2 --threads 1") ==
        run_for_json("compare robust.cjx --seed 2 --threads 3"));
  expect_exit(1, "compare coin.cjx robust.cjx --set s=2", "different data");
  expect_exit(1, "compare coin.cjx fair.cjx --set s=2 --set chanse=0.5", "chanse");
  expect_exit(2, "compare", "MODELS");
}
