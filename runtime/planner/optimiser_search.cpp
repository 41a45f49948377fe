// Finds the modes of a small continuous density by optimisation from many starts.
#include <algorithm>
#include <cmath>
#include <utility>

#include "runtime/mcmc/lbfgs.hpp"
#include "runtime/mcmc/proposal.hpp"
#include "runtime/mcmc/transformed_density.hpp"
#include "runtime/planner/part_search.hpp"
#include "runtime/types/tuning/plan_estimates.hpp"

namespace conjux {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;

class OptimiserSearch final : public PartSearch {
 public:
  OptimiserSearch(std::shared_ptr<const TransformedDensity> density, const Symmetries& symmetries,
                  const Points& pilot_draws, std::size_t state_size, const Cancellation& cancellation,
                  const ModeSearchTuning& tuning)
      : density_(std::move(density)),
        elements_(density_->transform.elements),
        tuning_(tuning),
        chain_(state_size, 1, kFirstAuxiliaryStream),
        evaluator_(*density_, chain_),
        optimiser_(evaluator_, density_->value_and_gradient.has_value(), cancellation) {
    store_elements(pilot_draws.back(), elements_, chain_.state);
    evaluator_.adapt_noncentring(pilot_draws);
    for (const auto* list : {&symmetries.exact, &symmetries.inexact}) {
      for (const LabelSymmetry& symmetry : *list) {
        if (ComponentAligner aligner(symmetry, elements_); aligner.is_usable())
          symmetries_.emplace_back(std::move(aligner), list == &symmetries.exact);
      }
    }
  }

  void follow_start(StartGenerator& generator, bool is_independent) override {
    Maximum maximum{.start = std::vector<double>(elements_.size())};
    load_elements(generator.get_chain().state, elements_, maximum.start);
    store_elements(maximum.start, elements_, chain_.state);
    maximum.x = load_coordinates();
    do {
      maximum.log_density = optimiser_.maximise(maximum.x, tuning_.optimiser_tolerance, tuning_.max_optimiser_steps);
    } while (std::isfinite(maximum.log_density) && improve_labelling(maximum));
    if (std::isfinite(maximum.log_density)) add_maximum(std::move(maximum), is_independent);
    generator.get_chain().cost_ns += std::exchange(chain_.cost_ns, 0) + tuning_.start_overhead_ns;
  }

  void store_best_point(State& state) const override {
    if (!maxima_.empty()) store_elements(maxima_[0].values, elements_, state);
  }

  [[nodiscard]] bool is_unsaturated(std::size_t hit_count) const override {
    return has_other_basins_ && maxima_[0].hit_count < hit_count;
  }

  PartModes finish_search() override {
    PartModes result{.has_other_basins = has_other_basins_, .is_truncated = is_truncated_};
    for (const Maximum& maximum : maxima_) {
      Mode& mode = result.modes.emplace_back(Mode{.peak = maximum.values, .hit_count = maximum.hit_count});
      if (has_other_basins_ || !symmetries_.empty()) fit_normal(maximum, mode);
    }
    std::ranges::stable_sort(result.modes, std::greater(), &Mode::log_mass);
    return result;
  }

 private:
  struct Maximum {
    std::vector<double> start;
    VectorXd x;
    std::vector<double> values;
    double log_density = 0;
    std::size_t hit_count = 1;
  };

  VectorXd load_coordinates() {
    const std::span<const double> x = evaluator_.load_coordinates();
    return Eigen::Map<const VectorXd>(x.data(), static_cast<Eigen::Index>(x.size()));
  }

  // Also leaves the elements in the state.
  std::vector<double> compute_values(const VectorXd& x) {
    std::ranges::copy(x, evaluator_.get_coordinates().begin());
    evaluator_.write_back_elements();
    std::vector<double> values(elements_.size());
    load_elements(chain_.state, elements_, values);
    return values;
  }

  // Swaps components for as long as that raises the density. Returns whether any were swapped.
  bool improve_labelling(Maximum& maximum) {
    bool is_improved = false;
    for (const auto& [aligner, is_exact] : symmetries_) {
      const LabelSymmetry& symmetry = aligner.get_symmetry();
      for (std::size_t a = 1; a < symmetry.get_component_count() && !is_exact; ++a) {
        for (std::size_t b = 0; b < a; ++b) {
          compute_values(maximum.x);
          symmetry.swap_parameters(a, b, chain_.state);
          const VectorXd swapped = load_coordinates();
          const double log_density = optimiser_.compute_log_density(swapped);
          if (!(log_density > maximum.log_density + kDefaultMaximumTuning.min_swap_gain)) continue;
          maximum.x = swapped;
          maximum.log_density = log_density;
          is_improved = true;
        }
      }
    }
    return is_improved;
  }

