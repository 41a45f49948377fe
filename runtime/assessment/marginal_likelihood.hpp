// The marginal likelihood: exact if it has a closed form, and otherwise by bridge sampling.
#pragma once

#include "runtime/assessment/observations.hpp"
#include "runtime/assessment/posterior_sample.hpp"
#include "runtime/problem/problem.hpp"
#include "runtime/types/comparison.hpp"

namespace conjux {

class MarginalLikelihoodEstimator {
 public:
  // Marginalises every variable that has a closed form, or only the discrete ones if the approach names a sampler.
  MarginalLikelihoodEstimator(Problem& problem, const Observations& observations);

  // The elements that `sample` must contain.
  [[nodiscard]] IndexList get_required_elements() const {
    return rejection_.empty() ? collect_elements(collapsed_joint_.latents) : IndexList();
  }
  [[nodiscard]] MarginalLikelihood compute_estimate(const PosteriorSample& sample) const;

 private:
  void normalise_priors(const Observations& observations);
  void normalise_confined_prior();
  [[nodiscard]] MarginalLikelihood run_bridge_sampling(const PosteriorSample& sample) const;

  Problem& problem_;
  JointDensity collapsed_joint_;
  double log_prior_mass_ = 0;
  double prior_mass_error_ = 0;  // the standard error of `log_prior_mass_`
  std::string rejection_;
};

}  // namespace conjux
