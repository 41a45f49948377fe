#include "runtime/problem/index_bounds.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "lang/error.hpp"
#include "runtime/expr/scan.hpp"
#include "runtime/problem/initial_values.hpp"
#include "runtime/types/tuning/initial_values.hpp"

namespace conjux {
namespace {

bool is_range_within(const Range& range, double first, double last) {
  return range.is_integer && range.lower >= first && range.upper <= last;
}

Expr make_bounds_test(const Expr& index, double first, double last) {
  return less_equal(first, index) * less_equal(index, last) * equal(index, floor(index));
}

std::vector<Factor> patch_factors(const std::vector<Factor>& original_factors, Rewriter patch) {
  std::vector<Factor> factors;
  for (const Factor& factor : original_factors)
    factors.emplace_back(patch(factor.value), factor.row_count, factor.span);
  return factors;
}

// Throws Error for an out-of-bounds index, preferring one in `statement`.
void reject_out_of_bounds(std::vector<SampledIndex> candidates, const Span& statement, const State& state) {
  std::ranges::stable_partition(
      candidates, [&](const SampledIndex& candidate) { return is_span_within(candidate.span, statement); });
  for (const auto& [index, extent, span] : candidates) {
    for (const double value : evaluate(index, state)) {
      require_index_value_in_bounds(value, extent, span);
    }
  }
}

bool is_same_log_density(double log_density, double other) {
  return std::abs(other - log_density) <= 1e-9 * (1 + std::abs(log_density));
}

// Searches the feasible states of the model under `patch`. Calls `reject` with the original of a factor whose value
// differs in the original model or under `reference_patch`.
void search_affected_states(Problem& problem, Rewriter patch, Rewriter reference_patch,
                            const std::function<void(const Factor&, const State&)>& reject) {
  std::vector<Factor>& factors = problem.joint.factors;
  const std::vector<Factor> original_factors = factors;
  const std::vector<Factor> reference_factors = patch_factors(original_factors, std::move(reference_patch));
  factors = patch_factors(original_factors, std::move(patch));
  std::vector<Column> sums;
  for (std::size_t k = 0; k < factors.size(); ++k) {
    for (const Factor& factor : {factors[k], reference_factors[k], original_factors[k]})
      sums.push_back({sum_rows(factor.value, factor.row_count), 1});
  }
  const Program program(sums);
  const ChainInitialiser initialise = make_chain_initialiser(problem);
  ChainState chain(problem.state_allocator.end, 1, 0);
  Evaluator densities(program, chain.state);
  for (std::size_t attempt = 0;
       attempt < kDefaultIndexCheckTuning.max_state_count && chain.cost_ns < kDefaultIndexCheckTuning.budget_ns;
       ++attempt) {
    try {
      initialise(chain, 0);
    } catch (const Error&) {
      if (attempt > 0) break;  // the first state is also validated against the unpatched model, which may fail here
    }
    densities.run();
    chain.cost_ns += 2000 + 2 * program.get_cost_ns();
    for (const auto& [values, elements] : problem.joint.determined)
      store_elements(evaluate({values, elements.size()}, chain.state), elements, chain.state);
    const Factor* affected = nullptr;
    bool is_feasible = true;
    for (std::size_t k = 0; k < factors.size(); ++k) {
      const double log_density = densities[3 * k][0];
      is_feasible &= std::isfinite(log_density);
      if (!is_same_log_density(log_density, densities[3 * k + 1][0]) ||
          !is_same_log_density(log_density, densities[3 * k + 2][0]))
        affected = &original_factors[k];
    }
    if (is_feasible && affected != nullptr) reject(*affected, chain.state);
  }
  factors = original_factors;
}

[[noreturn]] void reject_missing_element(const MissingElements& missing, const Factor& factor, const State& state) {
  const auto evaluate_patched = [&](std::size_t probe_count, double probe_value) {
    return evaluate(sum_rows(missing.make_patch(probe_count, probe_value)(factor.value), factor.row_count), state);
  };
  const double log_density = evaluate_patched(0, 0);
  missing.reject_first_dependency(
      [&](std::size_t count) {
        return !is_same_log_density(log_density, evaluate_patched(count, kNaN)) ||
               !is_same_log_density(log_density, evaluate_patched(count, kProbeValue));
      },
      factor.span);
}

}  // namespace

Rewriter make_index_patch(const Problem& problem, const MissingElements& missing, bool use_last,
                          std::optional<double> replacement) {
  return Rewriter([&problem, &missing, use_last, replacement](const Expr& e, Rewriter& rewrite) -> std::optional<Expr> {
    if (e->kind == Kind::Scan) return make_scan(rewrite(instantiate_body(e, e->args)), e->row_count);
    const auto fill_missing = [&] { return missing.patch_arguments(e).transform(std::ref(rewrite)); };
    const bool is_lookup = e->kind == Kind::Lookup;
    if (!is_lookup && e->kind != Kind::Select && e->kind != Kind::DynamicGather) return fill_missing();
    const double first = is_lookup ? 0 : e->first;
    const auto branch_count = static_cast<Position>(e->args.size() - 1);
    const double last = first + (is_lookup ? e->first : e->kind == Kind::Select ? branch_count : e->extent) - 1;
    if (!is_lookup && is_range_within(problem.dependency_graph.compute_range(e[0]), first, last)) return fill_missing();
    std::vector<Expr> args;
    for (const Expr& arg : e->args) args.push_back(rewrite(arg));
    const Expr is_within = make_bounds_test(args[0], first, last);
    args[0] = if_else(is_within, args[0], use_last ? last : first);
    const Expr clamped = rebuild_node(e, std::move(args));
    const Expr patched = missing.patch_arguments(clamped).value_or(clamped);
    return replacement ? if_else(is_within, patched, *replacement) : patched;
  });
}

std::vector<SampledIndex> find_unbounded_indices(const Problem& problem) {
  std::vector<SampledIndex> candidates = problem.model.sampled_indices;
  std::erase_if(candidates, [&](const SampledIndex& candidate) {
    return is_range_within(problem.dependency_graph.compute_range(candidate.index.values), 1,
                           static_cast<double>(candidate.extent));
  });
  return candidates;
}

void require_index_value_in_bounds(double value, std::size_t extent, const Span& location) {
  if (value >= 1 && value <= static_cast<double>(extent) && value == std::floor(value)) return;
  throw Error(location, fmt::format("this index can be {:.6g}, but the array goes from 1 to {} here", value, extent),
              "Give it a distribution over only these integers (Categorical, DiscreteUniform or Truncated), "
              "or guard the element with `if`.");
}

void require_indices_in_bounds(Problem& problem) {
  const MissingElements missing(problem);
  if (missing.size() > 0) {
    search_affected_states(
        problem, missing.make_patch(), missing.make_patch(missing.size(), kProbeValue),
        [&](const Factor& factor, const State& state) { reject_missing_element(missing, factor, state); });
  }
  const std::vector<SampledIndex> candidates = find_unbounded_indices(problem);
  if (candidates.empty()) return;
  search_affected_states(
      problem, make_index_patch(problem, missing, true), make_index_patch(problem, missing, false),
      [&](const Factor& factor, const State& state) { reject_out_of_bounds(candidates, factor.span, state); });
}

}  // namespace conjux
