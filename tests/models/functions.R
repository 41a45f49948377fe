# Writes functions.tsv: the value that JAGS gives for every BUGS function, operator, link function and density, and for
# the d, p and q functions, on generated arguments. Run it in this directory; it needs rjags.
suppressMessages(library(rjags))
for (module in c("mix", "glm")) {
  load.module(module, quiet = TRUE)
}
set.seed(20240229)
CASE_COUNT <- 4

# --- Argument generators

draw_real <- function(count = 1) signif(rnorm(count, 0, 2), 4)
draw_positive <- function(count = 1) signif(exp(rnorm(count, 0.3, 0.9)), 4)
draw_unit <- function(count = 1) signif(runif(count, 0.02, 0.98), 3)
draw_integer <- function(lower, upper, count = 1) lower + sample.int(upper - lower + 1, count, replace = TRUE) - 1
draw_vector <- function() draw_real(draw_integer(2, 6))
draw_array <- function(...) array(draw_real(prod(...)), c(...))
draw_matrix <- function() draw_array(draw_integer(2, 3), draw_integer(4, 5))
draw_positive_definite <- function(size) round(crossprod(draw_array(size + 2, size)), 3) + diag(size)
draw_simplex <- function(size) diff(c(0, sort(sample.int(63, size - 1)), 64)) / 64

# --- Evaluation

# Nested lists of rows, as --set reads them.
format_argument <- function(x) {
  if (length(dim(x)) > 1) {
    return(sprintf("[%s]", paste(sapply(asplit(x, 1), format_argument), collapse = ",")))
  }
  text <- sapply(x, function(value) {
    short <- format(value, digits = 15)
    if (as.numeric(short) == value) short else format(value, digits = 17)
  })
  if (length(x) == 1) text else sprintf("[%s]", paste(text, collapse = ","))
}

# The extents of `result` and its elements in column-major order, or NULL if JAGS rejects the statement.
evaluate_in_jags <- function(statement, arguments) {
  connection <- textConnection(sprintf("model { %s\n unused ~ dnorm(0, 1) }", statement))
  on.exit(close(connection))
  tryCatch(
    {
      model <- jags.model(connection, arguments, n.adapt = 0, quiet = TRUE)
      draws <- jags.samples(model, "result", 1, progress.bar = "none")$result
      list(extents = head(dim(draws), -2), values = as.vector(draws))
    },
    error = function(condition) NULL
  )
}

lines <- "statement\targuments\textents\tvalues"
# Conjux accepts more than JAGS, so a statement that JAGS rejects is stored only if `is_invalid`. NaN is never stored.
add_statement <- function(statement, arguments, is_invalid = FALSE) {
  result <- evaluate_in_jags(statement, arguments)
  if (is.null(result) && !is_invalid) {
    return(invisible(NULL))
  }
  if (anyNA(result$values)) {
    return(invisible(NULL))
  }
  lines <<- c(
    lines,
    paste(
      statement,
      paste0(names(arguments), "=", sapply(arguments, format_argument), collapse = " "),
      if (is.null(result)) "error" else paste(result$extents, collapse = " "),
      paste(sprintf("%.14g", result$values), collapse = " "),
      sep = "\t"
    )
  )
  invisible(result)
}
add_case <- function(formula, ...) add_statement(paste("result <-", formula), list(...))

# Evaluates the arguments again for each case.
add_random_cases <- function(formula, ...) {
  generator <- substitute(list(...))
  environment <- parent.frame()
  for (k in seq_len(CASE_COUNT)) {
    do.call(add_case, c(list(formula), eval(generator, environment)))
  }
}

# --- Scalar functions and operators

