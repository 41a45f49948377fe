# Code shared by the benchmarks: option parsing, and the arguments of a timed run.
source("tests/models/cases.R")

# Fills in `defaults` from --name VALUE, or from --name for a flag. Positional arguments become `patterns`.
read_options <- function(defaults, usage) {
  arguments <- commandArgs(TRUE)
  options <- c(defaults, list(patterns = character()))
  while (length(arguments)) {
    name <- sub("^--", "", arguments[1])
    consumed_count <- 1
    if (!startsWith(arguments[1], "-")) {
      options$patterns <- c(options$patterns, name)
    } else if (is.logical(defaults[[name]])) {
      options[[name]] <- TRUE
    } else if (name %in% names(defaults) && length(arguments) > 1) {
      options[[name]] <- methods::as(arguments[consumed_count <- 2], class(defaults[[name]]))
    } else {
      message(usage)
      quit(status = if (name == "help") 0 else 2)
    }
    arguments <- arguments[-seq_len(consumed_count)]
  }
  if (!nzchar(Sys.which(options$binary))) {
    stop("there is no program ", options$binary, ": run ./dev build, or give --binary")
  }
  options
}

format_integer <- function(x) sprintf("%.0f", x)

# The arguments of a run of fixed length that does nothing but write its draws.
make_sampling_arguments <- function(monitor, chains, warmup, draws, output, threads = 1, seed = 1) {
  c(
    "--monitor",
    paste(monitor, collapse = ","),
    "--chains",
    chains,
    "--warmup",
    format_integer(warmup),
    "--draws",
    format_integer(draws),
    "--threads",
    threads,
    "--seed",
    format_integer(seed),
    "--no-summary",
    "--output",
    output
  )
}
