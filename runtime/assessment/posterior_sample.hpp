// Posterior draws of selected elements of the state.
#pragma once

#include "runtime/expr/program.hpp"
#include "runtime/inference/infer.hpp"
#include "runtime/model/model.hpp"
#include "runtime/types/posterior.hpp"

namespace conjux {

class PosteriorSample {
 public:
  // `elements` must be ascending; if empty, nothing is sampled. Throws Error, also if the run is stopped.
  PosteriorSample(Model model, const IndexList& elements, const InferenceOptions& options);

  [[nodiscard]] const Posterior& get_posterior() const { return posterior_; }
  [[nodiscard]] std::size_t get_chain_count() const { return posterior_.draws.chains.size(); }
  [[nodiscard]] std::size_t get_iteration_count() const { return posterior_.draws.get_iteration_count(); }
  // Copies the values of `elements` in one draw into `state`.
  void restore_draw(std::size_t chain, std::size_t iteration, const IndexList& elements, State& state) const;

 private:
  IndexLookup column_lookup_;
  Posterior posterior_;
};

void require_running(const Cancellation& cancellation);

}  // namespace conjux
