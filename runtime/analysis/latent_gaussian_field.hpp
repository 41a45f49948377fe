// Variables that are jointly normal except for terms in some linear predictors, such as a latent time series with a
// Poisson likelihood. A quadratic in each predictor approximates those terms.
#pragma once

#include <optional>
#include <vector>

#include "runtime/analysis/parameter_transform.hpp"
#include "runtime/expr/program.hpp"
#include "runtime/math/random.hpp"

namespace conjux {

// The positive variables that parameterise a prior with dependent elements, such as a random walk. Such elements cannot
// be non-centred individually, so a scale near zero produces a funnel.
IndexList find_correlated_prior_scales(const JointDensity& joint);

class LatentGaussianField {
 public:
  // The largest such set in `joint`. Returns nullopt if it is too small, or exactly normal.
  static std::optional<LatentGaussianField> find_largest(const JointDensity& joint, std::size_t min_element_count,
                                                         StateAllocator& allocator);

  [[nodiscard]] const std::vector<LatentVariable>& get_latents() const { return latents_; }
  // Records the gradients at `state`, to which the quadratics are fitted.
  void record_state(const State& state, Random& random);
  // Fits the normal approximation and clears the recorded states. Returns nullopt if its precision is too dense.
  std::optional<WhiteningTransform> fit_whitening();

 private:
  // For regressing one row's gradient on its predictor, centred on the first recorded value.
  struct RegressionSums {
    double origin = 0;
    double count = 0;
    double x = 0;
    double y = 0;
    double xx = 0;
    double xy = 0;
  };

  std::vector<LatentVariable> latents_;
  std::vector<Factor> quadratic_;
  std::vector<Expr> predictors_;
  IndexList read_elements_;  // the elements that the terms read
  IndexList slots_;          // placeholders for the concatenated predictor rows
  Program predictor_program_;
  Program gradient_program_;
  std::vector<RegressionSums> sums_;
};

}  // namespace conjux
