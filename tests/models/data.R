# Writes the gallery's data from R's packages, and simulates that of jags/. Run it from the project's root.
write_table <- function(name, ...) {
  write.csv(data.frame(...), file.path("models", name), quote = FALSE, row.names = FALSE)
}
write_json <- function(path, ...) {
  text <- vapply(list(...), jsonlite::toJSON, "", auto_unbox = TRUE, digits = 4, na = "null")
  writeLines(c("{", paste0('  "', names(text), '": ', text, collapse = ",\n"), "}"), path)
}

write_table("faithful.csv", faithful)
write_table("michelson.csv", speed = morley$Speed)
write_table("cars.csv", cars)
write_table("puromycin.csv", Puromycin)
write_table("nile.csv", year = c(time(Nile)), flow = c(Nile))
write_table("geyser.csv", waiting = MASS::geyser$waiting)
write_table("islay.csv", degrees = boot::islay$theta)
write_table("coal.csv", year = 1851:1962, explosions = tabulate(floor(boot::coal$date) - 1850))
with(stackloss, write_table("stackloss.csv", loss = stack.loss, air = Air.Flow, water = Water.Temp, acid = Acid.Conc.))
with(airquality, write_table("airquality.csv", ozone = Ozone, sun = Solar.R, temperature = Temp))
with(MASS::birthwt, write_table("birthwt.csv", low, weight = lwt, smoke, hypertension = ht))
with(MASS::quine, write_table("quine.csv", days = Days, form = Age, learner = ifelse(Lrn == "SL", "slow", "average")))
with(MASS::gehan, write_table("gehan.csv", weeks = time, relapsed = cens, treated = +(treat == "6-MP")))
with(nlme::Orthodont, write_table("orthodont.csv", distance, age, child = Subject, sex = Sex))
with(
  na.omit(MASS::survey[c("Exer", "Sex", "Pulse")]),
  write_table("exercise.csv", exercise = match(Exer, c("None", "Some", "Freq")), sex = Sex, pulse = Pulse)
)
write_json("models/heads.json", heads = unname(as.matrix(boot::frets[c("l1", "l2")])))
write_json("models/swiss.json", fertility = swiss$Fertility, X = matrix(scale(swiss[-1]), nrow(swiss)))

# Each model has its own seed, so that changing one leaves the others unchanged.
simulate_data <- function(name, seed, generator) {
  set.seed(seed)
  do.call(write_json, c(sprintf("tests/models/jags/%s.json", name), eval(substitute(generator), new.env())))
}

simulate_data("cormack-jolly-seber", 1, {
  first <- rep(1:4, each = 20)
  y <- t(sapply(first, function(f) {
    alive <- cumprod(rbinom(6 - f, 1, 0.75))
    c(rep(0, f - 1), 1, rbinom(6 - f, 1, 0.6 * alive))
  }))
  list(y = y, first = first, n.animals = 80, n.years = 6)
})

simulate_data("network-meta-analysis", 2, {
  treatment <- t(combn(4, 2))[rep(1:6, c(5, 4, 3, 2, 2, 2)), ]
  d <- c(0, -0.4, -0.8, -0.6)
  n <- matrix(sample(60:250, 36, TRUE), 18)
  baseline <- rnorm(18, -0.7, 0.5)
  delta <- rnorm(18, d[treatment[, 2]] - d[treatment[, 1]], 0.35)
  list(r = matrix(rbinom(36, n, plogis(c(baseline, baseline + delta))), 18), n = n, t = treatment, ns = 18, nt = 4)
})

simulate_data("item-response", 3, {
  ability <- rnorm(100)
  y <- mapply(function(a, b) rbinom(100, 1, plogis(a * (ability - b))), c(1, 1.5, 0.8, 1.2, 2, 1), seq(-1.5, 1, 0.5))
  y[sample(600, 20)] <- NA
  list(y = y)
})

simulate_data("interval-censoring", 4, {
  dose <- rep(0:2, 20)
  visits <- t(replicate(60, round(cumsum(runif(4, 2, 5)), 1)))
  onset <- rlnorm(60, 1.7 + 0.35 * dose, 0.6)
  list(visits.clear = rowSums(onset > visits), visits = visits, dose = dose, N = 60)
})

simulate_data("arma", 5, list(y = c(10 + arima.sim(list(ar = 0.7, ma = 0.4), 120, sd = 1.5)), T = 120))

simulate_data("n-mixture", 6, {
  forest <- round(runif(40, -1, 1), 2)
  wind <- matrix(round(rnorm(120), 2), 40)
  abundance <- rpois(40, exp(1.2 + 0.8 * forest))
  list(
    count = matrix(rbinom(120, abundance, plogis(0.6 - 0.7 * wind)), 40),
    forest = forest,
    wind = wind,
    sites = 40,
    visits = 3
  )
})

simulate_data("processing-tree", 7, {
  k <- t(replicate(15, {
    p <- pnorm(rnorm(3, c(0, 0.3, -0.3), 0.4))
    single <- c(p[3]^2, 2 * p[3] * (1 - p[3]), (1 - p[3])^2)
    c(rmultinom(1, 40, c(p[1] * p[2], (1 - p[1]) * single + c(0, 0, p[1] * (1 - p[2])))))
  }))
  list(k = k, pairs = 40, people = 15)
})

simulate_data("pharmacokinetics", 8, {
  hours <- c(0.25, 0.5, 1, 2, 4, 8, 12, 24)
  conc <- t(replicate(8, {
    p <- rlnorm(3, log(c(3, 30, 1.5)), 0.25)
    ke <- p[1] / p[2]
    300 * p[3] / (p[2] * (p[3] - ke)) * (exp(-ke * hours) - exp(-p[3] * hours)) * rlnorm(8, 0, 0.15)
  }))
  list(conc = conc, hours = hours, dose = 300, subjects = 8)
})

simulate_data("measurement-error", 9, {
  exposure <- rnorm(80, 1, 1)
  w <- cbind(rnorm(80, exposure, 0.6), c(rnorm(50, exposure[1:50], 0.6), rep(NA, 30)))
  list(ill = rbinom(80, 1, plogis(-1 + exposure)), w = w, n = 80)
})

simulate_data("zeros-trick", 10, {
  x <- round(rnorm(80), 2)
  dispersion <- 0.3
  draw_count <- function(rate) {
    k <- 0:200
    sample(k, 1, prob = exp(log(rate) + (k - 1) * log(rate + dispersion * k) - rate - dispersion * k - lfactorial(k)))
  }
  list(y = sapply(exp(1 + 0.4 * x), draw_count), x = x, n = 80)
})