add_unary_cases <- function(names, draw_argument, special_values) {
  for (formula in sprintf("%s(x)", names)) {
    add_random_cases(formula, x = draw_argument())
    for (x in special_values) {
      add_case(formula, x = x)
    }
  }
}
add_unary_cases(
  c(
    "abs",
    "exp",
    "sin",
    "cos",
    "tan",
    "sinh",
    "cosh",
    "tanh",
    "arctan",
    "atan",
    "arcsinh",
    "asinh",
    "ilogit",
    "icloglog",
    "phi",
    "step"
  ),
  draw_real,
  c(0, -6, 30)
)
add_unary_cases(c("round", "trunc"), draw_real, c(-2.5, -0.5, 0.5, 1.5, 2.5, 3))
add_unary_cases(c("log", "sqrt", "loggam", "logfact"), draw_positive, c(1, 1e-8, 1e6))
add_unary_cases(c("logit", "cloglog", "probit"), draw_unit, c(0, 0.5, 1, 1e-5))
add_unary_cases(c("arcsin", "asin", "arccos", "acos", "arctanh", "atanh"), function() 2 * draw_unit() - 1, c(0, 0.999))
add_unary_cases(c("arccosh", "acosh"), function() 1 + draw_positive(), 1)
for (link in c("log", "logit", "probit", "cloglog")) {
  for (x in c(draw_real(CASE_COUNT), 0)) {
    add_statement(sprintf("%s(result) <- x", link), list(x = x))
  }
}
for (operator in c("+", "-", "*", "/", "<", "<=", ">", ">=", "==", "!=", "&&", "||")) {
  formula <- sprintf("x %s y", operator)
  add_random_cases(formula, x = draw_real(), y = draw_real())
  for (pair in list(c(0, 2), c(2, 2), c(-1, 0.5), c(0.1 + 0.2, 0.3))) {
    add_case(formula, x = pair[1], y = pair[2])
  }
}
for (operator in c("+", "-", "*", "/")) {
  add_case(sprintf("x %s y", operator), x = draw_array(2, 3), y = draw_array(2, 3))
  add_case(sprintf("x %s y", operator), x = draw_real(), y = draw_matrix())
}
for (formula in c("pow(x, y)", "x ^ y", "x ** y", "-x ^ y")) {
  add_random_cases(formula, x = draw_positive(), y = draw_real())
  for (pair in list(c(0, 0), c(0, 2), c(-2, 3), c(-2, -2))) {
    add_case(formula, x = pair[1], y = pair[2])
  }
}
for (x in c(0, 0.5, -1)) {
  add_case("ifelse(x, y, z)", x = x, y = draw_real(), z = draw_real())
}
for (pair in list(c(1e-9, 2e-9), c(0.1 + 0.2, 0.3), c(0, 3e-15), c(0, 4e-15), c(3, 3), c(1e6, 1e6 + 1e-9), c(1, 2))) {
  add_case("equals(x, y)", x = pair[1], y = pair[2])
}
add_random_cases("dround(x, y)", x = 100 * draw_real(), y = draw_integer(-1, 2))
for (x in c(2.675, 1.005, 0.125, 0.375, -2.675, 0.285, 1.115, 8.345, 0.045)) {
  add_case("dround(x, y)", x = x, y = 2)
}
for (x in c(0.5, 1.5, 2.5, -0.5, -1.5)) {
  add_case("dround(x, y)", x = x, y = 0)
}
for (x in c(0.15, 0.25, 0.35, 0.45)) {
  add_case("dround(x, y)", x = x, y = 1)
}
for (x in (10 * draw_integer(-2000, 2000, 30) + 5) / 1000) {
  add_case("dround(x, y)", x = x, y = 2)
}
for (x in c(15, 25, -35)) {
  add_case("dround(x, y)", x = x, y = -1)
}
add_random_cases("dinterval(x, y)", x = draw_real(), y = sort(draw_vector()))
add_case("dinterval(x, y)", x = 2, y = c(1, 2, 3))
add_random_cases("dsum(x, y, z)", x = draw_real(), y = draw_real(), z = draw_real())
add_case("dsum(x, y)", x = draw_array(2, 3), y = draw_array(2, 3))

# --- Array functions

