#include "runtime/mcmc/slice.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/analysis/terms.hpp"
#include "runtime/derivation/derivation.hpp"
#include "runtime/mcmc/transformed_density.hpp"
#include "runtime/types/tuning/slice.hpp"

namespace conjux {
namespace {

// Each element has a bracket of adapted width, which shrinks towards its current value. There is no stepping out:
// occasionally the brackets are much wider instead, which is cheaper when all elements are evaluated together.
class SliceKernel final : public TransitionKernel {
 public:
  SliceKernel(std::shared_ptr<const TransformedDensity> density, std::vector<double> widths, double min_width,
              ChainState& chain)
      : shared_density_(std::move(density)),
        density_(*shared_density_, chain),
        chain_(chain),
        widths_(std::move(widths)),
        min_width_(min_width),
        brackets_(widths_.size()) {}

  void run_step() override { run_transition(0); }
  void run_warmup_step(std::size_t iteration, std::size_t iteration_count) override {
    run_transition(4 * iteration < iteration_count ? 0.4 : 2 * iteration < iteration_count ? 0.1 : 0.03);
  }

  [[nodiscard]] KernelFactory make_adapted_factory() const override {
    return [density = shared_density_, widths = widths_, min_width = min_width_](ChainState& chain) {
      return std::make_unique<SliceKernel>(density, widths, min_width, chain);
    };
  }

 private:
  struct Bracket {
    std::size_t element;
    double origin;
    double left;
    double right;
    double level;
  };

  void run_transition(double learning_rate) {
    Random& random = chain_.random;
    const double uniform_draw = random.uniform();
    const double width_multiplier = uniform_draw < 0.01 ? 100 : uniform_draw < 0.08 ? 8 : 1;
    const std::span<double> u = density_.load_coordinates();
    const std::span<const double> log_densities = density_.compute_log_densities();
    for (std::size_t i = 0; i < u.size(); ++i) {
      const double width = width_multiplier * widths_[i];
      const double left = u[i] - width * random.uniform();
      brackets_[i] = {i, u[i], left, left + width,
                      std::isnan(log_densities[i]) ? -kInfinity : log_densities[i] - random.exponential()};
    }
    const auto adapt_width = [&](std::size_t element, int shrink_count) {
      if (learning_rate == 0 || width_multiplier != 1) return;
      widths_[element] = std::clamp(
          widths_[element] *
              std::exp(learning_rate * (kDefaultSliceTuning.target_shrink_count - std::min(shrink_count, 8))),
          min_width_, 1e100);
    };
    // The last few elements of a large batch keep their values, which preserves reversibility.
    std::size_t active_count = u.size();
    int shrink_count = 0;
    for (; 16 * active_count > u.size() && shrink_count < kDefaultSliceTuning.max_shrink_count; ++shrink_count) {
      for (const Bracket& b : std::span(brackets_).first(active_count))
        u[b.element] = b.left + (b.right - b.left) * random.uniform();
      density_.compute_log_densities();
      chain_.cost_ns += 8 * static_cast<double>(active_count);
      std::size_t kept_count = 0;
      for (Bracket& b : std::span(brackets_).first(active_count)) {
        const double candidate = u[b.element];
        if (log_densities[b.element] >= b.level && std::isfinite(log_densities[b.element])) {
          adapt_width(b.element, shrink_count);
          continue;
        }
        (candidate < b.origin ? b.left : b.right) = candidate;
        brackets_[kept_count++] = b;
      }
      active_count = kept_count;
    }
    for (const Bracket& b : std::span(brackets_).first(active_count)) {
      u[b.element] = b.origin;
      adapt_width(b.element, shrink_count + 2);
    }
    density_.write_back_elements();
  }

  std::shared_ptr<const TransformedDensity> shared_density_;
  DensityEvaluator density_;
  ChainState& chain_;
  std::vector<double> widths_;
  double min_width_;
  std::vector<Bracket> brackets_;
};

}  // namespace

Update make_slice_update(const LatentVariable& latent, const JointDensity& joint, StateAllocator& allocator) {
  ElementSet element_set(latent.elements);
  const std::vector<Factor> factors = joint.select_factors_reading(element_set);
  const ParameterTransform transform = make_parameter_transform({&latent, 1}, CoordinateKind::Unconstrained, allocator);
  const Expr local_log_density = make_substitution(transform.values)(make_conditional_log_density(
                                     expand_terms(factors, element_set, true), element_set)) +
                                 transform.log_jacobians[0].values;
  const auto density =
      std::make_shared<const TransformedDensity>(transform, Column{local_log_density, element_set.size()}, false);
  const double min_width = latent.is_discrete() ? 4 : 1e-100;
  return {.step = {{latent.name}, "slice", "", "Its full conditional is not a known family, so it is slice sampled."},
          .elements = latent.elements,
          .factors = factors,
          .make_kernel =
              [=, size = element_set.size()](ChainState& chain) {
                return std::make_unique<SliceKernel>(density, std::vector<double>(size, 4), min_width, chain);
              },
          .add_derivation = [=](const Model& model, Step& step) { derive_density(model, factors, step); }};
}

}  // namespace conjux
