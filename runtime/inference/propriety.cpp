#include "runtime/inference/propriety.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include "lang/error.hpp"
#include "runtime/analysis/gaussian.hpp"
#include "runtime/inference/tail_probe.hpp"
#include "runtime/problem/initial_values.hpp"
#include "runtime/sampling/collapse.hpp"
#include "runtime/types/tuning/propriety.hpp"

namespace conjux {
namespace {

bool may_have_improper_prior(const Problem& problem, const LatentVariable& latent, bool is_normalised) {
  if (latent.is_discrete() || !latent.is_elementwise()) return false;
  const auto may_be_improper = [&](const Distribution& distribution) {
    if (!distribution.family->proper) return !std::isfinite(latent.range.upper - latent.range.lower);
    return !is_normalised && std::ranges::any_of(problem.model.families, [&](const auto& family) {
      return family.get() == distribution.family;
    });
  };
  return std::ranges::any_of(problem.dependency_graph.find_relation(latent.elements[0])->distribution.branches,
                             may_be_improper);
}

bool has_correlated_prior(const LatentVariable& latent) {
  ElementSet own_elements(latent.elements);
  return latent.is_unbounded_real() && latent.prior &&
         (latent.prior->get_width() > 1 || latent.depends_on(own_elements));
}

Program compile_comparisons(const Expr& log_density) {
  std::vector<Column> columns{{0, 1}};
  for (const Expr& node : collect_nodes(log_density)) {
    if (node.is(Op::Less) || node.is(Op::LessEqual)) columns.push_back({node, node->row_count});
  }
  const Expr comparisons = concat(columns);
  return Program({{comparisons, comparisons->row_count}});
}

// Probes the tails of `joint`, which is the problem's density with some variables marginalised.
class ProprietyTest {
 public:
  ProprietyTest(Problem& problem, const JointDensity& joint, bool is_normalised) : problem_(problem) {
    std::vector<LatentVariable> continuous;
    std::size_t coordinate_count = 0;
    for (const LatentVariable& latent : joint.latents) {
      (latent.is_discrete() ? discrete_ : continuous).push_back(latent);
      if (latent.is_discrete()) continue;
      const std::size_t count = may_have_improper_prior(problem, latent, is_normalised) ? latent.elements.size() : 0;
      for (std::size_t i = 0; i < count; ++i) {
        coordinates_.push_back({coordinate_count + i, !latent.is_unbounded_real()});
        elements_.push_back(latent.elements[i]);
      }
      StateAllocator allocator = problem.state_allocator;
      coordinate_count +=
          latent.is_elementwise()
              ? latent.elements.size()
              : make_parameter_transform({&latent, 1}, CoordinateKind::Unconstrained, allocator).coordinates.size();
    }
    if (coordinates_.empty()) return;
    ParameterTransform transform =
        make_parameter_transform(continuous, CoordinateKind::Noncentred, problem.state_allocator);
    const Expr log_density = transform.transform_log_density(sum_merged_factors(joint.factors));
    comparisons_ = compile_comparisons(log_density);
    density_.emplace(std::move(transform), Column{log_density, 1},
                     coordinates_.size() > 1 && coordinates_.size() <= kDefaultTailProbeTuning.max_ridge_dimension &&
                         has_gradient(log_density));
  }