for (name in c("sum", "prod", "min", "max", "mean", "sd", "length", "dim", "sort", "order", "rank", "c", "t")) {
  formula <- sprintf("%s(x)", name)
  arguments <- list(draw_vector(), draw_vector(), c(2, 1, 2, 1, 3), draw_real(), draw_matrix(), draw_array(2, 3, 2))
  for (x in arguments) {
    add_case(formula, x = x)
  }
  for (slice in c("x[2, ]", "x[, 2]", "x[2, 3]", "x[1:2, 2:3]")) {
    add_case(sprintf("%s(%s)", name, slice), x = draw_array(3, 4))
  }
  add_case(sprintf("%s(x[, 2, ])", name), x = draw_array(2, 3, 4))
}
for (name in c("sum", "prod", "min", "max", "c")) {
  add_random_cases(sprintf("%s(x, y, z)", name), x = draw_vector(), y = draw_real(), z = draw_matrix())
}
add_random_cases("rep(x, y)", x = draw_vector(), y = draw_integer(1, 3))
add_random_cases("rep(x, y)", x = draw_real(3), y = c(2, draw_integer(0, 2, 2)))
add_case("rep(x, y)", x = draw_array(2, 3), y = 2)
add_case("rep(x, y)", x = draw_array(2, 3), y = matrix(c(1, 0, 2, 1, 3, 0), 2))
add_random_cases("inprod(x, y)", x = draw_real(4), y = draw_real(4))
add_case("inprod(x, y)", x = draw_array(2, 3), y = draw_array(2, 3))
add_case("inprod(x, y)", x = draw_array(2, 3), y = draw_real(6))
add_case("inprod(x, y)", x = draw_array(2, 3), y = draw_array(3, 2))
add_case("inprod(x[1, ], y[, 2])", x = draw_array(2, 3), y = draw_array(3, 2))
add_random_cases("interp.lin(x, y, z)", x = draw_real(), y = sort(draw_real(4)), z = draw_real(4))
for (x in c(0, 1, 2, 4, 5)) {
  add_case("interp.lin(x, y, z)", x = x, y = c(1, 2, 4), z = c(3, 5, 1))
}
for (knots in list(c(1, 4, 2), c(1, 2, 2))) {
  add_statement("result <- interp.lin(x, y, z)", list(x = 3, y = knots, z = c(3, 1, 5)), is_invalid = TRUE)
}
add_case("interp.lin(x, y, z)", x = 2.5, y = matrix(1:6, 2), z = draw_array(2, 3))
for (size in c(2, 3, 6)) {
  for (formula in c("inverse(x)", "logdet(x)")) {
    add_case(formula, x = draw_positive_definite(size))
  }
  add_case("x %*% y", x = draw_array(size + 1, size), y = draw_array(size, size + 2))
  add_case("x %*% y", x = draw_array(size + 1, size), y = draw_real(size))
  add_case("x %*% y", x = draw_real(size), y = draw_array(size, size + 1))
  add_case("x %*% y", x = draw_real(size), y = draw_real(size))
  add_case("t(x) %*% y %*% x", x = draw_real(size), y = draw_array(size, size))
  add_case("x %*% t(y)", x = draw_real(size), y = draw_real(size))
}
for (formula in c("inverse(x)", "logdet(x)")) {
  add_case(formula, x = draw_positive())
}
for (formula in c("x[y, ]", "x[, y]", "x[y, y]", "x[2, y]")) {
  add_case(formula, x = draw_array(3, 4), y = c(3, 1, 3))
}

# --- Distributions

# For each scalar distribution, a generator of its parameters.
scalar_distributions <- alist(
  beta = list(draw_positive(), draw_positive()),
  chisqr = list(draw_positive()),
  dexp = list(draw_real(), draw_positive()),
  exp = list(draw_positive()),
  f = list(draw_positive(), 1 + draw_positive()),
  gamma = list(draw_positive(), draw_positive()),
  gen.gamma = as.list(draw_positive(3)),
  lnorm = list(draw_real(), draw_positive()),
  logis = list(draw_real(), draw_positive()),
  nchisqr = as.list(draw_positive(2)),
  norm = list(draw_real(), draw_positive()),
  nt = list(draw_real() / 2, draw_positive(), 1 + draw_positive()),
  par = as.list(draw_positive(2)),
  scaled.gamma = as.list(draw_positive(2)),
  t = list(draw_real(), draw_positive(), draw_positive()),
  unif = as.list(sort(draw_real(2))),
  weib = as.list(draw_positive(2)),
  bern = list(draw_unit()),
  betabin = list(draw_positive(), draw_positive(), draw_integer(1, 20)),
  bin = list(draw_unit(), draw_integer(1, 30)),
  hyper = list(draw_integer(5, 12), draw_integer(5, 12), draw_integer(2, 9), draw_positive()),
  negbin = list(draw_unit(), draw_positive()),
  pois = list(draw_positive())
)

