// Binds a model to its data, and implements the operations on a bound model.
#include <fmt/format.h>

#include <algorithm>
#include <random>

#include "runtime/api/categories.hpp"
#include "runtime/api/conjux.hpp"
#include "runtime/api/names.hpp"
#include "runtime/api/options.hpp"
#include "runtime/api/validation.hpp"
#include "runtime/assessment/compare.hpp"
#include "runtime/assessment/dic.hpp"
#include "runtime/assessment/estimators.hpp"
#include "runtime/diagnostics/summary.hpp"
#include "runtime/expr/context.hpp"
#include "runtime/inference/infer.hpp"
#include "runtime/model/bind.hpp"
#include "runtime/problem/check.hpp"
#include "runtime/report/read_draws.hpp"
#include "runtime/sampling/simulate.hpp"

namespace conjux {
namespace {

// Each binding has its own context, because an address means another variable in each.
Model bind_in_new_context(const ParsedModel& program, const DataSet& supplied, BindingMode binding) {
  const ExprScope scope(make_expr_context());
  return conjux::bind(program, supplied, binding);
}

Model bind_after_data_block(const ParsedModel& program, const DataSet& supplied, std::uint64_t seed,
                            BindingMode binding) {
  if (program->data_block.empty()) return bind_in_new_context(program, supplied, binding);
  NameLocations defined = collect_stochastic_names(program->data_block);
  defined.merge(collect_derived_names(program->data_block));
  DataSet all_data = supplied;
  const ExprScope data_block_scope(make_expr_context());
  for (auto& [name, array] : simulate_data(conjux::bind(program, supplied, BindingMode::DataBlock), seed)) {
    if (!defined.contains(name)) continue;
    array.origin = "the data block";
    all_data[name] = std::move(array);
  }
  return bind_in_new_context(program, all_data, binding);
}

}  // namespace

std::string_view version() { return CONJUX_VERSION; }

std::uint64_t fresh_seed() {
  constexpr std::uint64_t kMaxSeed = 999'999'999;
  std::random_device device;
  return std::uniform_int_distribution<std::uint64_t>(1, kMaxSeed)(device);
}

BoundModel::BoundModel(const ParsedModel& model, const Data& data, std::uint64_t seed)
    : model_(std::make_shared<const Model>(bind_after_data_block(model, data.arrays, seed, BindingMode::Posterior))) {
  const ExprScope scope(make_expr_context(model_->context));
  notes_ = make_category_notes(*model_, data.arrays);
  if (std::ranges::any_of(model->data_block, &syntax::Statement::is_stochastic))
    notes_.push_back(fmt::format("The data block is random. To repeat its values, give --seed {}.", seed));
  if (model->estimates.empty()) return;
  estimator_model_ = model_;
  prior_model_ = std::make_shared<const Model>(bind_after_data_block(model, data.arrays, seed, BindingMode::Prior));
}

Posterior BoundModel::attach_estimators(Posterior posterior, const Settings& settings) const {
  add_dic_penalty(*model_, make_inference_options(settings), posterior);
  if (prior_model_ && settings.summarise)
    posterior.estimators =
        assess_estimators(*estimator_model_, *prior_model_, make_inference_options(settings), posterior.variables);
  return posterior;
}

Posterior BoundModel::explain(const Settings& settings) const {
  validate_settings(settings);
  require_statements(*model_->program);
  const ExprScope scope(make_expr_context(model_->context));
  return attach_estimators(
      conjux::explain_inference(*model_, make_inference_options(settings), make_output_request(settings)), settings);
}

std::vector<std::string> BoundModel::check(std::uint64_t seed) const {
  const syntax::Program& program = *model_->program;
  if (program.distributions.empty() && program.functions.empty()) require_statements(program);
  const ExprScope scope(make_expr_context(model_->context));
  return conjux::check_model(*model_, seed);
}

Comparison compare_models(std::span<const NamedModel> models, const Settings& settings) {
  validate_settings(settings);
  std::vector<const Model*> bound_models;
  std::vector<std::string> names;
  for (const auto& [name, model] : models) {
    require_statements(*model.model_->program);
    bound_models.push_back(model.model_.get());
    names.push_back(name);
  }
  return compute_comparison(bound_models, names, make_inference_options(settings));
}

Posterior simulate_prior(const ParsedModel& model, const Data& data, const Settings& settings) {
  validate_settings(settings);
  require_statements(*model);
  const InferenceOptions options = make_inference_options(settings);
  const OutputRequest request = make_output_request(settings);
  Posterior prior{.method = Method::Exact, .seed = settings.seed};
  const Model prior_model = bind_after_data_block(model, data.arrays, settings.seed, BindingMode::Prior);
  const ExprScope scope(prior_model.context);
  prior.draws = simulate(prior_model, request.monitors, options.problem, options.chains, request.stream);
  if (settings.summarise && prior.draws.get_iteration_count() > 0)
    prior.variables = summarise_draws(prior.draws, settings.threads);
  return prior;
}

Posterior summarise_files(std::span<const std::filesystem::path> paths, std::size_t threads) {
  Posterior posterior{.method = Method::Mcmc, .draws = read_draws(paths)};
  posterior.variables = summarise_draws(posterior.draws, threads);
  posterior.warnings = make_convergence_warnings(posterior.draws, posterior.variables, kSufficientEss);
  posterior.trustworthy = posterior.warnings.empty();
  return posterior;
}

}  // namespace conjux
