// The results of inference, as plain values for the reports and for programs.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "runtime/types/cost_estimate.hpp"
#include "runtime/types/draws.hpp"
#include "runtime/types/formula.hpp"

namespace conjux {

// Represents an undefined value, such as the mean of a Cauchy.
inline constexpr double kUndefined = std::numeric_limits<double>::quiet_NaN();

enum class Method : std::uint8_t { Exact, Laplace, Moments, Mcmc };

struct NamedDistribution {
  std::string family;
  std::vector<std::pair<std::string, double>> parameters;
};

// A density at evenly spaced points from `lower` to `upper`.
struct DensityCurve {
  double lower = 0;
  double upper = 0;
  std::vector<double> density;
};

struct SamplingError {
  double mcse = kUndefined;
  double ess_bulk = kUndefined;
  double ess_tail = kUndefined;
  double rhat = kUndefined;
};

// The posterior of one scalar.
struct Marginal {
  std::string name;
  double mean = kUndefined;
  double sd = kUndefined;
  double mode = kUndefined;
  double q2_5 = kUndefined;
  double q50 = kUndefined;
  double q97_5 = kUndefined;
  std::optional<NamedDistribution> distribution;
  std::optional<SamplingError> sampling;                 // present if the summaries are estimated from draws
  std::vector<std::pair<double, double>> probabilities;  // of each value of a discrete quantity
  DensityCurve curve;
};

// One line of a derivation: "Collect the terms in theta", then the formula.
struct DerivationLine {
  std::string caption;
  Formula formula;
};

// One update of the schedule, or one closed form.
struct Step {
  std::vector<std::string> variables;   // base names
  std::string update;                   // "conjugate", "slice", "nuts", ...
  std::string family;                   // of the conditional, where it has one
  std::string reason;                   // why this update, in a sentence or two
  std::vector<std::string> rejections;  // why better updates were rejected; may quote the source
  std::vector<std::string> independent_of;
  std::vector<Formula> formulas;
  std::vector<DerivationLine> derivation;
  std::optional<Formula> offending_term;  // the non-conjugate term
};

struct Estimator {
  std::string target;
  std::string statistic;  // as written: "mean(x)"
  double value = kUndefined;
  double bias = kUndefined;
  double variance = kUndefined;
  bool simulated = false;    // otherwise derived from the family's moments
  double mcse = kUndefined;  // of a simulated bias
  std::vector<std::pair<std::string, double>> evaluated_at;
  bool has_zero_likelihood = false;  // the data are impossible if the target equals the estimate
  std::vector<DerivationLine> derivation;
};

// A normal approximation to an exact posterior.
struct Approximation {
  Method method = Method::Laplace;
  double mean = kUndefined;
  double sd = kUndefined;
  double total_variation = kUndefined;
  double mass_outside_support = kUndefined;
};

struct MarginalApproximations {
  std::string name;
  DensityCurve exact;
  std::vector<Approximation> approximations;
};

// The interval to which one observation restricts a parameter's support.
struct SupportInterval {
  std::string parameter;
  std::string observation;
  double lower = kUndefined;
  double upper = kUndefined;
};

struct Dic {
  double mean_deviance = kUndefined;
  double penalty = kUndefined;
};

// Over all NUTS transitions after warm-up.
struct NutsDiagnostics {
  std::size_t transition_count = 0;
  std::size_t max_tree_depth = 0;
  std::size_t max_depth_count = 0;  // transitions that reached `max_tree_depth` without a U-turn
  std::vector<double> step_sizes;   // per chain
  std::vector<double> ebfmi;        // per chain: the energy Bayesian fraction of missing information
};

struct Posterior {
  Method method = Method::Exact;
  std::vector<Marginal> variables;
  double log_evidence = kUndefined;
  std::vector<Step> schedule;
  std::vector<CandidateReport> candidates;  // what the planner considered for MCMC; filled only by `explain`
  std::vector<Estimator> estimators;
  std::vector<MarginalApproximations> approximations;
  std::vector<SupportInterval> support_intervals;
  std::optional<Dic> dic;
  std::vector<std::string> notes;     // informational: draws were relabelled, an array was omitted
  std::vector<std::string> warnings;  // failed diagnostics, each with a suggested remedy
  bool trustworthy = true;

  Draws draws;
  std::size_t warmup = 0;
  std::size_t thin = 1;
  std::size_t divergences = 0;
  std::uint64_t seed = 0;
  SamplerStats stats;
  std::optional<NutsDiagnostics> nuts;
};

}  // namespace conjux
