// Locates the mass of a low-dimensional posterior: its modes, and the ridges that extend from the dominant mode.
#pragma once

#include <vector>

#include "runtime/mcmc/lbfgs.hpp"
#include "runtime/mcmc/proposal.hpp"

namespace conjux {

// Each component is a Laplace approximation, whose weight is its mass relative to the dominant mode's.
struct ModeSearch {
  std::vector<Proposal::MixtureComponent> modes;
  std::vector<Proposal::MixtureComponent> ridge_segments;
  // A coordinate along which the density has a plateau of non-negligible mass, up to where it cannot be computed.
  std::optional<Eigen::Index> truncated_coordinate;
};

// `initial_points` are columns. If `is_symmetric`, modes of equal density count as one. Ridges are followed while
// `should_continue` returns true.
ModeSearch search_modes_and_ridges(Lbfgs& lbfgs, const Eigen::MatrixXd& initial_points, bool is_symmetric,
                                   const std::function<bool()>& should_continue);

}  // namespace conjux
