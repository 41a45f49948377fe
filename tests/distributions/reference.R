# Writes reference.hpp from R and JAGS: Rscript reference.R > reference.hpp, then clang-format.
suppressMessages(library(rjags))
load.module("dic", quiet = TRUE)
load.module("glm", quiet = TRUE)

format_braces <- function(x) paste0("{", paste(x, collapse = ", "), "}")
format_numbers <- function(x) format_braces(sprintf("%.15g", x))
format_inputs <- function(family, arguments, x) {
  paste0('"', family, '", ', format_braces(sapply(arguments, format_numbers)), ", ", format_numbers(x))
}

# The log density and both log tails, where the value is `shift + scale * Y` and Y has R's distribution `name`.
make_r_cases <- function(family, arguments, xs, name, ..., shift = 0, scale = 1) {
  sapply(xs, function(x) {
    y <- (x - shift) / scale
    compute_log_tail <- function(lower) get(paste0("p", name))(y, ..., lower.tail = lower, log.p = TRUE)
    density <- get(paste0("d", name))(y, ..., log = TRUE) - log(scale)
    format_braces(c(
      format_inputs(family, arguments, x),
      sprintf("%.15g", density),
      format_numbers(c(compute_log_tail(TRUE), compute_log_tail(FALSE)))
    ))
  })
}
compute_jags_log_density <- function(call, arguments, x) {
  names(arguments) <- letters[seq_along(arguments)]
  model <- jags.model(
    textConnection(paste("model { x ~", call, "\n u ~ dnorm(0, 1) }")),
    c(arguments, list(x = x)),
    quiet = TRUE
  )
  -jags.samples(model, "deviance", 1, progress.bar = "none")$deviance[1] / 2
}
make_density_case <- function(family, arguments, x, density) {
  format_braces(c(format_inputs(family, arguments, x), sprintf("%.15g", density)))
}
make_jags_case <- function(family, arguments, x, call) {
  make_density_case(family, arguments, x, compute_jags_log_density(call, arguments, x))
}

