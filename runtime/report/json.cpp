// The members of each JSON result.
#include "runtime/report/json.hpp"

#include <functional>
#include <nlohmann/json.hpp>

#include "runtime/report/formula_text.hpp"
#include "runtime/report/method_names.hpp"
#include "runtime/report/numbers.hpp"

namespace conjux {
namespace {

using Json = nlohmann::ordered_json;  // serialises NaN and infinities as null

template <typename Item, typename Convert>
Json make_json_array(const std::vector<Item>& items, Convert convert) {
  Json array = Json::array();
  for (const Item& item : items) array.push_back(convert(item));
  return array;
}

// Constructed from a range, since each insertion into an ordered object is a linear search.
Json make_json_object(const std::vector<std::pair<std::string, double>>& values) {
  return Json::object_t(values.begin(), values.end());
}

Json make_string_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json serialise_marginal(const Marginal& variable) {
  Json json{{"name", variable.name}, {"mean", variable.mean}, {"sd", variable.sd},      {"mode", variable.mode},
            {"q2.5", variable.q2_5}, {"q50", variable.q50},   {"q97.5", variable.q97_5}};
  if (const auto& distribution = variable.distribution) {
    json["distribution"] = {{"family", distribution->family},
                            {"parameters", make_json_object(distribution->parameters)}};
  }
  if (const auto& error = variable.sampling) {
    json.update(
        {{"mcse", error->mcse}, {"ess_bulk", error->ess_bulk}, {"ess_tail", error->ess_tail}, {"rhat", error->rhat}});
  }
  if (!variable.probabilities.empty()) {
    std::vector<std::pair<std::string, double>> probabilities;
    for (const auto& [value, probability] : variable.probabilities)
      probabilities.emplace_back(format_exact(value), probability);
    json["probabilities"] = make_json_object(probabilities);
  }
  return json;
}

Json serialise_step(const Step& step) {
  return {{"variables", step.variables},
          {"update", step.update},
          {"family", make_string_or_null(step.family)},
          {"reason", step.reason},
          {"formulas", make_json_array(step.formulas, to_text)},
          {"independent_of", step.independent_of},
          {"refusals", step.rejections}};
}

Json serialise_step_with_derivation(const Step& step) {
  Json json = serialise_step(step);
  json["derivation"] = make_json_array(step.derivation, [](const DerivationLine& line) {
    return Json{{"caption", line.caption}, {"formula", to_text(line.formula)}};
  });
  return json;
}

Json serialise_candidate(const CandidateReport& candidate) {
  Json cost;
  if (candidate.cost) {
    cost = {{"setup_ns", candidate.cost->setup_ns},
            {"sweep_ns", candidate.cost->sweep_ns},
            {"ess_per_sweep", candidate.cost->ess_per_sweep},
            {"memory_bytes", candidate.cost->memory_bytes},
            {"measured", candidate.is_measured}};
  }
  return {{"name", candidate.name},
          {"variables", candidate.variables},
          {"chosen", candidate.is_chosen},
          {"cost", cost},
          {"rejection", make_string_or_null(candidate.rejection)},
          {"location", make_string_or_null(candidate.location)}};
}

Json serialise_estimator(const Estimator& estimator) {
  Json json{{"target", estimator.target},
            {"statistic", estimator.statistic},
            {"value", estimator.value},
            {"bias", estimator.bias},
            {"variance", estimator.variance},
            {"simulated", estimator.simulated},
            {"ruled_out", estimator.has_zero_likelihood},
            {"evaluated_at", make_json_object(estimator.evaluated_at)}};
  if (estimator.simulated) json["mcse"] = estimator.mcse;
  return json;
}

Json serialise_approximations(const std::vector<MarginalApproximations>& variables) {
  Json array = Json::array();
  for (const MarginalApproximations& variable : variables) {
    for (const Approximation& normal : variable.approximations) {
      array.push_back({{"name", variable.name},
                       {"method", get_method_name(normal.method).key},
                       {"mean", normal.mean},
                       {"sd", normal.sd},
                       {"total_variation", normal.total_variation},
                       {"mass_outside_support", normal.mass_outside_support}});
    }
  }
  return array;
}

Json serialise_dic(const std::optional<Dic>& dic) {
  if (!dic) return nullptr;
  return {{"dic", dic->mean_deviance + dic->penalty}, {"mean_deviance", dic->mean_deviance}, {"penalty", dic->penalty}};
}

Json serialise_compared_model(const ComparedModel& model) {
  const MarginalLikelihood& marginal_likelihood = model.marginal_likelihood;
  const char* method = marginal_likelihood.method == MarginalLikelihoodMethod::Exact ? "exact" : "bridge";
  Json json{{"model", model.name},
            {"log_evidence", marginal_likelihood.log_value},
            {"log_evidence_se", marginal_likelihood.standard_error},
            {"evidence_method",
             make_string_or_null(marginal_likelihood.method == MarginalLikelihoodMethod::None ? "" : method)},
            {"evidence_refusal", make_string_or_null(marginal_likelihood.rejection)},
            {"log_bayes_factor", model.log_bayes_factor},
            {"probability", model.probability}};
  const auto add_estimate = [&](const std::string& name, const SumEstimate& total) {
    json[name] = total.estimate;
    json[name + "_se"] = total.standard_error;
  };
  const PredictiveFit& fit = model.fit;
  add_estimate("elpd_loo", fit.elpd_loo);
  add_estimate("elpd_loo_difference", model.loo_difference);
  add_estimate("p_loo", fit.p_loo);
  add_estimate("elpd_waic", fit.elpd_waic);
  add_estimate("elpd_waic_difference", model.waic_difference);
  add_estimate("p_waic", fit.p_waic);
  const auto [good, fair, bad, very_bad] = fit.pareto_k;
  json["pareto_k"] = {{"good", good}, {"fair", fair}, {"bad", bad}, {"very_bad", very_bad}};
  json["refits"] = model.refit_count;
  json["loo_refusal"] = make_string_or_null(model.loo_rejection);
  json["pointwise"] = {{"elpd_loo", make_json_array(model.observations, std::mem_fn(&PointwiseFit::elpd_loo))},
                       {"pareto_k", make_json_array(model.observations, std::mem_fn(&PointwiseFit::pareto_k))}};
  return json;
}

std::string dump_json(const Json& json) { return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n'; }

Json serialise_nuts_diagnostics(const NutsDiagnostics& nuts) {
  return {{"transitions", nuts.transition_count},
          {"max_tree_depth", nuts.max_tree_depth},
          {"max_depth_transitions", nuts.max_depth_count},
          {"step_size", nuts.step_sizes},
          {"ebfmi", nuts.ebfmi}};
}

}  // namespace

std::string run_json(const Posterior& posterior) {
  Json json{{"method", get_method_name(posterior.method).key},
            {"variables", make_json_array(posterior.variables, serialise_marginal)},
            {"log_evidence", posterior.log_evidence},
            {"schedule", make_json_array(posterior.schedule, serialise_step)},
            {"estimators", make_json_array(posterior.estimators, serialise_estimator)},
            {"approximations", serialise_approximations(posterior.approximations)},
            {"dic", serialise_dic(posterior.dic)},
            {"notes", posterior.notes},
            {"warnings", posterior.warnings},
            {"trustworthy", posterior.trustworthy}};
  if (posterior.method == Method::Mcmc) {
    const auto make_value_or_null = [&](auto value) { return is_loaded_from_files(posterior) ? Json() : Json(value); };
    json.update({{"chains", posterior.draws.chains.size()},
                 {"draws", posterior.draws.get_iteration_count()},
                 {"warmup", make_value_or_null(posterior.warmup)},
                 {"thin", make_value_or_null(posterior.thin)},
                 {"seed", make_value_or_null(posterior.seed)},
                 {"divergences", make_value_or_null(posterior.divergences)}});
    json["nuts"] = posterior.nuts ? serialise_nuts_diagnostics(*posterior.nuts) : Json();
  }
  return dump_json(json);
}

std::string comparison_json(const Comparison& comparison) {
  return dump_json({{"models", make_json_array(comparison.models, serialise_compared_model)},
                    {"notes", comparison.notes},
                    {"warnings", comparison.warnings},
                    {"trustworthy", comparison.trustworthy},
                    {"seed", comparison.seed}});
}

std::string format_explain_json(const Posterior& plan) {
  return dump_json({{"method", get_method_name(plan.method).key},
                    {"schedule", make_json_array(plan.schedule, serialise_step_with_derivation)},
                    {"candidates", make_json_array(plan.candidates, serialise_candidate)},
                    {"notes", plan.notes}});
}

std::string format_check_json(std::span<const std::string> verified, std::span<const std::string> warnings) {
  return dump_json({{"ok", true},
                    {"checks", Json::array_t(verified.begin(), verified.end())},
                    {"warnings", Json::array_t(warnings.begin(), warnings.end())}});
}

}  // namespace conjux
