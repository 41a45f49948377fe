#include "runtime/mcmc/nuts.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "runtime/derivation/derivation.hpp"
#include "runtime/math/kernels.hpp"
#include "runtime/mcmc/dual_averaging.hpp"
#include "runtime/mcmc/nuts_history.hpp"
#include "runtime/mcmc/trajectory.hpp"
#include "runtime/mcmc/transformed_density.hpp"

namespace conjux {
namespace {

struct AdaptationState {
  double target_acceptance = 0;
  double step_size = 0;
  Metric metric;  // empty until it is first estimated
  std::vector<double> noncentring_weights;
};

class NutsKernel final : public TransitionKernel {
 public:
  NutsKernel(std::shared_ptr<const TransformedDensity> density, AdaptationState adaptation, const NutsTuning& tuning,
             ChainState& chain)
      : shared_density_(std::move(density)),
        density_(*shared_density_, chain),
        chain_(chain),
        tuning_(tuning),
        adaptation_(std::move(adaptation)),
        is_preadapted_(adaptation_.metric.scales.size() > 0),
        trajectory_(density_, adaptation_.metric, chain.random, tuning.max_energy_error),
        dual_averaging_(adaptation_.step_size, tuning.dual_averaging),
        history_(tuning.max_tree_depth) {
    density_.set_noncentring(adaptation_.noncentring_weights);
  }

  void run_step() override {
    const TransitionStats stats = run_transition(adaptation_.step_size, tuning_.max_tree_depth);
    chain_.divergence_count += stats.is_divergent ? 1 : 0;
    history_.record_transition(stats);
  }

  void run_warmup_step(std::size_t iteration, std::size_t iteration_count) override {
    const auto get_iteration_at = [iteration_count](double fraction) {
      return static_cast<std::size_t>(fraction * static_cast<double>(iteration_count));
    };
    const bool is_early = !is_preadapted_ && iteration < get_iteration_at(tuning_.early_phase_end);
    const double step_size = warmup_step_size_ > 0 ? warmup_step_size_ : adaptation_.step_size;
    const TransitionStats stats =
        run_transition(step_size, is_early ? tuning_.early_max_tree_depth : tuning_.warmup_max_tree_depth);
    adapt_step_size(stats, iteration > get_iteration_at(is_preadapted_ ? tuning_.preadapted_divergence_phase_start
                                                                       : tuning_.divergence_phase_start));
    const IndexList& elements = shared_density_->transform.elements;
    if (iteration % (1 + iteration_count * elements.size() / tuning_.max_window_values) == 0)
      load_elements(chain_.state, elements, window_.emplace_back(elements.size()));
    const auto is_at = [&](double fraction) { return iteration == get_iteration_at(fraction); };
    if (is_preadapted_ && is_at(tuning_.preadapted_window_start)) window_.clear();
    const bool is_window_end =
        is_preadapted_ ? is_at(tuning_.preadapted_window_end) && iteration_count >= tuning_.min_preadapted_iterations
                       : std::ranges::any_of(tuning_.window_ends, is_at);
    if (is_window_end) adapt_metric(is_early && iteration < get_iteration_at(tuning_.diagonal_phase_end));
  }

  [[nodiscard]] KernelFactory make_adapted_factory() const override {
    return [density = shared_density_, adaptation = adaptation_, tuning = tuning_](ChainState& chain) {
      return std::make_unique<NutsKernel>(density, adaptation, tuning, chain);
    };
  }

  [[nodiscard]] NutsHistory* get_nuts_history() override { return &history_; }

 private:
  void adapt_step_size(const TransitionStats& stats, bool reacts_to_divergence) {
    double& target = adaptation_.target_acceptance;
    if (stats.is_divergent && reacts_to_divergence &&
        stats.step_size < tuning_.typical_step_ratio * adaptation_.step_size) {
      target =
          std::min(std::lerp(target, 1, tuning_.acceptance_increase), std::max(target, tuning_.max_target_acceptance));
    }
    warmup_step_size_ = dual_averaging_.update_step_size(target - stats.acceptance_rate);
    adaptation_.step_size = dual_averaging_.get_averaged_step_size();
  }

