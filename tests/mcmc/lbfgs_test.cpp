#include "runtime/mcmc/lbfgs.hpp"

#include <cmath>
#include <limits>
#include <stop_token>

#include "tests/catch.hpp"
#include "tests/mcmc/densities.hpp"

namespace conjux::test {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;

TEST_CASE("L-BFGS finds the optimum and the Hessian of Rosenbrock's function") {
  const bool has_gradient = GENERATE(true, false);
  FormulaDensity density = make_rosenbrock_density();
  Lbfgs optimiser(density, has_gradient);
  VectorXd x{{-1.2, 1}};
  CHECK(optimiser.maximise(x, 1e-14, 2000) == Approx(0).margin(1e-8));
  CHECK(x.isOnes(1e-4));
  CHECK(optimiser.compute_negative_hessian(VectorXd::Ones(2)).isApprox(MatrixXd{{802, -400}, {-400, 200}}, 1e-4));
  CHECK((density.gradient_count > 0) == has_gradient);
}

TEST_CASE("L-BFGS solves Rosenbrock's function in 30 dimensions") {
  FormulaDensity density = make_rosenbrock_density();
  VectorXd x = VectorXd::Zero(30);
  Lbfgs(density, true).maximise(x, 1e-14, 2000);
  CHECK(x.isOnes(1e-4));
}

TEST_CASE("L-BFGS is unaffected by scales that differ by twelve orders of magnitude") {
  const VectorXd sds{{1e-6, 1, 1e6}};
  FormulaDensity density = make_normal_density(3 * sds, sds.cwiseAbs2().cwiseInverse().asDiagonal());
  VectorXd x = VectorXd::Zero(3);
  Lbfgs(density, true).maximise(x, 1e-14, 30);
  CHECK(x.cwiseQuotient(sds).isConstant(3, 1e-5));
}

TEST_CASE("L-BFGS with a fixed coordinate finds the conditional mode") {
  FormulaDensity density = make_normal_density(VectorXd::Zero(2), MatrixXd{{2, -1}, {-1, 4}});
  VectorXd x{{2, -5}};
  Lbfgs(density, true).maximise(x, 1e-14, 100, 0);
  CHECK(x[0] == 2);
  CHECK(x[1] == Approx(0.5));
}

TEST_CASE("L-BFGS backtracks from where the density is undefined") {
  FormulaDensity gamma([](const VectorXd& x, VectorXd& gradient) {
    gradient[0] = 2 / x[0] - 100;
    return 2 * std::log(x[0]) - 100 * x[0];
  });
  Lbfgs optimiser(gamma, true);
  VectorXd x{{50.0}};
  optimiser.maximise(x, 1e-14, 500);
  CHECK(x[0] == Approx(0.02));
  x[0] = -1;
  CHECK(optimiser.is_undefined(x));
  CHECK(optimiser.maximise(x, 1e-14, 500) == -std::numeric_limits<double>::infinity());
}

TEST_CASE("L-BFGS throws Cancelled at the first evaluation after a cancellation") {
  std::stop_source source;
  int evaluation_count = 0;
  FormulaDensity unbounded([&](const VectorXd& x, VectorXd& gradient) {
    if (++evaluation_count == 5) source.request_stop();
    gradient.setOnes();
    return x.sum();
  });
  VectorXd x = VectorXd::Zero(2);
  CHECK_THROWS_AS(Lbfgs(unbounded, true, {.token = source.get_token()}).maximise(x, 0, 100), Cancelled);
  CHECK(evaluation_count == 5);
}

}  // namespace
}  // namespace conjux::test
