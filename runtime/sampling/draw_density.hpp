// The joint log density at a draw, whichever variables the plan marginalises.
#pragma once

#include <memory>
#include <vector>

#include "runtime/sampling/plan.hpp"

namespace conjux {

struct DrawDensity {
  DrawDensity(const Problem& problem, const Plan& plan, const OutputPlan& output_plan);

  std::vector<Update> collapsed_updates;  // draw the marginalised elements that the output does not need
  Program log_density;
  IndexList input_elements;
};

// Has its own state and random stream, so that it does not affect the draws.
class DrawDensityEvaluator {
 public:
  // `density` must outlive the evaluator. `stream` is that of the chain.
  DrawDensityEvaluator(const DrawDensity& density, std::size_t element_count, std::uint64_t seed, std::uint64_t stream);

  // The output plan's collapsed updates must have been run on `state`.
  double compute_log_density(const State& state);

 private:
  const DrawDensity& density_;
  ChainState chain_;
  std::vector<std::unique_ptr<TransitionKernel>> kernels_;
  Evaluator log_density_;
};

// Sets each log density in `stats` from the row of `draws` alone: NaN unless every latent element is monitored.
void compute_log_densities(const Problem& problem, const Draws& draws, SamplerStats& stats);

}  // namespace conjux
