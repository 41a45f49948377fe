// An element that is missing or out of bounds has zero density, so the model's own chains never visit it. This samples
// a copy in which it reads as another element.
#include "runtime/inference/index_check.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "lang/error.hpp"
#include "runtime/inference/infer.hpp"
#include "runtime/problem/index_bounds.hpp"

namespace conjux {
namespace {

Expr find_column_maximum(const Expr& values, std::size_t size) {
  return reduce(Op::Max, values, IndexList::make_repeated(0, size), 1);
}

Relation patch_relation(const Relation& relation, Rewriter& patch) {
  return transform_expressions(relation, [&](const Expr& e) { return patch(e); });
}

// 1 in the states in which some value changes between `patch` and `make_probe(probe_value)`. An element that an `if` or
// a zero factor guards changes nothing.
Expr build_violation_indicator(const Problem& problem, Rewriter& patch,
                               const std::function<Rewriter(double)>& make_probe) {
  Expr indicator = 0;
  const auto add_comparison = [&](const Expr& patched, const Expr& probed, std::size_t size) {
    if (patched == probed) return;
    const Expr is_same = max(equal(probed, patched), less(abs(probed - patched), 1e-9 * (1 + abs(patched))));
    indicator = max(indicator, find_column_maximum(equal(patched, patched) * (1 - is_same), size));
  };
  for (const double probe_value : {kProbeValue, -kProbeValue}) {
    Rewriter probe = make_probe(probe_value);
    for (const auto& [values, size] : problem.quantities.values) add_comparison(patch(values), probe(values), size);
    for (const Relation& relation : problem.model.relations) {
      add_comparison(patch_relation(relation, patch).build_log_density(),
                     patch_relation(relation, probe).build_log_density(), relation.row_count);
    }
  }
  return indicator;
}

struct IndexWitness {
  const SampledIndex* candidate = nullptr;
  Expr value;  // of the index in a row in which it is invalid, or -inf
};

// One witness for each index in the source text.
std::vector<IndexWitness> build_index_witnesses(std::span<const SampledIndex> candidates, Rewriter& patch) {
  std::vector<IndexWitness> witnesses;
  for (const SampledIndex& candidate : candidates) {
    const Expr index = patch(candidate.index.values);
    const Expr is_valid =
        less_equal(1, index) * less_equal(index, static_cast<double>(candidate.extent)) * equal(index, floor(index));
    const Expr value = find_column_maximum(if_else(is_valid, -kInfinity, index), candidate.index.size);
    const auto existing = std::ranges::find_if(witnesses, [&](const IndexWitness& witness) {
      const Span& span = witness.candidate->span;
      return span.source == candidate.span.source && span.begin == candidate.span.begin &&
             span.end == candidate.span.end;
    });
    if (existing == witnesses.end()) {
      witnesses.push_back({&candidate, value});
    } else {
      existing->value = max(existing->value, value);
    }
  }
  return witnesses;
}

// Draws of `scalars` from the patched model; none if it cannot be sampled, which the main run then reports.
Draws sample_patched_model(const Problem& problem, Rewriter& patch, std::span<const Expr> scalars) {
  Model model = problem.model;
  model.sampled_indices.clear();
  for (Relation& relation : model.relations) relation = patch_relation(relation, patch);
  for (Variable& variable : model.variables) variable.defined.values = patch(variable.defined.values);
  OutputRequest request{.needs_summary = false, .needs_draws = true};
  for (const Expr& scalar : scalars) {
    Variable& variable = model.variables.emplace_back();
    variable.name = request.monitors.names.emplace_back(fmt::format("#{}", model.variables.size()));
    variable.defined = {scalar, IndexList::make_single(0)};
  }
  InferenceOptions options{.problem = problem.options,
                           .chains = {.chain_count = 2, .warmup_count = 200, .draw_count = 500},
                           .raw_labels = true};
  options.problem.approach = Approach::Gibbs;
  try {
    return run_inference(model, options, request).draws;
  } catch (const Error&) {
    return {};
  }
}

void check_missing_elements(const Problem& problem, const MissingElements& missing) {
  Rewriter patch = missing.make_patch();
  const auto depends_on_first = [&](std::size_t count) {
    const Expr indicator = build_violation_indicator(
        problem, patch, [&](double probe_value) { return missing.make_patch(count, probe_value); });
    if (indicator.equals(0)) return false;
    const Draws draws = sample_patched_model(problem, patch, {&indicator, 1});
    return std::ranges::any_of(draws.chains, [](const auto& chain) { return std::ranges::contains(chain, 1.0); });
  };
  if (depends_on_first(missing.size())) missing.reject_first_dependency(depends_on_first);
}

void check_patched_posterior(const Problem& problem, const MissingElements& missing,
                             std::span<const SampledIndex> candidates, bool use_last) {
  Rewriter patch = make_index_patch(problem, missing, use_last);
  std::vector<Expr> scalars{build_violation_indicator(
      problem, patch, [&](double probe_value) { return make_index_patch(problem, missing, use_last, probe_value); })};
  if (scalars[0].equals(0)) return;
  const std::vector<IndexWitness> witnesses = build_index_witnesses(candidates, patch);
  for (const IndexWitness& witness : witnesses) scalars.push_back(witness.value);
  const Draws draws = sample_patched_model(problem, patch, scalars);
  for (const std::vector<double>& chain : draws.chains) {
    for (std::size_t offset = 0; offset < chain.size(); offset += scalars.size()) {
      for (std::size_t k = 0; chain[offset] == 1 && k < witnesses.size(); ++k) {
        const double value = chain[offset + 1 + k];
        if (value != -kInfinity)
          require_index_value_in_bounds(value, witnesses[k].candidate->extent, witnesses[k].candidate->span);
      }
    }
  }
}

}  // namespace

void require_posterior_indices_in_bounds(const Problem& problem) {
  const MissingElements missing(problem);
  if (missing.size() > 0) check_missing_elements(problem, missing);
  const std::vector<SampledIndex> candidates = find_unbounded_indices(problem);
  bool can_underflow = false;
  bool can_overflow = false;
  for (const SampledIndex& candidate : candidates) {
    const Range range = problem.dependency_graph.compute_range(candidate.index.values);
    can_underflow |= range.lower < 1;
    can_overflow |= range.upper > static_cast<double>(candidate.extent) || !range.is_integer;
  }
  if (can_overflow) check_patched_posterior(problem, missing, candidates, true);
  if (can_underflow) check_patched_posterior(problem, missing, candidates, false);
}

}  // namespace conjux
