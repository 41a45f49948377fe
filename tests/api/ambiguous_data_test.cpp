// Data that could be dropped or misread: misspelt names and ordinal labels.
#include <string>

#include "runtime/api/conjux.hpp"
#include "tests/catch.hpp"
#include "tests/temporary_directory.hpp"

namespace conjux {
namespace {

// The cause of the error, or else the warnings, from binding `text` to `json`.
std::string collect_data_messages(const std::string& text, const std::string& json) {
  TemporaryDirectory directory;
  std::string messages;
  try {
    const ParsedModel model = parse_model(text);
    const Data data = gather_data(model, {.files = {directory.write_file("d.json", json)}});
    const BoundModel bound(model, data);
    for (const std::string& warning : data.warnings) messages += "warning: " + warning;
  } catch (const Error& error) {
    messages = "error: " + error.get_cause();
  }
  return messages;
}

TEST_CASE("ambiguous data: a misspelt response or inline value is an error") {
  const std::string bugs = "model { slope ~ dnorm(0, 1)\n for (i in 1:N) { weight[i] ~ dnorm(slope, 1) } }";
  for (const std::string name : {"wieght", "Weight", "weights", "weigt", "weight_"}) {
    INFO(name);
    CHECK(collect_data_messages(bugs, R"({"N": 1, ")" + name + R"(": [5]})").starts_with("error: "));
  }
  CHECK(collect_data_messages(bugs, R"({"N": 1, "mass": [5]})").contains("the result is the prior"));
  CHECK(collect_data_messages(bugs, R"({"N": 1, "weight": [5], "Slope": 2})").starts_with("warning: "));
  CHECK(collect_data_messages(bugs, R"({"N": 1, "weight": [5], "weights": [6], "mass": 1})").empty());
  const std::string native = "data y, width = 100\nb ~ Normal(0, sd = width)\ny ~ Normal(b, sd = 1)";
  CHECK(collect_data_messages(native, R"({"y": 1, "widht": 2})").contains("'widht', which the model does not use"));
  CHECK(collect_data_messages(native, R"({"y": 1, "width2": 2, "B": 3})").empty());
}

TEST_CASE("ambiguous data: an ordinal response in alphabetical order is an error") {
  const std::string words = R"({"y": ["low", "medium", "high"]})";
  const std::string ordinal = "data y\nb ~ Normal(0, sd = 1)\ny ~ OrderedLogistic(b, [-1, 1])";
  CHECK(collect_data_messages(ordinal, words).contains("1 = high, 2 = low"));
  CHECK(collect_data_messages(ordinal, R"({"y": ["1-low", "2-medium", "3-high"]})").empty());
  CHECK(collect_data_messages("data y\np ~ Dirichlet([1, 1, 1])\ny ~ Categorical(p)", words).empty());
  CHECK(collect_data_messages("data y\nb[1:3] ~ Normal(0, sd = 1)\ny ~ Categorical(softmax(b))", words).empty());
  const std::string cumulative_link = R"(model {
    b ~ dnorm(0, 1)
    for (i in 1:3) {
      for (k in 1:2) { logit(q[i, k]) <- k - b * i }
      p[i, 1] <- q[i, 1]
      p[i, 2] <- q[i, 2] - q[i, 1]
      p[i, 3] <- 1 - q[i, 2]
      y[i] ~ dcat(p[i, ])
    }
  })";
  CHECK(collect_data_messages(cumulative_link, words).contains("alphabetical"));
}

}  // namespace
}  // namespace conjux
