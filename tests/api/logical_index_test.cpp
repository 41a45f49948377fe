// Logical data as indices.
#include <string>
#include <vector>

#include "runtime/api/conjux.hpp"
#include "runtime/data/read.hpp"
#include "tests/catch.hpp"

namespace conjux {
namespace {

// The values of r, given x = [1, 2, 6] and the array `ok` as JSON.
std::vector<double> evaluate_selection_result(const std::string& statements, const std::string& ok) {
  const std::vector<std::string> names{"x", "ok"};
  const DataFile file = parse_data({"data.json", R"({"x": [1, 2, 6], "ok": )" + ok + "}"}, names);
  const Posterior posterior =
      BoundModel(parse_model("data x, ok\n" + statements), {file.arrays}).run({.monitor = {"r"}});
  std::vector<double> values;
  for (const Marginal& marginal : posterior.variables) values.push_back(marginal.mean);
  return values;
}

std::string get_mask_error(const std::string& statements, const std::string& ok) {
  try {
    evaluate_selection_result(statements, ok);
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

TEST_CASE("a logical index from the data selects elements") {
  const std::string mixed = "[true, false, true]";
  CHECK(evaluate_selection_result("r = x[ok]", mixed) == std::vector<double>{1, 6});
  CHECK(evaluate_selection_result("keep = ok\nr = sum(x[keep])", mixed) == std::vector<double>{7});
  CHECK(evaluate_selection_result("r[ok] = x[ok]\nr[not ok] = 0", mixed) == std::vector<double>{1, 0, 6});
  CHECK(evaluate_selection_result("r = sum(x[ok])", "[false, false, false]") == std::vector<double>{0});
  CHECK(evaluate_selection_result("for i in 1:2 { r[i] = sum(x[ok[i, :]]) }",
                                  "[[true, true, true], [false, true, true]]") == std::vector<double>{9, 8});
  CHECK(get_mask_error("r = x[ok]", "[true, false]").contains("one value for each element"));
}

TEST_CASE("a logical index that is all true is ambiguous") {
  const std::string all_true = "[true, true, true]";
  const std::string error = get_mask_error("r = x[ok]", all_true);
  CHECK(error.contains("ok == 1"));
  CHECK(error.contains("1 * ok"));
  CHECK(evaluate_selection_result("r = x[ok == 1]", all_true) == std::vector<double>{1, 2, 6});
  CHECK(evaluate_selection_result("r = x[1 * ok]", all_true) == std::vector<double>{1, 1, 1});
}

TEST_CASE("a numeric index whose values are all 1 is not a logical index") {
  CHECK(evaluate_selection_result("for i in 1:3 { r[i] = x[ok[i]] }", "[1, 1, 1]") == std::vector<double>{1, 1, 1});
  CHECK(evaluate_selection_result("r = x[ok]", "[1, 1]") == std::vector<double>{1, 1});
  CHECK(evaluate_selection_result("r = x[ok[1, :]]", "[[1, 1, 1], [1, 2, 3]]") == std::vector<double>{1, 1, 1});
  CHECK(get_mask_error("r = x[ok - 1]", "[1, 2, 2]").contains("the index is 0"));
}

}  // namespace
}  // namespace conjux
