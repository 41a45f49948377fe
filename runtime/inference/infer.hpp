// From a model to its posterior. Planning throws Error.
#pragma once

#include <chrono>
#include <exception>
#include <memory>
#include <stop_token>

#include "runtime/problem/problem.hpp"
#include "runtime/sampling/chain_options.hpp"
#include "runtime/types/posterior.hpp"
#include "runtime/types/progress.hpp"

namespace conjux {

class ChainGroup;
class SelectedMethod;
class StoppingRule;
struct DrawDensity;

// How to compute a posterior. Further runs made to assess a model share these, each with its own OutputRequest.
struct InferenceOptions {
  ProblemOptions problem = {};
  ChainOptions chains = {};
  bool raw_labels = false;  // disables the correction of label switching
};

// What to compute.
struct OutputRequest {
  MonitorOptions monitors = {};
  bool needs_summary = true;  // marginals and diagnostics
  bool needs_draws = false;   // also from a posterior that needs none for its summary
  bool needs_stats = false;   // Posterior::stats
  bool needs_derivations = false;
  DrawStream stream = {};  // requires a draw count and no summary
};

// A run that can be interrupted and continued. Its results do not depend on where it was interrupted.
class Inference {
 public:
  // `model` must outlive this object. Expressions are built in a child of the current context.
  Inference(const Model& model, InferenceOptions options, OutputRequest request);
  Inference(const Inference&) = delete;
  Inference& operator=(const Inference&) = delete;
  ~Inference();

  // Runs until it finishes, `deadline` passes, or `stop` or the options' cancellation is requested. Planning ignores
  // `deadline`, and restarts after a cancellation. Once this has thrown, it and `summarise` rethrow that exception.
  Progress advance(Deadline deadline = kNoDeadline, std::stop_token stop = {});
  // Per chain, after those of the options or the stopping rule. Requires `needs_draws`.
  void request_draws(std::size_t draw_count);

  [[nodiscard]] Progress get_progress() const;
  [[nodiscard]] const Draws& get_draws() const;
  [[nodiscard]] const SamplerStats& get_stats() const;
  // Throws Error if MCMC has no draws yet. The second moves the draws instead of copying them.
  Posterior summarise() &;
  Posterior summarise() &&;

 private:
  void run_phase(const Cancellation& cancellation, Deadline deadline);
  void discard_chains();
  void select_plan(const Cancellation& cancellation);
  void start_chains();
  void submit_requests();
  void run_chains(const Cancellation& cancellation, Deadline deadline);
  void summarise_chains(Posterior& posterior);
  Posterior make_posterior(bool moves_draws);

  const Model& model_;
  std::unique_ptr<const Model> stable_model_;  // replaces it once a draw needs the stable forms of the log densities
  InferenceOptions options_;
  OutputRequest request_;
  std::shared_ptr<ExprContext> parent_context_;
  std::shared_ptr<ExprContext> context_;
  std::unique_ptr<SelectedMethod> method_;
  std::unique_ptr<DrawDensity> draw_density_;
  std::unique_ptr<ChainGroup> chains_;           // null while planning, or if no draws are needed
  std::unique_ptr<StoppingRule> stopping_rule_;  // null unless it has made, or will make, the last request for draws
  bool needs_plan_ = true;
  bool is_rule_active_ = false;
  std::size_t requested_count_ = 0;  // by all calls of `request_draws`
  std::size_t submitted_count_ = 0;  // of those, passed to `chains_`; none while the stopping rule is active
  std::exception_ptr exception_;
};

Posterior run_inference(const Model& model, const InferenceOptions& options, const OutputRequest& request);

// The method, the schedule with its derivations, and the notes that `run_inference` would give.
Posterior explain_inference(const Model& model, const InferenceOptions& options, OutputRequest request);

}  // namespace conjux
