#include "runtime/inference/prior_mass.hpp"

#include <algorithm>
#include <cmath>
#include <memory>
#include <optional>
#include <vector>

#include "lang/error.hpp"
#include "runtime/mcmc/forward.hpp"
#include "runtime/types/tuning/propriety.hpp"

namespace conjux {
namespace {

// Whether `argument` can be NaN, or a matrix that is not positive definite, at valid values of its inputs.
bool may_be_undefined(const Array& argument, const Parameter& parameter, const DependencyGraph& graph) {
  if (argument.cells.is_constant()) return false;
  const std::vector<Expr> nodes = collect_nodes(argument.cells);
  if (parameter.constraint == Constraint::PositiveDefinite) {
    return std::ranges::any_of(nodes, [&](const Expr& e) {
      const Relation* relation = e->kind == Kind::Load ? graph.find_relation(e->index[0]) : nullptr;
      return relation != nullptr && relation->distribution.get_family().rank < 2 && graph.compute_range(e).lower < 0;
    });
  }
  return std::ranges::any_of(nodes, [&](const Expr& e) {
    const bool is_root = e.is(Op::Sqrt) || (e.is(Op::Pow) && !graph.compute_range(e[1]).is_integer);
    return ((is_root || e.is(Op::Log)) && graph.compute_range(e[0]).lower < 0) ||
           (e.is(Op::Log1p) && graph.compute_range(e[0]).lower < -1);
  });
}

Expr make_all_true(const Column& flags) {
  return reduce(Op::Min, flags.values, IndexList::make_repeated(0, flags.size), 1);
}

// 1 at the states where every argument is valid. It is constant if the ranges of the arguments prove that.
Expr make_validity_indicator(const Problem& problem) {
  const DependencyGraph& graph = problem.dependency_graph;
  std::vector<Relation> relations = graph.select_relations(problem.has_observed_descendant);
  for (const Relation& relation : problem.model.relations) {
    if (relation.status == ObservationStatus::Observed) relations.push_back(relation);
  }
  Expr is_valid = 1;
  const auto add_flags = [&](const Column& flags) {
    if (!flags.values.is_constant()) is_valid = is_valid * make_all_true(flags);
  };
  for (const Relation& relation : relations) {
    for (const BoundConstraint& constraint : relation.distribution.bound_constraints) {
      const Requirement& requirement = constraint.requirement;
      if (!constraint.is_on_value && !is_always_satisfied(requirement, graph))
        add_flags(map(requirement.low, requirement.high, requirement.strict ? less : less_equal).to_column());
    }
    const Distribution* distribution = relation.distribution.get_single_branch();
    for (std::size_t k = 0; distribution != nullptr && k < distribution->arguments.size(); ++k) {
      const Array& argument = distribution->arguments[k];
      if (k >= distribution->family->parameters.size()) break;
      const Parameter& parameter = distribution->family->parameters[k];
      if (!may_be_undefined(argument, parameter, graph)) continue;
      const Expr value =
          parameter.constraint == Constraint::PositiveDefinite ? relation.build_log_density() : argument.cells;
      add_flags({equal(value, value), value->row_count});
    }
  }
  return is_valid;
}

class ValiditySimulation {
 public:
  // Throws Error if the prior cannot be simulated.
  ValiditySimulation(const Problem& problem, const Expr& is_valid, std::uint64_t seed)
      : chain_(problem.model.element_count, seed, 2 * kFirstAuxiliaryStream + 1),
        program_({{is_valid, 1}}),
        evaluator_(program_, chain_.state) {
    const DependencyGraph& graph = problem.dependency_graph;
    for (const Relation& stage : graph.split_into_stages(graph.find_ancestors(find_read_elements({&is_valid, 1})))) {
      require_proper_prior(problem.model, stage);
      const IndexList elements = problem.model.get_addresses(stage);
      kernels_.push_back(make_forward_update(problem.model, graph, stage, elements).make_kernel(chain_));
      if (!stage.distribution.get_family().is_discrete()) real_elements_.push_back(elements);
    }
  }

  [[nodiscard]] double get_cost_ns() const { return chain_.cost_ns; }

  bool draw_validity() {
    chain_.cost_ns += 50 + program_.get_cost_ns();
    try {
      for (const auto& kernel : kernels_) kernel->run_step();
    } catch (const Error&) {
      chain_.cost_ns += kDefaultPriorMassTuning.exception_cost_ns;
      return has_extreme_value();
    }
    evaluator_.run();
    return evaluator_[0][0] == 1 || has_extreme_value();
  }

 private:
  // A draw of a vague prior can overflow or underflow, which does not make it invalid.
  [[nodiscard]] bool has_extreme_value() const {
    return std::ranges::any_of(real_elements_, [&](const IndexList& elements) {
      for (std::size_t i = 0; i < elements.size(); ++i) {
        const double magnitude = std::abs(chain_.state[elements[i]]);
        if (magnitude > 1e100 || (magnitude > 0 && magnitude < 1e-100)) return true;
      }
      return false;
    });
  }

  ChainState chain_;
  Program program_;
  Evaluator evaluator_;
  std::vector<std::unique_ptr<TransitionKernel>> kernels_;
  std::vector<IndexList> real_elements_;
};

// Draws until the log of the valid fraction has a standard error of `target_error`, or the cost limit is reached.
ValidPriorMass simulate_valid_mass(const Problem& problem, std::uint64_t seed, double target_error,
                                   double max_cost_ns) {
  const Expr is_valid = make_validity_indicator(problem);
  if (is_valid.is_constant()) return {};
  std::optional<ValiditySimulation> simulation;
  try {
    simulation.emplace(problem, is_valid, seed);
  } catch (const Error&) {
    return {kNaN, kNaN};
  }
  double draw_count = 0;
  double valid_count = 0;
  const auto compute_error = [&] { return std::sqrt(1 / valid_count - 1 / draw_count); };
  while (draw_count < kDefaultPriorMassTuning.min_draw_count ||
         (simulation->get_cost_ns() < max_cost_ns &&
          (valid_count == draw_count ? draw_count < kDefaultPriorMassTuning.max_all_valid_draws
                                     : compute_error() > target_error))) {
    ++draw_count;
    valid_count += simulation->draw_validity() ? 1 : 0;
  }
  return {std::log(valid_count / draw_count), compute_error()};
}

}  // namespace

ValidPriorMass estimate_valid_prior_mass(const Problem& problem, std::uint64_t seed) {
  return simulate_valid_mass(problem, seed, kDefaultPriorMassTuning.target_error,
                             kDefaultPriorMassTuning.estimate_budget_ns);
}

bool is_prior_confined(const Problem& problem) {
  return simulate_valid_mass(problem, 1, kInfinity, kDefaultPriorMassTuning.detection_budget_ns).log_value != 0;
}

}  // namespace conjux