  void run() {
    if (!density_) return;
    const ChainInitialiser initialise = make_chain_initialiser(problem_);
    ChainState chain(problem_.state_allocator.end, 1, 0);
    initialise(chain, 0);
    const State initial_state = chain.state;
    DensityEvaluator evaluator(*density_, chain);
    TailProbe probe(evaluator, chain, comparisons_, coordinates_,
                    kDefaultTailProbeTuning.budget_ns +
                        kDefaultTailProbeTuning.budget_evaluation_count * density_->log_density.get_cost_ns());
    const auto probe_axes = [&](double likelihood_precision) {
      if (!move_to_generic_point(evaluator, chain, likelihood_precision)) return false;
      if (const auto tail = probe.find_divergent_axis()) reject_posterior(*tail);
      return true;
    };
    // An indicator at either end of its range is the likeliest to leave a parameter without data.
    for (double Range::* const bound : {&Range::lower, &Range::upper}) {
      if (discrete_.empty()) break;
      for (const LatentVariable& latent : discrete_) {
        for (std::size_t i = 0; i < latent.elements.size() && std::isfinite(latent.range.*bound); ++i)
          chain.state[latent.elements[i]] = latent.range.*bound;
      }
      probe_axes(1);
      chain.state = initial_state;
    }
    // Effects shrink with their scale in both forms. They grow with it only if the likelihood precision is 0.
    if (!density_->transform.noncentrings.empty()) probe_axes(0);
    chain.state = initial_state;
    if (!probe_axes(1) || !density_->value_and_gradient) return;
    if (const auto tail = probe.find_divergent_ridge()) reject_posterior(*tail);
  }

 private:
  // Perturbs every coordinate, since a special value such as 0 can hide a parameter from the data.
  bool move_to_generic_point(DensityEvaluator& evaluator, ChainState& chain, double likelihood_precision) const {
    std::vector<double> weights;
    for (const PartialNoncentring& noncentring : density_->transform.noncentrings) {
      for (std::size_t i = 0; i < noncentring.coordinates.size(); ++i)
        weights.insert(weights.end(), {1, likelihood_precision, 0});
    }
    evaluator.set_noncentring(weights);
    const std::span<double> coordinates = evaluator.load_coordinates();
    const std::vector<double> origin(coordinates.begin(), coordinates.end());
    for (const double sd : kDefaultTailProbeTuning.perturbation_sds) {
      for (std::size_t i = 0; i < origin.size(); ++i) coordinates[i] = origin[i] + sd * chain.random.normal();
      if (std::isfinite(evaluator.compute_log_density())) return true;
    }
    return false;
  }

  [[noreturn]] void reject_posterior(const DivergentTail& tail) const {
    const Position element = elements_[tail.coordinate];
    const char* const limit = coordinates_[tail.coordinate].is_log_scale ? "an end of its support"
                              : tail.sign > 0                            ? "infinity"
                                                                         : "minus infinity";
    throw Error(problem_.dependency_graph.find_relation(element)->span,
                fmt::format("the posterior is improper: this prior is improper, and the data leave infinite mass as {} "
                            "tends to {}",
                            problem_.model.format_address_name(element), limit),
                "Give it a proper prior, or remove a parameter that the data cannot distinguish from another.");
  }

  Problem& problem_;
  std::vector<LatentVariable> discrete_;  // those that could not be summed out
  std::vector<ProbedCoordinate> coordinates_;
  std::vector<Position> elements_;  // one per probed coordinate
  Program comparisons_;
  std::optional<TransformedDensity> density_;
};

}  // namespace

void require_proper_posterior(Problem& problem, bool is_normalised) {
  const auto may_be_improper = [&](const LatentVariable& latent) {
    return may_have_improper_prior(problem, latent, is_normalised);
  };
  if (std::ranges::none_of(problem.joint.latents, may_be_improper)) return;
  // Summing out the discrete variables covers every configuration of them at once.
  const JointDensity joint = marginalise_all_discrete(problem.joint).joint;
  ProprietyTest(problem, joint, is_normalised).run();

  // Correlated effects, as in a random walk, cannot be non-centred, so they are integrated out if they are normal.
  if (std::ranges::none_of(joint.latents, has_correlated_prior)) return;
  std::vector<LatentVariable> effects = joint.latents;
  std::erase_if(effects, may_be_improper);
  for (const GaussianBlock& block : find_gaussian_blocks(effects, joint, true)) {
    ElementSet elements(block.elements);
    ProprietyTest(problem, joint.eliminate_latents(elements, block.marginalise()), is_normalised).run();
  }
}

}  // namespace conjux
