// Tuning constants of the rules that build a Gibbs schedule.
#pragma once

#include <cstddef>

namespace conjux {

struct GibbsTuning {
  // Prior estimates of the effective sample size per sweep. An exact draw of a whole block counts as 1.
  double single_site_ess = 0.005;      // strongly coupled elements move by a random walk, in hundreds of sweeps
  double independent_pair_ess = 0.25;  // an indicator and its coefficient, given an intercept or other shared terms
  double coupled_pair_ess = 0.05;      // the same, given the other coefficients of a regression

  // Evaluations of the log density for one update.
  double conjugate_evaluation_count = 1;
  double slice_evaluation_count = 6;   // two to step out, and about four to shrink
  double nuts_evaluation_count = 384;  // a tree of depth 7, at three evaluations per gradient

  // With fewer colours, elements under a joint constraint are about as cheap to update in turn as in one proposal.
  std::size_t min_constrained_block_colours = 4;
  // A variable with more values is a label. Each value needs its own derivation of the coefficient's conditional.
  std::size_t max_indicator_value_count = 4;
  // Any more indicators of one coefficient are labels of observations, and each update would read all of them.
  std::size_t max_indicators_per_coefficient = 3;
};

}  // namespace conjux
