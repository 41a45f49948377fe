# The models that both Conjux and JAGS can run, and how to run JAGS on one. Paths start from the project's root.
#
# jags/NAME.bug goes with jags/NAME.json, and twins/NAME.bug is the BUGS translation of models/NAME.cjx. Their comments:
#   Monitor:  the variables to compare
#   Extra:    more data for JAGS, as R expressions in the model's data
#   Start:    initial values for JAGS, likewise; Conjux gets none
CHAINS <- 4

read_comment_field <- function(path, key) {
  prefix <- paste0("^# ", key, ": ")
  sub(prefix, "", grep(prefix, readLines(path), value = TRUE))
}

read_data <- function(path) {
  if (endsWith(path, ".json")) {
    return(jsonlite::fromJSON(path))
  }
  lapply(read.csv(path), function(x) if (is.character(x)) match(x, sort(unique(x), method = "radix")) else x)
}

# Adds the inline data of a .cjx file. Once its lists are calls to c, each declaration is also R.
add_inline_data <- function(data, path) {
  for (line in grep("^data [^#]*=", readLines(path), value = TRUE)) {
    items <- gsub("%", "%%", gsub("]", ")", gsub("[", "c(", sub("^data ([^#]*).*", "\\1", line), fixed = TRUE)))
    data <- c(data, evaluate_items(items, data))
  }
  data
}

evaluate_items <- function(items, data) eval(str2lang(sprintf("list(%s)", paste(items, collapse = ","))), data)

# `arguments` follow `conjux run`.
make_case <- function(name, bug, data, arguments) {
  data <- c(data, evaluate_items(read_comment_field(bug, "Extra"), data))
  list(
    name = name,
    bug = bug,
    data = data,
    initial_values = evaluate_items(read_comment_field(bug, "Start"), data),
    arguments = arguments,
    monitor = strsplit(read_comment_field(bug, "Monitor"), ", ")[[1]]
  )
}

load_jags_cases <- function() {
  lapply(Sys.glob("tests/models/jags/*.bug"), function(bug) {
    json <- sub("bug$", "json", bug)
    make_case(paste0("jags/", sub(".bug$", "", basename(bug))), bug, read_data(json), c(bug, "--data", json))
  })
}

load_gallery_cases <- function() {
  lapply(Sys.glob("models/*.cjx"), function(model) {
    stem <- sub(".cjx$", "", basename(model))
    arguments <- strsplit(read_comment_field(model, "Run"), " ")[[1]][-(1:2)]
    data <- if (length(arguments) > 1) read_data(arguments[3]) else list()
    make_case(
      paste0("gallery/", stem),
      sprintf("tests/models/twins/%s.bug", stem),
      add_inline_data(data, model),
      arguments
    )
  })
}

filter_cases <- function(cases, patterns) {
  Filter(function(case) !length(patterns) || any(vapply(patterns, grepl, TRUE, case$name)), cases)
}

# Runs a program to completion, and returns the CPU seconds of its whole process.
run_timed <- function(program, arguments, timeout = 0) {
  log <- tempfile()
  on.exit(unlink(log))
  time <- system.time(status <- suppressWarnings(system2(program, shQuote(arguments), log, log, timeout = timeout)))
  if (status == 124) {
    stop(basename(program), " took over ", timeout, " s")
  }
  if (status != 0) {
    log_lines <- readLines(log)
    stop(
      basename(program),
      " exit ",
      status,
      ": ",
      paste(log_lines[head(max(1, grep("error", log_lines, TRUE)[1], na.rm = TRUE) + 0:1)], collapse = " ")
    )
  }
  time[["user.child"]] + time[["sys.child"]]
}

# Subtracts R's overhead for launching a program, which is comparable to a small run.
measure_cpu_seconds <- function(program, arguments, ...) {
  launch <- mean(replicate(5, run_timed("/bin/true", "", ...)))
  max(run_timed(program, arguments, ...) - launch, 0.001)
}

write_dump <- function(values, path) {
  text <- vapply(
    values,
    function(x) {
      flat <- sprintf("c(%s)", paste(as.numeric(x), collapse = ","))
      if (is.null(dim(x))) flat else sprintf("structure(%s, .Dim = c(%s))", flat, paste(dim(x), collapse = ","))
    },
    ""
  )
  writeLines(sprintf('"%s" <- %s', names(values), text), path)
}

# Returns the CPU seconds and, for each monitored scalar, a matrix with one column per chain.
run_jags <- function(case, warmup, draws, glm, seed = 1, thin = 1, timeout = 0) {
  directory <- tempfile()
  dir.create(directory)
  on.exit(unlink(directory, recursive = TRUE))
  make_path <- function(name) file.path(directory, name)
  write_dump(case$data, make_path("data.R"))
  inits_paths <- make_path(sprintf("inits%d.R", 1:CHAINS))
  for (chain in 1:CHAINS) {
    write_dump(c(case$initial_values, .RNG.seed = CHAINS * seed + chain), inits_paths[chain])
    cat('".RNG.name" <- "base::Mersenne-Twister"\n', file = inits_paths[chain], append = TRUE)
  }
  writeLines(
    c(
      if (glm) "load glm",
      sprintf('model in "%s"', case$bug),
      sprintf('data in "%s"', make_path("data.R")),
      sprintf("compile, nchains(%d)", CHAINS),
      sprintf('parameters in "%s", chain(%d)', inits_paths, 1:CHAINS),
      "initialize",
      sprintf("update %d", warmup),
      sprintf("monitor %s, thin(%d)", case$monitor, thin),
      sprintf("update %d", draws * thin),
      sprintf('coda *, stem("%s")', make_path("out"))
    ),
    make_path("run.cmd")
  )
  cpu <- measure_cpu_seconds("jags", make_path("run.cmd"), timeout)
  index <- read.table(make_path("outindex.txt"))
  values <- sapply(make_path(sprintf("outchain%d.txt", 1:CHAINS)), function(path) {
    scan(path, list(NULL, 0), quiet = TRUE)[[2]]
  })
  list(
    cpu = cpu,
    draws = setNames(Map(function(from, to) unname(values[from:to, ]), index[[2]], index[[3]]), index[[1]])
  )
}
