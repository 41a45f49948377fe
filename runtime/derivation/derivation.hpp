// The formulas and derivations of updates, in the model's own names.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "runtime/analysis/conjugacy.hpp"
#include "runtime/analysis/enumeration_weights.hpp"
#include "runtime/analysis/gaussian.hpp"
#include "runtime/types/posterior.hpp"

namespace conjux {

// A formula for an argument is printed only if it gives the value that the update itself uses.
void derive_conjugate(const Model& model, const LatentVariable& latent, const ConjugateConditional& conditional,
                      Step& step);
void derive_enumeration(const Model& model, const LatentVariable& latent, const EnumerationWeights& weights,
                        std::span<const Factor> factors, Step& step);
void derive_gaussian(const Model& model, const GaussianBlock& block, Step& step);
void derive_forward(const Model& model, const Relation& relation, Step& step);

// A normal approximation at the mode, over some elements.
struct LaplaceApproximation {
  IndexList elements;
  std::vector<double> mode;
  std::vector<double> negative_hessian;  // empty if the elements are many, or not all unconstrained
};
void derive_laplace(const Model& model, std::span<const Factor> factors, const LaplaceApproximation& approximation,
                    Step& step);

// For an update of the step's variables that only evaluates the density.
void derive_density(const Model& model, std::span<const Factor> factors, Step& step);

// Returns nullopt if the formula would be long, or would contain an unnamed data column.
std::optional<Formula> make_short_formula(const Expr& e);

}  // namespace conjux
