#include "runtime/inference/infer.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "lang/error.hpp"
#include "runtime/diagnostics/summary.hpp"
#include "runtime/expr/context.hpp"
#include "runtime/inference/large_shapes.hpp"
#include "runtime/inference/moments.hpp"
#include "runtime/inference/selected_method.hpp"
#include "runtime/sampling/stopping_rule.hpp"

namespace conjux {

Inference::Inference(const Model& model, InferenceOptions options, OutputRequest request)
    : model_(model),
      options_(std::move(options)),
      request_(std::move(request)),
      parent_context_(ExprScope::get_current().get_context()) {
  if (options_.problem.approach == Approach::Moments) {
    request_.needs_summary = true;
    request_.stream = {};
  }
  if (request_.stream) request_.needs_stats = false;
}

Inference::~Inference() = default;

Progress Inference::advance(Deadline deadline, std::stop_token stop) {
  if (exception_) std::rethrow_exception(exception_);
  const Cancellation cancellation{options_.problem.cancellation.flag,
                                  stop.stop_possible() ? std::move(stop) : options_.problem.cancellation.token};
  try {
    do {
      run_phase(cancellation, deadline);
    } while (get_progress().phase != Phase::Finished && !cancellation.is_requested() &&
             Deadline::clock::now() < deadline);
  } catch (const Cancelled&) {
    return get_progress();
  } catch (...) {
    exception_ = std::current_exception();
    discard_chains();  // their lengths may differ
    throw;
  }
  return get_progress();
}

void Inference::run_phase(const Cancellation& cancellation, Deadline deadline) {
  try {
    if (!needs_plan_) {
      run_chains(cancellation, deadline);
    } else {
      select_plan(cancellation);
    }
  } catch (const LargeShapeReached&) {
    discard_chains();
    method_.reset();
    stable_model_ = std::make_unique<const Model>(select_stable_densities(model_));
  }
}

void Inference::discard_chains() {
  stopping_rule_.reset();
  chains_.reset();
  submitted_count_ = 0;
  needs_plan_ = true;
}

void Inference::select_plan(const Cancellation& cancellation) {
  if (!method_) context_ = make_expr_context(parent_context_);
  const ExprScope scope(context_);
  if (method_) {
    method_->replace_plan(cancellation);
  } else {
    auto method =
        std::make_unique<SelectedMethod>(stable_model_ ? *stable_model_ : model_, options_, request_, cancellation);
    method->compute_marginals();
    method_ = std::move(method);
  }
  start_chains();
  needs_plan_ = false;
}

void Inference::start_chains() {
  const Problem& problem = method_->get_problem();
  const Plan& plan = method_->get_plan();
  ChainOptions chain_options = options_.chains;
  if (method_->is_direct()) {
    if (!request_.needs_draws && (!request_.needs_summary || method_->has_all_marginals())) return;
    const ChainTuning& tuning = kDefaultChainTuning;
    const bool affords_more = !request_.needs_draws && problem.quantities.columns.size() < tuning.max_summary_columns;
    chain_options = chain_options.make_independent(affords_more ? tuning.summary_draw_count : tuning.output_draw_count);
  }
  chains_ =
      std::make_unique<ChainGroup>(plan, method_->get_output_plan(), problem.quantities.columns,
                                   problem.state_allocator.end, problem.options.seed, chain_options, request_.stream);
  if (request_.needs_stats) {
    draw_density_ = std::make_unique<DrawDensity>(problem, plan, method_->get_output_plan());
    chains_->enable_stats(*draw_density_);
  }
  is_rule_active_ = !chain_options.draw_count;
  if (is_rule_active_) stopping_rule_ = std::make_unique<StoppingRule>(problem, *chains_, plan.mixing_timeout_ns);
  submit_requests();
}

void Inference::run_chains(const Cancellation& cancellation, Deadline deadline) {
  const ExprScope scope(context_);
  if (!chains_ || !chains_->advance(cancellation, deadline) || !is_rule_active_) return;
  const StoppingDecision decision = stopping_rule_->evaluate_batch();
  if (decision == StoppingDecision::Stop) {
    is_rule_active_ = false;
    submit_requests();
  } else if (decision == StoppingDecision::ReplacePlan) {
    discard_chains();
  }
}

void Inference::request_draws(std::size_t draw_count) {
  const std::size_t previous_count = requested_count_;
  requested_count_ += std::min(draw_count, std::numeric_limits<std::size_t>::max() - requested_count_);
  try {
    submit_requests();
  } catch (const Error&) {
    requested_count_ = previous_count;
    throw;
  }
}

void Inference::submit_requests() {
  if (!chains_ || is_rule_active_ || submitted_count_ == requested_count_) return;
  chains_->request_draws(requested_count_ - submitted_count_);
  submitted_count_ = requested_count_;
  stopping_rule_.reset();  // its report is out of date
}

Progress Inference::get_progress() const {
  if (!chains_) return {needs_plan_ ? Phase::Planning : Phase::Finished};
  Progress progress = chains_->get_progress();
  if (progress.phase == Phase::Sampling) progress.total += requested_count_ - submitted_count_;
  return progress;
}

const Draws& Inference::get_draws() const {
  static const Draws kNoDraws;
  return chains_ ? chains_->get_draws() : kNoDraws;
}

const SamplerStats& Inference::get_stats() const {
  static const SamplerStats kNoStats;
  return chains_ ? chains_->get_stats() : kNoStats;
}

void Inference::summarise_chains(Posterior& posterior) {
  const Problem& problem = method_->get_problem();
  const bool is_fixed_length = options_.chains.draw_count.has_value();
  const bool is_diagnosed = request_.needs_summary || !is_fixed_length;
  if (is_diagnosed) {
    const double target_ess = is_fixed_length ? kSufficientEss : kDefaultChainTuning.stopping.target_ess;
    ConvergenceReport report = stopping_rule_ && !is_rule_active_ ? stopping_rule_->get_report()
                                                                  : diagnose_convergence(problem, *chains_, target_ess);
    if (request_.needs_summary) posterior.variables = std::move(report.variables);
    posterior.warnings = std::move(report.warnings);
  }
  posterior.warmup = chains_->get_options().warmup_count;
  posterior.thin = chains_->get_options().thin;
  add_sampler_diagnostics(problem, method_->get_plan(), *chains_, posterior);
  if (!is_diagnosed) posterior.trustworthy = true;
  if (get_progress().phase != Phase::Finished)
    posterior.notes.emplace_back("The run was stopped early; these are the draws that it had.");
}

Posterior Inference::make_posterior(bool moves_draws) {
  if (exception_) std::rethrow_exception(exception_);
  const Progress progress = get_progress();
  if (needs_plan_ || (!method_->is_direct() && (progress.phase == Phase::WarmUp || progress.completed == 0)))
    throw Error("the run was stopped before it had any draws");
  const ExprScope scope(make_expr_context(context_));  // a summary must not affect the rest of the run
  Posterior posterior = method_->get_description();
  if (!method_->is_direct()) {
    summarise_chains(posterior);
  } else if (request_.needs_summary) {
    posterior.variables.resize(method_->get_problem().quantities.columns.size());
    if (!method_->has_all_marginals() && get_draws().get_iteration_count() > 0)
      posterior.variables = summarise_draws(get_draws(), options_.chains.thread_count);
  }
  if (chains_) {
    posterior.draws = moves_draws ? std::move(chains_->get_draws()) : Draws(get_draws());
    posterior.stats = moves_draws ? std::move(chains_->get_stats()) : SamplerStats(get_stats());
  }
  method_->complete_posterior(posterior);
  if (options_.problem.approach == Approach::Moments) {
    match_moments(posterior, request_.needs_draws, options_.problem.seed, options_.chains.only_chain.value_or(1));
    if (request_.needs_stats) compute_log_densities(method_->get_problem(), posterior.draws, posterior.stats);
  }
  return posterior;
}

Posterior Inference::summarise() & { return make_posterior(false); }

Posterior Inference::summarise() && { return make_posterior(true); }

Posterior run_inference(const Model& model, const InferenceOptions& options, const OutputRequest& request) {
  Inference inference(model, options, request);
  inference.advance();
  return std::move(inference).summarise();
}

Posterior explain_inference(const Model& model, const InferenceOptions& options, OutputRequest request) try {
  request.needs_derivations = true;
  Posterior plan = SelectedMethod(model, options, request, options.problem.cancellation).get_description();
  if (options.problem.approach == Approach::Auto && plan.method == Method::Mcmc &&
      std::ranges::any_of(plan.schedule, [](const Step& step) { return step.variables.size() > 1; })) {
    plan.notes.emplace_back("--method gibbs shows each variable's own full conditional, as a textbook would.");
  }
  if (options.problem.approach == Approach::Moments) plan.method = Method::Moments;
  return plan;
} catch (const LargeShapeReached&) {
  return explain_inference(select_stable_densities(model), options, request);
} catch (const Cancelled&) {
  throw Error("the run was stopped before it had a plan");
}

}  // namespace conjux
