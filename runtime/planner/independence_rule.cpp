// The plan that marginalises all that it can, and samples the rest by independence Metropolis-Hastings.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/diagnostics/statistics.hpp"
#include "runtime/planner/plan_rule.hpp"

namespace conjux {
namespace {

// Permutes the components of points that hold `elements`.
class PointPermuter {
 public:
  PointPermuter(const LabelSymmetry& symmetry, IndexList elements, std::size_t state_size)
      : symmetry_(symmetry), elements_(std::move(elements)), state_(state_size) {}

  void permute_point(const std::vector<std::size_t>& permutation, std::vector<double>& point) {
    store_elements(point, elements_, state_);
    for (const auto& [a, b] : decompose_permutation(permutation)) symmetry_.swap_parameters(a, b, state_);
    load_elements(state_, elements_, point);
  }

 private:
  const LabelSymmetry& symmetry_;
  IndexList elements_;
  State state_;
};

// The parameter whose sorted values are furthest apart, relative to their spread in `draws`.
std::vector<Position> choose_ordering_key(const LabelSymmetry& symmetry, const IndexList& elements,
                                          const Points& draws) {
  const IndexLookup lookup(elements);
  std::vector<Position> chosen;
  double max_gap = -1;
  for (const std::vector<Position>& key : find_ordering_keys(symmetry, elements)) {
    std::vector<std::pair<double, Position>> means;
    double variance = 0;
    for (const Position element : key) {
      std::vector<double> series;
      for (const std::vector<double>& point : draws) series.push_back(point[lookup(element)]);
      const SampleMoments moments = compute_sample_moments(series);
      means.emplace_back(moments.mean, element);
      variance += moments.variance;
    }
    std::ranges::sort(means);
    double gap = kInfinity;
    for (std::size_t k = 1; k < means.size(); ++k) gap = std::min(gap, means[k].first - means[k - 1].first);
    if (!(gap / std::sqrt(variance) > max_gap)) continue;
    max_gap = gap / std::sqrt(variance);
    chosen = key;
  }
  return chosen;
}

// Restricts `joint` to one order of the components, and sorts the points to match.
void impose_order(const LabelSymmetry& symmetry, std::size_t state_size, PilotDraws& pilot, JointDensity& joint) {
  const IndexList elements = collect_elements(joint.latents);
  const std::vector<Position> key = choose_ordering_key(symmetry, elements, pilot.draws);
  if (key.empty()) return;
  const IndexLookup lookup(elements);
  PointPermuter permuter(symmetry, elements, state_size);
  for (Points* points : {&pilot.draws, &pilot.initial_points}) {
    for (std::vector<double>& point : *points) {
      std::vector<double> values;
      for (const Position element : key) values.push_back(point[lookup(element)]);
      permuter.permute_point(compute_ranks(values), point);
    }
  }
  for (std::size_t k = 1; k < key.size(); ++k) {
    joint.factors.emplace_back(
        log(less(make_load(IndexList::make_single(key[k - 1])), make_load(IndexList::make_single(key[k])))), 1, Span{});
  }
}

void add_permutations(const LabelSymmetry& symmetry, const IndexList& elements, std::size_t state_size,
                      Points& points) {
  PointPermuter permuter(symmetry, elements, state_size);
  std::vector<std::size_t> permutation(symmetry.get_component_count());
  std::ranges::iota(permutation, 0U);
  for (const std::size_t count = points.size(); std::ranges::next_permutation(permutation).found;) {
    for (std::size_t k = 0; k < count; ++k)
      permuter.permute_point(permutation, points.emplace_back(std::vector(points[k])));
  }
}

// The proposal is shared by all chains, so their agreement cannot reveal a mode that it lacks.
std::optional<Rejection> check_coverage(const PlanContext& context) {
  const PosteriorModes& modes = context.pilots.get_modes();
  const Symmetries& symmetries = context.pilots.get_symmetries();
  if (context.is_second_attempt) return Rejection{"a first run failed its diagnostics"};
  if (modes.is_multimodal() && (!modes.is_complete || modes.peaks.empty()))
    return Rejection{"the posterior has more modes than the search could list"};
  if (!symmetries.exact.empty() && context.options.raw_labels)
    return Rejection{"it samples one order of the components, and raw labels were requested"};
  if (symmetries.inexact.size() > 1 ||
      (!symmetries.inexact.empty() &&
       symmetries.inexact[0].get_component_count() > context.tuning.independence_rule.max_permuted_components))
    return Rejection{"the labels of " + symmetries.inexact[0].name + " have too many permutations to propose"};
  return std::nullopt;
}

// The fit is attempted if it costs less than it is expected to save over NUTS.
std::optional<Rejection> check_setup_cost(const PlanContext& context, double dimension, double density_cost_ns,
                                          double evaluation_count) {
  const IndependenceRuleTuning& tuning = context.tuning.independence_rule;
  const double setup_ns = 0.5 * evaluation_count * (density_cost_ns + dimension * dimension) + std::pow(dimension, 3);
  const double iteration_count = 2 * context.pilots.get_iteration_count();  // NUTS also needs a warm-up
  const double saving_ns = std::exp(-std::pow(dimension / tuning.typical_dimension, 2)) * iteration_count *
                           context.tuning.nuts_rule.typical_evaluations_per_ess * density_cost_ns;
  if (setup_ns < std::max(saving_ns, tuning.negligible_setup_ns)) return std::nullopt;
  return Rejection{fmt::format("fitting a proposal in {} dimensions would cost {}, and is expected to save {}",
                               dimension, format_duration(setup_ns), format_duration(saving_ns))};
}

PilotDraws collect_pilot_draws(const PlanContext& context, Points draws, JointDensity& joint) {
  const IndexList elements = collect_elements(joint.latents);
  const PosteriorModes& modes = context.pilots.get_modes();
  const Symmetries& symmetries = context.pilots.get_symmetries();
  PilotDraws pilot{.draws = std::move(draws), .is_symmetric = !symmetries.exact.empty()};
  const IndexLookup lookup(modes.elements);
  const bool has_peaks = find_indices_in(elements, modes.elements).size() == elements.size();
  for (const std::vector<double>& peak : has_peaks ? modes.peaks : Points{}) {
    std::vector<double>& point = pilot.initial_points.emplace_back(elements.size());
    for (std::size_t i = 0; i < elements.size(); ++i) point[i] = peak[lookup(elements[i])];
  }
  const std::size_t chain_count = context.tuning.pilot.chain_count;
  const std::size_t extra_count = modes.are_optimised && !pilot.initial_points.empty() ? 1 : chain_count;
  for (std::size_t k = 1; k <= extra_count; ++k)
    pilot.initial_points.push_back(pilot.draws[k * pilot.draws.size() / chain_count - 1]);
  const std::size_t state_size = context.problem.model.element_count;
  for (const LabelSymmetry& symmetry : symmetries.exact) impose_order(symmetry, state_size, pilot, joint);
  for (const LabelSymmetry& symmetry : symmetries.inexact)
    add_permutations(symmetry, elements, state_size, pilot.initial_points);
  return pilot;
}

}  // namespace

PlanResult propose_independence(PlanContext& context) {
  const IndependenceRuleTuning& tuning = context.tuning.independence_rule;
  Problem& problem = context.problem;
  const CollapsedJoint& collapsed = context.marginalisations->smallest;
  JointDensity joint = collapsed.joint;
  if (const auto discrete = std::ranges::find_if(joint.latents, &LatentVariable::is_discrete);
      discrete != joint.latents.end())
    return reject_plan(discrete->name + " is discrete, and cannot be marginalised", discrete->span);
  if (joint.latents.empty()) return reject_plan("every variable can be marginalised");
  const IndexList elements = collect_elements(joint.latents);
  const auto dimension = static_cast<double>(elements.size());
  const double density_cost_ns = context.estimate_density_cost_ns(joint);
  const double evaluation_count =
      std::min(tuning.fit_fraction * context.pilots.get_iteration_count() + tuning.fit_budget_ns / density_cost_ns,
               tuning.max_fit_evaluations);
  if (auto rejection =
          check_coverage(context)
              .or_else([&] { return check_setup_cost(context, dimension, density_cost_ns, evaluation_count); })
              .or_else([&] { return context.check_cost(tuning.min_evaluations_per_ess * density_cost_ns); }))
    return std::unexpected(*rejection);
  Points draws = context.pilots.get_draws(elements);
  if (draws.empty()) return reject_plan("the pilot chains did not record so large a variable");

  PilotDraws pilot = collect_pilot_draws(context, std::move(draws), joint);
  pilot.max_evaluations = static_cast<std::size_t>(evaluation_count);
  IndependenceFit fit =
      fit_independence_proposal(joint, pilot, problem.state_allocator, problem.options.seed + kFirstAuxiliaryStream,
                                problem.options.cancellation);
  if (!fit.truncated_elements.empty()) {
    context.warnings.push_back(
        fmt::format("The posterior of {} has a plateau out to values at which it cannot be computed, so part of it is "
                    "missing. Give it a more informative prior, such as a HalfNormal on a scale.",
                    fmt::join(problem.model.find_variable_names(fit.truncated_elements), ", ")));
  }
  context.has_distant_mode = !fit.update && fit.heavy_mode_count > 1 && !context.pilots.get_modes().is_multimodal() &&
                             context.pilots.get_symmetries().inexact.empty();
  if (!fit.update) return reject_plan("no mixture of t distributions covered the posterior efficiently");

  Plan plan{.sweep = {std::move(*fit.update)},
            .collapsed_updates = collapsed.collapsed_updates,
            .max_warmup_sweeps = static_cast<std::size_t>(tuning.warmup_ess / fit.ess_per_sweep)};
  if (!fit.is_required && fit.mode_count <= 1)
    plan.mixing_timeout_ns = tuning.min_timeout_ns + tuning.timeout_ess * density_cost_ns / fit.ess_per_sweep;
  if (fit.mode_count > 1) {
    plan.notes.push_back(fmt::format(
        "The posterior has {} modes{}, and the draws visit each in proportion to its mass. A mean may lie between "
        "them.",
        fit.mode_count,
        context.pilots.get_symmetries().inexact.empty()
            ? ""
            : ", as several permutations of the labels have posterior mass"));
  }
  return PlanCandidate{std::move(plan), density_cost_ns + tuning.element_cost_ns * dimension, fit.ess_per_sweep,
                       fit.is_required ? Coverage::Exclusive : Coverage::Confirmed};
}

}  // namespace conjux
