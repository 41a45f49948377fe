// Interpolation between random knots that may be out of order.
#include <fmt/format.h>

#include <cmath>
#include <utility>

#include "runtime/api/conjux.hpp"
#include "tests/catch.hpp"

namespace conjux {
namespace {

// JAGS 4.3.1 interpolates on the segment that ends at the first knot above x, and keeps unordered states.
TEST_CASE("interpolation knots that are out of order do not make a state impossible") {
  // With z = 1 the knots are 1, 4.5, 3, 4 and 5.
  for (const auto& [x, values] : {std::pair{0.5, std::pair{0.0, 0.0}},
                                  {1.7, {0.7, 0.2}},
                                  {3.8, {2.8, 0.8}},
                                  {4.75, {3.75, 3.75}},
                                  {6.0, {4.0, 4.0}}}) {
    const ParsedModel model = parse_model(fmt::format(
        "model {{ z ~ dbern(0.5)\n y ~ dnorm(interp.lin({}, c(1, 2 + 2.5 * z, 3, 4, 5), c(0, 1, 2, 3, 4)), 1) }}", x));
    const Posterior posterior = BoundModel(model, {{{"y", {{}, {1}}}}}).run({.monitor = {"z"}});
    const double log_odds = (std::pow(values.first - 1, 2) - std::pow(values.second - 1, 2)) / 2;
    CAPTURE(x);
    CHECK(std::abs(posterior.variables.at(0).mean - 1 / (1 + std::exp(-log_odds))) < 1e-9);
  }
}

}  // namespace
}  // namespace conjux
