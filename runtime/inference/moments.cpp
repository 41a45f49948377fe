#include "runtime/inference/moments.hpp"

#include <fmt/format.h>

#include <cmath>

#include "lang/error.hpp"
#include "runtime/inference/exact_marginal.hpp"
#include "runtime/mcmc/proposal.hpp"
#include "runtime/problem/problem.hpp"
#include "runtime/types/tuning/approximations.hpp"

namespace conjux {
namespace {

// Uses the moments of the marginals and the correlations of the draws.
void resample_from_normal(Posterior& posterior, std::uint64_t seed, std::size_t first_chain) {
  using Rows = Eigen::Map<Eigen::MatrixXd>;
  Draws& draws = posterior.draws;
  const auto column_count = static_cast<Eigen::Index>(draws.columns.size());
  const auto iteration_count = static_cast<Eigen::Index>(draws.get_iteration_count());
  if (column_count > kDefaultApproximationTuning.max_moment_columns)
    throw Error(fmt::format("draws from the moment-matched normal are limited to {} quantities",
                            kDefaultApproximationTuning.max_moment_columns),
                "Monitor fewer quantities.");
  Eigen::VectorXd mean(column_count);
  Eigen::VectorXd sd(column_count);
  for (Eigen::Index j = 0; j < column_count; ++j) {
    mean[j] = posterior.variables[j].mean;
    sd[j] = posterior.variables[j].sd;
    draws.columns[j].discrete = false;
  }
  Eigen::MatrixXd cross_products = Eigen::MatrixXd::Zero(column_count, column_count);
  for (std::vector<double>& chain : draws.chains) {
    const Eigen::MatrixXd deviations = Rows(chain.data(), column_count, iteration_count).colwise() - mean;
    cross_products += Eigen::MatrixXd(deviations * deviations.transpose());
  }
  const Eigen::VectorXd scales = cross_products.diagonal().cwiseMax(1e-300).cwiseSqrt().cwiseInverse();
  Eigen::MatrixXd correlation = scales.asDiagonal() * cross_products * scales.asDiagonal();
  correlation.diagonal().setConstant(1 + 1e-9);  // some quantities may be sums of others
  const Eigen::MatrixXd cholesky_factor = sd.asDiagonal() * compute_cholesky_factor(correlation).value();
  for (std::size_t k = 0; k < draws.chains.size(); ++k) {
    Random(seed, kFirstAuxiliaryStream / 2 + first_chain + k).fill_normal(draws.chains[k]);
    const Eigen::MatrixXd normals = Rows(draws.chains[k].data(), column_count, iteration_count);
    Rows(draws.chains[k].data(), column_count, iteration_count) =
        Eigen::MatrixXd(cholesky_factor * normals).colwise() + mean;
  }
}

}  // namespace

void match_moments(Posterior& posterior, bool needs_draws, std::uint64_t seed, std::size_t first_chain) {
  for (Marginal& variable : posterior.variables) {
    if (!std::isfinite(variable.mean + variable.sd)) {
      throw Error(
          fmt::format("no normal matches the posterior of {}: its mean or its variance does not exist", variable.name),
          "Use the default method.");
    }
    std::optional<ExactMarginal> normal = make_exact_marginal(make_normal_distribution(variable.mean, variable.sd));
    if (!normal) continue;
    normal->marginal.name = variable.name;
    normal->marginal.sampling = variable.sampling;
    variable = std::move(normal->marginal);
  }
  posterior.method = Method::Moments;
  if (posterior.draws.get_iteration_count() > 0 && needs_draws) resample_from_normal(posterior, seed, first_chain);
  if (!needs_draws) posterior.draws = {};
}

}  // namespace conjux
