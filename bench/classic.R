# Reads a directory of the classic BUGS examples (vol1/rats/test1.cmd and so on) as cases like those of cases.R.
load_classic_cases <- function(directory) {
  scripts <- Sys.glob(file.path(directory, "vol*", "*", "test*.cmd"))
  if (!length(scripts)) {
    stop(directory, " holds no vol*/*/test*.cmd")
  }
  lapply(scripts, function(script) {
    text <- gsub("(?s)/\\*.*?\\*/", "", readChar(script, file.size(script)), perl = TRUE)
    find_arguments <- function(command) {
      regmatches(text, gregexpr(paste0(command, ' +"?\\K[^",[:space:][]+'), text, perl = TRUE))[[1]]
    }
    find_path <- function(command) head(file.path(dirname(script), find_arguments(command)), 1)
    read_values <- function(path) {
      variables <- new.env()
      for (file in path) {
        sys.source(file, variables)
      }
      as.list(variables)
    }
    inits_path <- find_path("(inits|parameters) +in")
    list(
      name = paste("classic", basename(dirname(script)), sub("test(.*).cmd", "\\1", basename(script)), sep = "/"),
      bug = find_path("model +in"),
      data = read_values(find_path("data +in")),
      initial_values = read_values(inits_path),
      monitor = setdiff(find_arguments("monitor( +set)?"), "deviance"),
      # Some of these posteriors have several modes, so Conjux gets the initial values too.
      arguments = c(
        find_path("model +in"),
        "--data",
        find_path("data +in"),
        if (length(inits_path)) c("--inits", inits_path)
      )
    )
  })
}
