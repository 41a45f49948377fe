#include <array>
#include <cmath>
#include <limits>
#include <numbers>

#include "runtime/mcmc/dual_averaging.hpp"
#include "runtime/mcmc/nuts_history.hpp"
#include "runtime/mcmc/trajectory.hpp"
#include "tests/catch.hpp"
#include "tests/mcmc/densities.hpp"

namespace conjux::test {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;

constexpr NutsTuning kNuts;

FormulaDensity make_standard_normal(Eigen::Index size) {
  return make_normal_density(VectorXd::Zero(size), MatrixXd::Identity(size, size));
}

// A NUTS chain without adaptation.
struct NutsChain {
  NutsChain(FormulaDensity target, Eigen::Index size)
      : density(std::move(target)), metric{VectorXd::Ones(size)}, position(VectorXd::Zero(size)) {}

  TransitionStats run_transition(double step_size, int max_tree_depth = kNuts.max_tree_depth) {
    return trajectory.run_transition({position.data(), static_cast<std::size_t>(position.size())}, step_size,
                                     max_tree_depth);
  }

  FormulaDensity density;
  Metric metric;
  VectorXd position;
  Random random{1, 0};
  Trajectory trajectory{density, metric, random, kNuts.max_energy_error};
};

// The metric estimated from `draw_count` draws of `factor` times a standard normal, given the inverse of `factor`.
Metric estimate_normal_metric(const MatrixXd& factor, const MatrixXd& inverse, int draw_count, bool is_diagonal) {
  MatrixXd normals(factor.rows(), draw_count);
  Random(2, 0).fill_normal({normals.data(), static_cast<std::size_t>(normals.size())});
  return estimate_metric(factor.lazyProduct(normals), -inverse.transpose().lazyProduct(normals),
                         {VectorXd::Ones(factor.rows())}, is_diagonal, kNuts.metric);
}

// The normal with covariance [[1, 9], [9, 82]], whose correlation is 0.994.
Metric estimate_correlated_metric() {
  return estimate_normal_metric(MatrixXd{{1, 0}, {9, 1}}, MatrixXd{{1, 0}, {-9, 1}}, 50, false);
}

// The covariance of the velocity that `metric` gives to a standard normal momentum, times `v`.
VectorXd apply_covariance(const Metric& metric, const VectorXd& v) {
  VectorXd result = v.cwiseProduct(metric.scales);
  VectorXd workspace;
  metric.apply_low_rank_update(result, workspace);
  metric.apply_low_rank_update(result, workspace);
  return result.cwiseProduct(metric.scales);
}

TEST_CASE("The leapfrog integrator is reversible") {
  FormulaDensity density = make_rosenbrock_density();
  const Metric metric = GENERATE(Metric{VectorXd{{0.5, 2}}}, estimate_correlated_metric());
  LeapfrogIntegrator integrator(density, metric);
  const PhasePoint start{VectorXd{{0.3, 0.2}}, VectorXd{{1, -0.7}}};
  PhasePoint point = start;
  integrator.evaluate_point(point);
  for (int step = 0; step < 200; ++step) integrator.step_leapfrog(point, 0.002);
  CHECK((point.position - start.position).norm() > 0.05);
  point.momentum = -point.momentum;
  for (int step = 0; step < 200; ++step) integrator.step_leapfrog(point, 0.002);
  CHECK(point.position.isApprox(start.position, 1e-9));
  CHECK(point.momentum.isApprox(-start.momentum, 1e-9));
}

TEST_CASE("The leapfrog integrator is of second order") {
  // From position 1 at rest, the exact position at time t is cos(t).
  const auto compute_errors = [](int step_count) {
    FormulaDensity density = make_standard_normal(1);
    const Metric metric{VectorXd::Ones(1)};
    LeapfrogIntegrator integrator(density, metric);
    PhasePoint point{VectorXd::Ones(1), VectorXd::Zero(1)};
    integrator.evaluate_point(point);
    for (int step = 0; step < step_count; ++step) integrator.step_leapfrog(point, 1.0 / step_count);
    return std::array{point.position[0] - std::cos(1.0), point.compute_energy() - 0.5};
  };
  CHECK(compute_errors(20)[0] / compute_errors(40)[0] == Approx(4).epsilon(0.01));
  CHECK(compute_errors(20)[1] / compute_errors(40)[1] == Approx(4).epsilon(0.01));
}

TEST_CASE("A trajectory ends at the first doubling that spans half a period") {
  // In many dimensions the orbit of a standard normal is nearly a circle, and makes a U-turn at time pi.
  constexpr Eigen::Index kSize = 100;
  const int depth = GENERATE(4, 6);
  NutsChain chain(make_standard_normal(kSize), kSize);
  chain.random.fill_normal({chain.position.data(), kSize});
  for (int iteration = 0; iteration < 10; ++iteration) {
    const TransitionStats stats = chain.run_transition(1.5 * std::numbers::pi / (1 << depth), depth + iteration % 2);
    CHECK(stats.tree_depth == depth);
    CHECK(stats.leapfrog_count == (1 << depth) - 1);
    CHECK_FALSE(stats.reached_max_depth);
    CHECK_FALSE(stats.is_divergent);
  }
}

TEST_CASE("A trajectory without a U-turn reaches the maximum tree depth") {
  NutsChain chain(make_standard_normal(3), 3);
  const TransitionStats stats = chain.run_transition(1e-3, 5);
  CHECK(stats.reached_max_depth);
  CHECK(stats.tree_depth == 5);
  CHECK(stats.leapfrog_count == 31);
  CHECK(chain.density.gradient_count == 32);
  CHECK(stats.step_size == 1e-3);
  CHECK(stats.acceptance_rate == Approx(1));
  CHECK(stats.log_density == Approx(-0.5 * chain.position.squaredNorm()));
}

TEST_CASE("An energy error above the threshold is a divergence, and its point is rejected") {
  // One step of size h from position 1 has an energy error of about h^6 / 32.
  NutsChain chain(make_standard_normal(1), 1);
  chain.position[0] = 1;
  const TransitionStats stats = chain.run_transition(20);
  CHECK(stats.is_divergent);
  CHECK(stats.tree_depth == 0);
  CHECK(stats.leapfrog_count == 1);
  CHECK(stats.acceptance_rate == 0);
  CHECK(chain.position[0] == 1);
}

TEST_CASE("An undefined density is a divergence, but the boundary of the support is not") {
  const double outside = GENERATE(-std::numeric_limits<double>::infinity(), std::nan(""));
  NutsChain chain(FormulaDensity([=](const VectorXd& x, VectorXd& gradient) {
                    gradient.setZero();
                    return std::abs(x[0]) < 0.01 ? 0 : outside;
                  }),
                  1);
  const TransitionStats stats = chain.run_transition(0.1);
  CHECK(stats.is_divergent == std::isnan(outside));
  CHECK_FALSE(stats.reached_max_depth);
  CHECK(std::abs(chain.position[0]) < 0.01);
}

TEST_CASE("NUTS reproduces the moments and the energy distribution of a correlated normal") {
  constexpr int kDrawCount = 6000;
  const VectorXd mean{{3, -20}};
  NutsChain chain(make_normal_density(mean, MatrixXd{{82, -9}, {-9, 1}}), 2);
  chain.metric = estimate_correlated_metric();
  chain.position = mean;
  // At this step size the energy errors are large, so the draws are correct only if the points are weighted correctly.
  constexpr double kStepSize = 1.3;
  std::array<double, 6> sums{};
  for (int draw = 0; draw < kDrawCount; ++draw) {
    const TransitionStats stats = chain.run_transition(kStepSize);
    const double u = chain.position[0] - mean[0];
    const double v = chain.position[1] - mean[1] - 9 * u;  // u and v are independent standard normals
    const std::array values{u, v, u * u - 1, v * v - 1, u * v, stats.energy - 2};  // the energy is Gamma(2, 1)
    for (std::size_t k = 0; k < sums.size(); ++k) sums[k] += values[k];
  }
  // Each variance is at most 2, and the ESS at least a third of the draws.
  for (const double sum : sums) CHECK(std::abs(sum / kDrawCount) < 4 * std::sqrt(2.0 * 3 / kDrawCount));
}

TEST_CASE("Dual averaging converges to the step size with the target acceptance rate") {
  const double initial_step_size = GENERATE(1e-3, 5.0);
  DualAveraging dual_averaging(initial_step_size, kNuts.dual_averaging);
  double step_size = initial_step_size;
  for (int iteration = 0; iteration < 20'000; ++iteration)
    step_size = dual_averaging.update_step_size(0.8 - std::exp(-step_size * step_size));
  CHECK(dual_averaging.get_averaged_step_size() == Approx(std::sqrt(-std::log(0.8))).epsilon(0.02));
}

TEST_CASE("Dual averaging keeps the step size positive and finite") {
  const double acceptance_error = GENERATE(0.8, -0.2);
  DualAveraging dual_averaging(1, kNuts.dual_averaging);
  for (int iteration = 0; iteration < 200'000; ++iteration) dual_averaging.update_step_size(acceptance_error);
  CHECK(std::isnormal(dual_averaging.get_averaged_step_size()));
  CHECK((dual_averaging.get_averaged_step_size() < 1) == (acceptance_error > 0));
}

TEST_CASE("The metric of a normal is its covariance, even from few draws") {
  const VectorXd sds{{1e-3, 1, 40}};
  CHECK(estimate_normal_metric(sds.asDiagonal(), sds.cwiseInverse().asDiagonal(), 10, true)
            .scales.cwiseQuotient(sds)
            .isOnes(1e-12));
  const Metric metric = estimate_correlated_metric();
  CHECK(apply_covariance(metric, VectorXd{{1, 0}}).isApprox(VectorXd{{1, 9}}, 1e-4));
  CHECK(apply_covariance(metric, VectorXd{{-9, 1}}).isApprox(VectorXd{{0, 1}}, 1e-3));
}

TEST_CASE("The metric finds a long direction in more dimensions than there are draws") {
  constexpr Eigen::Index kSize = 250;
  const VectorXd direction = VectorXd::Ones(kSize).normalized();
  const MatrixXd projection = direction.lazyProduct(direction.transpose());
  const MatrixXd identity = MatrixXd::Identity(kSize, kSize);
  const Metric metric = estimate_normal_metric(identity + 19 * projection, identity - 0.95 * projection, 60, false);
  // The standard deviation along it is 20; a diagonal metric gives about 1.3.
  const double sd = std::sqrt(direction.dot(apply_covariance(metric, direction)));
  CHECK(sd > 5);
  CHECK(sd < 40);
}

TEST_CASE("A coordinate that has not moved keeps its previous scale") {
  const MatrixXd draws{{-2, 0, 2}, {7, 7, 7}};
  const Metric metric = estimate_metric(draws, -draws / 4, {VectorXd{{1, 0.3}}}, true, kNuts.metric);
  CHECK(metric.scales.isApprox(VectorXd{{2, 0.3}}));
}

TEST_CASE("E-BFMI is the ratio of squared energy changes to squared deviations") {
  NutsHistory history(10);
  CHECK(std::isnan(history.compute_ebfmi()));
  for (const double energy : {1, 3, 2, 6}) history.record_transition({.energy = 1e9 + energy});
  CHECK(history.compute_ebfmi() == Approx((4.0 + 1 + 16) / (4 + 0 + 1 + 9)));
}

TEST_CASE("The flags of a draw cover every transition since the previous draw") {
  NutsHistory history(10);
  history.record_transition({.tree_depth = 2, .is_divergent = true});
  history.record_transition({.tree_depth = 10, .reached_max_depth = true});
  history.record_transition({.tree_depth = 3});
  const TransitionStats first = history.take_draw_stats();
  CHECK((first.tree_depth == 3 && first.is_divergent && first.reached_max_depth));
  history.record_transition({.tree_depth = 4});
  const TransitionStats second = history.take_draw_stats();
  CHECK((second.tree_depth == 4 && !second.is_divergent && !second.reached_max_depth));
  CHECK(history.get_transition_count() == 4);
  CHECK(history.get_max_depth_count() == 1);
}

}  // namespace
}  // namespace conjux::test
