#include "runtime/mcmc/forward.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "lang/error.hpp"
#include "runtime/derivation/derivation.hpp"
#include "runtime/mcmc/conjugate.hpp"
#include "runtime/model/validate.hpp"

namespace conjux {
namespace {

struct ForwardSimulation {
  const Model& model;
  Relation relation;
  IndexList elements;
  std::vector<CompiledDistribution> distributions;
  Program selection;  // per row, the distribution index and censoring bounds; then whether the arguments are valid
};

class ForwardKernel final : public TransitionKernel {
 public:
  ForwardKernel(std::shared_ptr<const ForwardSimulation> simulation, ChainState& chain)
      : simulation_(std::move(simulation)),
        chain_(chain),
        selection_(simulation_->selection, chain.state),
        draws_(simulation_->elements.size()) {
    for (const CompiledDistribution& distribution : simulation_->distributions)
      samplers_.emplace_back(distribution, chain.state);
  }

  void run_step() override {
    const auto& [model, relation, elements, distributions, selection] = *simulation_;
    const std::size_t width = relation.get_width();
    selection_.run();
    bool is_valid = selection_[3][0] == 1;
    for (std::size_t k = 0; k < samplers_.size() && is_valid; ++k) {
      is_valid = samplers_[k].prepare() == kInvalidIndex || samplers_.size() > 1;
      if (is_valid) samplers_[k].draw(chain_.random, draws_);
      chain_.cost_ns += distributions[k].estimate_cost_ns();
      for (std::size_t row = 0; row < relation.row_count && is_valid; ++row) {
        for (std::size_t i = row * width; i < (row + 1) * width && selection_[0][row] == static_cast<double>(k); ++i) {
          is_valid &= !std::isnan(draws_[i]);
          chain_.state[elements[i]] = std::clamp(draws_[i], selection_[1][row], selection_[2][row]);
        }
      }
    }
    if (is_valid) return;
    validate_at_state(model, relation, chain_.state);
    throw Error(relation.span, "this distribution has no values for the arguments that it was given",
                "Check the priors of its arguments.");
  }

 private:
  std::shared_ptr<const ForwardSimulation> simulation_;
  ChainState& chain_;
  Evaluator selection_;
  std::vector<DistributionSampler> samplers_;
  std::vector<double> draws_;
};

}  // namespace

void require_proper_prior(const Model& model, const Relation& relation) {
  for (const Distribution& distribution : relation.distribution.branches) {
    const Interval bounds = compute_support(distribution);
    if (distribution.family->proper || !(bounds.lower.equals(-kInfinity) || bounds.upper.equals(kInfinity))) continue;
    throw Error(relation.span,
                fmt::format("{} has an improper prior and no data depend on it, so it has no distribution",
                            model.format_row_name(relation, 0)),
                "Give it a proper prior.");
  }
}

Update make_forward_update(const Model& model, const DependencyGraph& graph, const Relation& relation,
                           const IndexList& elements) {
  const DistributionSwitch& distribution_switch = relation.distribution;
  Expr is_valid = 1;
  for (const auto& [requirement, span, on_value] : distribution_switch.bound_constraints) {
    if (is_always_satisfied(requirement, graph)) continue;
    const Column is_satisfied =
        map(requirement.low, requirement.high, requirement.strict ? less : less_equal).to_column();
    is_valid = min(is_valid, reduce(Op::Min, is_satisfied.values, IndexList::make_repeated(0, is_satisfied.size), 1));
  }
  const auto get_censoring_bound = [&](Expr Interval::* side) {
    return Column{distribution_switch.select_by_branch([&](const Distribution& distribution) {
                    return distribution.censoring.value_or(Interval{}).*side;
                  }),
                  relation.row_count};
  };
  ForwardSimulation simulation{model,
                               relation,
                               elements,
                               {},
                               Program({{distribution_switch.selector, relation.row_count},
                                        get_censoring_bound(&Interval::lower),
                                        get_censoring_bound(&Interval::upper),
                                        {is_valid, 1}})};
  for (const Distribution& distribution : distribution_switch.branches)
    simulation.distributions.emplace_back(distribution, relation.row_count);
  Update update{
      .step = {{model.variables[relation.variable].name},
               "forward",
               distribution_switch.get_family().name,
               "Nothing observed depends on it, so it is drawn by forward sampling."},
      .elements = elements,
      .closed_form = ClosedForm{[] { return Expr(0); }},
      .add_derivation = [relation](const Model& model, Step& step) { derive_forward(model, relation, step); }};
  for (const Array& input : collect_inputs(relation))
    update.factors.emplace_back(input.cells, input.cells->row_count, relation.span);
  if (distribution_switch.get_single_branch() != nullptr && !distribution_switch.branches[0].censoring)
    update.closed_form->make_distribution_reader = make_distribution_reader_factory(simulation.distributions[0]);
  update.make_kernel = [shared = std::make_shared<const ForwardSimulation>(std::move(simulation))](ChainState& chain) {
    return std::make_unique<ForwardKernel>(shared, chain);
  };
  return update;
}

}  // namespace conjux
