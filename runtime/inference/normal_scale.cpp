#include "runtime/inference/normal_scale.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "runtime/analysis/gaussian.hpp"
#include "runtime/analysis/statistic_expansion.hpp"
#include "runtime/distributions/registry.hpp"
#include "runtime/expr/matrix.hpp"
#include "runtime/mcmc/conjugate.hpp"

namespace conjux {
namespace {

struct ProportionalPrecision {
  std::vector<double> mean;
  Expr log_determinant;
  double power;  // of the scale's determinant
};

// Over many orders of magnitude of `scale`, the block's mean must be constant and its log determinant linear in the
// scale's.
std::optional<ProportionalPrecision> match_proportional_precision(const GaussianBlock& block,
                                                                  const LatentVariable& scale, State& state) {
  constexpr std::array kTestScales{1.0, 1e-7, 3e6, 0.02};
  const std::size_t dimension = scale.is_elementwise() ? 1 : scale.shape[0];
  const Expr scale_log_det =
      scale.is_elementwise() ? log(make_load(scale.elements)) : log_det({make_load(scale.elements), scale.shape});
  Evaluator evaluator(
      Program({{block.make_mean(), block.elements.size()}, {block.make_log_determinant(), 1}, {scale_log_det, 1}}),
      state);
  ProportionalPrecision result{};
  double first_log_determinant = 0;
  double first_scale_log_det = 0;
  for (std::size_t k = 0; k < kTestScales.size(); ++k) {
    for (std::size_t i = 0; i < dimension * dimension; ++i) {
      state[scale.elements[i]] = kTestScales[k] * (i % (dimension + 1) == 0 ? static_cast<double>(1 + (i + 1) * k)
                                                                            : 0.2 * static_cast<double>(k));
    }
    evaluator.run();
    if (k == 0) {
      result.mean.assign(evaluator[0].begin(), evaluator[0].end());
      first_log_determinant = evaluator[1][0];
      first_scale_log_det = evaluator[2][0];
      continue;
    }
    const double slope = (evaluator[1][0] - first_log_determinant) / (evaluator[2][0] - first_scale_log_det);
    if (k == 1) result.power = std::round(slope);
    const double largest = std::abs(std::ranges::max(result.mean, {}, [](double x) { return std::abs(x); }));
    const auto is_close = [&](double a, double b) { return std::abs(a - b) <= 1e-9 * largest; };
    if (!(std::abs(slope - result.power) < 1e-8) || !std::ranges::equal(result.mean, evaluator[0], is_close))
      return std::nullopt;
  }
  result.log_determinant = first_log_determinant + result.power * (scale_log_det - first_scale_log_det);
  return result;
}

// With the mean and sd of `normal` as its location and scale.
ScalarDistribution make_student_t(const ScalarDistribution& normal, double df) {
  Distribution distribution{.family = normal.family};
  for (const std::vector<double>& argument : normal.arguments)
    distribution.arguments.push_back(make_scalar(argument[0]));
  const double mean = normal.family->mean(distribution.get_arguments()).at(0);
  const double variance = normal.family->variance(distribution.get_arguments()).at(0);
  return {find_family("StudentT"), {{df}, {mean}, {std::sqrt(variance)}}};
}

}  // namespace

std::optional<Solution> solve_normal_scale(Problem& problem, const LatentVariable& scale,
                                           const std::vector<Update>& inner) {
  const bool is_scale = scale.domain == Domain::PositiveDefinite ||
                        (scale.domain == Domain::Real && scale.range.lower == 0 && scale.range.upper == kInfinity);
  if (!is_scale || inner.empty()) return std::nullopt;
  std::vector<LatentVariable> others = problem.joint.latents;
  std::erase_if(others, [&](const LatentVariable& latent) { return latent.elements == scale.elements; });
  const auto normal = derive_gaussian_block(others, problem.joint);
  const auto* block = std::get_if<GaussianBlock>(&normal);
  State state(problem.state_allocator.end);
  const std::optional<ProportionalPrecision> proportional =
      block != nullptr ? match_proportional_precision(*block, scale, state) : std::nullopt;
  if (!proportional) return std::nullopt;
  ElementSet target(block->elements);
  const JointDensity collapsed_joint = problem.joint.eliminate_latents(
      target, block->marginalise(make_constant(proportional->mean, "mean"), proportional->log_determinant));
  const auto result = derive_conjugate_conditional(scale, collapsed_joint, problem.state_allocator);
  const auto* marginal = std::get_if<ConjugateConditional>(&result);
  if (marginal == nullptr || marginal->distribution.truncation) return std::nullopt;

  // The density is det(s)^c exp(-tr(R s^p) / 2), and the block's precision is proportional to s^p.
  const std::size_t dimension = scale.is_elementwise() ? 1 : scale.shape[0];
  const auto d = static_cast<double>(dimension);
  const double power = proportional->power * d / static_cast<double>(block->elements.size());
  double c = 0;
  std::optional<Array> rate;
  for (const auto& [statistic, coefficient] : marginal->coefficients) {
    if (statistic == kLog) c = evaluate(coefficient.cells, state);
    if (statistic == Statistic{.power = power}) rate = coefficient.with_values(-2 * coefficient.cells);
    if (statistic != kLog && statistic != Statistic{.power = power}) return std::nullopt;
  }
  if (!rate) return std::nullopt;
  const double df = (2 * c + d + 1) / power - d + 1;
  // At this value, the conditional sd of each other variable equals the scale of its Student t.
  const Expr plug_in_scale = scale.is_elementwise() ? pow(df / rate->cells, 1 / power)
                             : power > 0            ? df * inverse(*rate).cells
                                                    : rate->cells / df;

  std::vector<Update> updates{make_conjugate_update(scale, *marginal)};
  updates[0].step.reason = fmt::format("With {} integrated out, its terms are those of the {} family.",
                                       fmt::join(collect_names(others), ", "), marginal->distribution.family->name);
  for (const Update& update : inner) {
    updates.push_back(update);
    updates.back().step.reason += fmt::format(
        " That is conditional on {}; marginally, each is a StudentT with {:g} degrees of freedom.", scale.name, df);
  }
  const std::shared_ptr<ChainState> chain = draw_once(problem, updates);
  if (!chain) return std::nullopt;
  const double log_marginal_likelihood = compute_log_marginal_likelihood(problem, updates, chain->state);
  store_elements(evaluate({plug_in_scale, scale.elements.size()}, state), scale.elements, chain->state);
  return Solution{{.sweep = updates}, log_marginal_likelihood, [updates, chain, df](const IndexList& requested) {
                    ExactMarginals marginals;
                    add_exact_marginals(updates[0], chain->state, requested, marginals);
                    for (const Update& update : std::span(updates).subspan(1)) {
                      const IndexList indices = find_indices_in(update.elements, requested);
                      const auto conditionals = update.closed_form->make_distribution_reader(chain->state, indices)();
                      for (std::size_t i = 0; i < indices.size(); ++i) {
                        if (!conditionals[i] || !conditionals[i]->family->mean || !conditionals[i]->family->variance)
                          continue;
                        const ScalarDistribution t = make_student_t(*conditionals[i], df);
                        if (auto student_marginal = make_exact_marginal(t))
                          marginals.emplace(update.elements[indices[i]], std::move(*student_marginal));
                      }
                    }
                    return marginals;
                  }};
}

}  // namespace conjux