  bool is_same_basin(const Maximum& maximum, const Maximum& known) {
    VectorXd x = maximum.x;
    double log_density = maximum.log_density;
    if (!symmetries_.empty()) {
      compute_values(x);
      for (const auto& entry : symmetries_) {
        entry.first.align_parameters(known.values, chain_.state);
        chain_.cost_ns += entry.first.estimate_cost_ns();
      }
      x = load_coordinates();
      log_density = optimiser_.compute_log_density(x);
    }
    if (!std::isfinite(log_density)) return false;
    const double level = std::min(log_density, known.log_density) - tuning_.min_barrier;
    if (!has_barrier([&](double t) { return optimiser_.compute_log_density(x + t * (known.x - x)); }, level))
      return true;
    // A ridge that is curved in the optimiser's coordinates may be straight in the model's own.
    const std::vector<double> values = compute_values(x);
    const auto interpolate_values = [&](double t) {
      for (std::size_t i = 0; i < values.size(); ++i)
        chain_.state[elements_[i]] = std::lerp(values[i], known.values[i], t);
      return optimiser_.compute_log_density(load_coordinates());
    };
    return !has_barrier(interpolate_values, level);
  }

  void add_maximum(Maximum maximum, bool is_independent) {
    const bool is_too_low =
        maxima_.size() == tuning_.max_mode_count &&
        maximum.log_density < maxima_.back().log_density - kDefaultMaximumTuning.same_height_tolerance;
    const auto known =
        is_too_low ? maxima_.end()
                   : std::ranges::find_if(maxima_, [&](const Maximum& other) { return is_same_basin(maximum, other); });
    maximum.values = compute_values(maximum.x);
    if (known == maxima_.end()) {
      has_other_basins_ = !maxima_.empty();
      maxima_.push_back(std::move(maximum));
    } else {
      const double gain = maximum.log_density - known->log_density;
      maximum.hit_count = known->hit_count +=
          is_independent && gain > -kDefaultMaximumTuning.same_height_tolerance ? 1 : 0;
      if (gain > 0) *known = std::move(maximum);
    }
    std::ranges::stable_sort(maxima_, std::greater(), &Maximum::log_density);
    if (maxima_.size() <= tuning_.max_mode_count) return;
    maxima_.pop_back();
    is_truncated_ = true;
  }

  void fit_normal(const Maximum& maximum, Mode& mode) {
    const auto dimension = static_cast<double>(maximum.x.size());
    const MatrixXd negative_hessian = optimiser_.compute_negative_hessian(maximum.x);
    double log_determinant = 0;
    const std::optional<MatrixXd> covariance = invert_positive_definite(negative_hessian, &log_determinant);
    const std::optional<MatrixXd> factor = covariance ? compute_cholesky_factor(*covariance) : std::nullopt;
    VectorXd gradient;
    optimiser_.compute_log_density(maximum.x, gradient);
    mode.has_hessian = factor && gradient.dot(covariance->lazyProduct(gradient)) < 1;
    if (!mode.has_hessian) {
      // A corner, a boundary or a funnel: the maximum may be far from any typical point.
      const VectorXd scales = optimiser_.estimate_scales(maximum.x);
      mode.log_mass = maximum.log_density + scales.array().min(kDefaultMaximumTuning.max_scale).log().sum();
      mode.log_mass_error = tuning_.uncertain_log_mass;
      mode.initial_points = {std::isfinite(mode.log_mass) && scales.minCoeff() > 1e-12 ? maximum.values
                                                                                       : maximum.start};
      if (std::isnan(mode.log_mass)) mode.log_mass = -kInfinity;
      return;
    }
    mode.log_mass = maximum.log_density - 0.5 * log_determinant;
    VectorXd normals(maximum.x.size());
    for (std::size_t k = 0; k < kDefaultMaximumTuning.initial_point_count; ++k) {
      chain_.random.fill_normal({normals.data(), static_cast<std::size_t>(normals.size())});
      const VectorXd x = maximum.x + factor->lazyProduct(normals);
      const bool is_typical = optimiser_.compute_log_density(x) >
                              maximum.log_density - dimension - kDefaultMaximumTuning.typical_drop_margin;
      mode.initial_points.push_back(is_typical ? compute_values(x) : maximum.values);
    }
  }

  std::shared_ptr<const TransformedDensity> density_;
  IndexList elements_;
  const ModeSearchTuning& tuning_;
  ChainState chain_;
  DensityEvaluator evaluator_;
  Lbfgs optimiser_;
  std::vector<std::pair<ComponentAligner, bool>> symmetries_;  // with whether each is exact
  std::vector<Maximum> maxima_;                                // by descending log density
  bool has_other_basins_ = false;
  bool is_truncated_ = false;
};

}  // namespace

std::unique_ptr<PartSearch> make_optimiser_search(const JointDensity& part, const Symmetries& symmetries,
                                                  const Points& pilot_draws, StateAllocator& allocator,
                                                  const Cancellation& cancellation, const ModeSearchTuning& tuning) {
  if (pilot_draws.empty()) return nullptr;
  auto density = make_transformed_density(part.latents, part.factors, CoordinateKind::Noncentred, true, allocator);
  if (density->get_dimension() == 0 ||
      (!density->value_and_gradient && density->get_dimension() > tuning.max_finite_difference_dimension))
    return nullptr;
  return std::make_unique<OptimiserSearch>(std::move(density), symmetries, pilot_draws, allocator.end, cancellation,
                                           tuning);
}

}  // namespace conjux
