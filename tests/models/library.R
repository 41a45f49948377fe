# Writes library.tsv: log densities of the library's distributions, built from R's own by transformation or integration.
# Run it from the project's root.
rows <- list()
add_case <- function(file, call, x, density) {
  rows[[length(rows) + 1]] <<- data.frame(file, call, x, log_density = log(sapply(x, density)))
}
differentiate <- function(cdf) function(x) numDeriv::grad(cdf, x)
compute_integral <- function(f, from, to) integrate(f, from, to, rel.tol = 1e-11)$value
make_zero_inflated <- function(base_density, zero) function(k) zero * (k == 0) + (1 - zero) * base_density(k)
make_hurdle <- function(base_density, zero) {
  function(k) if (k == 0) zero else (1 - zero) * base_density(k) / (1 - base_density(0))
}
normalise_on_circle <- function(kernel) function(x) kernel(x) / compute_integral(kernel, -pi, pi)

counts <- c(0, 1, 7)
poisson <- function(k) dpois(k, 2.5)
neg_binomial <- function(k) dnbinom(k, 1.5, mu = 4)
add_case("zero-inflated", "ZeroInflatedPoisson(2.5, 0.3)", counts, make_zero_inflated(poisson, 0.3))
add_case("zero-inflated", "ZeroInflatedNegBinomial(1.5, 4, 0.3)", counts, make_zero_inflated(neg_binomial, 0.3))
add_case(
  "zero-inflated",
  "ZeroInflatedBinomial(7, 0.4, 0.3)",
  counts,
  make_zero_inflated(function(k) dbinom(k, 7, 0.4), 0.3)
)
add_case("hurdle", "HurdlePoisson(2.5, 0.3)", counts, make_hurdle(poisson, 0.3))
add_case("hurdle", "HurdleNegBinomial(1.5, 4, 0.3)", counts, make_hurdle(neg_binomial, 0.3))
add_case("generalised-poisson", "GeneralisedPoisson(2, 0.4)", counts, function(k) {
  2 / (2 + 0.4 * k) * dpois(k, 2 + 0.4 * k)
})
add_case("ordered-probit", "OrderedProbit(0.3, [-1, 0.5, 9])", 1:4, function(k) {
  -diff(pnorm(c(-Inf, -1, 0.5, 9, Inf), 0.3, lower.tail = FALSE))[k]
})

# The first passage to 2 of a Brownian motion with drift 2 / 1.5.
add_case("inverse-gaussian", "InverseGaussian(1.5, 4)", c(0.2, 1, 6), function(x) {
  2 / x * dnorm(2, x * 2 / 1.5, sqrt(x))
})
add_case("ex-gaussian", "ExGaussian(0.4, 0.1, 0.3)", c(0.2, 0.6, 2), function(x) {
  compute_integral(function(t) dexp(t, 1 / 0.3) * dnorm(x - t, 0.4, 0.1), 0, 3)
})
add_case("log-logistic", "LogLogistic(2.5, 3)", c(0.2, 3, 40), function(x) dlogis(log(x), log(3), 1 / 2.5) / x)
add_case("gompertz", "Gompertz(0.02, 0.1)", c(1, 15, 40), function(x) {
  0.02 * exp(0.1 * x) * exp(-compute_integral(function(t) 0.02 * exp(0.1 * t), 0, x))
})

angles <- c(-3, 0.2, 2)
add_case("von-mises", "VonMises(1, 2.5)", angles, normalise_on_circle(function(x) exp(2.5 * cos(x - 1))))
add_case("wrapped-cauchy", "WrappedCauchy(1, 0.6)", angles, function(x) {
  (1 + 2 * sum(0.6^(1:99) * cos(1:99 * (x - 1)))) / (2 * pi)
})

values <- c(-1, 1.5, 6)
gumbel <- differentiate(function(x) exp(-exp(-(x - 1) / 2)))
add_case("gumbel", "Gumbel(1, 2)", values, gumbel)
add_case("extreme-value", "GeneralisedExtremeValue(1, 2, 0)", values, gumbel)
add_case("extreme-value", "GeneralisedPareto(-2, 2, 0)", values, function(x) dexp(x + 2, 1 / 2))
for (shape in c(-0.25, 0.3)) {
  add_case(
    "extreme-value",
    sprintf("GeneralisedExtremeValue(1, 2, %g)", shape),
    values,
    differentiate(function(x) exp(-(1 + shape * (x - 1) / 2)^(-1 / shape)))
  )
  add_case(
    "extreme-value",
    sprintf("GeneralisedPareto(-2, 3, %g)", shape),
    values,
    differentiate(function(x) 1 - (1 + shape * (x + 2) / 3)^(-1 / shape))
  )
}
add_case("skew-normal", "SkewNormal(1, 2, -3)", values, function(x) 2 * dnorm(x, 1, 2) * pnorm(-3 * (x - 1) / 2))
add_case("asymmetric-laplace", "AsymmetricLaplace(1, 2, 0.25)", values, function(x) {
  if (x < 1) 0.25 * dexp(1 - x, 0.75 / 2) else 0.75 * dexp(x - 1, 0.25 / 2)
})
add_case("triangular", "Triangular(-2, 1.5, 8)", values, approxfun(c(-2, 1.5, 8), c(0, 0.2, 0)))
add_case("half-student-t", "HalfStudentT(3, 2.5)", c(0.1, 2, 30), function(x) 2 * dt(x / 2.5, 3) / 2.5)

proportions <- c(0.05, 0.4, 0.9)
add_case("proportions", "BetaProportion(0.3, 8)", proportions, function(x) dbeta(x, 2.4, 5.6))
add_case("proportions", "Kumaraswamy(2, 3.5)", proportions, function(x) 2 * x * dbeta(x^2, 1, 3.5))
add_case("proportions", "LogitNormal(-0.5, 1.2)", proportions, differentiate(function(x) pnorm(qlogis(x), -0.5, 1.2)))

table <- do.call(rbind, rows)
table$log_density <- signif(table$log_density, 10)
write.table(table, "tests/models/library.tsv", quote = FALSE, sep = "\t", row.names = FALSE)
