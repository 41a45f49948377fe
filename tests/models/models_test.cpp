// The gallery, the distribution library and ten JAGS models, against closed forms, R and JAGS.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>
#include <set>
#include <sstream>
#include <string>
#include <vector>

#include "runtime/api/conjux.hpp"
#include "tests/catch.hpp"

namespace conjux {
namespace {

namespace fs = std::filesystem;

fs::path get_project_path(const fs::path& path) { return CONJUX_SOURCE_DIR / path; }

std::vector<std::string> list_file_stems(const fs::path& directory, const std::string& extension) {
  std::vector<std::string> stems;
  for (const auto& entry : fs::directory_iterator(get_project_path(directory))) {
    if (entry.path().extension() == extension) stems.push_back(entry.path().stem());
  }
  std::ranges::sort(stems);
  return stems;
}

std::vector<std::string> split_text(const std::string& text, char separator) {
  std::istringstream stream(text);
  std::vector<std::string> parts;
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

std::string read_project_file(const fs::path& path) { return read_source(get_project_path(path)).text; }

// The rows below the header.
std::vector<std::vector<std::string>> read_tsv_rows(const fs::path& table) {
  std::vector<std::vector<std::string>> rows;
  for (const std::string& line : split_text(read_project_file(table), '\n')) rows.push_back(split_text(line, '\t'));
  REQUIRE(rows.size() > 1);
  rows.erase(rows.begin());
  return rows;
}

// The words of the line that starts with `prefix`.
std::vector<std::string> read_words_after(const std::string& prefix, const fs::path& path) {
  const std::vector<std::string> lines = split_text(read_project_file(path), '\n');
  const auto line =
      std::ranges::find_if(lines, [&](const std::string& candidate) { return candidate.starts_with(prefix); });
  REQUIRE(line != lines.end());
  return split_text(line->substr(prefix.size()), ' ');
}

BoundModel bind_model_file(const fs::path& path, DataSources sources) {
  const ParsedModel model = read_model(get_project_path(path), std::array{get_project_path("library")});
  return {model, gather_data(model, std::move(sources))};
}

BoundModel bind_gallery_model(const std::string& name, std::vector<std::string> settings = {}) {
  const std::string path = "models/" + name + ".cjx";
  const std::vector<std::string> words = read_words_after("# Run: conjux run ", path);
  REQUIRE(words.at(0) == path);
  DataSources sources{.settings = std::move(settings)};
  for (std::size_t k = 1; k < words.size(); k += 2) {
    REQUIRE(words[k] == "--data");  // a gallery model needs no other option
    sources.files.push_back(get_project_path(words.at(k + 1)));
  }
  return bind_model_file(path, std::move(sources));
}

BoundModel bind_with_library(const std::string& file, const std::string& statements) {
  const std::string text = fmt::format("import \"{}\"\n{}", file, statements);
  return {parse_model(text, "model.cjx", std::array{get_project_path("library")}), {}};
}

Marginal find_marginal(const Posterior& posterior, const std::string& name) {
  const auto match = std::ranges::find(posterior.variables, name, &Marginal::name);
  INFO(name);
  REQUIRE(match != posterior.variables.end());
  return *match;
}

double compute_value_mean(const BoundModel& model) {
  return find_marginal(model.run({.monitor = {"value"}}), "value").mean;
}

void check_against_jags(const Posterior& posterior, const std::string& name) {
  constexpr double kToleranceInStandardErrors = 5;
  CAPTURE(posterior.warnings);
  CHECK(posterior.trustworthy);
  for (const auto& row : read_tsv_rows("tests/models/reference/" + name + ".tsv")) {
    const Marginal actual = find_marginal(posterior, row.at(0));
    const double mean = std::stod(row.at(1));
    const double sd = std::stod(row.at(2));
    const double mean_error = std::stod(row.at(3));
    const double sd_error = std::stod(row.at(4));
    // Assumes that the ratio of the standard errors of the sd and of the mean is the same in both programs.
    const double error_inflation = std::hypot(1, actual.sampling ? actual.sampling->mcse / mean_error : 0);
    CAPTURE(actual.name);
    CHECK(actual.mean == Approx(mean).epsilon(0).margin(kToleranceInStandardErrors * error_inflation * mean_error));
    CHECK(actual.sd ==
          Approx(sd).epsilon(0).margin(kToleranceInStandardErrors * error_inflation * std::max(sd_error, mean_error)));
  }
}

TEST_CASE("Every gallery model agrees with its JAGS equivalent") {
  for (const std::string& name : list_file_stems("models", ".cjx")) {
    DYNAMIC_SECTION(name) {
      CHECK(read_project_file("models/README.md").find("(" + name + ".cjx)") != std::string::npos);
      check_against_jags(bind_gallery_model(name).run({}), name);
    }
  }
}

TEST_CASE("JAGS models from other fields agree with JAGS") {
  for (const std::string& name : list_file_stems("tests/models/jags", ".bug")) {
    DYNAMIC_SECTION(name) {
      const std::string stem = "tests/models/jags/" + name;
      Settings settings{.monitor = read_words_after("# Monitor: ", stem + ".bug")};
      for (std::string& variable : settings.monitor) std::erase(variable, ',');
      check_against_jags(bind_model_file(stem + ".bug", {.files = {get_project_path(stem + ".json")}}).run(settings),
                         name);
    }
  }
}

TEST_CASE("Gibbs sampling gives the mixture the same posterior") {
  check_against_jags(bind_gallery_model("mixture").run({.approach = Approach::Gibbs}), "mixture");
}

TEST_CASE("Gallery models with a closed form are solved exactly") {
  const std::string name = GENERATE("coin", "uniform-location", "two-proportions", "multinomial", "normal",
                                    "regression", "multivariate-normal", "change-point");
  CAPTURE(name);
  CHECK(bind_gallery_model(name).explain({}).method == Method::Exact);
}

TEST_CASE("The coin has a beta posterior, and two different normal approximations") {
  const int n = GENERATE(8, 16);
  const double a = 1 + n / 4.0;
  const double b = 1 + 3 * n / 4.0;
  const BoundModel coin = bind_gallery_model("coin", {fmt::format("n={}", n), fmt::format("s={}", n / 4)});
  for (const Approach approach : {Approach::Auto, Approach::Moments}) {
    const Marginal theta = find_marginal(coin.run({.approach = approach}), "theta");
    CHECK(theta.mean == Approx(a / (a + b)));
    CHECK(theta.sd == Approx(std::sqrt(a * b / (a + b + 1)) / (a + b)));
  }
  const Marginal laplace = find_marginal(coin.run({.approach = Approach::Laplace}), "theta");
  CHECK(laplace.mean == Approx(0.25));
  CHECK(laplace.sd == Approx(std::sqrt(0.25 * 0.75 / n)));
  CHECK(coin.run({}).log_evidence == Approx(-std::log(n + 1)));
}

TEST_CASE("The support determines the uniform location, and rules out the sample mean") {
  const Posterior posterior = bind_gallery_model("uniform-location").run({});
  CHECK(find_marginal(posterior, "theta").mean == Approx(1.615));
  CHECK(find_marginal(posterior, "theta").sd == Approx(0.03 / std::sqrt(12)));
  REQUIRE(posterior.estimators.size() == 1);
  CHECK(posterior.estimators[0].value == Approx(4.61 / 3));
  CHECK(posterior.estimators[0].variance == Approx(1.0 / 36));
  CHECK(posterior.estimators[0].has_zero_likelihood);
}

TEST_CASE("The size of data can bound the loop that models them") {
  const std::string loop = GENERATE("for i in 1:length(y) {", "n = size(y, 1)\n for i in 1:n {",
                                    "data n = length(y[:, 1])\n for i in 1:n {");
  const ParsedModel model =
      parse_model("data y = [[1], [NA], [1]]\n p ~ Beta(1, 1)\n" + loop + " y[i, 1] ~ Bernoulli(p) }");
  CHECK(find_marginal(BoundModel(model, {}).run({}), "p").mean == Approx(0.75));
}

TEST_CASE("A Weibull can be sampled when its rate underflows") {
  const BoundModel model(parse_model("k ~ Uniform(100, 300); t ~ Weibull(k, scale = 1e4); early = t < 1e4"), {});
  const Marginal early = find_marginal(model.run({}), "early");
  CHECK(early.mean == Approx(1 - std::exp(-1)).margin(0.035));
}

TEST_CASE("A BUGS model rounds ties upwards, as JAGS does") {
  CHECK(compute_value_mean({parse_model("model { value <- round(-2.5) }"), {}}) == -2);
}

TEST_CASE("The library's densities are those of R") {
  for (const auto& row : read_tsv_rows("tests/models/library.tsv")) {
    CAPTURE(row);
    const std::string statement = fmt::format("value = logpdf({}, {})", row.at(1), row.at(2));
    CHECK(compute_value_mean(bind_with_library(row.at(0), statement)) == Approx(std::stod(row.at(3))).epsilon(1e-7));
  }
}

TEST_CASE("A distribution function that rounds to below zero can still be inverted") {
  // R: 2.5 * qt(0.55, 3)
  CHECK(compute_value_mean(bind_with_library("half-student-t", "value = quantile(HalfStudentT(3, 2.5), 0.1)")) ==
        Approx(0.3414955));
}

TEST_CASE("A value can be censored where a defined distribution function rounds to one") {
  // This far out the upper tail is exp(value - 50), which shifts a standard normal by one.
  const BoundModel model =
      bind_with_library("gumbel", "data y = 50; value ~ Normal(0, sd = 1); y ~ Censored(Gumbel(value, 1), upper = 50)");
  CHECK(compute_value_mean(model) == Approx(1).epsilon(1e-4));
}

TEST_CASE("Every distribution of the library passes its self-checks") {
  std::set<std::pair<std::string, std::string>> calls;
  std::set<std::string> tested;
  for (const auto& row : read_tsv_rows("tests/models/library.tsv")) {
    calls.emplace(row.at(0), row.at(1));
    tested.insert(row[1].substr(0, row[1].find('(')));
  }
  for (const auto& [file, call] : calls) {
    DYNAMIC_SECTION(call) { CHECK_FALSE(bind_with_library(file, "x ~ " + call).check().empty()); }
  }
  SECTION("Every distribution is tested") {
    for (const std::string& file : list_file_stems("library", ".cjx")) {
      for (const std::string& line : split_text(read_project_file("library/" + file + ".cjx"), '\n')) {
        CAPTURE(line);
        if (line.starts_with("distribution ")) CHECK(tested.contains(split_text(split_text(line, '(')[0], ' ').at(1)));
      }
    }
  }
}

}  // namespace
}  // namespace conjux
