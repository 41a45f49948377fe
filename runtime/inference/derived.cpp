#include "runtime/inference/derived.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/analysis/affine.hpp"
#include "runtime/types/tuning/exact.hpp"

namespace conjux {
namespace {

// Sorted ascending. Returns nullopt unless the element is read only by comparisons that are linear in it.
std::optional<std::vector<double>> find_thresholds(const UnivariateQuantity& function) {
  ElementSet target(IndexList::make_single(function.element));
  std::vector<double> thresholds;
  const auto should_descend = [&](const Expr& e) {
    if (!target.is_read_by(e)) return false;
    const bool is_comparison = (e.is(Op::Less) || e.is(Op::LessEqual)) && e.is_uniform();
    const std::optional<AffineForm> difference = is_comparison ? AffineAnalyser(target)(e[1] - e[0], 1) : std::nullopt;
    if (!difference) return true;
    double slope = 0;
    for (const JacobianBlock& block : difference->jacobian)
      slope += sum_rows(block.coefficient, block.rows.size()).at(0);
    if (const double root = -difference->offset.at(0) / slope; std::isfinite(root)) thresholds.push_back(root);
    return false;
  };
  const auto is_load = [](const Expr& e) { return e->kind == Kind::Load; };
  if (std::ranges::any_of(collect_nodes(function.value, should_descend), is_load)) return std::nullopt;
  std::ranges::sort(thresholds);
  return thresholds;
}

// One value from each interval between `thresholds`, with the probability of that interval.
std::vector<std::pair<double, double>> compute_interval_masses(const std::vector<double>& thresholds,
                                                               const ExactMarginal& argument_marginal) {
  const auto compute_tail_probability = [&](double x, Tail tail) {
    if (x > argument_marginal.density.lower && x < argument_marginal.density.upper)
      return std::exp(argument_marginal.log_cdf(x, tail));
    return (x > argument_marginal.density.lower) == (tail == Tail::Lower) ? 1.0 : 0.0;
  };
  // Subtracts the smaller tails, to avoid cancellation in a tiny probability.
  const auto compute_interval_mass = [&](double from, double to) {
    return from > argument_marginal.marginal.q50
               ? compute_tail_probability(from, Tail::Upper) - compute_tail_probability(to, Tail::Upper)
               : compute_tail_probability(to, Tail::Lower) - compute_tail_probability(from, Tail::Lower);
  };
  const double first = thresholds.front();
  const double last = thresholds.back();
  std::vector<std::pair<double, double>> result{
      {first - 1 - std::abs(first), compute_tail_probability(first, Tail::Lower)},
      {last + 1 + std::abs(last), compute_tail_probability(last, Tail::Upper)}};
  for (std::size_t k = 1; k < thresholds.size(); ++k)
    result.emplace_back(std::midpoint(thresholds[k - 1], thresholds[k]),
                        compute_interval_mass(thresholds[k - 1], thresholds[k]));
  return result;
}

}  // namespace

std::vector<UnivariateQuantity> find_univariate_quantities(const Problem& problem) {
  const MonitoredQuantities& quantities = problem.quantities;
  if (quantities.columns.size() > kDefaultExactTuning.max_derived_column_count) return {};
  std::vector<UnivariateQuantity> result;
  Rewriter substitute_determined = make_substitution(problem.joint.determined);
  std::size_t column = 0;
  for (const auto& [values, size] : quantities.values) {
    for (std::size_t i = 0; i < size; ++i, ++column) {
      const Expr value = substitute_determined(take(values, IndexList::make_single(i)));
      const IndexList elements = find_read_elements({&value, 1});
      if (elements.size() == 1 && elements[0] != quantities.elements[column])
        result.push_back({column, value, elements[0]});
    }
  }
  return result;
}

std::optional<Marginal> compute_derived_marginal(const UnivariateQuantity& function,
                                                 const ExactMarginal& argument_marginal) {
  std::vector<std::pair<double, double>> cases;
  if (!argument_marginal.density.log_density) {
    cases = argument_marginal.marginal.probabilities;
  } else if (const auto thresholds = argument_marginal.density.is_discrete ? std::nullopt : find_thresholds(function)) {
    if (!thresholds->empty()) cases = compute_interval_masses(*thresholds, argument_marginal);
  } else if (argument_marginal.density.is_discrete &&
             argument_marginal.density.upper - argument_marginal.density.lower <
                 kDefaultExactTuning.max_derived_value_count) {
    for (double k = argument_marginal.density.lower; k <= argument_marginal.density.upper; ++k)
      cases.emplace_back(k, std::exp(argument_marginal.density.log_density(k)));
  }
  State state(function.element + 1);
  Evaluator evaluator(Program({{function.value, 1}}), state);
  ProbabilityTable table;
  for (const auto& [value, probability] : cases) {
    state[function.element] = value;
    evaluator.run();
    if (probability == 0) continue;
    if (!std::isfinite(evaluator[0][0] + probability)) return std::nullopt;
    table[evaluator[0][0]] += probability;
  }
  return table.empty() ? std::nullopt : std::optional(make_exact_marginal(table).marginal);
}

}  // namespace conjux
