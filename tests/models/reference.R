# Writes reference/NAME.tsv from long JAGS runs. From the project's root: Rscript tests/models/reference.R [PATTERN...]
source("tests/models/cases.R")
MIN_ESS <- 4000
DRAWS <- 10000

# JAGS's own samplers, without the glm module. Thinning increases until the bulk ESS reaches MIN_ESS.
for (case in filter_cases(c(load_gallery_cases(), load_jags_cases()), commandArgs(TRUE))) {
  thin <- 1
  repeat {
    run <- run_jags(case, 2000, DRAWS, glm = FALSE, thin = thin)
    draws <- Filter(function(x) sd(x) > 0, run$draws)
    ess <- min(sapply(draws, posterior::ess_bulk))
    if (ess >= MIN_ESS) {
      break
    }
    thin <- ceiling(1.3 * thin * MIN_ESS / ess)
  }
  stopifnot(sapply(draws, posterior::rhat) < 1.01)
  # The error of the sd is that of the mean squared deviation, over twice the sd.
  summary <- sapply(draws, function(x) {
    c(
      mean = mean(x),
      sd = sd(x),
      mcse_mean = posterior::mcse_mean(x),
      mcse_sd = posterior::mcse_mean((x - mean(x))^2) / (2 * sd(x))
    )
  })
  path <- sprintf("tests/models/reference/%s.tsv", basename(case$name))
  write.table(
    data.frame(name = names(draws), signif(t(summary), 7)),
    path,
    quote = FALSE,
    sep = "\t",
    row.names = FALSE
  )
  cat(sprintf("%-32s thin %3d  ESS %6.0f  %5.1f s\n", case$name, thin, ess, run$cpu))
}
