// Transforms between constrained variables and unconstrained coordinates, which are stored in auxiliary state elements.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "runtime/analysis/joint_density.hpp"
#include "runtime/analysis/normal_solver.hpp"

namespace conjux {

enum class CoordinateKind : std::uint8_t {
  Constrained,    // the free elements, untransformed
  Unconstrained,  // every real vector maps to a valid value; an integer is the floor of its coordinate
  Noncentred,     // likewise, and hierarchical variables may be partially non-centred
};

// The coordinate is x standardised by the normal posterior that results from a normal prior and the log likelihood
// likelihood_shift * x - likelihood_precision * x^2 / 2. At every value of the scale, this is the non-centred
// parameterisation where the likelihood is weak relative to the prior, and the centred one where it is strong.
struct PartialNoncentring {
  IndexList enabled;  // while these elements are zero, the coordinate is x itself
  IndexList likelihood_precision;
  IndexList likelihood_shift;
  Expr value;
  Expr location;
  Expr precision;  // of the prior
  Expr log_prior;
  IndexList coordinates;
};

// The multivariate equivalent: whitening by a normal with log density shift'x - x'Qx / 2.
struct WhiteningTransform {
  std::vector<LatentVariable> latents;
  Expr precision;  // the entries of Q
  Expr shift;
  WhiteningFunctions maps;
};

struct ParameterTransform {
  IndexList elements;
  IndexList coordinates;
  std::vector<IndexedValues> values;  // per variable, as functions of the coordinates
  std::vector<Column> log_jacobians;  // per variable, one row per value
  Expr inverse;                       // the coordinates, as functions of the elements
  std::vector<PartialNoncentring> noncentrings;

  [[nodiscard]] Expr concatenate_values() const;
  [[nodiscard]] IndexList find_source_elements(std::size_t coordinate) const;
  // Rewrites a log density of the elements in terms of the coordinates, adding the log Jacobians.
  [[nodiscard]] Expr transform_log_density(const Expr& log_density) const;
};

// The variables of `whitening`, if given, must be among `latents`.
ParameterTransform make_parameter_transform(std::span<const LatentVariable> latents, CoordinateKind kind,
                                            StateAllocator& allocator, const WhiteningTransform* whitening = nullptr);

// False if the expression contains a block function that has no derivative.
bool has_gradient(const Expr& e);

}  // namespace conjux
