// Every BUGS function and density, against the values from JAGS that functions.R stores.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <ranges>
#include <set>
#include <string>
#include <vector>

#include "lang/bugs_translations.hpp"
#include "runtime/api/conjux.hpp"
#include "runtime/data/read.hpp"
#include "runtime/expr/program.hpp"
#include "runtime/model/bind.hpp"
#include "tests/catch.hpp"

namespace conjux {
namespace {

std::vector<std::string> split_fields(std::string_view text, char separator) {
  std::vector<std::string> fields;
  for (const auto field : std::views::split(text, separator)) fields.emplace_back(field.begin(), field.end());
  return fields;
}

std::string read_function_reference() { return read_source(CONJUX_SOURCE_DIR "/tests/models/functions.tsv").text; }

// The elements of `result` in column-major order, and its shape. With `is_first_latent`, the argument x is read from
// the state, which tests the compiled kernels instead of constant folding.
DataArray evaluate_statement(const std::string& statement, const DataSet& arguments, bool is_first_latent) {
  const ParsedModel program =
      parse_model(fmt::format("model {{ {}\n {} }}", statement, is_first_latent ? "x ~ dnorm(0, 1)" : ""), "case.bug");
  const Model model = conjux::bind(program, arguments, BindingMode::Prior);
  State state(model.element_count);
  for (std::size_t i = 0; i < model.element_count; ++i) state[i] = arguments.at("x").values[i];
  const Variable& result = *model.find_variable("result");
  const std::vector<double> row_major = evaluate({result.defined.values, result.defined.indices.size()}, state);
  DataArray array{result.shape};
  for (std::size_t i = 0; i < row_major.size(); ++i) {
    std::size_t index = 0;
    for (std::size_t remainder = i; const std::size_t extent : result.shape) {
      index = index * extent + remainder % extent;
      remainder /= extent;
    }
    array.values.push_back(row_major[index]);
  }
  std::erase(array.shape, 1);
  return array;
}

void check_against_jags(const std::vector<std::string>& fields, bool is_first_latent) {
  DataSet arguments;
  for (const std::string& setting : split_fields(fields[1], ' ')) arguments.insert(parse_set_option(setting));
  if (fields[2] == "error") {
    CHECK_THROWS_AS(evaluate_statement(fields[0], arguments, is_first_latent), Error);
    return;
  }
  DataArray actual;
  CHECK_NOTHROW(actual = evaluate_statement(fields[0], arguments, is_first_latent));
  Shape expected_shape;
  for (const std::string& extent : split_fields(fields[2], ' ')) expected_shape.push_back(std::stoul(extent));
  std::erase(expected_shape, 1);
  CHECK(actual.shape == expected_shape);
  const std::vector<std::string> expected_values = split_fields(fields[3], ' ');
  CHECK(actual.values.size() == expected_values.size());
  // JAGS sums the series of a noncentral distribution to an absolute error near 1e-12.
  const double absolute_tolerance = fields[0].contains("nt(") || fields[0].contains("nchisqr(") ? 1e-9 : 1e-14;
  for (std::size_t i = 0; i < std::min(actual.values.size(), expected_values.size()); ++i) {
    const double expected = std::strtod(expected_values[i].c_str(), nullptr);
    const double value = actual.values[i];
    INFO("element " << i + 1 << " is " << fmt::format("{}", value) << ", expected " << expected_values[i]);
    CHECK((std::isfinite(expected) ? std::abs(value - expected) <= absolute_tolerance + 1e-8 * std::abs(expected)
                                   : value == expected));
  }
}

TEST_CASE("BUGS functions and densities agree with JAGS") {
  const std::vector<std::string> lines = split_fields(read_function_reference(), '\n');
  REQUIRE(lines.size() > 1000);
  for (const std::string& line : lines | std::views::drop(1)) {
    if (line.empty()) continue;
    const std::vector<std::string> fields = split_fields(line, '\t');
    for (const bool is_first_latent : {false, true}) {
      INFO(fields[0] << " with " << fields[1] << (is_first_latent ? ", x latent" : ""));
      check_against_jags(fields, is_first_latent);
    }
  }
}

TEST_CASE("BUGS functions and distributions all have a reference value from JAGS") {
  const std::string reference = read_function_reference();
  for (const grammar::BugsTranslation& function : grammar::get_bugs_functions()) {
    for (const std::string& name : split_fields(function.names, ' ')) {
      INFO(name);
      CHECK(reference.contains(" " + name + "("));
    }
  }
  const std::set<std::string> without_jags_density{"dflat", "dinterval", "dround", "dsum", "sum"};
  for (const grammar::BugsTranslation& distribution : grammar::get_bugs_distributions()) {
    const std::string name = split_fields(distribution.names, ' ').front();
    INFO(name);
    CHECK((without_jags_density.contains(name) || reference.contains("logdensity." + name.substr(1) + "(")));
  }
}

}  // namespace
}  // namespace conjux