P <- matrix(c(2, 0.6, 0.6, 0.5), 2)
X <- matrix(c(3, -1, -1, 9), 2)
rows <- c(
  make_r_cases("Normal", list(1, 0.25), c(-79, 2, 81), "norm", 1, 2),
  make_r_cases("LogNormal", list(1, 4), c(1e-9, 2, 1e9), "lnorm", 1, 0.5),
  make_r_cases("Uniform", list(-1, 4), 0.5, "unif", -1, 4),
  make_r_cases("Beta", list(3, 70), c(1e-30, 0.05, 0.999), "beta", 3, 70),
  make_r_cases("Beta", list(0.01, 3), 1e-50, "beta", 0.01, 3),
  make_r_cases("Gamma", list(2.5, 4), c(1e-40, 0.7, 900), "gamma", 2.5, 4),
  make_r_cases("Gamma", list(0.001, 0.001), c(1e-200, 5), "gamma", 0.001, 0.001),
  make_r_cases("Exponential", list(3), c(1e-20, 500), "exp", 3),
  make_r_cases("Chi2", list(5), c(0.3, 4000), "chisq", 5),
  make_r_cases("Weibull", list(2, log(0.25)), c(1e-9, 1.5, 90), "weibull", 2, 2),
  make_r_cases("Weibull", list(60, -60 * log(5e8)), 4.9e8, "weibull", 60, 5e8),
  make_r_cases("StudentT", list(4, 1, 2), c(-1e9, 1.0000001, 3, 1e30), "t", 4, shift = 1, scale = 2),
  make_r_cases("StudentT", list(1e7, 0, 1), c(-30, 1), "t", 1e7),
  make_r_cases("StudentT", list(1e30, 0, 1), -0.5, "t", 1e30),
  make_r_cases("Cauchy", list(1, 2), c(-1e20, 0, 1e20), "cauchy", 1, 2),
  make_r_cases("Logistic", list(1, 2), c(-3000, 0, 3000), "logis", 1, 2),
  make_r_cases("F", list(5, 12), c(1e-9, 1.3, 1e9), "f", 5, 12),
  make_r_cases("F", list(0.1, 3), 1e-30, "f", 0.1, 3),
  make_r_cases("NoncentralChi2", list(4, 2.5), c(0.01, 5, 20), "chisq", 4, 2.5),
  make_r_cases("NoncentralT", list(8, 1.5, 2), c(-1, 3, 9), "t", 8, 1.5, scale = 2),
  make_r_cases("Bernoulli", list(0.3), 0, "binom", 1, 0.3),
  make_r_cases("Binomial", list(5000, 0.3), c(2, 1490, 4990), "binom", 5000, 0.3),
  make_r_cases("Poisson", list(900), c(0, 880, 4000), "pois", 900),
  make_r_cases("Geometric", list(0.2), c(0, 9000), "geom", 0.2),
  make_r_cases("NegBinomial", list(2.5, 0.2), c(0, 11, 2000), "nbinom", 2.5, 0.2),
  make_r_cases("Hypergeometric", list(300, 500, 400, 1), c(3, 148, 290), "hyper", 300, 500, 400),
  make_density_case("HalfNormal", list(2), 3, log(2 * dnorm(3, 0, 2))),
  make_density_case("HalfCauchy", list(2), 3, log(2 * dcauchy(3, 0, 2))),
  make_density_case("InvGamma", list(3, 2), 0.8, log(dgamma(1 / 0.8, 3, 2) / 0.8^2)),
  make_density_case("InvChi2", list(4, 36), 20, log(dchisq(144 / 20, 4) * 144 / 20^2)),
  make_density_case("DiscreteUniform", list(-2, 5), 3, -log(length(-2:5))),
  make_density_case(
    "NormalMixture",
    list(c(0.3, 0.7), c(-2, 1), c(1, 0.5)),
    0,
    log(sum(c(0.3, 0.7) * dnorm(0, c(-2, 1), c(1, 0.5))))
  ),
  make_density_case(
    "BetaBinomial",
    list(10, 2, 3),
    4,
    log(integrate(function(p) dbinom(4, 10, p) * dbeta(p, 2, 3), 0, 1)$value)
  ),
  make_density_case("LKJ", list(2, 2.5), c(1, 0.4, 0.4, 1), log(dbeta(0.7, 2.5, 2.5) / 2)),
  make_density_case("LKJ", list(3, 1), diag(3), -log(pi^2 / 2)), # the volume of the 3 by 3 correlation matrices
  make_density_case(
    "InvWishart",
    list(5, P),
    X,
    compute_jags_log_density("dwish(b, a)", list(5, P), solve(X)) - 3 * log(det(X))
  ),
  make_jags_case("Laplace", list(1, 2), -0.5, "ddexp(a, 1 / b)"),
  make_jags_case("Pareto", list(2, 3), 4.5, "dpar(b, a)"),
  make_jags_case("GenGamma", list(2, 0.5, 3), 1.7, "dgen.gamma(a, b, c)"),
  make_jags_case("ScaledGamma", list(2, 3), 0.7, "dscaled.gamma(a, b)"),
  make_jags_case("Hypergeometric", list(10, 7, 8, 2.5), 4, "dhyper(a, b, c, d)"),
  make_jags_case("Categorical", list(c(0.2, 0.5, 0.3)), 3, "dcat(a)"),
  make_jags_case("OrderedLogistic", list(0.5, c(-1, 0.2, 2)), 3, "dordered.logit(a, b)"),
  make_jags_case("Multinomial", list(6, c(0.2, 0.5, 0.3)), c(1, 5, 0), "dmulti(b, a)"),
  make_jags_case("Sample", list(c(0.1, 0.4, 0.2, 0.3), 2), c(0, 1, 1, 0), "dsample(a, b)"),
  make_jags_case("Dirichlet", list(c(2, 0.5, 3)), c(0.25, 0.125, 0.625), "ddirch(a)"),
  make_jags_case("Dirichlet", list(c(2, 0, 3)), c(0.25, 0, 0.75), "ddirch(a)"),
  make_jags_case("MvNormal", list(c(1, -2), P), c(0.5, -1), "dmnorm(a, b)"),
  make_jags_case("MvStudentT", list(9, c(1, -2), P), c(0.5, -1), "dmt(b, c, a)"),
  make_jags_case("Wishart", list(4, P), X, "dwish(b, a)")
)

cat(
  "// Log densities and log tails from R and JAGS, written by reference.R.
#pragma once

#include <string>
#include <vector>

namespace conjux::reference {

struct TestPoint {
  std::string family;
  std::vector<std::vector<double>> arguments;
  std::vector<double> x;
  double log_density;
  std::vector<double> log_tails;  // lower, then upper
};

inline const std::vector<TestPoint> kTestPoints{\n",
  paste0(rows, ",\n"),
  "};\n\n}  // namespace conjux::reference\n",
  sep = ""
)
