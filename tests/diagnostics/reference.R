# Writes reference.hpp from R's posterior and loo packages: Rscript reference.R > reference.hpp, then clang-format.

# An autoregression driven by C++'s minstd_rand0, identical to `make_series` in posterior_test.cpp.
make_series <- function(count, autocorrelation, seed = 1) {
  uniforms <- Reduce(function(state, i) (16807 * state) %% 2147483647, seq_len(count), seed, accumulate = TRUE)[-1]
  as.numeric(stats::filter(uniforms / 2147483647 - 0.5, autocorrelation, "recursive"))
}
shapes <- list(
  Plain = identity,
  Far = function(x) x + 1e9,
  Tied = function(x) floor(4 * x),
  Binary = function(x) as.numeric(x > 0.2),
  Heavy = function(x) exp(60 * x),
  Infinite = function(x) ifelse(x > 0.6, Inf, x),
  Drifting = function(x) x + (seq_along(x) - 1) / length(x)
)

format_numbers <- function(x) paste(ifelse(is.na(x), "kUndefined", sprintf("%.12g", x)), collapse = ", ")
declare_vector <- function(type, name, rows) {
  cat("\ninline const std::vector<", type, "> ", name, "{\n", paste0("{", rows, "},\n"), "};\n", sep = "")
}
make_diagnostics_case <- function(shape, chains, length, autocorrelation) {
  x <- matrix(shapes[[shape]](make_series(chains * length, autocorrelation)), length)
  diagnostics <- suppressWarnings(c(
    posterior::mcse_mean(x),
    posterior::ess_bulk(x),
    posterior::ess_tail(x),
    posterior::rhat(x)
  ))
  sprintf(
    "Shape::%s, %s, {%s}, %s",
    shape,
    format_numbers(c(chains, length, autocorrelation)),
    format_numbers(diagnostics),
    format_numbers(suppressWarnings(posterior::ess_basic(x)))
  )
}
make_smoothing_case <- function(count, power, efficiency) {
  fit <- suppressWarnings(loo::psis(-power * log(make_series(count, 0) + 0.5), r_eff = efficiency))
  format_numbers(c(count, power, efficiency, fit$diagnostics$pareto_k, sum(fit$log_weights * seq_len(count))))
}
# Four chains of a normal mean, and eight observations ever further from it.
make_log_likelihood <- function(centre) {
  array(outer(centre + make_series(2000, 0.6), (0:7)^2 / 6, function(mean, y) -(y - mean)^2 / 2), c(500, 4, 8))
}
compute_loo <- function(x) suppressWarnings(loo::loo(x, r_eff = loo::relative_eff(exp(x))))

cat(
  "// Written by reference.R, with posterior ",
  format(packageVersion("posterior")),
  " and loo ",
  format(packageVersion("loo")),
  ".\n#pragma once\n\n#include \"tests/diagnostics/cases.hpp\"\n\n",
  "namespace conjux::reference {\n",
  sep = ""
)
declare_vector(
  "DiagnosticsCase",
  "kDiagnostics",
  c(
    make_diagnostics_case("Plain", 4, 1000, 0),
    make_diagnostics_case("Plain", 4, 1000, 0.9),
    make_diagnostics_case("Plain", 3, 333, -0.7),
    make_diagnostics_case("Plain", 1, 501, 0.5),
    make_diagnostics_case("Plain", 2, 5000, 0.998),
    make_diagnostics_case("Plain", 4, 7, 0),
    make_diagnostics_case("Plain", 2, 13, 0.3),
    make_diagnostics_case("Plain", 4, 4, 0),
    make_diagnostics_case("Plain", 4, 1, 0),
    make_diagnostics_case("Far", 4, 1000, 0.5),
    make_diagnostics_case("Tied", 4, 401, 0.8),
    make_diagnostics_case("Binary", 4, 500, 0.5),
    make_diagnostics_case("Heavy", 4, 500, 0.5),
    make_diagnostics_case("Infinite", 4, 500, 0.5),
    make_diagnostics_case("Drifting", 4, 1000, 0.2)
  )
)
declare_vector(
  "SmoothingCase",
  "kSmoothing",
  c(
    make_smoothing_case(4000, 0.3, 1),
    make_smoothing_case(4000, 0.9, 0.2),
    make_smoothing_case(100, 1.5, 1),
    make_smoothing_case(1000, -0.5, 1)
  )
)
first <- compute_loo(make_log_likelihood(0))
waic <- suppressWarnings(loo::waic(make_log_likelihood(0)))
declare_vector(
  "PointwiseFit",
  "kPointwise",
  apply(
    cbind(first$pointwise[, c("elpd_loo", "p_loo")], waic$pointwise[, 1:2], first$diagnostics$pareto_k),
    1,
    format_numbers
  )
)
cat("\n// elpd_loo, p_loo, elpd_waic, p_waic, and elpd_loo less that of a model centred at 1.")
difference <- loo::loo_compare(first, compute_loo(make_log_likelihood(1)))[2, 1:2]
declare_vector(
  "SumEstimate",
  "kTotals",
  apply(rbind(first$estimates[1:2, ], waic$estimates[1:2, ], difference), 1, format_numbers)
)
cat(
  "\ninline constexpr ParetoCounts kParetoCounts{",
  format_numbers(loo::pareto_k_table(first)[, "Count"]),
  "};\n",
  sep = ""
)
cat("\n}  // namespace conjux::reference\n")
