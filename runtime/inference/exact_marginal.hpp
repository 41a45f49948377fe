// The summary of one scalar whose distribution is known, and its distance from a normal.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "runtime/distributions/quadrature.hpp"
#include "runtime/mcmc/update.hpp"

namespace conjux {

struct ExactMarginal {
  Marginal marginal;                            // without its name
  UnivariateDensity density;                    // normalised; has no function for a probability table
  std::function<double(double, Tail)> log_cdf;  // likewise
};

using ProbabilityTable = std::map<double, double>;  // value to probability
using ExactMarginals = std::map<Position, ExactMarginal>;

// Each returns nullopt if the summaries cannot be computed.
std::optional<ExactMarginal> make_exact_marginal(const ScalarDistribution& distribution);
std::optional<ExactMarginal> make_exact_marginal(std::vector<ScalarDistribution> components,
                                                 std::vector<double> weights);  // a mixture
ExactMarginal make_exact_marginal(const UnivariateDensity& density,
                                  const std::shared_ptr<const Quadrature>& quadrature);
ExactMarginal make_exact_marginal(const ProbabilityTable& table);

ScalarDistribution make_normal_distribution(double mean, double sd);
Approximation compare_with_normal(const ExactMarginal& exact, Method method, double mean, double sd);
DensityCurve tabulate_density(const UnivariateDensity& density, double lower, double upper, std::size_t point_count);

// Adds the marginals of the `requested` elements that `update` draws, from its conditional distributions at `state`.
void add_exact_marginals(const Update& update, const State& state, const IndexList& requested, ExactMarginals& result);

}  // namespace conjux