add_distribution_case <- function(prefix, name, x, parameters) {
  names(parameters) <- letters[seq_along(parameters)]
  add_statement(
    sprintf("result <- %s%s(x, %s)", prefix, name, paste(names(parameters), collapse = ", ")),
    c(list(x = x), parameters)
  )
}

add_density_and_cdf_cases <- function(name, x, parameters) {
  for (prefix in c("logdensity.", "d", "p")) {
    add_distribution_case(prefix, name, x, parameters)
  }
}

for (name in names(scalar_distributions)) {
  for (k in seq_len(CASE_COUNT)) {
    parameters <- eval(scalar_distributions[[name]])
    quantile <- add_distribution_case("q", name, draw_unit(), parameters)
    x <- if (is.null(quantile)) draw_integer(1, 3) else signif(quantile$values, 6)
    add_density_and_cdf_cases(name, x, parameters)
  }
  # The ends of the support, and values outside it or between its integers.
  for (x in c(-1, 0, 1, 1.5, 40)) {
    add_density_and_cdf_cases(name, x, parameters)
  }
  for (probability in c(0, 1)) {
    add_distribution_case("q", name, probability, parameters)
  }
}
# Densities at an end of the support, where a shape parameter decides the limit, and degenerate parameters.
for (shape in c(0.5, 1, 2)) {
  for (name in c("gamma", "weib", "beta")) {
    add_distribution_case("d", name, 0, list(shape, 1.5))
  }
  add_distribution_case("d", "beta", 1, list(1.5, shape))
  add_distribution_case("d", "gen.gamma", 0, list(shape, 1.5, 1))
  add_distribution_case("d", "chisqr", 0, list(2 * shape))
  add_distribution_case("d", "nchisqr", 0, list(2 * shape, 1.5))
  add_distribution_case("d", "f", 0, list(2 * shape, 3))
}
for (prefix in c("d", "p")) {
  for (x in 0:1) {
    add_distribution_case(prefix, "pois", x, list(0))
    add_distribution_case(prefix, "negbin", x, list(1, 2))
    add_distribution_case(prefix, "bin", x, list(0.3, 0))
    for (probability in 0:1) {
      add_distribution_case(prefix, "bin", 3 * x, list(probability, 3))
    }
  }
}
# Quantiles at the steps of a distribution function.
for (probability in c(0.25, 0.75)) {
  add_distribution_case("q", "bin", probability, list(0.5, 2))
}

for (size in c(2, 3, 4, 6)) {
  add_density <- function(name, x, ...) add_distribution_case("logdensity.", name, x, list(...))
  counts <- draw_integer(0, 5, size)
  add_density("cat", draw_integer(1, size), draw_positive(size))
  add_density("ordered.logit", draw_integer(1, size + 1), draw_real(), sort(draw_real(size)))
  add_density("normmix", draw_real(), draw_real(size), draw_positive(size), draw_positive(size))
  add_density("multi", counts, draw_positive(size), sum(counts))
  add_density("sample", sample(c(1, rep(0, size - 1))), draw_positive(size), 1)
  add_density("sample", sample(c(0, rep(1, size - 1))), draw_positive(size), size - 1)
  add_density("dirch", draw_simplex(size), draw_positive(size))
  for (name in c("mnorm", "mnorm.vcov")) {
    add_density(name, draw_real(size), draw_real(size), draw_positive_definite(size))
  }
  add_density("mt", draw_real(size), draw_real(size), draw_positive_definite(size), 2 + draw_positive())
  add_density("wish", draw_positive_definite(size), draw_positive_definite(size), size + draw_positive())
}

writeLines(lines, "functions.tsv")
