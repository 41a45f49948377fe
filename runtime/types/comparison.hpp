// The result of comparing several models of one data set, as plain values.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "runtime/types/posterior.hpp"

namespace conjux {

// One observation's expected log predictive density, and its contribution to the effective number of parameters.
struct PointwiseFit {
  double elpd_loo = kUndefined;
  double p_loo = kUndefined;
  double elpd_waic = kUndefined;
  double p_waic = kUndefined;
  double pareto_k = kUndefined;
};

// A sum over the observations.
struct SumEstimate {
  double estimate = kUndefined;
  double standard_error = kUndefined;
};

struct ParetoCounts {
  std::size_t good = 0;      // k <= 0.5
  std::size_t fair = 0;      // k <= 0.7
  std::size_t bad = 0;       // k <= 1
  std::size_t very_bad = 0;  // larger, or no fit
};

struct PredictiveFit {
  SumEstimate elpd_loo;
  SumEstimate p_loo;
  SumEstimate elpd_waic;
  SumEstimate p_waic;
  ParetoCounts pareto_k;
};

enum class MarginalLikelihoodMethod : std::uint8_t { None, Exact, Bridge };

struct MarginalLikelihood {
  MarginalLikelihoodMethod method = MarginalLikelihoodMethod::None;
  double log_value = kUndefined;
  double standard_error = kUndefined;  // of the logarithm; 0 if it is exact
  std::string rejection;               // why it is unavailable
};

struct ComparedModel {
  std::string name;
  MarginalLikelihood marginal_likelihood;
  double log_bayes_factor = kUndefined;  // against the highest marginal likelihood
  double probability = kUndefined;       // from equal prior odds, if every model has a marginal likelihood

  // By the name of the observed variable, then by element. Empty if `loo_rejection` says why.
  std::vector<PointwiseFit> observations;
  std::string loo_rejection;
  PredictiveFit fit;
  std::size_t refit_count = 0;  // observations held out by refitting
  SumEstimate loo_difference;   // from the model that predicts best
  SumEstimate waic_difference;
};

struct Comparison {
  std::vector<ComparedModel> models;  // in the order given
  std::vector<std::string> notes;
  std::vector<std::string> warnings;
  bool trustworthy = true;
  std::uint64_t seed = 0;
};

}  // namespace conjux
