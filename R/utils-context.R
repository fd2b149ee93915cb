# A context is what every step of one call shares: the `call` that errors are reported from, `threads`, `verbose`, and
# a log of diagnostics. Its `step` and `sample` say what a new diagnostic is about.

new_context <- function(threads = NULL, verbose = FALSE, call = rlang::caller_env()) {
  check(threads, optional(whole_number(1, 1024)), call = call)
  check(verbose, flag(), call = call)
  # CRAN and Bioconductor set these while they check packages, and allow two threads.
  is_checked <- any(!tolower(Sys.getenv(c("_R_CHECK_LIMIT_CORES_", "_R_CHECK_PACKAGE_NAME_"))) %in% c("", "false"))
  if (is_checked) threads <- threads %||% 2
  log <- rlang::new_environment(list(entries = list()))
  list(
    call = call, threads = threads, verbose = verbose, step = "input", sample = NA_character_, announces = TRUE,
    log = log
  )
}

# The same context, with the same log, for another step or sample.
about <- function(context, step, sample = NULL) override(context, list(step = step, sample = sample %||% NA_character_))

# Below, `message` is a cli template that is read in the caller's frame, and `code` names the kind of diagnostic.

# What is happening. It is not kept.
say <- function(context, message, frame = parent.frame()) {
  if (context$verbose) cli::cli_inform(c(i = message), .envir = frame)
}

# An assumption or a finding, shown if the call is verbose.
note <- function(context, code, message, frame = parent.frame()) {
  log_diagnostics(context, "note", code, plain_text(message, frame), is_shown = TRUE)
}

# A finding that puts the result in doubt: a warning, however quiet the call.
doubt <- function(context, code, message, frame = parent.frame()) {
  log_diagnostics(context, "warning", code, plain_text(message, frame), is_shown = TRUE)
}

# Routine findings, which are kept without being shown. `text` is no template, and may have an entry for each `sample`.
record_finding <- function(context, code, text, sample = context$sample) {
  log_diagnostics(context, "note", code, text, is_shown = FALSE, sample)
}

plain_text <- function(message, frame) cli::ansi_strip(cli::format_inline(message, .envir = frame))

log_diagnostics <- function(context, level, code, text, is_shown, sample = context$sample) {
  columns <- list(step = context$step, sample = sample, level = level, code = code, message = text, is_shown = is_shown)
  add_to_log(context, list2DF(lapply(columns, rep_len, length(text))))
}

# Several samples often have the same thing to say, and it is then announced once.
add_to_log <- function(context, entries) {
  context$log$entries <- c(context$log$entries, list(entries))
  shown <- if (context$announces) which(entries$is_shown & (context$verbose | entries$level == "warning"))
  for (rows in split(as.integer(shown), factor(entries$message[shown], unique(entries$message[shown])))) {
    samples <- stats::na.omit(entries$sample[rows])
    text <- c(if (length(samples) > 0) "In {.val {samples}}:", "{entries$message[rows[1]]}")
    if (entries$level[rows[1]] == "warning") {
      classes <- paste0("spaceflow_", c(entries$code[rows[1]], "warning"))
      cli::cli_warn(paste(text, collapse = " "), class = classes)
    } else {
      cli::cli_inform(c(i = paste(text, collapse = " ")))
    }
  }
}

no_diagnostics <- function() {
  list2DF(stats::setNames(rep(list(character()), 5), c("step", "sample", "level", "code", "message")))
}

# What has been logged about some `steps`, as `GetDiagnostics()` gives it.
logged_diagnostics <- function(context, steps) {
  entries <- bind_rows(context$log$entries, like = no_diagnostics())
  take_rows(entries, which(entries$step %in% steps))
}
