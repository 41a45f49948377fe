#include "runtime/inference/large_shapes.hpp"

#include <algorithm>
#include <optional>

#include "runtime/analysis/gamma_shape_limit.hpp"

namespace conjux {
namespace {

// Returns nullopt if a restart could not help.
std::optional<Program> compile_max_shape(const Problem& problem) {
  const auto has_unused_stable_form = [](const Relation& relation) {
    return std::ranges::any_of(relation.distribution.branches, [](const Distribution& distribution) {
      return distribution.family->stable_log_density && !distribution.has_large_latent_shape;
    });
  };
  if (std::ranges::none_of(problem.model.relations, has_unused_stable_form)) return std::nullopt;
  const Expr max_shape = make_max_shape(problem.joint.factors);
  if (max_shape.is_constant()) return std::nullopt;
  return Program({{max_shape, 1}});
}

class LargeShapeMonitor final : public TransitionKernel {
 public:
  LargeShapeMonitor(const Program& max_shape, const State& state) : max_shape_(max_shape, state) {}

  void run_step() override {
    if (step_count_++ % 16 != 0) return;
    max_shape_.run();
    if (max_shape_[0][0] > kMaxShape / 1000) throw LargeShapeReached{};
  }

 private:
  Evaluator max_shape_;
  std::size_t step_count_ = 0;
};

}  // namespace

void add_large_shape_monitor(const Problem& problem, OutputPlan& output_plan) {
  const std::optional<Program> max_shape = compile_max_shape(problem);
  if (!max_shape) return;
  output_plan.forward_updates.push_back({.make_kernel = [program = *max_shape](ChainState& chain) {
    return std::make_unique<LargeShapeMonitor>(program, chain.state);
  }});
}

void check_for_large_shape(const Problem& problem, const Solution& solution) {
  const std::optional<Program> max_shape = compile_max_shape(problem);
  if (const auto chain = max_shape ? draw_once(problem, solution.plan.sweep) : nullptr)
    LargeShapeMonitor(*max_shape, chain->state).run_step();
}

Model select_stable_densities(Model model) {
  for (Relation& relation : model.relations) {
    for (Distribution& distribution : relation.distribution.branches) distribution.has_large_latent_shape = true;
  }
  return model;
}

}  // namespace conjux