  TransitionStats run_transition(double step_size, int max_tree_depth) {
    const std::span<double> position = density_.load_coordinates();
    if (std::isnan(sum(position.data(), position.size())))
      return {.log_density = kNaN, .energy = kNaN, .step_size = step_size, .is_divergent = true};
    if (adaptation_.metric.scales.size() == 0) {
      density_.compute_log_density_and_gradient();
      adaptation_.metric.scales = get_gradient().unaryExpr(
          [](double derivative) { return std::isfinite(derivative) ? 1 / std::sqrt(1 + derivative * derivative) : 1; });
    }
    const TransitionStats stats = trajectory_.run_transition(position, step_size, max_tree_depth);
    const auto direction_count = static_cast<double>(adaptation_.metric.scaled_directions.cols());
    const double coordinate_cost_ns = tuning_.coordinate_cost_ns + tuning_.direction_cost_ns * direction_count;
    chain_.cost_ns += (stats.leapfrog_count + 1) *
                      (tuning_.step_overhead_ns + static_cast<double>(position.size()) * coordinate_cost_ns);
    density_.write_back_elements();
    return stats;
  }

  [[nodiscard]] Eigen::Map<const Eigen::VectorXd> get_gradient() const {
    return {density_.get_gradient().data(), static_cast<Eigen::Index>(shared_density_->get_dimension())};
  }

  void adapt_metric(bool is_diagonal) {
    if (window_.size() < tuning_.min_window_draws) return;
    const IndexList& elements = shared_density_->transform.elements;
    std::vector<double> saved_values(elements.size());
    load_elements(chain_.state, elements, saved_values);
    if (!is_diagonal) adaptation_.noncentring_weights = density_.adapt_noncentring(window_);
    const auto size = static_cast<Eigen::Index>(shared_density_->get_dimension());
    Eigen::MatrixXd draws(size, window_.size());
    Eigen::MatrixXd gradients(size, window_.size());
    Eigen::Index kept_count = 0;
    for (const std::vector<double>& draw : window_) {
      store_elements(draw, elements, chain_.state);
      draws.col(kept_count) = Eigen::Map<const Eigen::VectorXd>(density_.load_coordinates().data(), size);
      if (std::isfinite(density_.compute_log_density_and_gradient() + get_gradient().sum()))
        gradients.col(kept_count++) = get_gradient();
    }
    store_elements(saved_values, elements, chain_.state);
    window_.clear();
    if (std::cmp_less(kept_count, tuning_.min_window_draws)) return;
    adaptation_.metric = estimate_metric(draws.leftCols(kept_count), gradients.leftCols(kept_count), adaptation_.metric,
                                         is_diagonal, tuning_.metric);
    dual_averaging_ = DualAveraging(warmup_step_size_ = adaptation_.step_size, tuning_.dual_averaging);
  }

  std::shared_ptr<const TransformedDensity> shared_density_;
  DensityEvaluator density_;
  ChainState& chain_;
  NutsTuning tuning_;
  AdaptationState adaptation_;
  bool is_preadapted_;
  Trajectory trajectory_;
  DualAveraging dual_averaging_;
  NutsHistory history_;
  double warmup_step_size_ = 0;
  std::vector<std::vector<double>> window_;  // draws of the elements
};

}  // namespace

std::optional<Update> make_nuts_update(std::span<const LatentVariable> latents, const JointDensity& joint,
                                       StateAllocator& allocator, double target_acceptance,
                                       const WhiteningTransform* whitening, const NutsTuning& tuning) {
  ElementSet element_set(collect_elements(latents));
  const std::vector<Factor> factors = joint.select_factors_reading(element_set);
  const auto density =
      make_transformed_density(latents, factors, CoordinateKind::Noncentred, true, allocator, whitening);
  if (!density->value_and_gradient || density->get_dimension() == 0) return std::nullopt;
  std::string reason = "These are updated jointly by the No-U-Turn sampler, with a mass matrix adapted in warm-up.";
  if (!density->transform.noncentrings.empty())
    reason += " Each hierarchical effect is partially non-centred, according to how informative its data are.";
  if (whitening != nullptr) {
    reason += fmt::format(
        " The values of {} are whitened jointly by a normal approximation to their conditional, which decouples "
        "them from the rest.",
        fmt::join(collect_names(whitening->latents), ", "));
  }
  return Update{.step = {collect_names(latents), "nuts", "", reason},
                .elements = element_set.get_elements(),
                .factors = factors,
                .make_kernel =
                    [=](ChainState& chain) {
                      return std::make_unique<NutsKernel>(
                          density, AdaptationState{target_acceptance, tuning.initial_step_size}, tuning, chain);
                    },
                .add_derivation = [factors](const Model& model, Step& step) { derive_density(model, factors, step); }};
}

}  // namespace conjux
