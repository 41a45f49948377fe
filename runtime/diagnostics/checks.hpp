// Results of model checks: prior densities, posterior predictive draws, and the fitted components of a mixture.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace conjux {

// A prior's density or mass function over the posterior's range. It has no points if the prior could not be sampled.
struct PriorCurve {
  std::size_t marginal_index = 0;  // index in Posterior::variables
  std::vector<double> points;
  std::vector<double> density;
  bool proper = true;
};

// Values of one observed variable, and replicated data sets from the posterior predictive distribution.
struct PredictiveDraws {
  std::string name;
  bool discrete = false;
  std::size_t observation_count = 0;  // `observed` may be a subsample of these
  std::vector<double> observed;
  std::vector<std::string> labels;  // one per observation, if there are few
  std::vector<std::vector<double>> replications;
};

// Densities are posterior means, averaged over the observations.
struct MixtureFit {
  std::size_t predictive_index = 0;  // index in ModelChecks::predictive_draws
  std::string label;                 // the variable that chooses a component
  double first_label = 0;
  std::vector<double> points;
  std::vector<std::vector<double>> components;   // each times its weight
  std::vector<std::vector<double>> memberships;  // the probability of each, given a value
  std::vector<double> lower;                     // the 5% and 95% quantiles of the mixture density
  std::vector<double> upper;
};

struct ModelChecks {
  std::vector<PriorCurve> priors;  // of the marginals that get plots
  std::vector<PredictiveDraws> predictive_draws;
  std::vector<MixtureFit> mixtures;
  std::vector<std::string> omissions;  // what could not be replicated, and why
};

}  // namespace conjux
