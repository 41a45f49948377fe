// Variables whose joint full conditional is normal, through any linear predictor.
#pragma once

#include <memory>
#include <span>
#include <variant>
#include <vector>

#include "runtime/analysis/affine.hpp"
#include "runtime/analysis/least_squares_solver.hpp"
#include "runtime/analysis/terms.hpp"
#include "runtime/expr/block_function.hpp"

namespace conjux {

// The log density is shift'x - x'Qx / 2, up to a constant.
struct GaussianBlock {
  std::vector<LatentVariable> latents;
  IndexList elements;
  IndexList row;  // and column, of each entry in the upper triangle of Q
  IndexList column;
  Expr precision;  // those entries
  Expr shift;
  std::vector<Factor> factors;
  std::shared_ptr<const BlockFunction> solver;
  Column solver_input;                                        // Q in the solver's input format
  std::shared_ptr<const LeastSquaresSolver> fallback_solver;  // replaces `solver` where that is inaccurate

  // NaN unless Q is positive definite.
  [[nodiscard]] Expr make_draw(const Expr& standard_normals) const;
  [[nodiscard]] Expr make_mean() const;
  [[nodiscard]] Expr make_log_determinant() const;
  [[nodiscard]] Expr make_log_conditional() const;  // at the current values of the elements
  // The factors that remain after marginalising the block.
  [[nodiscard]] std::vector<Factor> marginalise() const;
  // The same, given its mean and log determinant.
  [[nodiscard]] std::vector<Factor> marginalise(const Expr& mean, const Expr& log_det) const;
  [[nodiscard]] Column make_fallback_input() const;
  // The variances of the elements at `indices`, from the values of `solver_input` and of `make_fallback_input`.
  [[nodiscard]] std::vector<double> compute_variances(std::span<const double> entries,
                                                      std::span<const double> fallback_inputs,
                                                      const IndexList& indices) const;
};

// Whether `term` is quadratic in the target of `analyser`.
bool is_quadratic(const Term& term, AffineAnalyser& analyser);

std::variant<GaussianBlock, Rejection> derive_gaussian_block(std::vector<LatentVariable> latents,
                                                             const JointDensity& joint);

// Variables that are jointly normal, but whose block is over the budget.
struct RejectedBlock {
  std::vector<LatentVariable> latents;
  Rejection rejection;
};

// Maximal blocks that are worth factorising. Variables with conditionally independent elements gain nothing from
// blocking, and are omitted unless `include_independent`.
std::vector<GaussianBlock> find_gaussian_blocks(std::span<const LatentVariable> latents, const JointDensity& joint,
                                                bool include_independent,
                                                std::vector<RejectedBlock>* rejected_blocks = nullptr);

}  // namespace conjux
