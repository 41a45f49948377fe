// A log density on the unconstrained space, for transition kernels that need nothing else.
#pragma once

#include <span>
#include <vector>

#include "runtime/analysis/parameter_transform.hpp"
#include "runtime/mcmc/log_density.hpp"
#include "runtime/mcmc/update.hpp"

namespace conjux {

struct TransformedDensity {
  // `density` is a function of the coordinates. `with_gradient` requires it to have one row.
  TransformedDensity(ParameterTransform parameter_transform, const Column& density, bool with_gradient);

  ParameterTransform transform;
  Program log_density;
  std::optional<Program> value_and_gradient;  // the log density, then its gradient
  Program unconstrained_values;
  Program constrained_values;

  [[nodiscard]] std::size_t get_dimension() const { return transform.coordinates.size(); }
};

// `factors` are all those that involve `latents`. The result has a gradient if one is requested and exists.
std::shared_ptr<const TransformedDensity> make_transformed_density(std::span<const LatentVariable> latents,
                                                                   std::span<const Factor> factors, CoordinateKind kind,
                                                                   bool with_gradient, StateAllocator& allocator,
                                                                   const WhiteningTransform* whitening = nullptr);

class DensityEvaluator final : public LogDensity {
 public:
  // The density must outlive this.
  DensityEvaluator(const TransformedDensity& density, ChainState& chain);

  // Computes the coordinates from the elements, and every subexpression that does not depend on them.
  std::span<double> load_coordinates();
  [[nodiscard]] std::span<double> get_coordinates() const { return coordinates_; }
  void write_back_elements();  // sets the elements from the coordinates

  // Evaluated at the current coordinates. The spans stay valid; the next call overwrites their contents.
  std::span<const double> compute_log_densities();
  double compute_log_density() { return compute_log_densities()[0]; }
  double compute_log_density_and_gradient();
  [[nodiscard]] std::span<const double> get_gradient() const { return (*value_and_gradient_)[1]; }

  // These set the coordinates to `position` first.
  double compute_value(std::span<const double> position) override;
  ValueAndGradient compute_value_and_gradient(std::span<const double> position) override;

  // Chooses between centred and non-centred parameterisations from `draws` of the elements, and returns the weights.
  std::vector<double> adapt_noncentring(std::span<const std::vector<double>> draws);
  void set_noncentring(std::span<const double> weights);

 private:
  void noncentre_one_sided_effects(std::span<const double> draw, std::span<const double> scales,
                                   std::vector<double>& weights);

  const TransformedDensity& density_;
  ChainState& chain_;
  std::span<double> coordinates_;
  Evaluator log_density_;
  std::optional<Evaluator> value_and_gradient_;
  Evaluator unconstrained_values_;
  Evaluator constrained_values_;
  bool has_coordinates_ = false;
};

}  // namespace conjux
