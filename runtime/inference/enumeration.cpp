#include "runtime/inference/enumeration.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "runtime/analysis/enumeration_weights.hpp"
#include "runtime/derivation/derivation.hpp"
#include "runtime/diagnostics/statistics.hpp"
#include "runtime/types/tuning/exact.hpp"

namespace conjux {
namespace {

// A configuration is a mixed-radix number, with one digit per element.
struct ConfigurationTable {
  struct Digit {
    Position element;
    double first;
    std::size_t count;
  };
  std::vector<Digit> digits;
  std::vector<double> cumulative;  // cumulative probabilities
  double log_total = 0;

  [[nodiscard]] double get_probability(std::size_t configuration) const {
    return cumulative[configuration] - (configuration == 0 ? 0 : cumulative[configuration - 1]);
  }

  void write_configuration(std::size_t configuration, State& state) const {
    for (const auto& [element, first, count] : digits) {
      state[element] = first + static_cast<double>(configuration % count);
      configuration /= count;
    }
  }

  [[nodiscard]] ExactMarginals compute_marginals(const IndexList& requested) const {
    ExactMarginals result;
    std::size_t stride = 1;
    for (const auto& [element, first, count] : digits) {
      if (!find_indices_in(IndexList::make_single(element), requested).empty()) {
        ScalarDistribution distribution{.lower = first, .probabilities = std::vector<double>(count)};
        for (std::size_t k = 0; k < cumulative.size(); ++k)
          distribution.probabilities[k / stride % count] += get_probability(k);
        result.emplace(element, make_exact_marginal(distribution).value());
      }
      stride *= count;
    }
    return result;
  }
};

class ConfigurationKernel final : public TransitionKernel {
 public:
  ConfigurationKernel(std::shared_ptr<const ConfigurationTable> configurations, ChainState& chain)
      : configurations_(std::move(configurations)), chain_(chain) {}

  void run_step() override {
    const std::vector<double>& cumulative = configurations_->cumulative;
    configurations_->write_configuration(
        std::ranges::lower_bound(cumulative, chain_.random.uniform() * cumulative.back()) - cumulative.begin(),
        chain_.state);
    chain_.cost_ns += 40 + 5 * static_cast<double>(configurations_->digits.size());
  }

 private:
  std::shared_ptr<const ConfigurationTable> configurations_;
  ChainState& chain_;
};

// Null if there are too many configurations, or all have zero probability.
std::shared_ptr<const ConfigurationTable> enumerate_configurations(const JointDensity& joint,
                                                                   std::size_t element_count) {
  auto configurations = std::make_shared<ConfigurationTable>();
  double count = 1;
  Expr log_support = 0;
  for (const LatentVariable& latent : joint.latents) {
    const std::size_t size = latent.elements.size();
    const std::optional<FiniteSupport> values = find_finite_support(latent);
    if (!values || (count *= std::pow(values->count, size)) > kDefaultExactTuning.max_configuration_count)
      return nullptr;
    for (std::size_t i = 0; i < size; ++i)
      configurations->digits.push_back({latent.elements[i], values->first.at(i), values->count});
    log_support +=
        sum_rows(make_log_support_indicator(latent, make_load(latent.elements), IndexList::make_identity(size)), size);
  }
  const Program density({{replace_nan_with_log_zero(log_support + sum_merged_factors(joint.factors)), 1}});
  if (configurations->digits.empty() || count * density.get_cost_ns() > kDefaultExactTuning.max_enumeration_cost_ns)
    return nullptr;
  State state(element_count);
  Evaluator evaluator(density, state);
  std::vector<double>& cumulative = configurations->cumulative;
  cumulative.resize(static_cast<std::size_t>(count));
  for (std::size_t k = 0; k < cumulative.size(); ++k) {
    configurations->write_configuration(k, state);
    evaluator.run();
    cumulative[k] = evaluator[0][0];
  }
  configurations->log_total = log_sum_exp(cumulative);
  if (!std::isfinite(configurations->log_total)) return nullptr;
  double sum = 0;
  for (double& entry : cumulative) entry = sum += std::exp(entry - configurations->log_total);
  return configurations;
}

}  // namespace

std::vector<Marginal> enumerate_marginals(const Problem& problem, double log_marginal_likelihood) {
  const MonitoredQuantities& quantities = problem.quantities;
  if (problem.model.element_count > kDefaultExactTuning.max_enumerated_element_count) return {};
  const IndexList read_elements =
      concatenate({find_read_elements(quantities.values),
                   IndexList::find_all(problem.model.element_count,
                                       [&](std::size_t element) { return problem.has_observed_descendant[element]; })});
  const std::vector<bool> needed = problem.dependency_graph.find_ancestors(read_elements);
  const auto is_uncensored_discrete = [](const Relation& r) {
    return r.distribution.get_family().is_discrete() && !r.distribution.branches[0].censoring;
  };
  if (!std::ranges::all_of(problem.dependency_graph.select_relations(needed), is_uncensored_discrete)) return {};
  const JointDensity joint = build_joint_density(problem.model, problem.dependency_graph, needed, true);
  const auto configurations = enumerate_configurations(joint, problem.model.element_count);
  // Mass is lost if a prediction can have invalid arguments, which its simulation then reports.
  if (!configurations ||
      !(std::abs(configurations->log_total - log_marginal_likelihood) < 1e-9 * (1 + std::abs(log_marginal_likelihood))))
    return {};
  std::vector<Column> values = quantities.values;
  for (Column& column : values) column.values = make_substitution(joint.determined)(column.values);
  const Program program({{concat(values), quantities.columns.size()}});
  const double cost_ns =
      program.get_cost_ns() + kDefaultExactTuning.entry_cost_ns * static_cast<double>(quantities.columns.size());
  if (cost_ns * static_cast<double>(configurations->cumulative.size()) > kDefaultExactTuning.max_enumeration_cost_ns)
    return {};
  State state(problem.model.element_count);
  Evaluator evaluator(program, state);
  std::vector<ProbabilityTable> tables(quantities.columns.size());
  for (std::size_t k = 0; k < configurations->cumulative.size(); ++k) {
    if (configurations->get_probability(k) == 0) continue;
    configurations->write_configuration(k, state);
    evaluator.run();
    for (std::size_t column = 0; column < tables.size(); ++column) {
      if (!std::isfinite(evaluator[0][column])) return {};
      tables[column][evaluator[0][column]] += configurations->get_probability(k);
    }
  }
  std::vector<Marginal> marginals;
  for (const ProbabilityTable& table : tables) marginals.push_back(make_exact_marginal(table).marginal);
  return marginals;
}

std::optional<Solution> solve_by_enumeration(const Problem& problem) {
  const JointDensity& joint = problem.joint;
  const auto configurations = enumerate_configurations(joint, problem.state_allocator.end);
  if (!configurations) return std::nullopt;
  Update update{
      .step = {collect_names(joint.latents), "enumeration", "",
               fmt::format("Together they have {} combinations of values, and the posterior mass of each is computed "
                           "by enumeration.",
                           configurations->cumulative.size())},
      .elements = collect_elements(joint.latents),
      .factors = joint.factors,
      .make_kernel =
          [configurations](ChainState& chain) { return std::make_unique<ConfigurationKernel>(configurations, chain); },
      .add_derivation = [factors = joint.factors](const Model& model,
                                                  Step& step) { derive_density(model, factors, step); }};
  return Solution{
      {.sweep = {std::move(update)}}, configurations->log_total, [configurations](const IndexList& requested) {
        return configurations->compute_marginals(requested);
      }};
}

}  // namespace conjux
