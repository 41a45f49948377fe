#include "runtime/assessment/leave_one_out.hpp"
#include "runtime/diagnostics/loo.hpp"

#include <algorithm>
#include <cmath>

#include "lang/error.hpp"
#include "runtime/diagnostics/psis.hpp"
#include "runtime/diagnostics/statistics.hpp"
#include "runtime/math/thread_pool.hpp"

namespace conjux {
namespace {

// Receives a row index and the row's value in each draw, in chain order. May be called from several threads.
using RowVisitor = std::function<void(std::size_t, std::span<const double>)>;

// Evaluates one block of rows at a time, so that memory does not grow as rows times draws.
void for_each_row(const Problem& problem, const ChainOptions& options, const Column& column,
                  const PosteriorSample& sample, const RowVisitor& visitor) {
  constexpr std::size_t kMaxBufferedValues = 2'000'000;
  constexpr std::size_t kMaxValues = 400'000'000;
  constexpr std::size_t kMinDraws = 1000;
  State state(problem.state_allocator.end);
  if (find_read_elements({&column.values, 1}).empty()) {
    const std::vector<double> values = evaluate(column, state);
    for (std::size_t row = 0; row < column.size; ++row) visitor(row, {&values[row], 1});
    return;
  }
  // With very many rows, each has so little influence that fewer draws suffice.
  const std::size_t total_draw_count = sample.get_chain_count() * sample.get_iteration_count();
  const std::size_t stride =
      std::clamp<std::size_t>(column.size * total_draw_count / kMaxValues, 1, 1 + (total_draw_count - 1) / kMinDraws);
  const std::size_t draws_per_chain = 1 + (sample.get_iteration_count() - 1) / stride;
  const std::size_t draw_count = sample.get_chain_count() * draws_per_chain;
  const std::size_t block_size = std::min(1 + kMaxBufferedValues / draw_count, column.size);
  std::vector<double> table(block_size * draw_count);
  ThreadPool thread_pool(options.thread_count);
  for (std::size_t first = 0; first < column.size; first += block_size) {
    require_running(problem.options.cancellation);
    const std::size_t row_count = std::min(block_size, column.size - first);
    const Expr values = take(column.values, IndexList::make_strided(first, row_count));
    const IndexList elements = find_read_elements({&values, 1});
    Evaluator evaluator(Program({{values, row_count}}), state);
    for (std::size_t draw = 0; draw < draw_count; ++draw) {
      sample.restore_draw(draw / draws_per_chain, draw % draws_per_chain * stride, elements, state);
      evaluator.run();
      for (std::size_t row = 0; row < row_count; ++row) table[row * draw_count + draw] = evaluator[0][row];
    }
    thread_pool.parallel_for(std::min(options.thread_count, row_count), [&](std::size_t offset, std::size_t) {
      for (std::size_t row = offset; row < row_count; row += options.thread_count)
        visitor(first + row, {&table[row * draw_count], draw_count});
    });
    if (options.progress)
      options.progress("leaving out", static_cast<double>(first + row_count) / static_cast<double>(column.size));
  }
}

// Nearly equal importance weights have no tail to fit and need no smoothing. The same holds for weights with a few
// frequently repeated values, as when the parameters are discrete.
PointwiseFit compute_observation_fit(std::span<const double> log_likelihood, std::size_t chain_count) {
  constexpr double kTolerance = 1e-8;
  constexpr std::ptrdiff_t kMinTieCount = 20;
  const auto [minimum, maximum] = std::ranges::minmax(log_likelihood);
  if (maximum - minimum < kTolerance) return {maximum, 0, maximum, 0, 0};
  PointwiseFit fit = compute_pointwise_fit(log_likelihood, chain_count);
  const auto has_max_weight = [bound = minimum + kTolerance](double value) { return value < bound; };
  if (fit.pareto_k > kMaxParetoK && std::ranges::count_if(log_likelihood, has_max_weight) >= kMinTieCount)
    fit.pareto_k = 0;
  return fit;
}

// Marks observations that have zero likelihood at an extreme value of a discrete variable that was not marginalised.
void mark_discrete_constraints(const Problem& problem, const PointwiseLikelihood& pointwise,
                               const PosteriorSample& sample, std::vector<bool>& bounds_support) {
  const IndexList elements = pointwise.get_required_elements();
  const IndexLookup read_elements(elements);
  State state(problem.state_allocator.end);
  std::optional<Evaluator> evaluator;
  for (const auto& variable : group_by_variable(problem.joint.latents)) {
    if (!variable[0].is_discrete() || !read_elements.overlaps(collect_elements(variable))) continue;
    if (!evaluator) evaluator.emplace(Program({{pointwise.log_likelihood, bounds_support.size()}}), state);
    for (double Range::* end : {&Range::lower, &Range::upper}) {
      sample.restore_draw(0, 0, elements, state);
      for (const LatentVariable& latent : variable) {
        if (std::isfinite(latent.range.*end))
          store_elements(std::vector(latent.elements.size(), latent.range.*end), latent.elements, state);
      }
      evaluator->run();
      for (std::size_t i = 0; i < bounds_support.size(); ++i)
        bounds_support[i] = bounds_support[i] || (*evaluator)[0][i] < 0.5 * kLogImpossible;
    }
  }
}

// Without such an observation, the posterior has mass in a region where the full posterior has no draws.
std::vector<bool> find_support_bounding_observations(const Problem& problem, const InferenceOptions& options,
                                                     const PointwiseLikelihood& pointwise,
                                                     const PosteriorSample& sample, std::size_t count) {
  constexpr double kMarginInSds = 0.02;
  std::vector<bool> bounds_support(count);
  for (const auto& [slack, observations] : pointwise.slacks) {
    std::vector<double> margins(observations.size());
    for_each_row(problem, options.chains, {slack, observations.size()}, sample,
                 [&](std::size_t row, std::span<const double> values) {
                   margins[row] =
                       std::ranges::min(values) - kMarginInSds * std::sqrt(compute_sample_moments(values).variance);
                 });
    for (std::size_t row = 0; row < margins.size(); ++row) {
      if (margins[row] <= 0) bounds_support[observations[row]] = true;
    }
  }
  mark_discrete_constraints(problem, pointwise, sample, bounds_support);
  return bounds_support;
}

// The limit is higher if a refit is certain to be fast.
std::size_t get_max_refit_count(const PosteriorSample& sample, std::size_t observation_count) {
  constexpr std::size_t kMaxSmallObservationCount = 500;
  constexpr std::size_t kMaxShortRunIterations = 3000;
  const Posterior& posterior = sample.get_posterior();
  const bool is_small = observation_count <= kMaxSmallObservationCount &&
                        sample.get_iteration_count() * posterior.thin <= kMaxShortRunIterations;
  return posterior.method == Method::Exact || is_small ? 40 : 10;
}

// NaN if the fit without observation `held_out` fails or does not converge.
double compute_refitted_elpd(const Problem& problem, const InferenceOptions& options, const Observations& observations,
                             const PointwiseLikelihood& pointwise, std::size_t held_out) {
  const auto [table, row] = observations.table_rows[held_out];
  const std::size_t source = observations.tables[table].source;
  const auto held_out_row = static_cast<std::size_t>(observations.tables[table].rows[row]);
  Model reduced_model = problem.model;
  Relation& relation = reduced_model.relations[source];
  if (relation.status != ObservationStatus::Observed) return kUndefined;
  if (relation.row_count == 1) {
    reduced_model.relations.erase(reduced_model.relations.begin() + static_cast<std::ptrdiff_t>(source));
  } else {
    relation =
        take_rows(relation, IndexList::find_all(relation.row_count, [&](std::size_t i) { return i != held_out_row; }));
  }
  const Expr log_likelihood = take(pointwise.log_likelihood, IndexList::make_single(held_out));
  double elpd = kUndefined;
  try {
    const PosteriorSample sample(std::move(reduced_model), find_read_elements({&log_likelihood, 1}), options);
    if (!sample.get_posterior().trustworthy) return kUndefined;
    for_each_row(problem, options.chains, {log_likelihood, 1}, sample,
                 [&](std::size_t, std::span<const double> values) {
                   constexpr double kMinEffectiveDraws = 10;
                   // A mean dominated by one or two draws is no better than the estimate that it would replace.
                   const double log_total = log_sum_exp(values);
                   double sum_of_squares = 0;
                   for (const double value : values) sum_of_squares += std::exp(2 * (value - log_total));
                   if (sum_of_squares * kMinEffectiveDraws <= 1)
                     elpd = log_total - std::log(static_cast<double>(values.size()));
                 });
  } catch (const Error&) {
    require_running(problem.options.cancellation);
  }
  return elpd;
}

}  // namespace

LooResult compute_loo(const Problem& problem, const InferenceOptions& options, const Observations& observations,
                      const PointwiseLikelihood& pointwise, const PosteriorSample& sample) {
  const std::size_t count = observations.size();
  const IndexList classes = compute_row_classes({&pointwise.log_likelihood, 1}, count);
  const IndexList unique_rows = find_representatives(classes);
  std::vector<PointwiseFit> fits(unique_rows.size());
  for_each_row(problem, options.chains, {take(pointwise.log_likelihood, unique_rows), fits.size()}, sample,
               [&](std::size_t row, std::span<const double> values) {
                 fits[row] = compute_observation_fit(values, sample.get_chain_count());
               });
  LooResult result;
  for (std::size_t i = 0; i < count; ++i) result.observations.push_back(fits[classes[i]]);

  const std::vector<bool> bounds_support =
      find_support_bounding_observations(problem, options, pointwise, sample, count);
  const IndexList unreliable = IndexList::find_all(
      count, [&](std::size_t i) { return bounds_support[i] || !(fits[classes[i]].pareto_k <= kMaxParetoK); });
  const bool should_refit =
      unreliable.size() <= get_max_refit_count(sample, count) && sample.get_posterior().trustworthy;
  for (std::size_t k = 0; k < unreliable.size(); ++k) {
    const Position i = unreliable[k];
    const double elpd = should_refit ? compute_refitted_elpd(problem, options, observations, pointwise, i) : kUndefined;
    if (std::isnan(elpd)) {
      (bounds_support[i] ? result.support_bounding : result.heavy_tailed).push_back(i);
      continue;
    }
    PointwiseFit& fit = result.observations[i];
    fit = {elpd, fit.p_loo + fit.elpd_loo - elpd, fit.elpd_waic, fit.p_waic, 0};
    ++result.refit_count;
  }
  return result;
}

}  // namespace conjux
